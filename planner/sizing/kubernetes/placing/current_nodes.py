"""Workloads on a cluster's own nodes: now, and once the running jobs have ended.

A job can wait for another job of the file to end, but not for its own roles or for a server.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.kubernetes.cluster.fit import copies_on
from planner.sizing.kubernetes.cluster.ledger import Horizon, Ledger
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours
from planner.sizing.kubernetes.placing.order_bounds import OrderBounds
from planner.sizing.kubernetes.placing.order_trials import Range, Trials
from planner.sizing.kubernetes.placing.packing import Room, Turn, fill, pack
from planner.sizing.kubernetes.placing.placement import Holding, Placement
from planner.sizing.kubernetes.placing.reasons import holders, ruled_out, telling_node
from planner.sizing.kubernetes.placing.revisions import next_revision
from planner.sizing.kubernetes.placing.ties import Ties


@dataclass(frozen=True, slots=True)
class Outlook:
    """One workload at one horizon."""

    alone: int  # pods placed if the file held nothing else
    crowded: bool = False  # other workloads may take room that it was given
    tried: Range | None = None  # set where its rules may make the order of placing matter


@dataclass(frozen=True, slots=True)
class Standing:
    placement: Placement
    placed: Mapping[int, int]  # in the end, by node
    now: Outlook
    later: Outlook
    kept_out_by_servers: bool  # it would fit if the running servers stopped
    can_update: bool
    guessed: bool  # see Ledger.guessed
    holders_now: tuple[Holding, ...]  # the placement's own are, where it never fits, only those that stay


class CurrentNodes:
    def __init__(self, workloads: Sequence[Workload], ties: Sequence[Ties], base: Ledger) -> None:
        self._workloads, self._ties, self._trials = workloads, ties, Trials()
        others: tuple[Horizon, ...] = ("later", "empty")
        self._base = {"now": base, **{each: Ledger(base.snapshot, each, base.node_filter) for each in others}}
        self._allowed = [base.node_filter.allowed(each.pod) for each in workloads]
        self._rooms: dict[tuple[int, Horizon], Room] = {}
        self._now = [self._turn(position, "now") for position in range(len(workloads))]
        self._ledger = base.fork()
        pack(self._now, self._ledger)

    def standings(self) -> list[Standing]:
        now = self._outlooks(self._now, self._now, "now")
        waiting = {turn.position for turn in self._now if self._may_wait(turn, now[turn.position])}
        turns, later = {turn.position: turn for turn in self._now}, dict(now)
        jobs: dict[int | None, list[int]] = defaultdict(list)
        for position, each in enumerate(self._workloads):
            jobs[None if each.lasting else each.job].append(position)
        for job, positions in jobs.items():
            if not waiting.isdisjoint(positions):
                servers, ledger = self._servers
                own = servers if job is None else self._once_jobs_end(positions, ledger.fork())
                judged = [turn for turn in own if turn.position in waiting]
                later |= self._outlooks(judged, own if job is None else [*servers, *own], "later")
                turns |= {turn.position: turn for turn in judged}
        return [
            self._standing(turn, turns[turn.position], now[turn.position], later[turn.position]) for turn in self._now
        ]

    def _room(self, position: int, horizon: Horizon) -> Room:
        if (position, horizon) not in self._rooms:
            requests, nodes = self._workloads[position].pod.requests, self._allowed[position].nodes
            self._rooms[position, horizon] = copies_on(requests, self._base[horizon].left, nodes)
        return self._rooms[position, horizon]

    def _turn(self, position: int, horizon: Horizon) -> Turn:
        return Turn(position, self._workloads[position], self._ties[position], self._room(position, horizon))

    def _may_wait(self, turn: Turn, now: Outlook) -> bool:
        is_short = turn.missing or (now.tried and now.tried.least < turn.workload.replicas)
        return bool(is_short and self._room(turn.position, "later"))

    @cached_property
    def _servers(self) -> tuple[list[Turn], Ledger]:
        """The file's own, once the running jobs have ended."""
        ledger = self._base["later"].fork()
        return self._once_jobs_end([at for at, each in enumerate(self._workloads) if each.lasting], ledger), ledger

    def _once_jobs_end(self, positions: Sequence[int], ledger: Ledger) -> list[Turn]:
        """Pods that start now stay where they are."""
        turns = [self._turn(position, "later") for position in positions]
        for turn in turns:
            if turn.workload.replicas or not self._now[turn.position].missing:
                turn.placed = Counter(self._now[turn.position].placed)
                ledger.charge(turn.pod, dict(turn.placed) if turn.workload.replicas else {})
        pack([turn for turn in turns if turn.missing], ledger)
        return turns

    def _alone(self, position: int, horizon: Horizon) -> int:
        workload = self._workloads[position]
        return sum(
            fill(workload.pod, workload.checked_replicas, self._room(position, horizon), self._base[horizon]).values()
        )

    def _outlooks(self, judged: Sequence[Turn], turns: Sequence[Turn], horizon: Horizon) -> dict[int, Outlook]:
        bounds, outlooks, in_doubt = OrderBounds(turns, self._base[horizon]), {}, []
        for turn in judged:
            placed, position = turn.placed.total(), turn.position
            may_differ = turn.missing and (len(turns) > 1 or turn.pod.minds_neighbours)
            alone = self._alone(position, horizon) if may_differ else placed
            outlooks[position] = Outlook(max(alone, placed) if len(turns) > 1 else placed)
            if not turn.workload.replicas or not turn.alone or (len(turns) == 1 and not turn.pod.minds_neighbours):
                continue
            is_sure = bounds.surely_start(turn, placed)
            if not turn.ties and bounds.is_orderly(turn.pod):
                outlooks[position] = replace(outlooks[position], crowded=not is_sure and len(turns) > 1)
            elif not is_sure or (turn.missing and not self._is_the_most(turn, alone, bounds)):
                in_doubt.append(position)
        ranges = self._trials.ranges(turns, self._base[horizon]) if in_doubt else {}
        return outlooks | {position: replace(outlooks[position], tried=ranges[position]) for position in in_doubt}

    @staticmethod
    def _is_the_most(turn: Turn, alone: int, bounds: OrderBounds) -> bool:
        return not turn.ties.follows and turn.placed.total() >= alone and (not alone or bounds.has_one_rule(turn.pod))

    def _standing(self, turn: Turn, last: Turn, now: Outlook, later: Outlook) -> Standing:
        position, workload, snapshot = turn.position, turn.workload, self._ledger.snapshot
        count, allowed, empty = workload.checked_replicas, self._allowed[position], self._base["empty"]
        is_kept_out = bool(last.missing and snapshot.running and later.alone < count <= self._alone(position, "empty"))
        node = telling_node(turn.pod, turn.room or last.room or self._room(position, "empty"), allowed.nodes, empty)
        holders_now = self._holders(turn, "now") if last.placed.total() > turn.placed.total() else ()
        placement = Placement(
            "no_node_fits" if last.missing else "waits" if turn.missing else "starts_now",
            count,
            turn.placed.total(),
            last.placed.total(),
            None if node is None else snapshot.nodes[node],
            len(snapshot.nodes),
            ruled_out(turn, allowed, self._ledger if turn.missing else self._base["now"], empty),
            snapshot.use_known,
            self._holders(turn, "later") if last.missing else holders_now,
        )
        can_update = not workload.updates_by_surge or bool(last.missing) or self._has_spare(position)
        guessed = turn.guessed or last.guessed
        return Standing(placement, last.placed, now, later, is_kept_out, can_update, guessed, holders_now)

    def _holders(self, turn: Turn, horizon: Horizon) -> tuple[Holding, ...]:
        room = self._room(turn.position, "empty")
        return holders(turn.pod, room, self._base[horizon], turn.workload.checked_replicas)

    def _has_spare(self, position: int) -> bool:
        pod = next_revision(self._workloads[position].pod)

        def has_room(ledger: Ledger) -> bool:
            roomy = filter(ledger.room_test(pod), self._room(position, ledger.horizon))
            neighbours = Neighbours(pod, ledger)
            return any(not neighbours.rules_out(ledger.nodes[index]) for index in roomy)

        return has_room(self._ledger) or has_room(self._servers[1])
