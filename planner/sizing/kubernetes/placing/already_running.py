"""Puts a workload's own running pods back beside those that were admitted and placed."""

from collections import Counter
from dataclasses import replace

from planner.sizing.gates import Gate, Gates
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.placing.current_nodes import Outlook, Standing

_HAS_QUOTA = Gate("passes", "Its pods already run, and already count against any quota.")
_ABOUT_THE_POD = ("limit_range_refuses", "quota_needs_resource")  # these would refuse its next pod, too


def gates_of_running(gates: Gates) -> Gates:
    """Quotas were asked about one more pod, which only an update needs."""
    is_refused = any(each.code in _ABOUT_THE_POD for each in gates["quota"].findings)
    return gates if is_refused or gates["quota"].state == "unchecked" else {**gates, "quota": _HAS_QUOTA}


def with_own_pods(standing: Standing, workload: Workload, snapshot: Snapshot) -> Standing:
    """`workload` has only the replicas beyond those that are kept."""
    own, placement = workload.own, replace(standing.placement, replaces=workload.own.count)
    if not own.kept:
        return replace(standing, placement=placement)
    where = Counter[int]()
    for group in own.groups:
        where.update(group.nodes)
    node = snapshot.nodes[min(where)] if where else placement.node
    if workload.replicas:
        counts = {name: getattr(placement, name) + own.kept for name in ("replicas", "now", "eventually")}
        now, later = (_shifted(each, own.kept) for each in (standing.now, standing.later))
        return replace(standing, placement=replace(placement, node=node, **counts), now=now, later=later)
    placement = replace(
        placement,
        state="starts_now",
        replicas=own.kept,
        now=own.kept,
        eventually=own.kept,
        node=node,
        ruled_out=(),
        holders=(),
    )
    settled = Outlook(own.kept)
    return replace(standing, placement=placement, placed={}, now=settled, later=settled, kept_out_by_servers=False)


def _shifted(outlook: Outlook, kept: int) -> Outlook:
    tried = outlook.tried and replace(outlook.tried, least=outlook.tried.least + kept, most=outlook.tried.most + kept)
    return replace(outlook, alone=outlook.alone + kept, tried=tried)
