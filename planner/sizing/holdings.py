"""Who holds a cluster's accelerators at one moment, what stands idle, and what each costs an hour."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from planner.sizing.catalogue import Catalogue
from planner.sizing.hardware import UNLABELLED
from planner.sizing.idle import PaidNode

MOST_OWNERS = 30  # that a moment keeps apart
OTHERS = "(others)"  # no namespace or account can have this name
ByOwner = dict[str, tuple[float, float]]  # what each holds, and its cost. What stands idle is nobody's


@dataclass(frozen=True, slots=True)
class HeldAndIdle:
    """Whole accelerators, and US dollars an hour on demand."""

    held: float = 0
    idle: float = 0  # paid for, and held by no job
    held_cost: float = 0
    idle_cost: float = 0
    unpriced: float = 0  # of the held and idle ones, those that the costs leave out


def holdings_by_type(nodes: Iterable[PaidNode], catalogue: Catalogue) -> dict[str, HeldAndIdle]:
    """Each whole accelerator stands for an equal share of its node's price, as in `idle_cost`."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * 5)
    for node, count in Counter(nodes).items():
        best, used = catalogue.prices_of(node.instance_type).best, float(node.used)
        price, whole = float(best.hourly) * count if best else 0, node.accelerators * count
        own = (used * whole, (1 - used) * whole, used * price, (1 - used) * price, 0 if best else whole)
        total = sums[node.instance_type or UNLABELLED]
        total[:] = map(sum, zip(total, own, strict=True))
    return {name: HeldAndIdle(*figures) for name, figures in sorted(sums.items())}


def holdings_by_owner(parts: Iterable[tuple[str, PaidNode]], catalogue: Catalogue) -> ByOwner:
    """Each part is an owner's share of one node."""
    nodes: dict[str, list[PaidNode]] = defaultdict(list)
    for owner, node in parts:
        nodes[owner].append(node)
    held = {owner: holdings_by_type(own, catalogue).values() for owner, own in nodes.items()}
    return _largest({owner: _in_all(own) for owner, own in held.items()})


def holdings_at_the_mean(counts: Mapping[str, int], by_type: Mapping[str, HeldAndIdle]) -> ByOwner:
    """For owners of whom only a count is known: each accelerator costs what the held ones do on average."""
    held, cost = _in_all(by_type.values())
    return _largest({owner: (count, count * cost / (held or 1)) for owner, count in counts.items()})


def _in_all(holdings: Collection[HeldAndIdle]) -> tuple[float, float]:
    return sum(each.held for each in holdings), sum(each.held_cost for each in holdings)


def _largest(held: ByOwner) -> ByOwner:
    ranked = sorted((each for each in held.items() if each[1][0]), key=lambda each: (-each[1][0], each[0]))
    rest = [HeldAndIdle(count, held_cost=cost) for _, (count, cost) in ranked[MOST_OWNERS:]]
    return dict(ranked[:MOST_OWNERS]) | ({OTHERS: _in_all(rest)} if rest else {})
