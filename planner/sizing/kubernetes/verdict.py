"""Whether a pod fits a node, how many do, and what they leave."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from planner.sizing.cost import Usage, packed_usage
from planner.sizing.kubernetes.devices import main_accelerator
from planner.sizing.kubernetes.estimate import Target
from planner.sizing.kubernetes.fit import Shortfall, copies, shortfalls
from planner.sizing.picture import Bar, bar
from planner.sizing.resources import CPU, EFA, MEMORY, PODS, Resources, described, minus, noun
from planner.sizing.wording import counted, listed


@dataclass(frozen=True)
class Verdict:
    target: Target
    requests: Resources
    replicas: int
    per_node: int
    accelerator: str | None  # the resource by which the node's accelerators are counted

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
        """Accelerators left on a node filled with this pod."""
        return self.stranded[self.accelerator] if self.accelerator else 0

    @property
    def limiting(self) -> tuple[str, ...]:
        """The resources that keep one more copy off the node."""
        left = minus(self.target.room, {**self.requests, PODS: 1}, self.per_node)
        return tuple(short.resource for short in shortfalls(self.requests, left))

    @cached_property
    def usage(self) -> Usage:
        """A pod's share of a node's cost is its share of the accelerators, else of CPU or memory."""
        room, requests = self.target.room, self.requests
        names = (self.accelerator,) if self.accelerator and requests.get(self.accelerator) else (CPU, MEMORY)
        shares = [Fraction(requests[name], room[name]) for name in names if requests.get(name) and room.get(name)]
        return packed_usage(max(shares) if shares else Fraction(1, self.per_node or 1), self.replicas, self.per_node)


def judge(requests: Resources, replicas: int, target: Target, refused: bool = False) -> Verdict:
    """`refused` is for a pod that something other than the node's size keeps from starting."""
    per_node = 0 if refused else copies(requests, target.room)
    return Verdict(target, requests, replicas, per_node, main_accelerator(requests, target.node.allocatable))


def summary(verdict: Verdict) -> str:
    """One sentence: "Fits. 2 pods per node, no GPU idle." """
    if not verdict.fits:
        short = [described(s.resource, s.requested - s.available) for s in verdict.shortfalls]
        return f"Does not fit. Short of {listed(short)}." if short else "Does not fit as asked."
    parts = [f"{counted(verdict.per_node, 'pod')} per node"]
    if verdict.replicas > 1:
        parts.append(f"{counted(verdict.usage.nodes, 'node')} in all")
    if verdict.accelerator:
        idle, name = verdict.idle, noun(verdict.accelerator)
        parts.append(
            f"{idle} of {counted(verdict.target.room[verdict.accelerator], name)} idle" if idle else f"no {name} idle"
        )
    return f"Fits. {', '.join(parts)}."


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
