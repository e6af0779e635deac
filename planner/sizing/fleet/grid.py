"""A launch as a grid of instance types by subnets: what is tried in which order, where it exists, and its price."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from planner.sizing.catalogue import Catalogue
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


def launch_grid(launch: Launch, subnets: tuple[LaunchSubnet, ...], catalogue: Catalogue) -> LaunchGrid:
    rows = (
        LaunchRow(name, tuple(_cells(launch, type_index, subnets, catalogue)))
        for type_index, name in enumerate(launch.resource.instance_types)
    )
    return LaunchGrid(subnets, tuple(rows))


def _cells(launch: Launch, row: int, subnets: tuple[LaunchSubnet, ...], catalogue: Catalogue) -> Iterator[LaunchCell]:
    name = launch.resource.instance_types[row]
    zones, spot = catalogue.zones.get(name), catalogue.spot_by_zone.get(name, {})
    on_demand = catalogue.prices_of(name).on_demand
    # EC2 has said nothing about a type that an admin or a product page supplied.
    is_absent = not zones and name not in catalogue.origins and any(catalogue.zones.values())
    for column, subnet in enumerate(subnets):
        offered = subnet.zone_id in zones if zones and subnet.zone_id else False if is_absent else None
        prices = {"on-demand": on_demand, "spot": spot.get(subnet.zone_id or "")}  # a block is paid up front
        price = None if offered is False else prices.get(launch.queue.capacity_type)
        hourly, as_of = (price.hourly, price.as_of) if price else (None, None)
        yield LaunchCell(subnet.subnet_id, launch.priority(row, column), offered, hourly, as_of)
