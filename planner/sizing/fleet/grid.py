"""A launch as a grid of instance types by subnets: what is tried in which order, where it exists, and its price."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from planner.sizing.cost import Price
from planner.sizing.fleet.launch import Launch


@dataclass(frozen=True)
class LaunchSubnet:
    """Null where the subnet's zone is not known."""

    subnet_id: str
    zone_id: str | None = None
    zone_name: str | None = None

    @property
    def zone(self) -> str | None:
        return self.zone_id or self.zone_name


@dataclass(frozen=True)
class TypeInRegion:
    """Where a region has one instance type, and what it costs."""

    zone_ids: tuple[str, ...] | None = None  # None when the catalogue cannot say
    on_demand: Price | None = None
    spot: Mapping[str, Price] = field(default_factory=dict)  # by zone id


@dataclass(frozen=True)
class LaunchCell:
    """One type in one subnet. Priority 0 is tried first. The price is US dollars per node and hour."""

    subnet_id: str
    priority: int | None
    offered: bool | None
    price: Decimal | None
    price_as_of: date | None


@dataclass(frozen=True)
class LaunchRow:
    instance_type: str
    cells: tuple[LaunchCell, ...]


@dataclass(frozen=True)
class LaunchGrid:
    subnets: tuple[LaunchSubnet, ...]
    rows: tuple[LaunchRow, ...]

    @property
    def pairs(self) -> list[tuple[str, LaunchCell]]:
        """In the order of the request's overrides."""
        return [(row.instance_type, cell) for row in self.rows for cell in row.cells]


def launch_grid(launch: Launch, subnets: tuple[LaunchSubnet, ...], offers: Mapping[str, TypeInRegion]) -> LaunchGrid:
    rows = []
    for type_index, name in enumerate(launch.resource.instance_types):
        cells = [
            _cell(launch, offers[name], subnet, launch.priority(type_index, subnet_index))
            for subnet_index, subnet in enumerate(subnets)
        ]
        rows.append(LaunchRow(name, tuple(cells)))
    return LaunchGrid(subnets, tuple(rows))


def _cell(launch: Launch, offer: TypeInRegion, subnet: LaunchSubnet, priority: int | None) -> LaunchCell:
    offered = None
    if offer.zone_ids is not None and (subnet.zone_id or not offer.zone_ids):
        offered = subnet.zone_id in offer.zone_ids
    prices = {"on-demand": offer.on_demand, "spot": offer.spot.get(subnet.zone_id or "")}  # a block is paid up front
    price = None if offered is False else prices.get(launch.queue.capacity_type)
    return LaunchCell(
        subnet.subnet_id, priority, offered, price.hourly if price else None, price.as_of if price else None
    )
