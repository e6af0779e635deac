"""Packs the pods that current nodes do not hold onto new ones, which the workloads of a file share.

Largest first, each onto the first new node that takes it. Pods with no rule about neighbours are counted in bulk.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from planner.sizing.kubernetes.cluster.fit import asked, copies
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import HOSTNAME_LABEL, Cause, Node, Pod
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours, keeps_apart
from planner.sizing.kubernetes.placing.ties import Ties
from planner.sizing.kubernetes.supply.labels import NewDomains, assuming
from planner.sizing.kubernetes.supply.model import NodeTemplate
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.resources import Resources, minus

MAX_SINGLE_PODS = 20_000  # of one file: pods that are placed one by one, since rules about neighbours bear on them
_CONTRADICTION = Cause("selector", "its own selectors, which no labels can meet")
_NODES_RETRIED = 16  # that a spread constraint has ruled out for now
_NODES_TRIED = 200  # by a pod that is counted in bulk, of those that others have left room on


@dataclass(slots=True, eq=False)
class UnplacedPods:
    """Pods that need new nodes. The fields from `most` on say what they got."""

    pod: Pod
    count: int
    template: NodeTemplate
    verdict: Verdict
    ties: Ties
    helper: bool
    most: int | None = None  # on one node, by its own rules
    placed: int = 0
    nodes: int = 0
    cause: Cause | None = None  # why the rest have no node
    too_many: bool = False  # its rules about neighbours were left out

    @property
    def requests(self) -> Resources:
        return {name: value for name, value in self.pod.requests.items() if name not in self.template.granted}


@dataclass(slots=True, eq=False)
class NewNodes:
    """`count` alike nodes. One that holds only helpers stands for some other node, and is not `paid` for."""

    opened_for: Verdict
    template: NodeTemplate
    node: Node
    count: int
    left: Resources
    residents: dict[UnplacedPods, int] = field(default_factory=dict)  # the pods of each, on one node
    index: int | None = None  # in the ledger, once a filter must see it

    @property
    def paid(self) -> bool:
        return any(not each.helper for each in self.residents)


def own_limit(pod: Pod, karpenter: bool, ledger: Ledger) -> int | None:
    """The most copies that the pod's own rules allow on one new node."""
    if not pod.minds_neighbours:
        return None
    if keeps_apart(pod, Node("", "", {}, labels={term.topology_key: "" for term in pod.anti_affinity}), ledger):
        return 1
    hosts = (each for each in pod.spread if each.term.topology_key == HOSTNAME_LABEL and ledger.matches(each.term, pod))
    return next((each.max_skew for each in hosts if karpenter), None)


def add_nodes(demands: Sequence[UnplacedPods], ledger: Ledger) -> list[NewNodes]:
    """Fills in each demand. `ledger` has the pods that are on current nodes."""
    fleet = _Fleet(ledger, NewDomains([each.pod for each in demands]))
    ordered = sorted(demands, key=_turn) if len(demands) > 1 else demands
    for demand in (*ordered, *(each for each in ordered if each.ties.follows)):  # what it seeks may have come later
        if demand.placed < demand.count:
            fleet.place(demand)
    return [each for each in fleet.nodes if each.paid]


def _turn(demand: UnplacedPods) -> tuple[object, ...]:
    ties = demand.ties
    return demand.helper and not ties.is_followed, bool(ties.follows), not ties.is_followed, demand.verdict.per_node


class _Fleet:
    def __init__(self, ledger: Ledger, topology: NewDomains) -> None:
        self.nodes: list[NewNodes] = []
        self._ledger, self._topology = ledger, topology
        self._single_pods = 0

    def place(self, demand: UnplacedPods) -> None:
        pod = demand.pod
        if demand.template.karpenter and pod.spread:
            pod = self._topology.as_karpenter_spreads(pod, demand.template)
        is_alone = not (pod.minds_neighbours or demand.ties or self._ledger.knows_pods)
        if not is_alone and ((neighbours := Neighbours(pod, self._ledger)) or demand.ties):
            demand.too_many = self._single_pods + demand.count > MAX_SINGLE_PODS
            if not demand.too_many:
                self._single_pods += demand.count
                self._one_by_one(demand, pod, neighbours)
                return
        self._in_bulk(demand)

    def _in_bulk(self, demand: UnplacedPods) -> None:
        for nodes in self.nodes[-_NODES_TRIED:]:
            if demand.placed < demand.count and nodes.paid and (labels := self._welcome(demand, nodes)) is not None:
                self._load(demand, nodes, labels)
        if demand.helper:  # for the rest, any other node will do
            demand.placed = demand.count
        elif demand.placed < demand.count:
            labels = next(self._topology.places(demand.pod, demand.template), None)
            if labels is None:
                demand.cause = _CONTRADICTION
                return
            needed = -(-(demand.count - demand.placed) // self._each(demand, demand.template.target.room))
            self._load(demand, self._opened(demand, labels, needed), labels)

    def _load(self, demand: UnplacedPods, nodes: NewNodes, labels: dict[str, str]) -> None:
        """Fills as many of the nodes as it takes, and then part of one more."""
        each = self._each(demand, nodes.left)
        full = min(nodes.count, (demand.count - demand.placed) // each)
        rest = demand.count - demand.placed - full * each if full < nodes.count else 0
        for count, pods in ((full, each), (1, rest)):
            if count and pods:
                self._charge(demand, self._apart(nodes, count, labels), pods)

    def _one_by_one(self, demand: UnplacedPods, pod: Pod, neighbours: Neighbours) -> None:
        # Copies that follow the first start on a node of their own, which leaves them the most room.
        shared = [] if neighbours.leads and not demand.ties else list(self.nodes)
        again: deque[NewNodes] = deque(maxlen=_NODES_RETRIED)
        placed: dict[int, int] = {}

        def fill(nodes: NewNodes) -> bool:
            before = demand.placed
            while demand.placed < demand.count and (labels := self._welcome(demand, nodes)) is not None:
                if cause := neighbours.rules_out(replace(nodes.node, labels=labels)):
                    if cause.reason == "spread" and nodes not in again:
                        again.append(nodes)
                    break
                one = self._apart(nodes, 1, labels)
                if one.index is None:
                    one.index = self._ledger.add_node(one.node)
                placed[one.index] = placed.get(one.index, 0) + 1
                neighbours.add(pod, one.node)
                self._charge(demand, one, 1)
                if one is not nodes:
                    fill(one)
            return demand.placed > before

        for nodes in shared:
            if nodes.paid or demand.helper:
                fill(nodes)
        while demand.placed < demand.count:
            if any([fill(nodes) for nodes in list(again)]):  # noqa: C419 - every one gets its turn
                continue
            opened = self._open_for(demand, neighbours)
            if not (fill(opened) if opened else any(map(fill, shared))):
                break
        self._ledger.note(pod, placed)

    def _open_for(self, demand: UnplacedPods, neighbours: Neighbours) -> NewNodes | None:
        demand.cause = _CONTRADICTION
        for labels in self._topology.places(demand.pod, demand.template):
            demand.cause = neighbours.rules_out(self._named(demand.template.target.node, labels))
            if demand.cause is None:
                return self._opened(demand, labels, 1)
        return None

    @staticmethod
    def _each(demand: UnplacedPods, left: Resources) -> int:
        return min(copies(demand.requests, left), demand.most or demand.count)

    @staticmethod
    def _welcome(demand: UnplacedPods, nodes: NewNodes) -> dict[str, str] | None:
        """The labels that the nodes must have to take the pod; None if they cannot."""
        own, theirs = demand.verdict, nodes.opened_for
        if own.target.node.instance_type != nodes.node.instance_type or not copies(demand.requests, nodes.left):
            return None
        if demand.template.pool != nodes.template.pool and not demand.helper:
            return None
        # Neuron's devices and cores are one piece of hardware, which must not be handed out twice.
        if own.accelerator != theirs.accelerator and accelerators(own.requests):
            return None
        return assuming(demand.pod, nodes.node.labels)

    def _named(self, like: Node, labels: dict[str, str]) -> Node:
        name = f"new node {len(self.nodes) + 1}"
        return Node(name, like.instance_type, like.allocatable, labels={HOSTNAME_LABEL: name, **labels})

    def _opened(self, demand: UnplacedPods, labels: dict[str, str], count: int) -> NewNodes:
        target = demand.template.target
        self._topology.use(labels)
        self.nodes.append(
            NewNodes(demand.verdict, demand.template, self._named(target.node, labels), count, target.room)
        )
        return self.nodes[-1]

    def _apart(self, nodes: NewNodes, count: int, labels: dict[str, str]) -> NewNodes:
        """So many of the nodes as a set of their own, with these labels."""
        if count == nodes.count:
            assert isinstance(nodes.node.labels, dict)
            nodes.node.labels.update(labels)
            return nodes
        nodes.count -= count
        own = {key: value for key, value in labels.items() if (key, value) != (HOSTNAME_LABEL, nodes.node.name)}
        self.nodes.append(replace(nodes, node=self._named(nodes.node, own), count=count, residents={**nodes.residents}))
        return self.nodes[-1]

    @staticmethod
    def _charge(demand: UnplacedPods, nodes: NewNodes, pods: int) -> None:
        """`pods` on each of the nodes."""
        nodes.left = minus(nodes.left, asked(demand.requests), pods)
        demand.placed += pods * nodes.count
        demand.nodes += 0 if demand in nodes.residents else nodes.count
        nodes.residents[demand] = nodes.residents.get(demand, 0) + pods
