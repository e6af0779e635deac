"""The `launch` gate: whether the pool, with the rest of the file, and the account's quota give a job its new nodes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.sizing.account_quota import account_gate
from planner.sizing.findings import error, warning
from planner.sizing.gates import NO_LAUNCH_DATA, Gate, together
from planner.sizing.kubernetes.cluster.doubts import POOL_KINDS, unread_gate
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.karpenter.labels import CAPACITY_TYPE
from planner.sizing.kubernetes.schedule import Schedule
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.kubernetes.supply.model import KarpenterChoice
from planner.sizing.kubernetes.supply.packing import NewNodes
from planner.sizing.kubernetes.supply.type_labels import named_values
from planner.sizing.resources import Resources, plus

_GROUP_MARKET = "eks.amazonaws.com/capacityType"  # on a managed node group's nodes
_MARKETS = {"ON_DEMAND": "on-demand", "SPOT": "spot", "CAPACITY_BLOCK": "reserved"}


def gate_on_launch(scheduled: Scheduled, result: Schedule, site: Site) -> Gate | None:
    """None where the workload needs no new node, or none would hold it."""
    launch = scheduled.launch
    if scheduled.workload.helper or not (launch or (scheduled.new_node and scheduled.new_node.fits)):
        return None
    gates = [launch.gate] if launch else []
    if not launch and (unread := site.snapshot.policies.unread_of(*POOL_KINDS)):
        gates.append(unread_gate(unread))
    if launch and launch.gate.state == "passes" and launch.headroom and len(result.workloads) > 1:
        gates += _shared_limit(scheduled, launch, result)
    markets = (launch and launch.markets) or _selected_markets(scheduled.workload.pod)
    if site.sees_account and site.catalogue.quotas and markets != ("reserved",):
        is_spot = bool(markets) and "on-demand" not in markets
        gates += filter(None, [account_gate(site.catalogue, _nodes_of_job(scheduled, result), is_spot)])
    elif gates and gates[0].state == "passes":
        gates[0] = replace(gates[0], reason=f"{gates[0].reason} The account's quota is not checked.")
    return together(gates) if gates else NO_LAUNCH_DATA


def _selected_markets(pod: Pod) -> tuple[str, ...]:
    """In Karpenter's words. A Capacity Block does not count against the account's on-demand or spot quota."""
    named = named_values(pod, _GROUP_MARKET, CAPACITY_TYPE)
    return tuple(dict.fromkeys(_MARKETS.get(each, each) for each in named))


def _hosting(new_nodes: Sequence[NewNodes], workloads: Iterable[Scheduled]) -> list[NewNodes]:
    demands = {each.demand for each in workloads}
    return [nodes for nodes in new_nodes if not demands.isdisjoint(nodes.residents)]


def _nodes_of_job(scheduled: Scheduled, result: Schedule) -> Counter[str]:
    counts = Counter[str]()
    for nodes in _hosting(result.new_nodes, (e for e in result.workloads if e.workload.job == scheduled.workload.job)):
        counts[nodes.node.instance_type] += nodes.count
    return counts


def _shared_limit(scheduled: Scheduled, launch: KarpenterChoice, result: Schedule) -> list[Gate]:
    """Each workload was held to the limit alone. A job can wait for another, but not for its own roles or a server."""
    own = [nodes for nodes in result.new_nodes if nodes.template.pool == launch.pool]
    if not (name := _over(own, launch.headroom)) or _over(_hosting(own, [scheduled]), launch.headroom):
        return []  # the second is a workload that goes on to other pools
    job, line = scheduled.workload.job, scheduled.workload.line
    message = f"With the file's other workloads, it passes the NodePool {launch.pool}'s limit on {name}."
    lasting = _hosting(own, (each for each in result.workloads if each.workload.lasting or each.workload.job == job))
    if _over(lasting, launch.headroom):
        found = error("pool_limit_reached", message, "Raise the limit, or run less at once.", line=line)
        return [Gate("fails", message, (found,), lead=f"Not every pod gets a node. {message}")]
    found = warning("pool_limit_in_use", message, "It may wait for the file's other jobs to end.", line=line)
    return [Gate("waits", message, (found,), lead=f"May wait for room under the limit of the NodePool {launch.pool}.")]


def _over(added: Iterable[NewNodes], headroom: Resources) -> str | None:
    total: Resources = {}
    for nodes in added:
        total = plus(total, nodes.template.counts_for, nodes.count)
    return next((name for name, left in headroom.items() if total.get(name, 0) > left), None)
