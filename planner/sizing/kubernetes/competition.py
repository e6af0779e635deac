"""The workloads of one file on one cluster: what each takes is not there for the others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from planner.sizing.kubernetes.fit import copies, with_slot
from planner.sizing.kubernetes.model import Node
from planner.sizing.kubernetes.placement import Placement, place
from planner.sizing.kubernetes.workload import Workload, accelerators
from planner.sizing.resources import Resources, minus, plus

_Ledger = dict[int, Resources]  # by index of the node


@dataclass(frozen=True, slots=True)
class Shared:
    placement: Placement
    alone: Placement  # if the file held nothing else
    at_risk: bool  # it starts now only if the scheduler happens to leave room for it


def place_together(workloads: Sequence[Workload], nodes: Sequence[Node]) -> list[Shared]:
    """Packs them tightly, pods with accelerators first and otherwise in the file's order.

    A job can wait for another job of the file to end, but not for its own roles or for a service.
    """
    alone = [place(each.pod, each.checked_replicas, nodes) for each in workloads]
    if len(workloads) == 1:
        return [Shared(alone[0], alone[0], False)]
    demand: Counter[int] = Counter()  # how much the workloads still to come depend on each node
    for each, placement in zip(workloads, alone, strict=True):
        demand.update(_dependence(each, placement))
    now: _Ledger = {}
    lasting: _Ledger = {}
    by_job: dict[int, _Ledger] = {}
    placed: dict[int, Placement] = {}
    for index in sorted(range(len(workloads)), key=lambda index: not accelerators(workloads[index].pod.requests)):
        each = workloads[index]
        own = by_job.setdefault(each.job, {})
        later = lasting | {node: plus(held, lasting.get(node, {})) for node, held in own.items()}
        placed[index] = place(each.pod, each.checked_replicas, nodes, now, later) if now or later else alone[index]
        demand.subtract(_dependence(each, alone[index]))
        _take(now, each, placed[index].room_now, demand)
        _take(lasting if each.lasting else own, each, placed[index].room_eventually, demand)
    crowd = cache(lambda: _crowd(workloads, alone))  # needed only where room is tight
    return [
        Shared(placed[i], alone[i], placed[i].state == "starts_now" and _at_risk(i, workloads, alone, nodes, crowd))
        for i in range(len(workloads))
    ]


def _dependence(workload: Workload, alone: Placement) -> dict[int, int]:
    """For each node that it can use: the thousandths of all its room that it needs."""
    total = sum(alone.room_eventually.values())
    return dict.fromkeys(alone.room_eventually, -(-1000 * min(workload.replicas, total) // (total or 1)))


def _take(ledger: _Ledger, workload: Workload, room: Mapping[int, int], demand: Counter[int]) -> None:
    left, each = workload.replicas, with_slot(workload.pod.requests)
    for node in sorted(room, key=lambda node: (demand[node], room[node])):
        if not left:
            return
        count = min(left, room[node])
        ledger[node] = plus(ledger.get(node, {}), each, count)
        left -= count


def _crowd(workloads: Sequence[Workload], alone: Sequence[Placement]) -> _Ledger:
    """The most that the file's pods could pile on each node."""
    crowd: _Ledger = {}
    for each, placement in zip(workloads, alone, strict=True):
        taken = with_slot(each.pod.requests)
        for node, room in placement.room_now.items():
            crowd[node] = plus(crowd.get(node, {}), taken, min(room, each.replicas))
    return crowd


def _at_risk(
    index: int,
    workloads: Sequence[Workload],
    alone: Sequence[Placement],
    nodes: Sequence[Node],
    crowd: Callable[[], _Ledger],
) -> bool:
    """False only where no arrangement of the other pods can keep one of this workload's Pending.

    Two bounds on the copies that the others can displace: pod by pod, and node by node.
    """
    own, room = workloads[index], alone[index].room_now
    asked = {name: value for name, value in with_slot(own.pod.requests).items() if value > 0}
    spare = sum(room.values()) - own.checked_replicas
    displaced = sum(
        other.replicas * max(-(-with_slot(other.pod.requests).get(name, 0) // value) for name, value in asked.items())
        for position, other in enumerate(workloads)
        if position != index and not room.keys().isdisjoint(alone[position].room_now)
    )
    if displaced <= spare:
        return False
    certain = 0
    for node, count in room.items():
        others = minus(crowd()[node], asked, min(count, own.replicas))
        certain += copies(asked, minus(nodes[node].free, others))
    return certain < own.checked_replicas
