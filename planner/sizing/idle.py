"""The one meaning of idle and stranded.

An accelerator is idle if it is on one of the job's nodes and the job does not use it. An idle one is stranded if more
copies of the job could not use it either, and free if they could.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from planner.sizing.catalogue import Catalogue
from planner.sizing.cost import PRECISION, Usage, cost_of
from planner.sizing.hardware import UNLABELLED
from planner.sizing.resources import noun
from planner.sizing.wording import counted


@dataclass(frozen=True, slots=True)
class Idle:
    """Accelerators on all the job's nodes, counted by the resource that it asks for."""

    resource: str = ""
    total: int = 0
    idle: int = 0
    stranded: int = 0

    @classmethod
    def on(cls, nodes: int, resource: str, each_node: int, used: int, stranded_each: int) -> "Idle":
        return cls(resource, nodes * each_node, max(0, nodes * each_node - used), nodes * stranded_each)

    def text(self, shared: bool = False) -> str:
        """On nodes that are `shared`, other work may use what this job leaves, so only stranding is told."""
        name = noun(self.resource)
        count, word = (self.stranded, "stranded") if shared else (self.idle, "idle")
        if not count:
            return f"no {name} {word}"
        rest = "" if count == self.stranded else f", {self.stranded or 'none'} stranded"
        return f"{count} of {counted(self.total, name)} {word}{rest}"


@dataclass(frozen=True, slots=True)
class Total:
    """The new nodes of a whole file."""

    usage: Mapping[str, Usage]  # by instance type
    idle: int
    stranded: int  # of the idle accelerators, those that no more pods of the node's own workloads could use


@dataclass(frozen=True, slots=True)
class PaidNode:
    """A node with accelerators whose instance is running."""

    instance_type: str
    accelerators: int  # whole ones, as EC2 counts them
    used: Fraction  # the part of them that is held


@dataclass(frozen=True, slots=True)
class IdleCost:
    """US dollars an hour, on demand. Each whole accelerator stands for an equal share of its node's price."""

    accelerators: int  # whole ones; slices are added up, and rounded
    hourly: Decimal | None  # of those with a price; null if none has one
    unpriced_types: tuple[str, ...]
    region: str
    stand_ins: tuple[str, ...] = ()  # whose prices were used for types whose own is not known


def idle_cost(nodes: Iterable[PaidNode], catalogue: Catalogue) -> IdleCost:
    idle, by_type = Fraction(0), defaultdict[str, Fraction](Fraction)
    for node, count in Counter(nodes).items():
        if node.used < 1:
            idle += (1 - node.used) * node.accelerators * count
            by_type[node.instance_type] += (1 - node.used) * count
    prices = {name: price for name in by_type if (price := catalogue.prices_of(name).best)}
    costs = [cost_of(price, Usage(0, by_type[name], Fraction(0))).job for name, price in prices.items()]
    return IdleCost(
        round(idle),
        sum(costs, Decimal(0)).quantize(PRECISION) if costs or not idle else None,
        tuple(sorted(name or UNLABELLED for name in by_type.keys() - prices.keys())),
        catalogue.status.region,
        tuple(sorted({price.stand_in for price in prices.values()} - {""})),
    )
