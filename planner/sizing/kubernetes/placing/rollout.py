"""How far a rolling update to a pod of another shape gets, while the old pods that must stay still hold their room."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.sizing.kubernetes.cluster.claims import CLAIMED_GPUS
from planner.sizing.kubernetes.cluster.fit import asked, copies, with_slot
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Running, Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours, keeps_apart
from planner.sizing.kubernetes.filters.ports import clash
from planner.sizing.resources import NVIDIA_GPU, minus

MOST_OLD_PODS = 400  # beyond these, looser bounds stand in for the exact ones


class Rolled(NamedTuple):
    """The fewest and the most new pods."""

    now: tuple[int, int]
    later: tuple[int, int]


def without_pods(snapshot: Snapshot, groups: Sequence[PodGroup]) -> Snapshot:
    """With their claims' devices free too."""
    if not (groups and snapshot.running):
        return snapshot
    nodes, gone = list(snapshot.nodes), set(map(id, groups))
    for group in groups:
        side = "daemons" if group.stay == "daemon" else "running"
        for index, count in group.nodes.items():
            left = minus(getattr(nodes[index], side), with_slot(group.pod.requests), count)
            nodes[index] = (
                replace(nodes[index], daemons=left) if side == "daemons" else replace(nodes[index], running=left)
            )
    running = Running(tuple(each for each in snapshot.running.groups if id(each) not in gone))
    return replace(snapshot, nodes=nodes, running=running)


def rolled_out(workload: Workload, allowed: Sequence[int], ledger: Ledger) -> tuple[int, int]:
    """The fewest and the most new pods, over the old ones that its controller may stop first.

    `ledger` has neither the old pods nor the new. kubernetes: pkg/controller/deployment/rolling.go.
    """
    rolling, own, wanted = workload.lifecycle.rolling, workload.own, workload.replicas
    assert rolling
    old: dict[int, list[Pod]] = defaultdict(list)
    for group in own.groups:
        for index, count in group.nodes.items():
            old[index] += [group.pod] * count
    by_node = _room_beside(workload.pod, old, allowed, ledger)
    # A Deployment is first scaled with its old template, and those pods take room too.
    sizes = (
        -(-asked(g.pod.requests).get(name, 0) // value)
        for g in own.groups
        for name, value in asked(workload.pod.requests).items()
    )
    displaced = max(sizes) if workload.kind == "Deployment" else 0

    def reached(pick: Callable[..., int], extra: int) -> int:
        beside, started = _by_old_pods(by_node, pick), own.updated
        while True:
            staying = max(0, wanted - rolling.may_stop(wanted) - started)
            fitting = beside[min(staying, len(beside) - 1)] - extra * max(0, staying - own.count)
            old_pods = staying if extra else min(staying, own.count)
            fitting = min([fitting, *((room - old_pods * before) // after for room, before, after in own.quota_room)])
            if min(wanted, fitting) <= started:
                return min(wanted, started)
            started = min(wanted, fitting)

    return reached(min, displaced), reached(max, 0)


def _room_beside(pod: Pod, old: Mapping[int, Sequence[Pod]], allowed: Sequence[int], ledger: Ledger) -> list[list[int]]:
    """For each node: the new pods that it holds beside none of its old ones, beside one, and so on."""
    neighbours, columns, is_allowed = (
        Neighbours(pod, ledger),
        {name: ledger.left(name) for name in asked(pod.requests)},
        set(allowed),
    )
    room, elsewhere = [], 0
    for index in is_allowed | old.keys():
        node, left = ledger.nodes[index], {name: column[index] for name, column in columns.items()}
        most = (
            0
            if index not in is_allowed or neighbours.rules_out(node)
            else 1
            if keeps_apart(pod, node, ledger)
            else None
        )
        counts = [copies(pod.requests, left)]
        for other in old.get(index, ()):
            left = minus(left, {**with_slot(other.requests), CLAIMED_GPUS: other.requests.get(NVIDIA_GPU, 0)})
            avoids = any(ledger.matches(each, other) for each in pod.anti_affinity) or clash(pod, other)
            counts.append(0 if avoids or not counts[-1] else copies(pod.requests, left))
        counts = counts if most is None else [min(most, each) for each in counts]
        if index in old:
            room.append(counts)
        else:
            elsewhere += counts[0]
    return [[elsewhere], *room]


def _by_old_pods(room: Sequence[Sequence[int]], pick: Callable[..., int]) -> list[int]:
    """The least or the most that all nodes hold, for each number of old pods that stay."""
    if (old := sum(len(each) - 1 for each in room)) > MOST_OLD_PODS:
        empty, full = sum(each[0] for each in room), sum(each[-1] for each in room)
        gains = sorted((each[at] - each[at + 1] for each in room for at in range(len(each) - 1)), reverse=pick is min)
        totals = [empty]
        for gain in gains[:old]:
            totals.append(max(full, totals[-1] - gain))
        return totals
    totals = [0]
    for counts in room:
        totals = [
            pick(totals[kept - own] + count for own, count in enumerate(counts) if 0 <= kept - own < len(totals))
            for kept in range(len(totals) + len(counts) - 1)
        ]
    return totals
