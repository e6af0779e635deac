"""Builds one region's Catalogue from the tables: EC2's data, the bundled corrections, then the admins' own."""

from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal
from operator import attrgetter

from django.db.models import TextField
from django.db.models.functions import Cast

from planner.catalogue import hardware_rows, models, snapshot, snapshot_files
from planner.catalogue.freshness import Stamp
from planner.catalogue.models import Market, Part
from planner.catalogue.region import Catalogue, CatalogueStatus, Subnet
from planner.sizing.cost import Price, Prices
from planner.sizing.facts import corrected
from planner.sizing.hardware import Hardware

_NOT_FROM_EC2 = ("published", "manual")


@dataclass(frozen=True)
class Reading:
    catalogue: Catalogue
    stamps: dict[str, Stamp]  # by part

    def status(self) -> CatalogueStatus:
        """That of the instance types, unless only the offerings are stale."""
        stamp, offerings = self.stamps["instance_types"], self.stamps.get("offerings")
        stale = stamp.stale
        if not stale and offerings and offerings.stale:
            stamp, stale = offerings, True
        return CatalogueStatus(self.catalogue.status.region, stamp.source, stamp.as_of, stale)


def from_snapshot(region: str) -> Reading:
    stamps = {part: Stamp("bundled", *found) for part, found in snapshot_files.parts(region).items()}
    return Reading(snapshot.bundled(region), stamps)


def from_tables(region: str) -> Reading:
    rows = models.RegionPart.objects.filter(region=region).values_list("part", "source", "as_of", "count")
    stamps = {part: Stamp(source, as_of, count) for part, source, as_of, count in rows}
    reading = Reading(_regional(region, stamps), stamps) if stamps else from_snapshot(region)
    return replace(reading, catalogue=_with_own_prices(_with_types(reading.catalogue)))


def plain(amount: Decimal | str) -> Decimal:
    """The same digits from either database: no trailing zeros, no exponent."""
    number = Decimal(amount).normalize()
    return number if number < 10 else Decimal(f"{number:f}")  # normalized, 10 is 1E+1


def _regional(region: str, stamps: dict[str, Stamp]) -> Catalogue:
    offerings = list(models.Offering.objects.filter(region=region).values_list("instance_type", "zone_ids", "retired"))
    zone_ids = dict(models.Zone.objects.filter(region=region).values_list("name", "zone_id"))
    subnets = models.Subnet.objects.filter(region=region).values_list("subnet_id", "zone_id", "zone_name")
    on_demand = _list_prices(region, Market.ON_DEMAND, stamps.get(Part.ON_DEMAND_PRICES))
    spot = _list_prices(region, Market.SPOT, stamps.get(Part.SPOT_PRICES))
    stamp = stamps[Part.INSTANCE_TYPES]
    return Catalogue(
        CatalogueStatus(region, stamp.source, stamp.as_of, stale=False),
        types={},
        zones={name: tuple(ids.split()) for name, ids, retired in offerings if ids and not retired},
        prices={name: Prices(_lowest(on_demand.get(name)), _lowest(spot.get(name))) for name in on_demand | spot},
        spot_by_zone=spot,
        retired=frozenset(name for name, _, retired in offerings if retired),
        zone_ids=zone_ids,
        subnets={key: Subnet(key, zone_id or zone_ids.get(name, ""), name) for key, zone_id, name in subnets},
    )


def _list_prices(region: str, market: Market, stamp: Stamp | None) -> dict[str, dict[str, Price]]:
    """By type, then zone id."""
    if stamp is None:
        return {}
    prices: dict[str, dict[str, Price]] = defaultdict(dict)
    rows = models.ListPrice.objects.filter(region=region, market=market)
    day = stamp.as_of.date()
    # As text, since Django's conversion of thousands of decimals takes longer than the rest of the reading.
    for name, zone_id, hourly in rows.values_list("instance_type", "zone_id", Cast("hourly", TextField())):
        prices[name][zone_id] = Price(plain(hourly), day, stamp.source)
    return dict(prices)


def _lowest(by_zone: dict[str, Price] | None) -> Price | None:
    return min(by_zone.values(), key=attrgetter("hourly")) if by_zone else None


def _with_types(catalogue: Catalogue) -> Catalogue:
    types: dict[str, Hardware] = {}
    origins = {}
    for *row, origin in models.InstanceType.objects.values_list(*hardware_rows.COLUMNS, "origin"):
        hardware = hardware_rows.from_row(row)
        types[hardware.name] = hardware if origin == "manual" else corrected(hardware)
        if origin in _NOT_FROM_EC2:
            origins[hardware.name] = origin
    values: dict[str, dict[str, object]] = defaultdict(dict)
    for correction in models.Correction.objects.order_by("field"):
        values[correction.instance_type_id][correction.field] = correction.typed_value
    for name in values.keys() & types.keys():
        types[name] = hardware_rows.from_row(list((hardware_rows.to_fields(types[name]) | values[name]).values()))
    corrections = {name: tuple(fields) for name, fields in values.items()}
    return replace(catalogue, types=types, origins=origins, corrections=corrections)


def _with_own_prices(catalogue: Catalogue) -> Catalogue:
    prices, spot_by_zone = dict(catalogue.prices), dict(catalogue.spot_by_zone)
    for own in models.OwnPrice.objects.filter(region=catalogue.status.region):
        name, price = own.instance_type, Price(plain(own.hourly), own.as_of, "imported")
        if own.market == Market.SPOT:
            prices[name] = replace(prices.get(name, Prices()), spot=price)
            spot_by_zone[name] = dict.fromkeys(catalogue.zones.get(name, ()), price)
        else:
            prices[name] = replace(prices.get(name, Prices()), on_demand=price)
    return replace(catalogue, prices=prices, spot_by_zone=spot_by_zone)
