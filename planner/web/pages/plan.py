"""The Plan page. Its query string is the plan, so every plan has a link.

The form is posted, so that a secret in its command is taken out before any address holds it.
"""

import json
import shlex
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods

from planner.formats.command_secrets import secrets_in
from planner.services.access import Caller
from planner.services.clusters.lookup import cluster_choices, queue_choices
from planner.services.plans.node_settings import NodeSettings
from planner.services.plans.platforms import PlatformPlanner
from planner.sizing.kubernetes.planning.job import KINDS
from planner.web import choices
from planner.web.live import live_page
from planner.web.pages.plan_form import PlanForm

TABS = (("YAML", "manifest"), ("hyp command", "hyp_command"), ("sbatch", "script"))  # label, field of the answer
# Sections of the form that stay closed until one of their fields is in use.
SECTIONS = {
    "limits": (
        "policy",
        "accelerators_limit",
        "vcpu_limit",
        "memory_limit",
        "efa_limit",
        "neuron_cores",
        "accelerator_partition_type",
        "accelerator_partition_count",
    ),
    "node": tuple(NodeSettings.model_fields),
    "manifest": ("job_name", "image", "namespace", "weights_claim"),
    "accounting": ("time", "user", "account", "qos"),
}


@require_http_methods(["GET", "HEAD", "POST"])
def plan(request: HttpRequest) -> HttpResponse:
    asked, caller = PlanForm.answered(request), Caller.of(request.user)
    form, answer, values = asked.form, asked.answer, asked.values
    is_sent = request.method == "POST" and "HX-Request" not in request.headers and not asked.taken_from
    if (is_sent and asked.is_linkable) or (request.method != "POST" and secrets_in(request.GET.get("command", ""))):
        return redirect(f"{request.path}?{asked.query}#answer")
    context = {
        "action_form": None if asked.is_linkable else "question",
        "plan": asked,
        "form": form,
        "form_updates": asked.form_updates,
        "answer": answer,
        "platform": asked.platform.name,
        "base_query": asked.address,
        "query": urlencode(values),
        "tabs": _tabs(request, asked.platform, values, answer) if answer else (),
        "in_use": {section: form.uses(names) for section, names in SECTIONS.items()},
        "clusters": partial(cluster_choices, caller),
        "queues": partial(queue_choices, values.get("cluster"), caller),
        "choices": choices,
        "kinds": [("", "Pod or Job"), *KINDS.items()],
    }
    return live_page(request, "plan", context, asked.query)


def _tabs(
    request: HttpRequest, platform: PlatformPlanner, values: dict[str, Any], answer: Any
) -> list[tuple[str, str]]:
    tabs = [(label, text) for label, name in TABS if (text := getattr(answer, name, None))]
    body = json.dumps({name: _as_json(value) for name, value in values.items()})
    token = ['-H "Authorization: Token $NODEFIT_TOKEN"'] if request.user.is_authenticated else []
    url = shlex.quote(request.build_absolute_uri(reverse(platform.route)))
    curl = [f"curl {url}", *token, "-H 'Content-Type: application/json'", f"-d {shlex.quote(body)}"]
    return [*tabs, ("curl", " \\\n  ".join(curl))]


def _as_json(value: object) -> object:
    """Form values are all text; scripts would write numbers and booleans as such."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and value == str(int(value[:18])):
        return int(value)
    return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value


urlpatterns = [path("", plan, name="plan")]
