"""The Plan page. Its query string is the plan, so every plan has a link."""

import json
import shlex
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from planner.services.access import Caller
from planner.services.clusters.lookup import cluster_choices, queue_choices
from planner.services.form_values import form_values
from planner.services.plans.node_settings import NodeSettings
from planner.services.plans.platforms import Platform, platform_named
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.job import KINDS
from planner.web import choices
from planner.web.forms import Form
from planner.web.live import live_page

EXAMPLE = {"instance_type": "g5.12xlarge", "accelerators": "2"}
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
    "manifest": ("job_name", "image", "namespace"),
}


@require_safe
def plan(request: HttpRequest) -> HttpResponse:
    form = Form(form_values(request.GET) or dict(EXAMPLE))
    form.values.pop("inventory", None)  # pasted text never goes in a link
    try:
        platform = platform_named(form.values.get("platform"))
    except BadInput as error:
        platform = platform_named()
        form.problems += error.problems
    values = form.fields_of(platform.question)
    if platform.name == "slurm":
        values.pop("queue", None)  # the page's is Kueue's
    answer = form.ask(request, platform.question, platform.service, values)
    query = values if platform.name == "kubernetes" else {"platform": platform.name, **values}
    context = {
        "form": form,
        "answer": answer,
        "platform": platform.name,
        "base_query": query,
        "query": urlencode(values),
        "tabs": _tabs(request, platform, values, answer) if answer else (),
        "in_use": {section: any(name in values for name in names) for section, names in SECTIONS.items()},
        "clusters": partial(cluster_choices, Caller.of(request.user)),
        "queues": partial(queue_choices, values.get("cluster"), Caller.of(request.user)),
        "choices": choices,
        "kinds": [("", "Pod, or Job for several"), *KINDS.items()],
    }
    return live_page(request, "plan", context, urlencode(query))


def _tabs(request: HttpRequest, platform: Platform, values: dict[str, Any], answer: Any) -> list[tuple[str, str]]:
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
