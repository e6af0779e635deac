"""Whether a pod fits a node, how many do, and what they leave."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from planner.sizing.cost import Usage, packed_usage
from planner.sizing.idle import Idle
from planner.sizing.kubernetes.cluster.devices import main_accelerator, unit_share
from planner.sizing.kubernetes.cluster.estimate import Target
from planner.sizing.kubernetes.cluster.fit import Shortfall, copies, shortfalls
from planner.sizing.picture import Bar, bar
from planner.sizing.resources import CPU, EFA, MEMORY, PODS, Resources, described, minus
from planner.sizing.wording import counted, listed


@dataclass(frozen=True)
class Verdict:
    target: Target
    requests: Resources
    replicas: int
    per_node: int
    accelerator: str | None  # the resource by which the node's accelerators are counted
    most: int | None = None  # copies that the pod's rules about neighbours allow on a node
    least_nodes: int = 0  # that those rules spread the replicas over

    @property
    def fits(self) -> bool:
        return self.per_node > 0

    @cached_property
    def shortfalls(self) -> tuple[Shortfall, ...]:
        return shortfalls(self.requests, self.target.room)

    @cached_property
    def stranded(self) -> dict[str, int]:
        """What is left on a node filled with this pod."""
        room = self.target.room
        shown = {name: room[name] for name in (CPU, MEMORY, self.accelerator, EFA) if name and name in room}
        return minus(shown, self.requests, self.per_node)

    @property
    def idle(self) -> int:
        """Accelerators left on a node filled with this pod: the stranded ones."""
        return self.stranded[self.accelerator] if self.accelerator else 0

    @property
    def strands_accelerators(self) -> bool:
        """Whether accelerators that one more copy could use stay idle for want of something else."""
        return bool(self.fits and self.accelerator and 0 < self.requests.get(self.accelerator, 0) <= self.idle)

    @property
    def idle_on_its_nodes(self) -> Idle:
        name, nodes = self.accelerator, self.usage.nodes
        if name is None:
            return Idle()
        return Idle.on(nodes, name, self.target.room[name], self.requests.get(name, 0) * self.replicas, self.idle)

    def holds(self, room: Resources) -> int:
        """The copies on a node with that room."""
        count = copies(self.requests, room)
        return min(count, self.most or count)

    @property
    def is_kept_apart(self) -> bool:
        """Whether the node has room for more copies than the pod's own rules allow."""
        return self.fits and self.most is not None and copies(self.requests, self.target.room) > self.most

    @property
    def limiting(self) -> tuple[str, ...]:
        """The resources that keep one more copy off the node."""
        left = minus(self.target.room, {**self.requests, PODS: 1}, self.per_node)
        return tuple(short.resource for short in shortfalls(self.requests, left))

    @cached_property
    def usage(self) -> Usage:
        share = node_part(self.requests, self.target, self.accelerator) or Fraction(1, self.per_node or 1)
        return packed_usage(share, self.replicas, self.per_node, self.least_nodes)


def node_part(taken: Resources, target: Target, accelerator: str | None) -> Fraction | None:
    """A share of a node's cost is a share of its accelerators, else of CPU or memory. None if nothing is taken."""
    room = target.room
    if accelerator and taken.get(accelerator):
        has_some = room.get(accelerator)
        return taken[accelerator] * unit_share(accelerator, target.node.allocatable, target.whole) if has_some else None
    shares = (Fraction(taken[name], room[name]) for name in (CPU, MEMORY) if taken.get(name) and room.get(name))
    return max(shares, default=None)


def judge(
    requests: Resources, replicas: int, target: Target, refused: bool = False, most: int | None = None
) -> Verdict:
    """`refused` is for a pod that something other than the node's size keeps from starting."""
    per_node = 0 if refused else copies(requests, target.room)
    accelerator = main_accelerator(requests, target.node.allocatable)
    return Verdict(target, requests, replicas, min(per_node, most or per_node), accelerator, most)


def packing_text(verdict: Verdict, shared: bool = False) -> str:
    """ "2 pods per node, no GPU idle." Other work may be on nodes that are `shared`."""
    parts = [f"{counted(verdict.per_node, 'pod')} per node"]
    if verdict.replicas > 1:
        parts.append(f"{counted(verdict.usage.nodes, 'node')} in all")
    if verdict.accelerator:
        parts.append(verdict.idle_on_its_nodes.text(shared))
    return f"{', '.join(parts)}."


def shortfall_text(verdict: Verdict) -> str:
    """ "1 GPU and 4Gi of memory"; empty where the pod is not too big."""
    return listed(described(each.resource, each.requested - each.available) for each in verdict.shortfalls)


def misfit_text(verdict: Verdict) -> str:
    return f"Does not fit. Short of {shortfall_text(verdict)}." if verdict.shortfalls else "Does not fit as asked."


def picture(verdict: Verdict) -> tuple[Bar, ...]:
    """The node filled with this pod; or, if none fits, one pod against the room."""
    node, room = verdict.target.node, verdict.target.room
    lacking = [short.resource for short in verdict.shortfalls if short.resource != PODS]
    names = dict.fromkeys(name for name in (verdict.accelerator, CPU, MEMORY, EFA, *lacking) if name)
    bars = []
    for name in names:
        allocatable, available, wanted = node.allocatable.get(name, 0), room.get(name, 0), verdict.requests.get(name, 0)
        if not allocatable and not wanted:
            continue
        held, count = min(wanted, available), verdict.per_node or 1
        left = available - held * count
        is_waste = verdict.fits and (wanted > 0 or name != EFA)  # EFA that nobody asked for is simply unused
        bars.append(
            bar(
                name,
                system=max(0, node.capacity.get(name, 0) - allocatable),
                daemons=allocatable - available,
                job=held,
                copies=count,
                stranded=left if is_waste else 0,
                free=0 if is_waste else left,
                over=wanted - held,
            )
        )
    return tuple(bars)
