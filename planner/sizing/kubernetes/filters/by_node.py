"""The filters that look at a node alone. Nodes that are alike in all that these read are judged once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod
from planner.sizing.kubernetes.filters.claimed_gpus import claimed_gpus_rule_out
from planner.sizing.kubernetes.filters.neuron import neuron_rules_out
from planner.sizing.kubernetes.filters.selectors import selectors_rule_out
from planner.sizing.kubernetes.filters.taints import taints_rule_out
from planner.sizing.kubernetes.filters.volumes import volumes_rule_out
from planner.sizing.kubernetes.supply.type_labels import requirements

NodeFilter = Callable[[Pod, Node], Cause | None]
# Selectors first: the taint of a pool that the pod did not ask for is no news.
NODE_FILTERS: tuple[NodeFilter, ...] = (
    selectors_rule_out,
    taints_rule_out,
    neuron_rules_out,
    claimed_gpus_rule_out,
    volumes_rule_out,
)


def node_cause(pod: Pod, node: Node, filters: Sequence[NodeFilter] = NODE_FILTERS) -> Cause | None:
    return next(filter(None, (rules_out(pod, node) for rules_out in filters)), None)


@dataclass(frozen=True, slots=True)
class Allowed:
    nodes: list[int]  # indexes, in order
    others: Counter[Cause]


class PodNodeFilter:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._alike: dict[frozenset[tuple[str, bool]], list[list[int]]] = {}
        self._values: dict[str, list[str | None]] = {}
        self._apart: dict[str, bool] = {}

    def allowed(self, pod: Pod, filters: Sequence[NodeFilter] = NODE_FILTERS) -> Allowed:
        allowed = Allowed([], Counter())
        for alike in self._alike_for(pod):
            if cause := node_cause(pod, self._nodes[alike[0]], filters):
                allowed.others[cause] += len(alike)
            else:
                allowed.nodes.extend(alike)
        allowed.nodes.sort()
        return allowed

    def values(self, label: str) -> list[str | None]:
        """Each node's, by index."""
        if label not in self._values:
            self._values[label] = [node.labels.get(label) for node in self._nodes]
        return self._values[label]

    def tells_apart(self, label: str) -> bool:
        """Whether no two nodes share a value of it, as with the host name."""
        if label not in self._apart:
            values = [value for value in self.values(label) if value is not None]
            self._apart[label] = len(set(values)) == len(values)
        return self._apart[label]

    def _alike_for(self, pod: Pod) -> list[list[int]]:
        reaches = pod.mounting.reach if pod.mounting else ()
        needs = (*requirements(pod), *(each for reach in reaches for term in reach.terms for each in term))
        read = frozenset((each.key, each.is_field) for each in needs)
        if read not in self._alike:
            states = [
                (node.instance_type, node.taints, node.cordoned, node.ready, node.gpus_by) for node in self._nodes
            ]
            columns = [[node.name for node in self._nodes] if is_name else self.values(key) for key, is_name in read]
            alike = defaultdict(list)
            for index, kind in enumerate(zip(states, *columns, strict=True)):
                alike[kind].append(index)
            self._alike[read] = list(alike.values())
        return self._alike[read]
