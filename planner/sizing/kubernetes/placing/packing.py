"""Puts workloads on current nodes, as tightly as their rules allow. What each takes is not there for the others."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from planner.sizing.kubernetes.cluster.fit import asked, copies_on
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours, keeps_apart
from planner.sizing.kubernetes.placing.preemption import Preempted, Preemption, may_preempt
from planner.sizing.kubernetes.placing.ties import Ties

Room = Mapping[int, int]  # copies that each node has the resources for, by index; no zeros
MAX_PASSES = 10  # over workloads that wait for each other's pods; where more would help, the order is in doubt anyway


@dataclass(slots=True)
class Turn:
    """One workload's pods at one horizon."""

    position: int
    workload: Workload
    ties: Ties
    alone: Room  # if the file held nothing else
    placed: Counter[int] = field(default_factory=Counter)
    room: Room = field(default_factory=dict)  # when its turn came
    left: Mapping[str, Sequence[int]] = field(default_factory=dict)  # then, of each resource that it needs
    guessed: bool = False  # see Ledger.guessed
    preempted: Preempted = field(default_factory=Preempted)

    @property
    def pod(self) -> Pod:
        return self.workload.pod

    @property
    def missing(self) -> int:
        return self.workload.checked_replicas - self.placed.total()


def pack(turns: Sequence[Turn], ledger: Ledger) -> None:
    """Pods with accelerators go first, those that seek other pods last, and otherwise the file's order holds."""
    demand = [0] * len(ledger.nodes)  # how much the workloads still to come depend on each node
    ordered = sorted(
        turns, key=lambda turn: (bool(turn.ties.follows), not (accelerators(turn.pod.requests) or turn.pod.claims))
    )
    for turn in ordered[1:]:
        _depend(demand, turn, 1)
    for turn in ordered:
        if turn is not ordered[0]:
            _depend(demand, turn, -1)
        turn.left = {name: list(ledger.left(name)) for name in asked(turn.pod.requests)}
        turn.room = _take(turn, ledger, demand)
    for _ in range(MAX_PASSES):
        waiting = [turn for turn in ordered if turn.missing and turn.ties.follows and turn.workload.replicas]
        missing = sum(turn.missing for turn in waiting)
        for turn in waiting:
            _take(turn, ledger, demand)
        if missing == sum(turn.missing for turn in waiting):
            return


def place(turns: Sequence[Turn], ledger: Ledger) -> None:
    """The highest priority first, as the scheduler's queue has them. Pods that find no room may evict others."""
    for priority in sorted({turn.pod.priority or 0 for turn in turns}, reverse=True):
        tier = [turn for turn in turns if (turn.pod.priority or 0) == priority]
        pack(tier, ledger)
        for turn in tier:
            if turn.missing and turn.workload.replicas and may_preempt(turn.pod, ledger):
                allowed = ledger.node_filter.allowed(turn.pod).nodes
                turn.placed.update(Preemption(turn.pod, ledger).place(turn.missing, allowed, turn.preempted))


def _depend(demand: list[int], turn: Turn, sign: int) -> None:
    """On each node that it can use, by the thousandths of all its room that it needs."""
    total = sum(turn.alone.values())
    share = sign * -(-1000 * min(turn.workload.replicas, total) // (total or 1))
    for node in turn.alone:
        demand[node] += share


def _take(turn: Turn, ledger: Ledger, demand: list[int]) -> Room:
    room = room_left(turn.pod, turn.alone, ledger)
    order = sorted(room, key=room.__getitem__)
    order.sort(key=demand.__getitem__)
    ledger.guessed = False
    placed = fill(turn.pod, turn.missing, room, ledger, order)
    turn.guessed |= ledger.guessed
    turn.placed.update(placed)
    if turn.workload.replicas:
        ledger.charge(turn.pod, placed)
    return room


def room_left(pod: Pod, alone: Room, ledger: Ledger) -> Room:
    """Only the nodes that this run has charged need judging again."""
    charged = list(alone.keys() & ledger.charged)
    if not charged:
        return alone
    room, still = {**alone}, copies_on(pod.requests, ledger.left, charged)
    room.update(still)
    for node in charged:
        if node not in still:
            del room[node]
    return room


def fill(pod: Pod, count: int, room: Room, ledger: Ledger, order: Iterable[int] | None = None) -> dict[int, int]:
    """Where up to `count` copies go. The ledger is not charged."""
    neighbours, placed = Neighbours(pod, ledger), {}
    nodes = list(room if order is None else order)
    if neighbours:
        return _one_by_one(pod, count, room, ledger, _promising_first(pod, nodes, room, ledger, neighbours), neighbours)
    for node in nodes:
        if not count:
            break
        placed[node] = min(count, room[node])
        count -= placed[node]
    return placed


def _one_by_one(
    pod: Pod, count: int, room: Room, ledger: Ledger, nodes: list[int], neighbours: Neighbours
) -> dict[int, int]:
    """A node that a spread constraint rules out is tried again, once other domains have caught up."""
    placed: dict[int, int] = {}
    while count:
        before = count
        for index in nodes:
            node = ledger.nodes[index]
            while placed.get(index, 0) < room[index] and not neighbours.rules_out(node):
                neighbours.add(pod, node)
                placed[index] = placed.get(index, 0) + 1
                count -= 1
                if not count:
                    return placed
        if count == before or not (pod.spread or (pod.mounting and pod.mounting.each)):
            break
        nodes = [index for index in nodes if placed.get(index, 0) < room[index]]
    return placed


def _promising_first(pod: Pod, nodes: list[int], room: Room, ledger: Ledger, neighbours: Neighbours) -> list[int]:
    wide = [each.term.topology_key for each in pod.spread if not ledger.node_filter.tells_apart(each.term.topology_key)]
    if wide:  # the domains take turns, so that few passes are needed
        values, seen, rank = ledger.node_filter.values(wide[0]), Counter[str | None](), {}
        for index in nodes:
            rank[index] = seen[values[index]] = seen[values[index]] + 1
        nodes = sorted(nodes, key=rank.__getitem__)
    if pod.mounting and pod.mounting.one_node:
        nodes = sorted(nodes, key=lambda index: -room[index])
    if neighbours.leads:
        held = held_together(pod, room, room, ledger, neighbours)
        nodes = sorted(nodes, key=lambda index: -held.get(index, 0))
    return nodes


def held_together(pod: Pod, nodes: Iterable[int], room: Room, ledger: Ledger, neighbours: Neighbours) -> dict[int, int]:
    """For copies that follow the first: on each node that it may take, how many its domain then holds."""
    keys = [term.topology_key for term in pod.pod_affinity]
    domains: dict[int, tuple[str, ...]] = {}
    held: Counter[tuple[str, ...]] = Counter()
    for index in nodes:
        node = ledger.nodes[index]
        if not neighbours.rules_out(node):
            domains[index] = tuple(node.labels[key] for key in keys)
            held[domains[index]] += min(1, room.get(index, 0)) if keeps_apart(pod, node, ledger) else room.get(index, 0)
    return {index: held[domain] for index, domain in domains.items()}
