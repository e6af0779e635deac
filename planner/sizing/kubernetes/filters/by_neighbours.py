"""The filters that look at other pods. Each counts those once, and is then told of every pod that is placed."""

from collections.abc import Callable
from typing import Protocol

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod
from planner.sizing.kubernetes.filters.affinity import AffinityFilter, AntiAffinity
from planner.sizing.kubernetes.filters.ports import HostPorts
from planner.sizing.kubernetes.filters.spread import EvenSpread
from planner.sizing.kubernetes.filters.volumes import OwnVolumes, SoleUse


class NeighbourFilter(Protocol):
    applies: bool  # false if it can rule out no node unless other workloads' pods are added

    def rules_out(self, node: Node) -> Cause | None: ...

    def add(self, other: Pod, node: Node) -> None: ...


# In kube-scheduler's order.
NEIGHBOUR_FILTERS: tuple[Callable[[Pod, Ledger], NeighbourFilter], ...] = (
    HostPorts,
    SoleUse,
    OwnVolumes,
    EvenSpread,
    AffinityFilter,
    AntiAffinity,
)


class Neighbours:
    """All those filters, for one pod. With `watchful`, other workloads' pods may be added too."""

    def __init__(self, pod: Pod, ledger: Ledger, watchful: bool = False) -> None:
        every = [prepare(pod, ledger) for prepare in NEIGHBOUR_FILTERS]
        self._filters = [each for each in every if each.applies or watchful]
        # Whether its copies follow the first.
        self.leads = any(isinstance(each, AffinityFilter) and each.is_first for each in every)

    def __bool__(self) -> bool:
        return bool(self._filters)

    def rules_out(self, node: Node) -> Cause | None:
        for each in self._filters:
            if cause := each.rules_out(node):
                return cause
        return None

    def add(self, other: Pod, node: Node) -> None:
        for each in self._filters:
            each.add(other, node)


def keeps_apart(pod: Pod, node: Node, ledger: Ledger) -> bool:
    """Whether its rules allow only one copy of the pod on this node."""
    terms = (term for term in pod.anti_affinity if term.topology_key in node.labels)
    return bool(pod.host_ports or (pod.mounting and pod.mounting.one_pod)) or any(
        ledger.matches(term, pod) for term in terms
    )
