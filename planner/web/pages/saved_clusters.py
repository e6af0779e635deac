"""The pages of saved clusters."""

import shlex
import uuid
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from planner.catalogue.store import regions
from planner.clusters.models import SavedCluster
from planner.services.access import Caller
from planner.services.clusters.inventory import LaunchChoices
from planner.services.clusters.lookup import readable_clusters, require_owner
from planner.services.clusters.overview import (
    ClusterDetail,
    NodeFilter,
    cluster_detail,
    cluster_parts,
    filtered,
    node_uses,
)
from planner.services.clusters.saving import ClusterChange, NewCluster, change_cluster, save_cluster
from planner.services.clusters.teams import team_choices
from planner.services.form_values import form_values
from planner.services.plans.saved import plans_naming
from planner.sizing.errors import BadInput, Problem
from planner.sizing.hardware import UNLABELLED
from planner.sizing.kubernetes.inventory.findings import problem_text
from planner.sizing.kubernetes.inventory.use import NEEDED_SHARE_PERCENT, NodeUse, shortage, use_bars
from planner.sizing.wording import counted
from planner.web.bars import LEGEND, drawn
from planner.web.buttons import button_on
from planner.web.elsewhere import CONFIG, INVENTORY, NEW_CLUSTER, pointer
from planner.web.forms import Form
from planner.web.pages.cluster_history import history_context, history_download
from planner.web.pages.inventory import drop_long_uploads, inventory_context, require_text

CLUSTERS_ON_A_PAGE = 100
NODES_ON_A_PAGE = 48
GROUPS_IN_A_PARTITION = 50
PLANS_LISTED = 20
_SHOWN = ("name", "shared", "teams")  # the fields that an update's form starts with
_SLURM_COMMANDS = (
    "scontrol -a -d show nodes",
    "scontrol -a show partition",
    *(f"scontrol show {what}" for what in ("config", "reservation", "topology")),
    "scontrol show assoc_mgr flags=assoc,qos",
    *(f"sacctmgr -P show {what}" for what in ("qos", "assoc")),
)
_SHOW = (
    ("all", "All nodes"),
    ("free", "Accelerators free"),
    ("unusable", "Accelerators unusable"),
    ("offline", "Taking no jobs"),
)
_STATES = {
    "kubernetes": {"cordoned": "Cordoned", "not_ready": "Not ready", "unavailable": "Unavailable"},
    "slurm": {"cordoned": "Drained", "not_ready": "Down"},
}
_LEGEND = {
    **{kind: LEGEND[kind] for kind in ("system", "daemons", "running", "free")},
    "stranded": "Stranded: free but unusable",
}


def _readable(request: HttpRequest, key: uuid.UUID) -> SavedCluster:
    if cluster := readable_clusters(Caller.of(request.user)).select_related("owner").filter(id=key).first():
        return cluster
    raise Http404("There is no cluster at this link that you may see. It may be deleted, or not shared.")


def _own(request: HttpRequest, key: uuid.UUID) -> SavedCluster:
    cluster = _readable(request, key)
    require_owner(cluster, Caller.of(request.user))
    return cluster


@require_safe
def cluster_list(request: HttpRequest) -> HttpResponse:
    caller, page = Caller.of(request.user), None
    if caller.signed_in:
        clusters = readable_clusters(caller).select_related("owner").prefetch_related("teams")
        page = Paginator(clusters, CLUSTERS_ON_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "clusters/list.html", {"page": page})


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def new_cluster(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form_page(request, Form({}))
    form = _posted(request)
    if "draft" in form.values:  # from the inventory page: the name is still to come
        return _form_page(request, form)
    form.refuse_replaced()
    require_text(form, "Paste the cluster's nodes or its config, or choose a file.")
    return _saved(request, form.ask(request, NewCluster, save_cluster)) or _form_page(request, form)


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def edit_cluster(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    if request.method != "POST":
        cluster = _own(request, key)
        return _form_page(request, Form(_as_saved(cluster)), cluster)
    form = _posted(request)
    form.refuse_replaced()
    form.values = {"shared": False, "change_kind": False} | form.values  # a browser leaves an unticked box out
    try:
        cluster = _own(request, key)
        if saved := _saved(request, form.ask(request, ClusterChange, partial(change_cluster, cluster))):
            return saved
        cluster = _own(request, key)
    except (Http404, PermissionDenied):
        if "version" not in form.values:  # it never had this cluster's form
            raise
        message = "The cluster has been deleted, or is no longer yours. Save what you typed as a new one."
        form.problems = [Problem(message, "version", "unknown_cluster")]
        form.values.pop("version", None)
        return _form_page(request, form)
    if form.problems_at("version"):  # the next Save keeps the other's changes, but for the fields changed here
        own = [name for name in _SHOWN if _differs(form.values.get(name), form.values.get(f"{name}_shown"))]
        form.values |= {name: value for name, value in _as_saved(cluster).items() if name not in own}
    return _form_page(request, form, cluster)


def _as_saved(cluster: SavedCluster) -> dict[str, Any]:
    fields = {
        "name": cluster.name,
        "shared": "true" * cluster.shared,
        "teams": [team.name for team in cluster.teams.all()],
    }
    return {
        **fields,
        **{f"{name}_shown": _as_text(value) for name, value in fields.items()},
        "version": cluster.version,
    }


def _posted(request: HttpRequest) -> Form:
    """Each ticked team is a value of one name."""
    form = Form.posted(request)
    form.values["teams"] = request.POST.getlist("teams")
    return form


def _as_text(value: object) -> object:
    return " ".join(sorted(value)) if isinstance(value, list) else value


def _differs(sent: object, shown: object) -> bool:
    return (_as_text(sent) or "") != (shown or "")


def _saved(request: HttpRequest, cluster: SavedCluster | None) -> HttpResponse | None:
    if cluster is None:
        return None
    messages.success(request, f"{cluster.name} is saved.")
    return redirect(cluster)


def _form_page(request: HttpRequest, form: Form, cluster: SavedCluster | None = None) -> HttpResponse:
    unchanged = "As saved, or as the files say" if cluster else "As the files say"
    context = {
        "form": form,
        "cluster": cluster,
        "pointer": pointer(form.values.get("text"), INVENTORY, CONFIG, NEW_CLUSTER)
        if form.problems_at("text")
        else None,
        **(_plans_on(request, cluster) if cluster else {}),
        "removable": [(f"remove.{each.name}", each) for each in cluster_parts(cluster)[1:]] if cluster else (),
        "teams": team_choices(cluster.teams.all() if cluster else (), Caller.of(request.user)),
        "regions": [("", unchanged), *((name, name) for name in regions())],
        "may_change_kind": form.values.get("change_kind") or form.problems_at("change_kind"),
        "push_command": _push_command(request, cluster),
        "slurm_commands": "\n".join(_SLURM_COMMANDS),
        "dropped": drop_long_uploads(request, form),
        "memory_choices": (("", unchanged), ("true", "On (CR_CPU_Memory)"), ("false", "Off (CR_CPU)")),
    }
    return render(request, "clusters/form.html", context, status=form.status)


def _plans_on(request: HttpRequest, cluster: SavedCluster) -> dict[str, Any]:
    plans, user = plans_naming(cluster.id), Caller.of(request.user).user_id
    own = list(plans.filter(owner=user)[:PLANS_LISTED])
    return {"own_plans": own, "more_plans": plans.count() - len(own)}


def _push_command(request: HttpRequest, cluster: SavedCluster | None) -> str:
    url, name = request.build_absolute_uri("/").rstrip("/"), cluster.name if cluster else "my-cluster"
    push = f"nodefit cluster push {shlex.quote(name)}{' --live' if cluster and cluster.kind == 'slurm' else ''}"
    return f"export NODEFIT_URL={shlex.quote(url)}\nexport NODEFIT_TOKEN=…\n{push}"


@login_required
@button_on("cluster")
def delete_cluster(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    cluster = _own(request, key)
    plans = plans_naming(cluster.id).count()
    cluster.delete()
    left = f" {counted(plans, 'saved plan')} named it. Each one's page offers another cluster." if plans else ""
    messages.success(request, f"{cluster.name} is deleted.{left}")
    return redirect("clusters")


@login_required
@require_safe
def cluster_page(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    cluster, caller = _readable(request, key), Caller.of(request.user)
    form = Form({name: value for name, value in form_values(request.GET).items() if name in NodeFilter.model_fields})
    wanted = form.ask(request, NodeFilter, lambda question, _: question) or NodeFilter()
    uses = node_uses(cluster, wanted)
    try:
        detail = cluster_detail(cluster, caller, uses, LaunchChoices(instance_type=wanted.instance_type))
    except BadInput as error:
        form.problems += error.problems
        detail = cluster_detail(cluster, caller, uses)
    page = Paginator(filtered(uses, wanted), NODES_ON_A_PAGE).get_page(request.GET.get("page"))
    lacking = _device_problems(detail)
    types = sorted({use.node.instance_type or UNLABELLED for use in uses})
    context = {
        "form": form,
        "cluster": detail,
        "older_parts": [each for each in detail.parts if each.observed_at < detail.observed_at],
        "plan_query": _plan_query(detail),
        "groups_shown": GROUPS_IN_A_PARTITION,
        "group_slice": f":{GROUPS_IN_A_PARTITION}",
        "has_nodes": bool(uses),
        "page": page,
        "nodes": [_drawn_node(use, detail.kind, lacking.get(use.node.name, [])) for use in page],
        "type_choices": [("", "All types"), *zip(types, types, strict=True)],
        "show_choices": _SHOW,
        "legend": _LEGEND.items(),
        "share_percent": NEEDED_SHARE_PERCENT,
        **history_context(request, cluster),
        **(inventory_context(detail.inventory) if detail.inventory else {}),
    }
    return render(request, "clusters/cluster.html", context, status=form.status)


@login_required
@require_safe
def history_file(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    return history_download(request, _readable(request, key))


def _plan_query(cluster: ClusterDetail) -> str:
    fields = {"platform": cluster.kind, "cluster": str(cluster.id)}
    if cluster.inventory and cluster.inventory.instance_type not in (None, UNLABELLED):
        fields["instance_type"] = str(cluster.inventory.instance_type)
    return urlencode(fields)


def _device_problems(cluster: ClusterDetail) -> dict[str, list[str]]:
    by_node: dict[str, list[str]] = {}
    for problem in cluster.inventory.node_problems if cluster.inventory else ():
        if problem.resource:
            by_node.setdefault(problem.node, []).append(problem_text(problem))
    return by_node


def _drawn_node(use: NodeUse, kind: str, device_problems: list[str]) -> dict[str, Any]:
    bars = [
        {"drawn": drawn(bar), "free": next((s.text for s in bar.segments if s.kind == "free"), "0")}
        for bar in use_bars(use)
    ]
    states = [*(_STATES[kind][state] for state in use.states), *device_problems]
    return {"use": use, "bars": bars, "states": states, "shortage": shortage(use.short_of)}
