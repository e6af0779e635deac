"""Asks the supply for the new nodes that one workload needs, and judges its pod on them."""

from bisect import bisect_left
from dataclasses import replace
from functools import reduce

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.kueue.refusals import topology_gate
from planner.sizing.kubernetes.placing.ties import Ties
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.supply.model import Need, NodeOffer, Supply
from planner.sizing.kubernetes.supply.packing import UnplacedPods, own_limit
from planner.sizing.kubernetes.supply.type_labels import restricted
from planner.sizing.kubernetes.supply.volume_zones import in_volume_zones, needs_current_node
from planner.sizing.kubernetes.verdict.node_fit import judge


def offered(
    supply: Supply, scheduled: Scheduled, entrant: Workload, beside: str, ledger: Ledger
) -> tuple[NodeOffer, int] | None:
    """New nodes must be where its volumes are. Where its copies' volumes differ, each place must have some."""
    workload, standing, snapshot = scheduled.workload, scheduled.current, ledger.snapshot
    if workload.lifecycle.needs_ready_nodes and (standing or snapshot.policies.pools):
        if scheduled.gates["quota"].state in ("passes", "waits") and not (standing and standing.placement.fits):
            scheduled.gates = {**scheduled.gates, "quota": topology_gate(workload, bool(standing))}
        if standing:
            return None
    if standing and (needs_current_node(workload.pod) or (workload.claimed.column and not workload.claimed.gpus)):
        return None
    if standing and not standing.can_update and snapshot.policies.pools and not workload.own.lacks_quota:
        launch = supply(replace(workload, pod=in_volume_zones(workload.pod)[0]), Need(1)).launch
        scheduled.current = replace(
            standing, can_update=bool(launch and launch.gate.state == "passes" and workload.own.kept)
        )
    if not workload.pod.mounting:
        return _ask(supply, scheduled, workload, entrant, beside, ledger)
    places = in_volume_zones(workload.pod, standing.placement.eventually - workload.own.kept if standing else 0)
    asked = [_ask(supply, scheduled, replace(workload, pod=pod), entrant, beside, ledger) for pod in places]
    return next((each for each in asked if each and each[0].launch and each[0].launch.gate.state == "fails"), asked[0])


def _ask(
    supply: Supply, scheduled: Scheduled, workload: Workload, entrant: Workload, beside: str, ledger: Ledger
) -> tuple[NodeOffer, int] | None:
    """The offer, and the pods that it is for. A pool does not wait for running jobs to end."""
    standing, has_pools = scheduled.current, bool(ledger.snapshot.policies.pools)
    need = Need(
        workload.checked_replicas, most=own_limit(entrant.pod, True, ledger) if has_pools else None, beside=beside
    )
    if standing is None:
        return supply(workload, need), need.count
    placement = standing.placement
    need = replace(need, nearest=placement.node, kept=standing.placed)
    if has_pools and placement.now < placement.eventually:
        counts = range(need.count - placement.now, need.count - placement.eventually, -1)  # the most that it will give

        def is_given(count: int) -> bool:
            launch = supply(workload, replace(need, count=count)).launch
            return bool(launch and launch.gate.state == "passes")

        is_partly_given = not placement.fits and not is_given(counts[0])
        first = bisect_left(counts, True, key=is_given) if is_partly_given else 0
        if first < len(counts) and is_given(counts[first]):
            return supply(workload, replace(need, count=counts[first])), counts[first]
    need = replace(need, count=need.count - placement.eventually)
    return None if placement.fits else (supply(workload, need), need.count)


def take(offer: NodeOffer, count: int, scheduled: Scheduled, entrant: Workload, ties: Ties, ledger: Ledger) -> None:
    scheduled.offer = offer
    if offer.template is None:
        return
    pod, most = (
        reduce(restricted, offer.needs, in_volume_zones(entrant.pod)[0]),
        own_limit(entrant.pod, offer.template.karpenter, ledger),
    )
    verdict = judge(pod.requests, scheduled.workload.checked_replicas, offer.template.target, offer.barred, most)
    scheduled.new_node = verdict
    if verdict.fits and entrant.replicas:
        scheduled.demand = UnplacedPods(pod, count, offer.template, verdict, ties, entrant.helper, most)
