"""The `nodes` gate of a workload on a cluster's own nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import STARTS_NOW, Gate
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.placing.current_nodes import Standing
from planner.sizing.kubernetes.placing.placement import Holding, Placement, placement_findings, servers_finding, why_not
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.verdict.gate_on_changes import with_changes
from planner.sizing.kubernetes.verdict.gate_on_estimate import shortfall_of
from planner.sizing.wording import counted, listed

_NAMESPACES_NAMED = 3


def gate_on_cluster(scheduled: Scheduled, standing: Standing) -> Gate:
    return with_changes(_on_current_nodes(scheduled, standing), scheduled, standing)


def _on_current_nodes(scheduled: Scheduled, standing: Standing) -> Gate:
    workload, placement = scheduled.workload, standing.placement
    if scheduled.is_launched:
        return _for_new_nodes(scheduled, standing)
    findings = [
        *([servers_finding(placement, workload.line)] if standing.kept_out_by_servers else ()),
        *placement_findings(placement, workload.line),
        *_competition(workload, standing),
        *_order(workload, standing),
        *_new_node(scheduled, placement),
    ]
    return replace(_gate(scheduled, standing), findings=tuple(findings))


def _for_new_nodes(scheduled: Scheduled, standing: Standing) -> Gate:
    placement = standing.placement
    assert scheduled.offer
    assert scheduled.offer.template
    template, count = scheduled.offer.template, scheduled.demand.nodes if scheduled.demand else 1
    nodes = counted(count, f"new {template.hardware.name} node")
    message = f"{placement.now} of {counted(placement.replicas, 'pod')} have room on current nodes.{why_not(placement)}"
    found = info("waits_for_new_nodes", message, line=scheduled.workload.line or None)
    reason = f"There is room once the NodePool {template.pool} has launched {nodes}"
    lead = f"Waits for {nodes} from the NodePool {template.pool}"
    rest = placement.replicas - placement.now - (scheduled.demand.count if scheduled.demand else placement.replicas)
    if rest <= 0:
        return Gate("waits", f"{reason}.", (found,), lead=f"{lead}.")
    places = _namespaces(standing.holders_now, ends=(True, None))
    message = (
        f"The NodePool gives no more, so {counted(rest, 'pod waits', 'pods wait')} for running pods{places} to end."
    )
    also = warning(
        "waits_for_running_pods", message, "Wait, ask for less, or raise the pool's limits.", line=found.line
    )
    return Gate(
        "waits", f"{reason}, and running pods end.", (also, found), lead=f"{lead}, and for running pods{places}."
    )


def _gate(scheduled: Scheduled, standing: Standing) -> Gate:
    placement, now, later = standing.placement, standing.now.tried, standing.later.tried
    if later and later.all_can_start and later.least < placement.replicas:
        return Gate("unknown", "Whether every pod gets a node depends on where the scheduler puts the first ones.")
    if not placement.fits:
        cause = "Servers hold the room, and do not end." if standing.kept_out_by_servers else "Its pods stay Pending."
        reason, launch = f"{cause} No known pool adds nodes.", scheduled.launch
        if launch and launch.gate.state == "unknown":
            return Gate("unknown", reason)
        lead = f"No current node fits. {launch.gate.lead}" if launch and launch.gate.lead else ""
        return Gate("fails", reason, lead=lead or _no_room(scheduled, standing))
    if placement.state == "waits":
        holders = placement.holders
        work = "jobs" if any(each.ends for each in holders) and None not in {each.ends for each in holders} else "pods"
        places = _namespaces(placement.holders, ends=(True, None))
        return Gate("waits", f"There is room once running {work} end.", lead=f"Waits for running {work}{places}.")
    if now and now.least < placement.replicas:
        return Gate("waits", "There is room at once only if the pods are placed well.", lead="May wait for room.")
    if not placement.use_known:
        reason = "The empty nodes have room. Give the pod list to learn whether it starts now."
        return Gate("passes", reason, caveat="What runs now is not known.")
    return Gate("passes", "The cluster has room for every pod now.", lead=STARTS_NOW)


def _namespaces(holders: Sequence[Holding], ends: tuple[bool | None, ...]) -> str:
    names = list(dict.fromkeys(each.namespace for each in holders if each.ends in ends))
    rest = len(names) - _NAMESPACES_NAMED
    shown = listed([*names[:_NAMESPACES_NAMED], *([f"{rest} more"] if rest > 0 else [])])
    return f" in the namespace{'s' if len(names) > 1 else ''} {shown}" if names else ""


def _no_room(scheduled: Scheduled, standing: Standing) -> str:
    placement, new_node = standing.placement, scheduled.new_node
    text = "No current node fits"
    if placement.eventually:
        text = f"The current nodes hold only {placement.eventually} of {counted(placement.replicas, 'pod')}"
    servers = f": servers{_namespaces(placement.holders, ends=(False,))} hold the room"
    text += f"{servers}." if standing.kept_out_by_servers else "."
    if new_node is None:
        return text
    outcome = "would not take it either" if shortfall_of(scheduled) is not None else f"would hold {new_node.per_node}"
    return f"{text} A new {new_node.target.node.instance_type} {outcome}."


def _new_node(scheduled: Scheduled, placement: Placement) -> Iterator[Finding]:
    verdict, line = scheduled.new_node, scheduled.workload.line
    if scheduled.launch:  # its gate says why none comes
        return
    if verdict:
        node = verdict.target.node
        basis = "as estimated" if node.source == "estimated" else "like the current ones"
        subject = f"A new {node.instance_type} node, {basis},"
        if (cause := shortfall_of(scheduled)) is not None:
            message = f"{subject} would not take the pod either{f': {cause}' if cause else ''}."
            yield info("new_node_does_not_fit", message, "Ask for less, or select another type.", line=line)
        else:
            spread = scheduled.demand.nodes if scheduled.demand and scheduled.workload.pod.spread else 0
            more = counted(max(spread, placement.nodes_to_add(verdict.per_node)), "node")
            message = f"{subject} would hold {counted(verdict.per_node, 'pod')}."
            yield info("new_node_fits", message, f"It starts if its pool adds {more}.", line=line)
    yield from scheduled.offer.findings if scheduled.offer else ()


def _competition(workload: Workload, standing: Standing) -> Iterator[Finding]:
    placement, now, later, line = standing.placement, standing.now, standing.later, workload.line
    is_crowded = now.crowded or later.crowded
    if placement.now < now.alone or placement.eventually < later.alone:
        alone = f"Alone, {now.alone} of its pods would have room at once."
        message = f"Other workloads of this file take room that it needs. {alone}"
        yield info("shares_nodes", message, line=line)
    elif is_crowded and not placement.fits:
        yield info("shares_nodes", "Other workloads of this file may take some of the room that it has.", line=line)
    if is_crowded and placement.fits:
        message = (
            "There is room for the whole file only if its pods are packed well. The scheduler spreads them, "
            "so another pod of this file may take room that this one needs."
        )
        fix = "Keep the workloads apart with node selectors, leave more room on each node, or use a gang scheduler."
        yield warning("depends_on_packing", message, fix, line=line)


def _order(workload: Workload, standing: Standing) -> Iterator[Finding]:
    ranges = {"in the end": standing.later.tried, "at first": standing.now.tried}
    if varied := [(each, when) for when, each in ranges.items() if each and each.least < each.most]:
        tried, when = varied[0]
        message = (
            f"From {tried.least} to {tried.most} of its {counted(workload.replicas, 'pod')} get a node {when}, "
            "depending on the order in which the scheduler places pods and the nodes that it picks."
        )
        fix = "Select the zone or pool that holds them all, make a rule preferred, or add nodes."
        yield warning("depends_on_order", message, fix, line=workload.line)
    elif any(ranges.values()):
        message = (
            "With these rules about neighbours, the order in which pods are placed may change how many get a node. "
            "No order that was tried did."
        )
        yield info("depends_on_order", message, line=workload.line)
