"""The fewest pods of a workload that start, whatever nodes the scheduler picks and in whatever order.

Each bound is safe, and none is tight everywhere, so the cheap ones are tried first.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from planner.sizing.kubernetes.cluster.fit import asked, copies_on
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import HOSTNAME_LABEL, Pod
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours
from planner.sizing.kubernetes.filters.spread import is_counted
from planner.sizing.kubernetes.filters.volumes import copies_compete
from planner.sizing.kubernetes.placing.packing import Room, Turn, fill, held_together
from planner.sizing.quantities import INT64_MAX


class OrderBounds:
    """For the workloads that compete at one horizon. `base` is the ledger without any of them."""

    def __init__(self, turns: Sequence[Turn], base: Ledger) -> None:
        self._turns, self._base = [turn for turn in turns if turn.workload.replicas], base

    def is_orderly(self, pod: Pod) -> bool:
        """Whether, on its own, the pod's copies come to the same count in any order."""
        return len(self._moving_keys(pod)) <= 1 and not (pod.pod_affinity and Neighbours(pod, self._base).leads)

    def has_one_rule(self, pod: Pod) -> bool:
        """Whether `fill` finds the most copies that any order places."""
        return len(self._moving_keys(pod)) + bool(pod.pod_affinity and Neighbours(pod, self._base).leads) <= 1

    def surely_start(self, turn: Turn, count: int) -> bool:
        ties = turn.ties
        if ties.follows or not all(map(self._base.node_filter.tells_apart, ties.avoids_by)):
            return not count
        return any(bound >= count for bound in self._bounds(turn))

    def _bounds(self, turn: Turn) -> Iterator[int]:
        yield 0
        rivals = [other for other in self._turns if other is not turn]
        if rivals:
            yield from self._despite(turn, rivals)
            rivals = [other for other in rivals if not turn.alone.keys().isdisjoint(other.alone)]
        if not rivals:
            yield self._on_its_own(turn, turn.pod, turn.alone)
            return
        yield from self._despite(turn, rivals)
        yield self._on_its_own(turn, turn.pod, self._uncontested(turn, rivals))

    def _despite(self, turn: Turn, rivals: Sequence[Turn]) -> Iterator[int]:
        needs = asked(turn.pod.requests)
        if not turn.ties and not Neighbours(turn.pod, self._base):  # each rival pod displaces only so many copies
            yield sum(turn.alone.values()) - sum(
                other.workload.replicas * max(-(-asked(other.pod.requests).get(n, 0) // v) for n, v in needs.items())
                for other in rivals
            )
        pod = self._without_catching_up(turn.pod)
        yield self._on_its_own(turn, pod, self._never_closed(turn, pod, rivals))

    def _never_closed(self, turn: Turn, pod: Pod, rivals: Sequence[Turn]) -> Room:
        """One copy on each node, less as many nodes of each domain as all the rivals' pods together could close."""
        base, neighbours = self._base, Neighbours(pod, self._base)
        barring = sum(other.workload.replicas for other in rivals if other.position in turn.ties.avoids)
        taking = [other for other in rivals if other.position not in turn.ties.avoids]
        demand: Counter[str] = Counter()
        for other in taking:
            demand.update({name: value * other.workload.replicas for name, value in asked(other.pod.requests).items()})
        keys = {*self._moving_keys(pod), *(term.topology_key for term in pod.pod_affinity if neighbours.leads)}
        columns = [base.node_filter.values(key) for key in keys]
        domains: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
        for index in turn.alone:
            if not neighbours.rules_out(base.nodes[index]):
                domains[tuple([column[index] for column in columns])].append(index)
        room: dict[int, int] = {}
        for nodes in domains.values():
            filled = 0
            for name, wanted in asked(pod.requests).items():
                left = base.left(name)
                filled += bisect_right(list(accumulate(sorted([left[i] - wanted + 1 for i in nodes]))), demand[name])
            closed = barring + min(filled, sum(other.workload.replicas for other in taking))
            room.update(dict.fromkeys(nodes[closed:], 1))
        return room

    def _uncontested(self, turn: Turn, rivals: Sequence[Turn]) -> Room:
        """What is left on each node if every rival piles all that it can on that very node."""
        barred = {node for other in rivals if other.position in turn.ties.avoids for node in other.alone}

        def left(name: str) -> list[int]:
            column = [free - taken for free, taken in zip(self._base.left(name), self._crowd[name], strict=True)]
            for node, count in turn.alone.items():
                column[node] += asked(turn.pod.requests)[name] * min(count, turn.workload.replicas)
            return column

        return copies_on(turn.pod.requests, left, [node for node in turn.alone if node not in barred])

    @cached_property
    def _crowd(self) -> dict[str, list[int]]:
        crowd: dict[str, list[int]] = defaultdict(lambda: [0] * len(self._base.nodes))
        for turn in self._turns:
            for name, wanted in asked(turn.pod.requests).items():
                column, replicas = crowd[name], turn.workload.replicas
                for node, count in turn.alone.items():
                    column[node] += wanted * min(count, replicas)
        return crowd

    def _on_its_own(self, turn: Turn, pod: Pod, room: Room) -> int:
        if len(self._moving_keys(pod)) > 1:
            pod = self._without_catching_up(pod)
        if not self.has_one_rule(pod):
            return 0
        if pod.pod_affinity and (neighbours := Neighbours(pod, self._base)).leads:
            if any(is_counted(each, pod, self._base) for each in pod.spread):
                return 0
            return min(held_together(pod, turn.alone, room, self._base, neighbours).values(), default=0)
        return sum(fill(pod, turn.workload.checked_replicas, room, self._base).values())

    def _moving_keys(self, pod: Pod) -> list[str]:
        """The topology keys of the rules by which one copy bears on where the next may go, beyond its own node."""
        base, apart = self._base, self._base.node_filter.tells_apart
        avoiding = {term.topology_key for term in pod.anti_affinity if base.matches(term, pod)}
        spread = [each for each in pod.spread if is_counted(each, pod, base)]
        moving = (each for each in spread if each.min_domains < INT64_MAX or not apart(each.term.topology_key))
        if copies_compete(pod):
            return [HOSTNAME_LABEL, HOSTNAME_LABEL]  # as if by two rules, which no bound covers
        return [*(key for key in avoiding if not apart(key)), *(each.term.topology_key for each in moving)]

    def _without_catching_up(self, pod: Pod) -> Pod:
        """A spread over single nodes as the stricter rule that the emptiest node always has none."""
        apart = self._base.node_filter.tells_apart
        strict = (
            replace(each, min_domains=INT64_MAX) if apart(each.term.topology_key) else each for each in pod.spread
        )
        return replace(pod, spread=tuple(strict))
