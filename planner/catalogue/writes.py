"""The one way to change the stored catalogue, and the loading of the bundled snapshot into it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import uuid4

from django.conf import settings
from django.db import OperationalError, connection, transaction

from planner.catalogue import copy_file, hardware_rows, snapshot_files, tables
from planner.catalogue.models import (
    CatalogueVersion,
    InstanceType,
    ListPrice,
    Market,
    Offering,
    Part,
    Region,
    RegionPart,
)
from planner.sizing.facts import PUBLISHED_TYPES

Origin = InstanceType.Origin


@contextmanager
def writing(*regions: str) -> Iterator[None]:
    """One transaction, with the bundled data of the types and of `regions` in place. Writers take turns."""
    with transaction.atomic():
        version, _ = CatalogueVersion.objects.select_for_update().get_or_create(pk=1)
        if version.snapshot != snapshot_files.edition():
            _load_types()
            for region in Region.objects.values_list("name", flat=True):
                _load_region(region)
        version.token, version.snapshot = uuid4().hex, snapshot_files.edition()
        version.save()
        for region in regions:
            if Region.objects.get_or_create(name=region)[1]:
                _load_region(region)
        yield
        version.token = uuid4().hex  # again, so that a reading made half-way through is not taken for the result
        version.save()
        write_copy()


def write_copy() -> None:
    """Inside the writers' turn, so that an older copy cannot replace a newer one."""
    if connection.settings_dict["NAME"] == settings.SQLITE_FILE:
        with transaction.atomic():
            try:
                copy_file.write(settings.SQLITE_FILE, tables.dump())
            except OSError as error:
                raise OperationalError(error.strerror) from error


def is_loaded(regions: list[str]) -> bool:
    current = CatalogueVersion.objects.filter(snapshot=snapshot_files.edition()).exists()
    return current and Region.objects.filter(name__in=regions).count() == len(regions)


def stamp(region: str, part: Part, source: str, as_of: datetime, count: int) -> None:
    values = {"source": source, "as_of": as_of, "count": count}
    RegionPart.objects.update_or_create(region_id=region, part=part, defaults=values)


def upsert_types(types: Iterable[InstanceType]) -> None:
    fields = ["origin", *hardware_rows.COLUMNS[1:]]
    InstanceType.objects.bulk_create(types, update_conflicts=True, unique_fields=["name"], update_fields=fields)


def upsert_offerings(offerings: Iterable[Offering], field: str) -> None:
    """Rows that exist change in `field` alone."""
    key = ["region", "instance_type"]
    Offering.objects.bulk_create(offerings, update_conflicts=True, unique_fields=key, update_fields=[field])


def _load_types() -> None:
    """A new release's snapshot replaces the old one's types, and no others."""
    kept = set(InstanceType.objects.filter(origin__in=[Origin.AWS, Origin.MANUAL]).values_list("name", flat=True))
    types = {hardware.name: InstanceType.of(hardware, Origin.PUBLISHED) for hardware in PUBLISHED_TYPES}
    types |= {hardware.name: InstanceType.of(hardware, Origin.BUNDLED) for hardware in snapshot_files.instance_types()}
    upsert_types(row for name, row in types.items() if name not in kept)


def _load_region(region: str) -> None:
    """Parts that a refresh has fetched stay as they are."""
    fetched = set(RegionPart.objects.filter(region=region, source="aws").values_list("part", flat=True))
    zones, prices = snapshot_files.offerings(region), snapshot_files.prices(region)
    for part, (as_of, count) in snapshot_files.parts(region).items():
        if part not in fetched:
            stamp(region, Part(part), "bundled", as_of, count)
    if Part.OFFERINGS not in fetched:
        Offering.objects.filter(region=region).update(zone_ids="")
        rows = [Offering(region_id=region, instance_type=name, zone_ids=" ".join(ids)) for name, ids in zones.items()]
        upsert_offerings(rows, "zone_ids")
    if Part.ON_DEMAND_PRICES not in fetched:
        ListPrice.of_part(region, Part.ON_DEMAND_PRICES).delete()
        ListPrice.objects.bulk_create(
            ListPrice(region_id=region, market=Market.ON_DEMAND, instance_type=name, hourly=price.hourly)
            for name, price in prices.items()
        )
