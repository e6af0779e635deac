"""Where no bound settles it, other orders of placing the pods are tried, one pod at a time as the scheduler does."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours
from planner.sizing.kubernetes.placing.packing import Turn, held_together
from planner.sizing.resources import CPU

ORDERS = 48
_HABITS = ("packs", "spreads", "any")  # by default the scheduler spreads: it prefers the emptiest node
MAX_STEPS = 60_000  # nodes looked at in all the trials for one file


@dataclass(frozen=True, slots=True)
class Range:
    """The pods of one workload that were placed, over the orders that were tried. Others may lie outside it."""

    least: int
    most: int
    all_can_start: bool  # some order placed every workload whole


class Trials:
    def __init__(self) -> None:
        self._steps = MAX_STEPS

    def ranges(self, turns: Sequence[Turn], base: Ledger) -> dict[int, Range]:
        """By position. What `turns` have placed counts as one outcome."""
        turns = [turn for turn in turns if turn.workload.replicas]
        outcomes = [[turn.placed.total() for turn in turns]]
        for seed in range(ORDERS):
            if (outcome := self._trial(turns, base, seed)) is None:
                break
            outcomes.append(outcome)
        whole = [turn.workload.replicas for turn in turns] in outcomes
        counts = zip(*outcomes, strict=True)
        return {turn.position: Range(min(each), max(each), whole) for turn, each in zip(turns, counts, strict=True)}

    def _trial(self, turns: Sequence[Turn], base: Ledger, seed: int) -> list[int] | None:
        """None once the steps have run out."""
        self._steps -= sum(len(turn.alone) + 1 for turn in turns)
        if self._steps < 0:
            return None
        chance, ledger = random.Random(seed), base.fork()
        habit, takes_turns = _HABITS[seed % len(_HABITS)], seed % 2
        neighbours = [Neighbours(turn.pod, base, watchful=True) for turn in turns]
        choices = [chance.sample(list(turn.alone), len(turn.alone)) for turn in turns]
        for turn, own, nodes in zip(turns, neighbours, choices, strict=True):
            if habit == "spreads":
                nodes.sort(key=lambda index: base.nodes[index].running.get(CPU, 0))
            if own.leads and not seed:  # one trial starts in the poorest domain
                nodes.sort(key={**turn.alone, **held_together(turn.pod, nodes, turn.alone, base, own)}.__getitem__)
        placed, stuck = [0] * len(turns), set[int]()
        queue = chance.sample(range(len(turns)), len(turns))
        while waiting := [at for at in queue if placed[at] < turns[at].workload.replicas and at not in stuck]:
            at = chance.choice(waiting) if takes_turns else waiting[0]
            found = self._first_that_takes(turns[at], choices[at], neighbours[at], ledger)
            self._steps -= len(turns)
            if self._steps < 0:
                return None
            if found is None:
                stuck.add(at)
                continue
            index = choices[at].pop(found)
            choices[at].insert(0 if habit == "packs" else chance.randint(0, len(choices[at])), index)
            for nodes in choices if habit == "spreads" else ():
                if index in nodes:
                    nodes.append(nodes.pop(nodes.index(index)))
            ledger.charge(turns[at].pod, {index: 1})
            for own in neighbours:
                own.add(turns[at].pod, ledger.nodes[index])
            placed[at] += 1
            stuck.clear()
        return placed

    def _first_that_takes(self, turn: Turn, nodes: list[int], neighbours: Neighbours, ledger: Ledger) -> int | None:
        has_room = ledger.room_test(turn.pod)
        for place, index in enumerate(nodes):
            self._steps -= 1
            if has_room(index) and not neighbours.rules_out(ledger.nodes[index]):
                return place
        return None
