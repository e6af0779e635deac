"""The Slurm nodes page, and the page of the account's capacity blocks."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_safe

from planner.services.access import Caller
from planner.services.form_values import form_values
from planner.services.parallelcluster.capacity_blocks import (
    CapacityBlocksQuestion,
    check_capacity_blocks,
    survey_capacity_blocks,
)
from planner.services.parallelcluster.nodes import (
    ClusterConfigAnswer,
    ClusterConfigQuestion,
    SlurmNodesAnswer,
    SlurmNodesQuestion,
    plan_cluster_config,
    plan_slurm_nodes,
)
from planner.sizing.fleet.launch import STRATEGIES
from planner.sizing.slurm.parallelcluster.config import SCALING_STRATEGIES
from planner.web.elsewhere import BLOCKS, CONFIG, pointer
from planner.web.forms import Form
from planner.web.live import live_page
from planner.web.pages.instance_types import region_choices
from planner.web.pages.inventory import require_text
from planner.web.pages.slurm_nodes_form import LAUNCH_FIELDS, NODE_FIELDS, queue_yaml
from planner.web.pages.slurm_nodes_tabs import Tabs

_CHOICES = {
    "capacity_types": [("", "On demand"), ("SPOT", "Spot"), ("CAPACITY_BLOCK", "Capacity block")],
    "strategies": [("", "Default"), *((name, name) for name in STRATEGIES if name != "diversified")],
    "scaling_strategies": [("", SCALING_STRATEGIES[0]), *((name, name) for name in SCALING_STRATEGIES[1:])],
}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters()
def slurm_nodes(request: HttpRequest) -> HttpResponse:
    """The first tab's fields are the page's address. Pasted text is only ever posted."""
    tabs = Tabs.of(request)
    form, query = tabs.form, urlencode(tabs.address)
    is_sent = request.method == "POST" and "HX-Request" not in request.headers
    if is_sent and tabs.tab == "form" and tabs.is_linkable and not form.problems:
        return redirect(f"{request.path}?{query}#answer")
    context = _answer(request, tabs, is_sent)
    tabs.place_problems()
    pasted, page = {"config": ("text", CONFIG), "blocks": ("statuses", BLOCKS)}.get(tabs.tab, ("", CONFIG))
    context |= region_choices()
    context |= {
        **_CHOICES,
        "config_regions": [("", "The config's own"), *context["regions"]],
        "form": form,
        "form_updates": tabs.form_updates,
        "tab": tabs.tab,
        "pointer": pointer(form.values.get(pasted), page) if form.problems else None,
        "more_launch": form.uses((*LAUNCH_FIELDS, "nodes")),
        "more_node": form.uses(NODE_FIELDS),
    }
    return live_page(request, "slurm_nodes", context, query)


def _answer(request: HttpRequest, tabs: Tabs, is_sent: bool) -> dict[str, Any]:
    form, values = tabs.form, tabs.values()
    if tabs.tab == "blocks":
        own = Form(values).fields_of(CapacityBlocksQuestion)
        is_asked = is_sent or "statuses" in own  # ids alone need a sign-in, which must not break into the typing
        return {"answer": form.ask(request, CapacityBlocksQuestion, check_capacity_blocks, own) if is_asked else None}
    if tabs.tab == "form":
        plan = form.ask(request, SlurmNodesQuestion, plan_slurm_nodes, values)
        if plan is None:
            return {}
        texts = [*_texts(plan), ("YAML", queue_yaml(values))]
        return {"answer": plan, "workloads": [plan], "alone": True, "tabs": texts}
    if is_sent:
        require_text(form, "Paste a cluster config, or choose a file.")
    if "text" not in values:
        return {}
    answer = form.ask(
        request, ClusterConfigQuestion, plan_cluster_config, Form(values).fields_of(ClusterConfigQuestion)
    )
    if answer is None:
        given = form.values.get("variables")
        return {"variables": list(given) if isinstance(given, dict) else []}
    return {"answer": answer, "workloads": answer.workloads, "variables": answer.variables, "tabs": _texts(answer)}


def _texts(answer: SlurmNodesAnswer | ClusterConfigAnswer) -> list[tuple[str, str]]:
    texts = [
        ("slurm.conf", answer.slurm_conf),
        ("gres.conf", answer.gres_conf),
        ("topology.conf", answer.topology_conf),
    ]
    if isinstance(answer, SlurmNodesAnswer) and answer.launch:
        texts.append((answer.launch.operation, answer.launch.request_json))
    return [(label, text) for label, text in texts if text]


@require_safe
def capacity_blocks(request: HttpRequest) -> HttpResponse:
    Caller.of(request.user).require_login("see the account's capacity blocks")
    query = form_values(request.GET)
    form = Form({name: query[name] for name in ("region", "capacity_reservation_ids", "nodes") if name in query})
    answer = form.ask(request, CapacityBlocksQuestion, survey_capacity_blocks)
    context = {**region_choices(), "form": form, "answer": answer}
    return render(request, "slurm_nodes/capacity_blocks.html", context, status=form.status)


urlpatterns = [
    path("slurm-nodes/", slurm_nodes, name="slurm-nodes"),
    path("capacity-blocks/", capacity_blocks, name="capacity-blocks"),
]
