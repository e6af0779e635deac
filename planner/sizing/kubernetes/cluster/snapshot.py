"""A cluster at one moment: its nodes, what runs on them and its policies. Any but the nodes may be not known."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from planner.sizing.kubernetes.cluster.fit import with_slot
from planner.sizing.kubernetes.cluster.model import Node, Pod, PodTerm, Selector
from planner.sizing.kubernetes.cluster.policies import NO_POLICIES, Policies
from planner.sizing.kubernetes.filters.selectors import selects

# A daemon never makes room. A server runs until someone stops it, and a job ends by itself.
Stay = Literal["daemon", "server", "job", "unknown"]
Label = tuple[str, str]
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"  # the API server gives it to every namespace
_PLACE_LABELS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")
_REGION = re.compile(r"[a-z]{2,4}(?:-[a-z]+)+-\d+")


@dataclass(frozen=True, slots=True)
class PodGroup:
    """Running pods that are alike in all that scheduling reads."""

    pod: Pod
    nodes: Mapping[int, int]  # how many run on each node, by its index
    owner: str = ""  # the kind of their controller
    stay: Stay = "unknown"
    terminating: bool = False
    controller: str = ""  # see lifecycle.controller_id


@dataclass(frozen=True, slots=True)
class Holder:
    namespace: str
    owner: str
    stay: Stay


class PodIndex:
    """Groups of pods, by what filters look them up by. Each look-up may give more than matches, never less."""

    def __init__(self, groups: Iterable[PodGroup] = ()) -> None:
        self._groups: list[PodGroup] = []
        self._by_label: dict[Label, list[PodGroup]] = defaultdict(list)
        self._by_port: dict[int, list[PodGroup]] = defaultdict(list)
        self._avoiding: dict[Label | None, list[tuple[PodTerm, PodGroup]]] = defaultdict(list)
        self._mounting: dict[tuple[str, str], list[PodGroup]] = defaultdict(list)
        for group in groups:
            self.add(group)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def __iter__(self) -> Iterator[PodGroup]:
        return iter(self._groups)

    def add(self, group: PodGroup) -> None:
        self._groups.append(group)
        for label in group.pod.labels.items():
            self._by_label[label].append(group)
        for port in {each.port for each in group.pod.host_ports}:
            self._by_port[port].append(group)
        for claim in group.pod.volumes:
            self._mounting[group.pod.namespace, claim].append(group)
        for term in group.pod.anti_affinity:
            for needed in next(_alternatives(term.selector), None) or (None,):
                self._avoiding[needed].append((term, group))

    def selected_by(self, term: PodTerm) -> Iterable[PodGroup]:
        found = [[self._by_label.get(label, []) for label in labels] for labels in _alternatives(term.selector)]
        fewest = min(found, key=lambda lists: sum(map(len, lists)), default=[self._groups])
        return (group for groups in fewest for group in groups)

    def avoiding(self, pod: Pod) -> Iterable[tuple[PodTerm, PodGroup]]:
        return (pair for label in (None, *pod.labels.items()) for pair in self._avoiding.get(label, ()))

    def mounting(self, namespace: str, claim: str) -> Iterable[PodGroup]:
        return self._mounting.get((namespace, claim), ())

    def on_port(self, port: int) -> Iterable[PodGroup]:
        return self._by_port.get(port, ())


def _alternatives(selector: Selector | None) -> Iterator[list[Label]]:
    """For each requirement that needs a label, the labels of which a pod must have one."""
    for each in selector or ():
        if each.operator == "In":
            yield [(each.key, value) for value in dict.fromkeys(each.values)]


@dataclass(frozen=True)
class Running:
    """Every pod that is on a node. What is worked out from them is kept, since a saved cluster is asked often."""

    groups: tuple[PodGroup, ...]

    @cached_property
    def index(self) -> PodIndex:
        return PodIndex(self.groups)

    @cached_property
    def by_namespace(self) -> Mapping[str, Sequence[PodGroup]]:
        found = defaultdict(list)
        for group in self.groups:
            found[group.pod.namespace].append(group)
        return dict(found)

    @cached_property
    def by_node(self) -> Mapping[int, Sequence[PodGroup]]:
        found = defaultdict(list)
        for group in self.groups:
            for index in group.nodes:
                found[index].append(group)
        return dict(found)

    @cached_property
    def claiming(self) -> Sequence[PodGroup]:
        return [group for group in self.groups if group.pod.claims]

    @cached_property
    def priorities(self) -> frozenset[int | None]:
        return frozenset(group.pod.priority for group in self.groups)

    @cached_property
    def held(self) -> Mapping[str, Mapping[Holder, Mapping[int, int]]]:
        """By resource, what each holder has on each node. Daemons are left out."""
        held: dict[str, dict[Holder, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        for group in self.groups:
            if group.stay != "daemon":
                holder = Holder(group.pod.namespace, group.owner, group.stay)
                for name, value in with_slot(group.pod.requests).items():
                    if value:
                        _add(held[name][holder], group.nodes, value)
        return dict(held)

    @cached_property
    def served(self) -> Mapping[str, Mapping[int, int]]:
        """By resource, what servers hold on each node."""
        served: dict[str, dict[int, int]] = {name: {} for name in self.held}
        for name, holders in self.held.items():
            for holder, amounts in holders.items():
                if holder.stay == "server":
                    _add(served[name], amounts, 1)
        return served


def _add(sums: dict[int, int], counts: Mapping[int, int], each: int) -> None:
    for node, count in counts.items():
        sums[node] = sums.get(node, 0) + count * each


@dataclass(frozen=True)
class Snapshot:
    """With no nodes, pods are judged on new ones alone."""

    nodes: Sequence[Node] = ()
    use_known: bool = False  # whether each node's `daemons` and `running` were observed
    running: Running | None = None  # None where only those sums, or nothing, is known
    namespaces: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # the labels of those that were given
    policies: Policies = NO_POLICIES
    listed_kinds: tuple[str, ...] = ()  # of policies whose whole list was given, even an empty one

    @property
    def region(self) -> str:
        """As the labels of a node with any say; a zone's name starts with its region's."""
        places = (node.labels.get(key, "") for node in self.nodes for key in _PLACE_LABELS)
        found = _REGION.match(next(filter(None, places), ""))
        return found[0] if found else ""

    def selects_namespace(self, selector: Selector, name: str) -> bool | None:
        """None where it hangs on labels that were not given."""
        given = self.namespaces.get(name)
        knowable = tuple(each for each in selector if given is not None or each.key == _NAMESPACE_LABEL)
        return selects(knowable, {**(given or {}), _NAMESPACE_LABEL: name}) and (knowable == selector or None)
