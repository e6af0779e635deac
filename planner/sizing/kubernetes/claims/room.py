"""How many copies of a pod each node has the devices for, as a column of the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planner.sizing.kubernetes.claims.allocator import Allocator, BreaksConstraint, NodeDevices
from planner.sizing.kubernetes.claims.matching import Matcher, NotFollowed
from planner.sizing.kubernetes.cluster.claims import DeviceClaim, DeviceId
from planner.sizing.kubernetes.cluster.ledger import STILL_THERE, Horizon
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Snapshot

_ALL_TRIED = (
    100  # nodes: among more, the scheduler may not come to a given one. schedule_one.go, minFeasibleNodesToFind
)


@dataclass(frozen=True, slots=True)
class DeviceRoom:
    copies: Mapping[Horizon, list[int]] = field(default_factory=dict)  # by node
    free_gpus: Mapping[Horizon, list[int]] = field(default_factory=dict)
    gpus: int = 0  # the fewest whole ones that a copy takes
    is_plain: bool = True  # any so many GPUs of a node will do, so it competes with others by count alone
    may_be_more: bool = False  # with a scheduler that falls back to a request for All
    stops_on: tuple[int, ...] | None = None  # where a claim breaks its constraint: the nodes on which it always does


def held_devices(snapshot: Snapshot, horizon: Horizon, leaving: Sequence[PodGroup]) -> set[DeviceId]:
    """A claim's devices are freed when the last pod that uses it ends. One with no known pod is taken to end."""
    freed = {(group.pod.namespace, each.name) for group in leaving for each in group.pod.claims if each.template}
    claims = tuple(each for each in snapshot.policies.device_claims if (each.namespace, each.name) not in freed)
    if horizon != "now":
        groups = (
            (each for each in snapshot.running.claiming if each.stay in STILL_THERE[horizon])
            if snapshot.running
            else ()
        )
        used = {(group.pod.namespace, each.name) for group in groups for each in group.pod.claims}
        claims = tuple(each for each in claims if (each.namespace, each.name) in used)
    return {device for claim in claims for device in claim.allocated or ()}


def device_room(
    claims: Sequence[DeviceClaim], snapshot: Snapshot, allowed: Sequence[int], leaving: Sequence[PodGroup]
) -> DeviceRoom:
    """Raises NotFollowed and SelectorFails. Only the `allowed` nodes are tried, as in the scheduler."""
    published, nodes = snapshot.policies.published, snapshot.nodes
    matcher = Matcher(claims, {each.name: each for each in snapshot.policies.device_classes}, published)
    kinds, allocator = matcher.kinds(), Allocator(claims, matcher)
    choices = [each for claim in claims for request in claim.requests for each in request]
    for common, kind in zip(published.by_node.get("", ()), kinds.get("", ()), strict=True):
        if any(matcher.selects(each, common, kind) for each in choices):
            raise NotFollowed("devices that several nodes reach", "pods on any of those nodes compete for them")
    if any(each.count is None for each in choices) and any(nodes[at].name in published.incomplete for at in allowed):
        raise NotFollowed("a claim for All of a pool that is being updated", "the scheduler waits for its other slices")
    known: dict[object, tuple[int, int]] = {}
    taken: set[int] = set()  # the numbers of GPUs that a copy gets
    copies: dict[Horizon, list[int]] = {}
    free_gpus: dict[Horizon, list[int]] = {}
    is_plain = all(len(request) == 1 for claim in claims for request in claim.requests)
    for horizon in STILL_THERE:
        held = held_devices(snapshot, horizon, leaving)
        copies[horizon], free_gpus[horizon] = [0] * len(nodes), [0] * len(nodes)
        busy = {published.nodes.get(each) for each in held}
        for index in allowed:
            if not (offered := published.by_node.get(nodes[index].name)):
                continue
            own = kinds[nodes[index].name]
            free = frozenset(range(len(offered)))
            if nodes[index].name in busy:
                free = frozenset(at for at in free if offered[at].id not in held)
            if (own, free) not in known:
                try:
                    found = allocator.copies(NodeDevices(offered, own), free)
                except BreaksConstraint:
                    return DeviceRoom(stops_on=_stopping(allocator, kinds, snapshot, allowed, leaving))
                counts = [sum(offered[at].is_gpu for at in each) for each in found]
                taken.update(counts)
                is_alike = len({own[at] for at, each in enumerate(offered) if each.is_gpu}) == 1
                is_plain &= not found or (is_alike and counts == list(map(len, found)))
                known[own, free] = len(found), sum(offered[at].is_gpu for at in free)
            copies[horizon][index], free_gpus[horizon][index] = known[own, free]
    return DeviceRoom(copies, free_gpus, min(taken, default=0), is_plain and len(taken) <= 1, allocator.passed_over_all)


def _stopping(
    allocator: Allocator,
    kinds: Mapping[str, Sequence[int]],
    snapshot: Snapshot,
    allowed: Sequence[int],
    leaving: Sequence[PodGroup],
) -> tuple[int, ...]:
    by_node, held = snapshot.policies.published.by_node, held_devices(snapshot, "now", leaving)

    def stops(name: str) -> bool:
        offered = by_node.get(name, ())
        states = (frozenset(at for at, each in enumerate(offered) if each.id not in busy) for busy in (held, set()))
        return all(allocator.stops_at_once(NodeDevices(offered, kinds.get(name, ())), free) for free in states)

    return tuple(at for at in allowed if stops(snapshot.nodes[at].name)) if len(allowed) <= _ALL_TRIED else ()
