"""Schedules workloads at a site, and says how each stands at every gate. Plans and checks both come here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import Gate, GateName, first_sentence, worst_of
from planner.sizing.hardware import HYPERPOD_PREFIX, ec2_name
from planner.sizing.kubernetes.cluster.doubts import POOL_KINDS, doubt_finding, unknown_gate, unread_doubt
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, TYPE_LABELS, Requirement
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload, accelerators
from planner.sizing.kubernetes.filters.by_neighbours import keeps_apart
from planner.sizing.kubernetes.schedule import Schedule, schedule
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.packing import MAX_SINGLE_PODS, NewNodes
from planner.sizing.kubernetes.supply.sources import supply_at
from planner.sizing.kubernetes.supply.type_choice import is_unattached, names_type
from planner.sizing.kubernetes.verdict.gate_on_changes import with_claims
from planner.sizing.kubernetes.verdict.gate_on_cluster import gate_on_cluster
from planner.sizing.kubernetes.verdict.gate_on_estimate import gate_on_estimate, shortfall_of
from planner.sizing.kubernetes.verdict.gate_on_launch import gate_on_launch
from planner.sizing.kubernetes.verdict.landing import gates_of_programs
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.kubernetes.verdict.node_fit import Verdict, judge
from planner.sizing.resources import is_accelerator

_GAPS = ("placeholder_missing", "runtime_missing")  # findings that leave a workload incomplete
_GIVE_PODS = "Give the output of `kubectl get nodes,pods,namespaces -A -o json`, or save the cluster with it."


@dataclass(frozen=True, slots=True)
class Assessment:
    judged: list[Judged]
    new_nodes: list[NewNodes]
    complete: bool  # whether every pod that needs a new node has one


def assess(workloads: Sequence[Workload], site: Site) -> Assessment:
    leading = {each.job: each for each in workloads if names_type(each)}
    leading |= {each.job: each for each in workloads if accelerators(each.pod.requests) or each.pod.claims}
    entrants = [
        replace(each, helper=True, elsewhere=_selects_other_nodes(each, leading[each.job]))
        if each.job in leading and is_unattached(each) and not each.pod.claims
        else _on_given_type(each, site)
        for each in workloads
    ]
    result = schedule(entrants, site.snapshot, supply_at(site))
    shared = bool(site.snapshot.nodes) or sum(not each.helper for each in entrants) > 1
    judged = [_judged(*pair, result, site, shared) for pair in zip(workloads, result.workloads, strict=True)]
    return Assessment(judged, result.new_nodes, all(map(_is_counted, result.workloads)))


def _selects_other_nodes(helper: Workload, workers: Workload) -> bool:
    """Labels of Kubernetes' own, such as the architecture, are checked on the workers' type."""
    theirs = set(type_labels.requirements(workers.pod))
    own = (each for each in type_labels.requirements(helper.pod) if not each.key.startswith("kubernetes.io/"))
    return any(each not in theirs for each in own)


def _on_given_type(workload: Workload, site: Site) -> Workload:
    nodes = site.snapshot.nodes
    if not nodes or not site.instance_type or names_type(workload):
        return workload
    name = ec2_name(site.instance_type)
    key = next((key for key in TYPE_LABELS if key in nodes[0].labels), INSTANCE_TYPE_LABEL)
    present = {node.instance_type for node in nodes}
    names = tuple(each for each in (name, HYPERPOD_PREFIX + name) if each in present)
    wanted = Requirement(key, "In", names or (site.instance_type.lower(),))
    return replace(workload, pod=type_labels.restricted(workload.pod, wanted))


def _is_counted(scheduled: Scheduled) -> bool:
    if not scheduled.workload.replicas or (scheduled.current and scheduled.current.placement.fits):
        return True
    if scheduled.launch and not scheduled.is_launched:
        return False
    return scheduled.demand is not None and shortfall_of(scheduled) is None


def _judged(workload: Workload, scheduled: Scheduled, result: Schedule, site: Site, shared: bool) -> Judged:
    standing = scheduled.current
    gate = with_claims(_with_what_is_unseen(_nodes_gate(scheduled), scheduled, site), scheduled)
    gates: dict[GateName, Gate] = {"nodes": _despite_doubts(gate, scheduled, site)}
    if launch := gate_on_launch(scheduled, result, site):
        gates["launch"] = launch
        if launch.state == gates["nodes"].state == "waits" and scheduled.is_launched:  # the pool's limit comes first
            gates["nodes"] = replace(gates["nodes"], lead=launch.lead)
    if scheduled.workload is not workload:
        workload = _as_admitted(workload, scheduled.workload)
    judged = Judged(
        workload,
        verdict=(None if scheduled.is_launched else _on_current_node(scheduled, site)) or scheduled.new_node,
        placement=standing.placement if standing else None,
        new_node=scheduled.new_node if standing else None,
        rides_along=scheduled.workload.helper and bool(standing or scheduled.new_node),
        shared=shared,
        allowance=scheduled.allowance,
        launch=scheduled.launch,
    )
    if accelerators(workload.pod.requests):
        gates |= gates_of_programs(judged, site)
    return judged.with_gates(worst_of((scheduled.gates, gates)))


def _as_admitted(stated: Workload, admitted: Workload) -> Workload:
    """With its defaults, but with the selectors and tolerations that the user wrote."""
    pod = replace(
        stated.pod, requests=admitted.pod.requests, namespace=admitted.pod.namespace, mounting=admitted.pod.mounting
    )
    return replace(admitted, pod=pod, helper=stated.helper)


def _nodes_gate(scheduled: Scheduled) -> Gate:
    if scheduled.current:
        return gate_on_cluster(scheduled, scheduled.current)
    if scheduled.offer:
        return gate_on_estimate(scheduled)
    cause = next((each for each in scheduled.workload.findings if each.code in _GAPS), None)
    return Gate("unknown", first_sentence(cause) if cause else "A value that it needs cannot be read.")


def _on_current_node(scheduled: Scheduled, site: Site) -> Verdict | None:
    node = scheduled.current.placement.node if scheduled.current else None
    if node is None:
        return None
    pod = scheduled.workload.pod
    most = 1 if pod.minds_neighbours and keeps_apart(pod, node, Ledger(site.snapshot, "now")) else None
    return judge(pod.requests, scheduled.workload.checked_replicas, site.target(node, pod.requests), most=most)


def _with_what_is_unseen(gate: Gate, scheduled: Scheduled, site: Site) -> Gate:
    """Pods and namespaces that were not given are not known, which is not the same as there being none."""
    unseen = tuple(_unseen(scheduled, site))
    findings = (*gate.findings, *unseen, *_namespace_assumed(scheduled.workload, site))
    if not unseen or gate.state not in ("passes", "waits"):
        return replace(gate, findings=findings) if findings != gate.findings else gate
    caveat = "Its rules about other pods were not checked."
    if gate.state == "waits":
        return replace(gate, findings=findings, caveat=caveat)
    return Gate("unchecked", f"It has room, but its neighbours are not known. {_GIVE_PODS}", findings, caveat=caveat)


def _unseen(scheduled: Scheduled, site: Site) -> Iterator[Finding]:
    workload, snapshot = scheduled.workload, site.snapshot
    if scheduled.company_unchecked:
        message = "Its affinity seeks pods that are not in this file. Assumed: they run where it has room."
        yield warning("neighbours_unchecked", message, _GIVE_PODS, line=workload.selector_line)
    elif scheduled.current and snapshot.running is None and workload.pod.has_neighbour_rules:
        message = (
            "The labels and ports of running pods are not known, so its rules were held to this file's pods alone."
        )
        yield info("neighbours_unchecked", message, _GIVE_PODS, line=workload.line)
    if scheduled.guessed:
        message = "A rule selects namespaces by labels that were not given. Assumed: it does not keep this pod out."
        yield info("namespaces_unchecked", message, _GIVE_PODS, line=workload.line)


def _namespace_assumed(workload: Workload, site: Site) -> Iterator[Finding]:
    is_told = any(each.code == "namespace_assumed" for each in workload.findings)
    if workload.namespace_assumed and workload.pod.terms and site.snapshot.running and not is_told:
        message = (
            f"It names no namespace. Assumed: {workload.pod.namespace}, which decides the pods that its rules see."
        )
        yield info("namespace_assumed", message, "Give the namespace.", line=workload.line)


def _despite_doubts(gate: Gate, scheduled: Scheduled, site: Site) -> Gate:
    doubts = list(scheduled.workload.doubts)
    if scheduled.demand and scheduled.demand.too_many:
        doubts.append(
            Doubt(f"rules about neighbours for over {MAX_SINGLE_PODS:,} new pods", "they may need more nodes")
        )
    if scheduled.current and gate.state == "fails":
        doubts += [
            replace(unread_doubt(each), changes="pool") for each in site.snapshot.policies.unread_of(*POOL_KINDS)
        ]
    if not doubts:
        return gate
    decisive = [each for each in doubts if _can_change(each, gate, scheduled)]
    noted = [
        doubt_finding(each, matters=False) for each in doubts if each not in decisive and each.changes != "servers"
    ]
    if not decisive:
        return replace(gate, findings=(*gate.findings, *noted))
    unknown = unknown_gate(decisive)
    return replace(gate if gate.state == "unknown" else unknown, findings=(*gate.findings, *unknown.findings, *noted))


def _can_change(doubt: Doubt, gate: Gate, scheduled: Scheduled) -> bool:
    standing, fails, verdict = scheduled.current, gate.state == "fails", scheduled.new_node
    lacks_only_devices = bool(
        verdict and verdict.shortfalls and all(is_accelerator(s.resource) for s in verdict.shortfalls)
    )
    return {
        "room": not fails,
        "cluster": not fails and standing is not None,
        "waiting": gate.state == "waits",
        "count": fails and bool(standing and standing.placement.eventually),
        "devices": fails and standing is None and lacks_only_devices,
        "servers": fails and bool(standing and standing.kept_out_by_servers),
        "pool": verdict is None or verdict.fits,
        "nothing": False,
    }[doubt.changes]
