"""Builds one region's Catalogue from the tables: EC2's data, the bundled corrections, then the admins' own."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import attrgetter
from typing import Any

from planner.catalogue import hardware_rows, snapshot, snapshot_files
from planner.catalogue.freshness import Stamp
from planner.sizing.catalogue import REFERENCE_REGION, Catalogue, CatalogueStatus, Quota, Subnet
from planner.sizing.cost import Price, Prices
from planner.sizing.facts import corrected
from planner.sizing.hardware import Hardware, is_hyperpod_name

_NOT_FROM_EC2 = ("published", "manual")


@dataclass(frozen=True)
class StampedCatalogue:
    catalogue: Catalogue
    stamps: dict[str, Stamp]  # by part

    def status(self) -> CatalogueStatus:
        """That of the instance types, unless only the offerings are stale."""
        stamp, offerings = self.stamps["instance_types"], self.stamps.get("offerings")
        stale = stamp.stale
        if not stale and offerings and offerings.stale:
            stamp, stale = offerings, True
        return CatalogueStatus(self.catalogue.status.region, stamp.source, stamp.as_of, stale)


def from_snapshot(region: str) -> StampedCatalogue:
    stamps = {part: Stamp("bundled", *found) for part, found in snapshot_files.parts(region).items()}
    return StampedCatalogue(snapshot.bundled(region), stamps)


def from_tables(region: str, tables: dict[str, Any]) -> StampedCatalogue:
    """Dates and decimals may come as text."""
    stamps = {part: Stamp(source, _moment(as_of), count) for part, source, as_of, count in tables.get("parts", ())}
    reading = StampedCatalogue(_regional(region, stamps, tables), stamps) if stamps else from_snapshot(region)
    return replace(reading, catalogue=_with_own_prices(_with_types(reading.catalogue, tables), tables["own_prices"]))


def _moment(stored: datetime | str) -> datetime:
    return datetime.fromisoformat(str(stored)).astimezone(UTC)


def plain(amount: Decimal | str) -> Decimal:
    """The same digits from either database: no trailing zeros, no exponent."""
    number = Decimal(amount).normalize()
    return number if number < 10 else Decimal(f"{number:f}")  # normalized, 10 is 1E+1


def _regional(region: str, stamps: dict[str, Stamp], tables: dict[str, Any]) -> Catalogue:
    offerings, zone_ids, subnets = tables["offerings"], dict(tables["zones"]), tables["subnets"]
    quotas = [Quota(name, value, stamps[part].as_of.date()) for name, value, part in sorted(tables["quotas"])]
    on_demand, spot = (_list_prices(tables["prices"], market, stamps) for market in ("on_demand", "spot"))
    stamp = stamps["instance_types"]
    return Catalogue(
        CatalogueStatus(region, stamp.source, stamp.as_of, stale=False),
        types={},
        zones={name: tuple(ids.split()) for name, ids, retired in offerings if ids and not retired},
        prices={name: Prices(_lowest(on_demand.get(name)), _lowest(spot.get(name))) for name in on_demand | spot},
        spot_by_zone=spot,
        retired=frozenset(name for name, _, retired in offerings if retired),
        zone_ids=zone_ids,
        subnets={key: Subnet(key, zone_id or zone_ids.get(name, ""), name) for key, zone_id, name in subnets},
        quotas={quota.name.lower(): quota for quota in quotas},
        reference_prices={} if "on_demand_prices" in stamps else snapshot_files.prices(REFERENCE_REGION),
    )


def _list_prices(listed: list[tuple[Any, ...]], market: str, stamps: dict[str, Stamp]) -> dict[str, dict[str, Price]]:
    """By type, then zone id."""
    prices: dict[str, dict[str, Price]] = defaultdict(dict)
    for own_market, name, zone_id, hourly in listed:
        stamp = stamps.get("hyperpod_prices" if is_hyperpod_name(name) else f"{market}_prices")
        if own_market == market and stamp:
            prices[name][zone_id] = Price(plain(hourly), stamp.as_of.date(), stamp.source)
    return dict(prices)


def _lowest(by_zone: dict[str, Price] | None) -> Price | None:
    return min(by_zone.values(), key=attrgetter("hourly")) if by_zone else None


def _with_types(catalogue: Catalogue, tables: dict[str, Any]) -> Catalogue:
    types: dict[str, Hardware] = {}
    origins = {}
    for *row, origin in tables["types"]:
        hardware = hardware_rows.from_row(row)
        types[hardware.name] = hardware if origin == "manual" else corrected(hardware)
        if origin in _NOT_FROM_EC2:
            origins[hardware.name] = origin
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for name, field, value in tables["corrections"]:
        values[name][field] = value
    for name in values.keys() & types.keys():
        types[name] = hardware_rows.with_values(types[name], values[name])
    corrections = {name: tuple(fields) for name, fields in values.items()}
    return replace(catalogue, types=types, origins=origins, corrections=corrections)


def _with_own_prices(catalogue: Catalogue, rows: list[Any]) -> Catalogue:
    prices, spot_by_zone = dict(catalogue.prices), dict(catalogue.spot_by_zone)
    for _, name, market, hourly, as_of in (row for row in rows if row[0] == catalogue.status.region):
        price = Price(plain(hourly), date.fromisoformat(str(as_of)), "imported")
        prices[name] = replace(prices.get(name, Prices()), **{market: price})
        if market == "spot":
            spot_by_zone[name] = dict.fromkeys(catalogue.zones.get(name, ()), price)
    return replace(catalogue, prices=prices, spot_by_zone=spot_by_zone)
