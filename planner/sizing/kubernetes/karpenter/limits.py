"""A pool's limits, less what is in use. core: provisioning/scheduling/scheduler.go, filterByRemainingResources."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.karpenter.capacity import NODES, PoolNodes
from planner.sizing.quantities import INT64_MAX
from planner.sizing.resources import PODS, Resources, minus, plus


@dataclass(frozen=True, slots=True)
class Headroom:
    now: Resources
    eventually: Resources  # once the nodes that run only jobs have emptied, and Karpenter has removed them


def headroom(nodes: PoolNodes, snapshot: Snapshot, kept: Collection[int]) -> Headroom:
    """`kept` are the current nodes that the job's own pods go to."""
    pool, current = nodes.pool, nodes.current
    served = snapshot.running.served.get(PODS, {}) if snapshot.running else {}
    staying = _capacity(node for index, node in current.items() if index in kept or served.get(index))
    used = {**_capacity(current.values()), **(pool.used or {})}
    lasting = {name: min(value, used.get(name, 0)) for name, value in staying.items()}
    return Headroom(minus(pool.limits, used), minus(pool.limits, lasting))


def _capacity(nodes: Iterable[Node]) -> dict[str, int]:
    total: dict[str, int] = {}
    for node in nodes:
        total = plus(total, {**node.allocatable, **node.capacity, NODES: 1})
    return total


def nodes_within(left: Resources, capacity: Resources) -> tuple[int, str]:
    """How many more such nodes, and the limit that stops the next."""
    return min(
        ((value // capacity[name], name) for name, value in left.items() if capacity.get(name)), default=(INT64_MAX, "")
    )
