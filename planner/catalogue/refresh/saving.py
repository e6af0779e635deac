"""Stores each fetched part. Every function runs inside one transaction, and returns the part's size and changes."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from django.utils import timezone

from planner.catalogue import hardware_rows, models, writes
from planner.catalogue.aws.listings import Fetched
from planner.catalogue.aws.prices import SpotPrice
from planner.catalogue.models import AccountQuota, CapacityRecord, InstanceType, ListPrice, Market, Offering, Part
from planner.catalogue.reading import plain
from planner.catalogue.refresh.changes import Change, Guard, compare
from planner.formats.capacity_blocks import read_reservation
from planner.sizing.catalogue import Subnet
from planner.sizing.hardware import Hardware

Saved = tuple[int, list[Change]]
LEAST_TYPES = Fraction(3, 4)  # of those stored; AWS retires a family at a time, of some 150
_PRICES_OF = {
    Part.ON_DEMAND_PRICES: "on-demand prices",
    Part.SPOT_PRICES: "spot prices",
    Part.HYPERPOD_PRICES: "HyperPod prices",
}


def instance_types(region: str, fetched: Fetched[Hardware], guard: Guard) -> Saved:
    found = {hardware.name: hardware for hardware in fetched.items}
    listed = set(Offering.objects.filter(region=region, retired=False).values_list("instance_type", flat=True))
    guard.check(len(found), len(listed), "instance types", LEAST_TYPES)
    unknown = found.keys() - set(InstanceType.objects.values_list("name", flat=True))
    unreadable = {name for name, _ in fetched.skipped}  # listed all the same, so not retired
    added, gone = sorted(found.keys() - listed), sorted(listed - found.keys() - unreadable)
    rows = [Offering(region_id=region, instance_type=name, retired=name not in found) for name in added + gone]
    writes.upsert_offerings(rows, "retired")
    changes = [Change("added", name) for name in sorted(unknown.union(added))]
    changes += [Change("removed", name, f"retired in {region}") for name in gone]
    return len(found), changes + _store_figures(found)


def _store_figures(found: Mapping[str, Hardware]) -> list[Change]:
    """A type's figures are the same in every region."""
    stored = {row.name: row for row in InstanceType.objects.all()}
    changes, outdated = [], []
    for name, hardware in sorted(found.items()):
        row = stored.get(name)
        if row is None:
            outdated.append(hardware)
        elif row.origin == InstanceType.Origin.MANUAL:
            continue
        elif (row.vcpus and not hardware.vcpus) or (row.memory_mib and not hardware.memory_mib):
            changes.append(Change("skipped", name, "it has no vCPU or memory figure, so the stored ones are kept"))
        else:
            old = {column: getattr(row, column) for column in hardware_rows.COLUMNS}
            altered = compare({name: old}, {name: hardware_rows.to_fields(hardware)})
            changes += altered
            if altered or row.origin != InstanceType.Origin.AWS:
                outdated.append(hardware)
    writes.upsert_types(InstanceType.of(hardware, InstanceType.Origin.AWS) for hardware in outdated)
    return changes


def offerings(region: str, fetched: Fetched[tuple[str, str]], guard: Guard) -> Saved:
    pairs = set(fetched.items)
    old = dict(Offering.objects.filter(region=region).exclude(zone_ids="").values_list("instance_type", "zone_ids"))
    guard.check(len(pairs), sum(len(zone_ids.split()) for zone_ids in old.values()), "offerings")
    zone_ids = defaultdict(set)
    for name, zone_id in pairs:
        zone_ids[name].add(zone_id)
    for name in old.keys() & {name for name, _ in fetched.skipped}:  # the unreadable record may be any of its zones
        zone_ids[name].update(old[name].split())
    new = {name: " ".join(sorted(ids)) for name, ids in zone_ids.items()}
    changes = compare(old, new)
    rows = [
        Offering(region_id=region, instance_type=change.name, zone_ids=new.get(change.name, "")) for change in changes
    ]
    writes.upsert_offerings(rows, "zone_ids")
    return len(pairs), changes


def zones(region: str, fetched: Fetched[tuple[str, str]], guard: Guard) -> Saved:
    stored = models.Zone.objects.filter(region=region)
    old, new = dict(stored.values_list("name", "zone_id")), dict(fetched.items)
    guard.check(len(new), len(old), "zones")
    stored.delete()
    models.Zone.objects.bulk_create(models.Zone(region_id=region, name=name, zone_id=new[name]) for name in new)
    return len(new), compare(old, new)


def subnets(region: str, fetched: Fetched[Subnet], guard: Guard) -> Saved:
    stored = models.Subnet.objects.filter(region=region)
    old = {row[0]: Subnet(*row) for row in stored.values_list("subnet_id", "zone_id", "zone_name")}
    new = {subnet.id: subnet for subnet in fetched.items}
    guard.check_not_emptied(len(new), len(old), "subnets")
    stored.delete()
    models.Subnet.objects.bulk_create(
        models.Subnet(region_id=region, subnet_id=subnet.id, zone_id=subnet.zone_id, zone_name=subnet.zone_name)
        for subnet in new.values()
    )
    return len(new), compare(old, new, lambda subnet: subnet.zone_name or subnet.zone_id)


def list_prices(part: Part, region: str, fetched: Fetched[tuple[str, Decimal]], guard: Guard) -> Saved:
    return _prices(region, part, {(name, ""): hourly for name, hourly in fetched.items}, guard)


def spot_prices(region: str, fetched: Fetched[SpotPrice], guard: Guard) -> Saved:
    zone_ids = dict(models.Zone.objects.filter(region=region).values_list("name", "zone_id"))
    newest_last = sorted(fetched.items, key=lambda price: price.since)
    new = {(price.instance_type, zone_ids.get(price.zone, price.zone)): price.hourly for price in newest_last}
    return _prices(region, Part.SPOT_PRICES, new, guard)


def _prices(region: str, part: Part, new: Mapping[tuple[str, str], Decimal], guard: Guard) -> Saved:
    """`new` is by type and zone id."""
    stored, market = ListPrice.of_part(region, part), Market.SPOT if part == Part.SPOT_PRICES else Market.ON_DEMAND
    old = {(name, zone): hourly for name, zone, hourly in stored.values_list("instance_type", "zone_id", "hourly")}
    guard.check(len(new), len(old), _PRICES_OF[part])
    stored.delete()
    ListPrice.objects.bulk_create(
        ListPrice(region_id=region, market=market, instance_type=name, zone_id=zone, hourly=hourly)
        for (name, zone), hourly in new.items()
    )
    before, after = _labelled(old), _labelled(new)
    changes = compare(before, after, lambda hourly: f"${plain(hourly)}")
    moves = {name: abs(after.get(name, Decimal(0)) - before.get(name, Decimal(0))) for name in before | after}
    return len(new), sorted(changes, key=lambda change: -moves[change.name])  # only the first are listed


def _labelled(prices: Mapping[tuple[str, str], Decimal]) -> dict[str, Decimal]:
    return {f"{name} in {zone}" if zone else name: hourly for (name, zone), hourly in prices.items()}


def capacity_reservations(region: str, fetched: Fetched[tuple[str, dict[str, Any]]], guard: Guard) -> Saved:
    live = [record for record in _records(region, Part.CAPACITY_RESERVATIONS).values() if _is_live(record)]
    guard.check_not_emptied(len(fetched.items), len(live), "capacity reservations")
    return _replace_records(region, Part.CAPACITY_RESERVATIONS, dict(fetched.items), "State")


def capacity_block_statuses(region: str, fetched: Fetched[tuple[str, dict[str, Any]]], guard: Guard) -> Saved:
    reservations = _records(region, Part.CAPACITY_RESERVATIONS).values()
    live = {record.get("CapacityBlockId") for record in reservations if _is_live(record)}
    expected = live.intersection(_records(region, Part.CAPACITY_BLOCK_STATUSES))
    guard.check_not_emptied(len(fetched.items), len(expected), "capacity block statuses")
    return _replace_records(region, Part.CAPACITY_BLOCK_STATUSES, dict(fetched.items), "InterconnectStatus")


def _is_live(record: Mapping[str, Any]) -> bool:
    """Such a reservation cannot have dropped off EC2's list, as those that have ended do."""
    reservation = read_reservation(record)
    return reservation.state == "active" and (reservation.end is None or reservation.end > timezone.now())


def _records(region: str, part: Part) -> dict[str, dict[str, Any]]:
    return dict(CapacityRecord.objects.filter(region=region, part=part).values_list("ec2_id", "record"))


def _replace_records(region: str, part: Part, new: Mapping[str, dict[str, Any]], shown: str) -> Saved:
    old = _records(region, part)
    CapacityRecord.objects.filter(region=region, part=part).delete()
    CapacityRecord.objects.bulk_create(
        CapacityRecord(region_id=region, part=part, ec2_id=ec2_id, record=record) for ec2_id, record in new.items()
    )
    return len(new), compare(old, new, lambda record: record.get(shown, ""))


def quotas(part: Part, region: str, fetched: Fetched[tuple[str, int]], guard: Guard) -> Saved:
    stored = AccountQuota.objects.filter(region=region, part=part)
    old, new = dict(stored.values_list("name", "value")), dict(fetched.items)
    guard.check(len(new), len(old), part.label)
    stored.delete()
    AccountQuota.objects.bulk_create(
        AccountQuota(region_id=region, part=part, name=name, value=value) for name, value in new.items()
    )
    return len(new), compare(old, new)
