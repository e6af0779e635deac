"""What one run of the scheduler has placed so far, on top of what the snapshot shows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

from planner.sizing.effort import Effort
from planner.sizing.kubernetes.cluster.fit import asked
from planner.sizing.kubernetes.cluster.model import Node, Pod, PodTerm
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, PodIndex, Snapshot, Stay
from planner.sizing.kubernetes.filters.by_node import PodNodeFilter
from planner.sizing.kubernetes.filters.selectors import selects

Horizon = Literal["now", "later", "empty"]  # later, the running jobs have ended; empty, the servers have too
Columns = dict[str, Mapping[Horizon, list[int]]]  # what nodes have of something that is not in their allocatable
MAX_PREEMPTION_STEPS = 500_000  # in one check. Listing one of Kueue's workloads as a candidate is one
MAX_EVICTION_STEPS = 2_000_000  # in one check. Weighing one running pod as a victim is one
_TOO_MANY_VICTIMS = "These jobs could evict too many pods to work out. Check fewer jobs or replicas."
_TOO_MANY_STEPS = "Kueue could preempt too many workloads for these jobs to work out. Check fewer jobs or replicas."
STILL_THERE: dict[Horizon, tuple[Stay, ...]] = {
    "now": ("daemon", "server", "job", "unknown"),
    "later": ("daemon", "server"),
    "empty": ("daemon",),
}


class Ledger:
    """A fork starts from its parent, which must not be charged from then on."""

    def __init__(
        self,
        snapshot: Snapshot,
        horizon: Horizon,
        node_filter: PodNodeFilter | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.snapshot, self.horizon = snapshot, horizon
        self.node_filter = node_filter or PodNodeFilter(snapshot.nodes)
        self.nodes = snapshot.nodes
        self.columns = {} if columns is None else columns
        self.charged: set[int] = set()  # the nodes that this run has put pods on
        self.guessed = False  # whether a match hung on the labels of a namespace that was not given
        self.claims: list[object] = []  # on quota, by the jobs admitted so far. Each stage knows its own
        self.worked_out: dict[object, object] = {}  # what a stage keeps for the next job that is alike
        self.preemption_effort = Effort(MAX_PREEMPTION_STEPS, _TOO_MANY_STEPS)
        self.eviction_effort = Effort(MAX_EVICTION_STEPS, _TOO_MANY_VICTIMS)
        self._parent: Ledger | None = None
        self._left: dict[str, list[int]] = {}
        self._placed: list[PodIndex] = []
        self._remains: dict[int, PodGroup] = {}  # by a running group's id, what evictions have left of it

    def at(self, horizon: Horizon, snapshot: Snapshot | None = None) -> "Ledger":
        """An empty one on the same nodes."""
        other = Ledger(snapshot or self.snapshot, horizon, self.node_filter, self.columns)
        other.eviction_effort = self.eviction_effort
        return other

    def fork(self) -> "Ledger":
        child = self.at(self.horizon)
        child._remains = dict(self._remains)
        child._parent, child.charged, child._placed = self, set(self.charged), [*self._placed, PodIndex()]
        return child

    def left(self, resource: str) -> list[int]:
        """What each node has for more pods, by index. It is below 0 where pods outlive a device that failed."""
        if resource not in self._left:
            self._left[resource] = list(self._parent.left(resource)) if self._parent else self._observed(resource)
        return self._left[resource]

    def _observed(self, name: str) -> list[int]:
        if name in self.columns:
            return list(self.columns[name][self.horizon])
        nodes, running = self.snapshot.nodes, self.snapshot.running
        if self.horizon == "now":
            return [n.allocatable.get(name, 0) - n.daemons.get(name, 0) - n.running.get(name, 0) for n in nodes]
        left = [node.allocatable.get(name, 0) - node.daemons.get(name, 0) for node in nodes]
        for index, amount in running.served.get(name, {}).items() if running and self.horizon == "later" else ():
            left[index] -= amount
        return left

    def room_test(self, pod: Pod) -> Callable[[int], bool]:
        """Tells whether a node, by index, has the resources for one more copy."""
        needs = [(self.left(name), wanted) for name, wanted in asked(pod.requests).items()]
        return lambda index: all(left[index] >= wanted for left, wanted in needs)

    def charge(self, pod: Pod, placed: Mapping[int, int]) -> None:
        """Puts copies of a pod on current nodes."""
        for name, wanted in asked(pod.requests).items():
            left = self.left(name)
            for index, count in placed.items():
                left[index] -= wanted * count
        self.charged.update(placed)
        self.note(pod, placed)

    def remains(self, group: PodGroup) -> PodGroup:
        return self._remains.get(id(group), group)

    def hide(self, group: PodGroup, index: int, count: int) -> None:
        """Takes running pods off a node for the filters alone."""
        nodes = dict(self.remains(group).nodes)
        nodes[index] -= count
        if not nodes[index]:
            del nodes[index]
        self._remains[id(group)] = replace(group, nodes=nodes)

    def evict(self, group: PodGroup, index: int, count: int) -> None:
        """Pods that have ended by this horizon are gone already."""
        if self.is_there(group):
            self.hide(group, index, count)
            self.charged.add(index)
            for name, value in asked(group.pod.requests).items():
                self.left(name)[index] += value * count

    def note(self, pod: Pod, placed: Mapping[int, int]) -> None:
        """Shows copies of a pod to the filters, and charges no room for them."""
        if placed:
            self._placed[-1].add(PodGroup(pod, placed, stay="daemon"))

    def selected_by(self, term: PodTerm, if_unsure: bool = False) -> Iterator[PodGroup]:
        for index in self._indexes if term.selector is not None else ():
            for group in index.selected_by(term):
                if self.is_there(group) and self.matches(term, group.pod, if_unsure):
                    yield self.remains(group)

    def avoiding(self, pod: Pod) -> Iterator[tuple[PodTerm, PodGroup]]:
        """The anti-affinity terms of other pods that this one falls under."""
        for index in self._indexes:
            for term, group in index.avoiding(pod):
                if self.is_there(group) and self.matches(term, pod):
                    yield term, self.remains(group)

    def on_port(self, port: int) -> Iterator[PodGroup]:
        found = (group for index in self._indexes for group in index.on_port(port))
        return map(self.remains, filter(self.is_there, found))

    def placed_groups(self) -> Iterator[PodGroup]:
        return (group for index in self._placed for group in index)

    def mounting(self, namespace: str, claim: str) -> Iterator[PodGroup]:
        found = (group for index in self._indexes for group in index.mounting(namespace, claim))
        return map(self.remains, filter(self.is_there, found))

    def matches(self, term: PodTerm, pod: Pod, if_unsure: bool = False) -> bool:
        """`if_unsure` is the answer where it hangs on a namespace's labels, and those were not given."""
        if not selects(term.selector, pod.labels):
            return False
        if pod.namespace in term.namespaces or term.namespace_selector is None:
            return pod.namespace in term.namespaces
        is_selected = self.snapshot.selects_namespace(term.namespace_selector, pod.namespace)
        self.guessed |= is_selected is None
        return if_unsure if is_selected is None else is_selected

    def domains(self, group: PodGroup, label: str) -> Iterator[tuple[str, int]]:
        """The label's value on each node of a group, with its pods there."""
        for index, count in group.nodes.items():
            if (value := self.nodes[index].labels.get(label)) is not None:
                yield value, count

    def add_node(self, node: Node) -> int:
        """Shows a new node to the filters. Whoever adds it keeps count of its room."""
        if not isinstance(self.nodes, list) or self.nodes is self.snapshot.nodes:
            self.nodes = list(self.nodes)
        self.nodes.append(node)
        return len(self.nodes) - 1

    @property
    def knows_pods(self) -> bool:
        """Whether any pod is there for a filter to see."""
        return any(self._indexes)

    @property
    def _indexes(self) -> list[PodIndex]:
        running = self.snapshot.running
        return [running.index, *self._placed] if running else self._placed

    def is_there(self, group: PodGroup) -> bool:
        return group.stay in STILL_THERE[self.horizon]
