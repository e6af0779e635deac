"""What there is to tell of a placement: why nodes take no pod, who is in the way, and which node to show."""

from collections import Counter
from collections.abc import Mapping, Sequence

from planner.sizing.kubernetes.cluster.claims import CLAIMED_GPUS
from planner.sizing.kubernetes.cluster.devices import main_accelerator
from planner.sizing.kubernetes.cluster.fit import asked
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.model import Cause, Pod
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.kubernetes.filters.by_neighbours import Neighbours
from planner.sizing.kubernetes.filters.by_node import Allowed
from planner.sizing.kubernetes.placing.packing import Room, Turn
from planner.sizing.kubernetes.placing.placement import Eviction, Holding, RuledOut
from planner.sizing.kubernetes.placing.preemption import Victim
from planner.sizing.quantities import quantity
from planner.sizing.resources import MEMORY, NVIDIA_GPU, is_accelerator

MOST_HOLDERS = 10
_ENDS: Mapping[str, bool] = {"job": True, "server": False}


def ruled_out(turn: Turn, allowed: Allowed, ledger: Ledger, empty: Ledger) -> tuple[RuledOut, ...]:
    """Shortages are as the first pod meets them. Its neighbours are those of `ledger`."""
    causes = Counter(allowed.others)
    roomless = [index for index in allowed.nodes if index not in turn.room]
    for name, wanted in asked(turn.pod.requests).items():
        left, room = turn.left[name], empty.left(name)
        short = [index for index in roomless if left[index] < wanted]
        never = len([index for index in short if room[index] < wanted])
        if name not in ledger.columns:
            causes.update({Cause("too_small", name): never, Cause("busy", name): len(short) - never})
        elif name != CLAIMED_GPUS:
            causes.update({Cause("claim"): never, Cause("claim_in_use"): len(short) - never})
    if neighbours := Neighbours(turn.pod, ledger):
        spare = (ledger.nodes[index] for index, count in turn.room.items() if count > turn.placed[index])
        causes.update(filter(None, map(neighbours.rules_out, spare)))
    return tuple(RuledOut(*cause, count) for cause, count in causes.most_common() if count)


def telling_node(pod: Pod, room: Room, allowed: Sequence[int], empty: Ledger) -> int | None:
    """Of the nodes with room and of the first one's type, the tightest of those with the most accelerators.

    So a figure worked out on it holds on its peers. Where none has room, it is the nearest miss.
    """
    if not room:
        return _nearest_miss(pod, allowed, empty)
    nodes = empty.nodes
    first = nodes[min(room)]
    peers = [index for index in room if nodes[index].instance_type == first.instance_type]
    if device := main_accelerator(pod.requests, first.allocatable):
        devices = empty.left(device)
        most = max(map(devices.__getitem__, peers))
        peers = [index for index in peers if devices[index] == most]
    return min(peers, key=empty.left(MEMORY).__getitem__)


def _nearest_miss(pod: Pod, allowed: Sequence[int], empty: Ledger) -> int | None:
    needs, backwards = asked(pod.requests), allowed[::-1]
    columns = ([max(0, left[index]) for index in backwards] for left in map(empty.left, needs))
    first_of = dict(zip(zip(*columns, strict=True), backwards, strict=True))

    def nearness(amounts: tuple[int, ...]) -> tuple[int, ...]:
        room = dict(zip(needs, amounts, strict=True))
        short = [name for name in needs if room[name] < needs[name]]
        has_devices = all(room[name] for name in needs if is_accelerator(name))
        return has_devices, -len(short), sum(1000 * room[name] // needs[name] for name in short), -first_of[amounts]

    return first_of[max(first_of, key=nearness)] if first_of else None


def holders(pod: Pod, room: Room, ledger: Ledger, count: int) -> tuple[Holding, ...]:
    """Who has the resource that the pod most lacks at the ledger's horizon, on nodes that have `room` when empty."""
    running = ledger.snapshot.running
    if running is None:
        return ()
    short: dict[str, set[int]] = {}
    for name, wanted in asked(pod.requests).items():
        left = ledger.left(name)
        short[name] = {index for index, copies in room.items() if left[index] < wanted * min(copies, count)}
    for column in short.keys() & ledger.columns.keys():  # the pods that hold claimed GPUs show them as requests
        short[NVIDIA_GPU] = short.get(NVIDIA_GPU, set()) | short.pop(column)
    name = max(short, key=lambda each: (bool(short[each]) and is_accelerator(each), len(short[each])))
    amounts = Counter(
        {
            holder: sum(map(held.__getitem__, short[name] & held.keys()))
            for holder, held in running.held.get(name, {}).items()
            if ledger.horizon == "now" or holder.stay == "server"
        }
    )
    return tuple(
        Holding(holder.namespace, holder.owner, _ENDS.get(holder.stay), name, quantity(name, amount))
        for holder, amount in amounts.most_common(MOST_HOLDERS)
        if amount
    )


def evictions(victims: Sequence[Victim]) -> tuple[Eviction, ...]:
    """The most pods first."""
    pods, held = Counter[str](), Counter[str]()
    for pod in (each.group.pod for each in victims):
        pods[pod.namespace] += 1
        held[pod.namespace] += sum(accelerators(pod.requests).values())
    return tuple(Eviction(name, count, held[name]) for name, count in pods.most_common())
