"""What a job's nodes cost per hour, and how much of that the job uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from fractions import Fraction

PRECISION = Decimal("0.0001")  # US dollars


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars per node and hour; always above 0."""

    hourly: Decimal
    as_of: date
    source: str  # "bundled", "aws" or "imported"
    stand_in: str = ""  # whose price it is, where the type's own in the region is not known


@dataclass(frozen=True, slots=True)
class Prices:
    on_demand: Price | None = None
    spot: Price | None = None  # of the cheapest zone
    ec2_on_demand: Price | None = None  # for an "ml." type with no `on_demand`: the EC2 type's, which is lower
    other_region: Price | None = None  # on demand, where the region has no list prices at all

    @property
    def best(self) -> Price | None:
        """The on-demand price that rankings and totals go by."""
        return self.on_demand or self.ec2_on_demand or self.other_region

    def in_market(self, market: str) -> Price | None:
        return self.spot if market == "spot" else self.best


@dataclass(frozen=True, slots=True)
class HourlyCost:
    """US dollars per hour. `job`, `free` and `stranded` add up to `nodes`; `free` is room for more copies."""

    node: Decimal
    nodes: Decimal
    job: Decimal
    stranded: Decimal
    as_of: date
    source: str
    stand_in: str = ""
    free: Decimal = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "free", max(self.nodes - self.job - self.stranded, Decimal(0)))


@dataclass(frozen=True, slots=True)
class Cost:
    """A market with no known price is null.

    `ec2_on_demand` is set only while an ml.* type has no on-demand price. It puts the EC2 type's price in its place, so
    the real cost is higher. `other_region` is set only while the region has no list prices. Each says so in `stand_in`.
    """

    region: str
    on_demand: HourlyCost | None
    spot: HourlyCost | None
    ec2_on_demand: HourlyCost | None = None
    other_region: HourlyCost | None = None

    @property
    def best(self) -> HourlyCost | None:
        return self.on_demand or self.ec2_on_demand or self.other_region


@dataclass(frozen=True, slots=True)
class Usage:
    """A job's nodes, and the parts of them that it uses and strands, counted in nodes."""

    nodes: int
    job: Fraction
    stranded: Fraction

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.nodes + other.nodes, self.job + other.job, self.stranded + other.stranded)


NO_NODES = Usage(0, Fraction(0), Fraction(0))


def packed_usage(share: Fraction, copies: int, per_node: int, least_nodes: int = 0) -> Usage:
    """`copies` of a job that each take `share` of a node, at up to `per_node` to a node."""
    nodes = max(least_nodes, -(-copies // per_node)) if per_node else 0
    part, whole = share.numerator, share.denominator
    used, left = part * copies if nodes else 0, max(0, whole - part * per_node) * nodes
    return Usage(nodes, Fraction(used, whole), Fraction(left, whole))


def cost(region: str, prices: Prices, usage: Usage) -> Cost:
    markets = (prices.on_demand, prices.spot, prices.ec2_on_demand, prices.other_region)
    return Cost(region, *(cost_of(price, usage) if price and usage.nodes else None for price in markets))


def summed_cost(region: str, parts: Iterable[tuple[Prices, Usage]]) -> Cost:
    """Of nodes of several types. A market that lacks one of their prices is null, and `node` is the mean."""
    pairs = list(parts)
    costs, nodes = [cost(region, *pair) for pair in pairs], [usage.nodes for _, usage in pairs]
    on_demand, spot = _summed([each.on_demand for each in costs], nodes), _summed([each.spot for each in costs], nodes)
    best = None if on_demand else _summed([each.best for each in costs], nodes)
    is_elsewhere = any(each.other_region for each in costs)
    return Cost(region, on_demand, spot, None if is_elsewhere else best, best if is_elsewhere else None)


def _summed(parts: list[HourlyCost | None], nodes: list[int]) -> HourlyCost | None:
    known = [each for each in parts if each]
    if not known or len(known) < len(parts):
        return None
    whole, job, stranded = (
        sum((getattr(each, key) for each in known), Decimal(0)) for key in ("nodes", "job", "stranded")
    )
    oldest = min(known, key=lambda each: each.as_of)
    mean = sum((each.node * count for each, count in zip(known, nodes, strict=True)), Decimal(0)) / sum(nodes)
    stand_in = max(each.stand_in for each in known)
    return HourlyCost(mean.quantize(PRECISION), whole, job, stranded, oldest.as_of, oldest.source, stand_in)


def cost_of(price: Price, usage: Usage, hours: Decimal | int = 1) -> HourlyCost:
    """What rounding leaves over goes to a part that is not nothing."""
    rate = price.hourly * hours

    def dollars(nodes: Fraction | int) -> Decimal:
        return (rate * nodes.numerator / nodes.denominator).quantize(PRECISION)

    whole, job, stranded = dollars(usage.nodes), dollars(usage.job), dollars(usage.stranded)
    if usage.stranded and usage.job + usage.stranded == usage.nodes:
        stranded = whole - job
    return HourlyCost(dollars(1), whole, job, stranded, price.as_of, price.source, price.stand_in)
