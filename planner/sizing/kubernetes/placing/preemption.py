"""kube-scheduler's DefaultPreemption: a pod with no room evicts pods of lower priority from one node.

After kubernetes 1.34: default_preemption.go, SelectVictimsOnNode, and preemption.go, pickOneNodeForPreemption.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.sizing.kubernetes.cluster.fit import asked
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.policies import DisruptionBudget
from planner.sizing.kubernetes.cluster.snapshot import PodGroup
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours
from planner.sizing.kubernetes.filters.ports import clash
from planner.sizing.kubernetes.filters.selectors import selects

MOST_CANDIDATES = 100  # nodes that are compared: the default minCandidateNodesAbsolute
_EACH_VICTIM = 2**31  # added to its priority, so that fewer victims always weigh less


class Victim(NamedTuple):
    group: PodGroup
    node: int
    breaks_budget: bool


@dataclass(slots=True)
class Preempted:
    """What one workload's pods did to get their nodes."""

    victims: list[Victim] = field(default_factory=list)
    pods: int = 0  # that started so
    may_differ: bool = False  # the scheduler may choose other victims


class _Candidate(NamedTuple):
    rank: tuple[int, ...]
    victims: tuple[Victim, ...]
    is_tied: bool  # between pods of one priority, which their start times decide


def may_preempt(pod: Pod, ledger: Ledger) -> bool:
    running = ledger.snapshot.running
    return bool(pod.preempts and running and any(_is_below(each, pod) for each in running.priorities))


def _is_below(priority: int | None, pod: Pod) -> bool:
    return priority is not None and pod.priority is not None and priority < pod.priority


def _seen_as(victims: Iterable[Victim]) -> Counter[object]:
    """What an answer tells of them."""
    return Counter((each.group.pod.namespace, frozenset(each.group.pod.requests.items())) for each in victims)


class Preemption:
    def __init__(self, pod: Pod, ledger: Ledger) -> None:
        self._pod, self._ledger, self._needs = pod, ledger, asked(pod.requests)
        self._neighbours = Neighbours(pod, ledger)
        self._candidates: dict[int, _Candidate | None] = {}
        self._spent: Counter[DisruptionBudget] = Counter()
        self._budgets: dict[int, list[DisruptionBudget]] = {}  # by a group's id
        self._bearing: dict[int, bool] = {}

    def place(self, count: int, allowed: Sequence[int], result: Preempted) -> Counter[int]:
        """Where up to `count` more copies go. The ledger is charged."""
        ledger, placed, nodes, rounds = self._ledger, Counter[int](), list(allowed), 0
        while placed.total() < count and (found := self._sample(nodes)):
            index = min(found, key=lambda at: found[at].rank)
            best, rounds = found[index], rounds + bool(found[index].victims)
            rivals = (each for each in found.values() if each.rank == best.rank or rounds > 1)
            is_open = any(each.is_tied or _seen_as(each.victims) != _seen_as(best.victims) for each in rivals)
            result.may_differ |= (
                is_open or len(found) >= MOST_CANDIDATES or (count > 1 and len(best.victims) < len(self._lower(index)))
            )
            result.victims += best.victims
            self._evict(best.victims)
            placed[index] += 1
            ledger.charge(self._pod, {index: 1})
            self._neighbours.add(self._pod, ledger.nodes[index])
            self._candidates.pop(index, None)
        result.pods += placed.total()
        return placed

    def is_possible(self, allowed: Sequence[int]) -> bool:
        return bool(self._sample(list(allowed), most=1))

    def _evict(self, victims: Sequence[Victim]) -> None:
        for each in victims:
            self._ledger.evict(each.group, each.node, 1)
            self._spent.update(self._budgets_of(each.group))
        if any(self._bears(each.group) for each in victims):
            self._neighbours = Neighbours(self._pod, self._ledger)
        if any(self._budgets_of(each.group) for each in victims):
            self._candidates = {at: None for at, each in self._candidates.items() if each is None}

    def _sample(self, nodes: list[int], most: int = MOST_CANDIDATES) -> dict[int, _Candidate]:
        """Nodes that can never take it are dropped from the list."""
        found, has_rules, looked, still = {}, bool(self._neighbours), 0, []
        for index in nodes:
            looked += 1
            if has_rules or index not in self._candidates:
                self._candidates[index] = self._on_node(index)
            if candidate := self._candidates[index]:
                found[index] = candidate
            if candidate or self._pod.spread:
                still.append(index)
            if len(found) >= most:
                break
        nodes[:looked] = still
        return found

    def _lower(self, index: int) -> list[PodGroup]:
        """One entry for each pod, the most important first."""
        ledger, running = self._ledger, self._ledger.snapshot.running
        groups = (
            e for e in (running.by_node.get(index, ()) if running else ()) if _is_below(e.pod.priority, self._pod)
        )
        pods = [
            each for each in groups if ledger.is_there(each) for _ in range(ledger.remains(each).nodes.get(index, 0))
        ]
        return sorted(pods, key=lambda each: -(each.pod.priority or 0))

    def _on_node(self, index: int) -> _Candidate | None:
        lower = self._lower(index)
        self._ledger.eviction_effort.spend(1 + len(lower))
        left = {name: self._ledger.left(name)[index] - wanted for name, wanted in self._needs.items()}
        holds = [asked(each.pod.requests) for each in lower]
        spare = {name: value + sum(each.get(name, 0) for each in holds) for name, value in left.items()}
        is_allowed, gone = self._filter(index), set(range(len(lower)))
        if min(spare.values()) < 0 or not is_allowed(lower):
            return None
        breaking = self._breaking(lower)
        for at in sorted(gone, key=lambda each: each not in breaking):
            has_room = all(value >= holds[at].get(name, 0) for name, value in spare.items())
            if has_room and (not self._bears(lower[at]) or is_allowed([lower[each] for each in gone - {at}])):
                gone.remove(at)
                spare = {name: value - holds[at].get(name, 0) for name, value in spare.items()}
        victims = tuple(Victim(lower[at], index, at in breaking) for at in sorted(gone))
        ranks = [each.group.pod.priority or 0 for each in victims]
        rank = (
            len(gone & breaking),
            max(ranks, default=-_EACH_VICTIM),
            sum(ranks) + _EACH_VICTIM * len(ranks),
            len(ranks),
        )
        kinds = {(e.pod.priority, e.pod.namespace, *e.pod.requests.items(), len(self._budgets_of(e))) for e in lower}
        is_tied = len(gone) < len(lower) and len(kinds) > len({each.pod.priority for each in lower})
        return _Candidate(rank, victims, is_tied and bool(victims))

    def _filter(self, index: int) -> Callable[[Sequence[PodGroup]], bool]:
        """Tells whether the pod's neighbours let it on the node, with some pods gone."""
        ledger, node = self._ledger, self._ledger.nodes[index]

        def is_allowed(gone: Sequence[PodGroup]) -> bool:
            if not (bearing := [each for each in gone if self._bears(each)]):
                return not self._neighbours.rules_out(node)
            ledger.eviction_effort.spend(1 + len(ledger.nodes) // 10)
            trial = ledger.fork()
            for each in bearing:
                trial.hide(each, index, 1)
            return not Neighbours(self._pod, trial).rules_out(node)

        return is_allowed

    def _bears(self, group: PodGroup) -> bool:
        """Whether its pods matter to a filter that looks at neighbours."""
        if id(group) not in self._bearing:
            pod, other, matches = self._pod, group.pod, self._ledger.matches
            is_named = any(matches(each, other) for each in pod.terms) or any(
                matches(e, pod) for e in other.anti_affinity
            )
            shares = other.namespace == pod.namespace and pod.mounting and {*pod.mounting.one_pod} & {*other.volumes}
            self._bearing[id(group)] = bool(is_named or shares or clash(pod, other))
        return self._bearing[id(group)]

    def _budgets_of(self, group: PodGroup) -> list[DisruptionBudget]:
        """To the scheduler, a budget with an empty selector covers no pod."""
        if id(group) not in self._budgets:
            pod, given = group.pod, self._ledger.snapshot.policies.budgets
            own = (each for each in given if each.namespace == pod.namespace and each.selector and pod.labels)
            self._budgets[id(group)] = [each for each in own if selects(each.selector, pod.labels)]
        return self._budgets[id(group)]

    def _breaking(self, lower: Sequence[PodGroup]) -> set[int]:
        """Those beyond what their budgets allow, were they all evicted in turn."""
        spent, breaking = Counter(self._spent), set()
        for at, group in enumerate(lower):
            own = self._budgets_of(group)
            spent.update(own)
            if any(spent[each] > each.allowed for each in own):
                breaking.add(at)
        return breaking
