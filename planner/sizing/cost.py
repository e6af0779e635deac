"""What a job's nodes cost per hour, and how much of that the job uses."""

from dataclasses import dataclass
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


@dataclass(frozen=True, slots=True)
class Prices:
    on_demand: Price | None = None
    spot: Price | None = None  # of the cheapest zone


@dataclass(frozen=True, slots=True)
class HourlyCost:
    """US dollars per hour. What `job` and `stranded` leave of `nodes` is room for more copies."""

    node: Decimal
    nodes: Decimal
    job: Decimal
    stranded: Decimal
    as_of: date
    source: str


@dataclass(frozen=True, slots=True)
class Cost:
    """A market with no known price is null."""

    region: str
    on_demand: HourlyCost | None
    spot: HourlyCost | None


@dataclass(frozen=True, slots=True)
class Usage:
    """A job's nodes, and the parts of them that it uses and strands, counted in nodes."""

    nodes: int
    job: Fraction
    stranded: Fraction


def packed_usage(share: Fraction, copies: int, per_node: int) -> Usage:
    """`copies` of a job that each take `share` of a node, at `per_node` to a node."""
    nodes = -(-copies // per_node) if per_node else 0
    part, whole = share.numerator, share.denominator
    used, left = part * copies if nodes else 0, max(0, whole - part * per_node) * nodes
    return Usage(nodes, Fraction(used, whole), Fraction(left, whole))


def cost(region: str, prices: Prices, usage: Usage) -> Cost:
    return Cost(region, _hourly(prices.on_demand, usage), _hourly(prices.spot, usage))


def _hourly(price: Price | None, usage: Usage) -> HourlyCost | None:
    if price is None or not usage.nodes:
        return None

    def dollars(nodes: Fraction | int) -> Decimal:
        return (price.hourly * nodes.numerator / nodes.denominator).quantize(PRECISION)

    return HourlyCost(
        dollars(1),
        dollars(usage.nodes),
        dollars(usage.job),
        dollars(usage.stranded),
        price.as_of,
        price.source,
    )
