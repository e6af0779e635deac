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
from planner.sizing.kubernetes.filters.volumes import SoleUse
from planner.sizing.kubernetes.placing.order_bounds import OrderBounds
from planner.sizing.kubernetes.placing.order_trials import Range, Trials
from planner.sizing.kubernetes.placing.packing import Room, Turn, fill, place, room_left
from planner.sizing.kubernetes.placing.placement import Holding, Placement, PlacementState
from planner.sizing.kubernetes.placing.preemption import Preempted, Preemption, may_preempt
from planner.sizing.kubernetes.placing.reasons import evictions, holders, ruled_out, telling_node
from planner.sizing.kubernetes.placing.revisions import next_revision
from planner.sizing.kubernetes.placing.rollout import Rolled, rolled_out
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
    preempted: Preempted
    update_waits: bool = False  # there is room for a rolling update's extra pod only once running jobs end
    rolled: Rolled | None = None  # where its running pods are replaced by others, a few at a time
    would_fit: bool = True  # but for that
    may_stray: bool = False  # the scheduler may put a pod on a node that its volume is not attached to
    grows_to: tuple[int, int] | None = None  # under its autoscaler, now and once running jobs end


class CurrentNodes:
    def __init__(self, workloads: Sequence[Workload], ties: Sequence[Ties], base: Ledger) -> None:
        self._workloads, self._ties, self._trials = workloads, ties, Trials()
        others: tuple[Horizon, ...] = ("later", "empty")
        self._base = {"now": base, **{each: base.at(each) for each in others}}
        self._allowed = [base.node_filter.allowed(each.pod) for each in workloads]
        self._rooms: dict[tuple[int, Horizon], Room] = {}
        self._now = [self._turn(position, "now") for position in range(len(workloads))]
        self._ledger = base.fork()
        place(self._now, self._ledger)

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
        return bool(is_short and (self._room(turn.position, "later") or may_preempt(turn.pod, self._ledger)))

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
                for victim in self._now[turn.position].preempted.victims:
                    if ledger.remains(victim.group).nodes.get(victim.node):
                        ledger.evict(victim.group, victim.node, 1)
                turn.preempted.pods = self._now[turn.position].preempted.pods
                ledger.charge(turn.pod, dict(turn.placed) if turn.workload.replicas else {})
        place([turn for turn in turns if turn.missing], ledger)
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
            is_sure = bounds.surely_start(turn, placed - turn.preempted.pods)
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
            evictions(turn.preempted.victims),
        )
        surges = workload.updates_by_surge and not (last.missing and (workload.replicas or not workload.own.kept))
        has_spare = not surges or self._has_spare(position, self._ledger)
        can_update = has_spare or self._has_spare(position, self._servers[1])
        guessed = turn.guessed or last.guessed
        standing = Standing(
            placement,
            last.placed,
            now,
            later,
            is_kept_out,
            can_update and not (surges and workload.own.lacks_quota),
            guessed,
            holders_now,
            turn.preempted,
            update_waits=can_update and not has_spare,
            may_stray=self._may_stray(turn),
            grows_to=self._growth(turn, last),
        )
        return (
            self._rolling(standing, position)
            if workload.own.change and workload.lifecycle.rolling and workload.replicas
            else standing
        )

    def _rolling(self, standing: Standing, position: int) -> Standing:
        workload, placement, allowed = self._workloads[position], standing.placement, self._allowed[position].nodes
        rolled = Rolled(
            rolled_out(workload, allowed, self._base["now"]), rolled_out(workload, allowed, self._base["later"])
        )
        if may_preempt(workload.pod, self._ledger):  # a new pod may evict others to get its room
            rolled = Rolled(rolled.now, (rolled.now[0], workload.replicas))
        now, ever = min(placement.now, rolled.now[0]), min(placement.eventually, rolled.later[1])
        state: PlacementState = "no_node_fits" if ever < placement.replicas else "waits" if now < ever else "starts_now"
        changed = replace(placement, state=state, now=now, eventually=ever)
        return replace(standing, placement=changed, rolled=rolled, would_fit=placement.fits)

    def _may_stray(self, turn: Turn) -> bool:
        pod, ledger = turn.pod, self._ledger
        if not (pod.mounting and pod.mounting.one_node):
            return False
        users = (
            sum(group.nodes.values())
            for claim in pod.mounting.one_node
            for group in ledger.mounting(pod.namespace, claim)
        )
        if sum(users) + (turn.missing if turn.workload.replicas else 1) <= len(pod.mounting.one_node):
            return False
        attached, others = SoleUse(pod, ledger), Neighbours(replace(pod, mounting=None), ledger)
        return any(
            attached.rules_out(node) and not others.rules_out(node)
            for node in map(ledger.nodes.__getitem__, turn.alone)
        )

    def _growth(self, turn: Turn, last: Turn) -> tuple[int, int] | None:
        workload = turn.workload
        if not (scaling := workload.lifecycle.scaling):
            return None

        def most(ledger: Ledger, placed: int) -> int:
            room = room_left(turn.pod, self._room(turn.position, ledger.horizon), ledger)
            running = (0 if workload.own.change else workload.own.count) + placed * bool(workload.replicas)
            return min(
                scaling.most, running + sum(fill(turn.pod, max(0, scaling.most - running), room, ledger).values())
            )

        return most(self._ledger, turn.placed.total()), most(self._servers[1], last.placed.total())

    def _holders(self, turn: Turn, horizon: Horizon) -> tuple[Holding, ...]:
        room = self._room(turn.position, "empty")
        return holders(turn.pod, room, self._base[horizon], turn.workload.checked_replicas)

    def _has_spare(self, position: int, ledger: Ledger) -> bool:
        pod = next_revision(self._workloads[position].pod)
        roomy, neighbours = filter(ledger.room_test(pod), self._room(position, ledger.horizon)), Neighbours(pod, ledger)
        if any(not neighbours.rules_out(ledger.nodes[index]) for index in roomy):
            return True
        nodes = self._allowed[position].nodes
        return may_preempt(pod, ledger) and Preemption(pod, ledger).is_possible(nodes)
