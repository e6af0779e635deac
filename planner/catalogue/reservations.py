"""The account's capacity reservations and block statuses, as the last refresh found them."""

from dataclasses import dataclass
from datetime import datetime

from planner.catalogue import store, tables
from planner.catalogue.freshness import Stamp
from planner.catalogue.models import CapacityRecord, Part, RegionPart
from planner.formats.capacity_blocks import read_block_status, read_reservation
from planner.sizing.capacity_blocks.blocks import CapacityBlockStatus, CapacityReservation

_RESERVATIONS, _STATUSES = Part.CAPACITY_RESERVATIONS, Part.CAPACITY_BLOCK_STATUSES


@dataclass(frozen=True)
class CachedCapacity:
    """Account data: for signed-in callers only."""

    region: str
    reservations: tuple[CapacityReservation, ...] = ()
    statuses: tuple[CapacityBlockStatus, ...] = ()
    fetched_at: datetime | None = None  # of the older of the two lists; None if neither was ever fetched
    stale: bool = False


def cached(region: str | None = None) -> CachedCapacity:
    name = store.known_region(region)
    return tables.consistently(lambda: _read(name))[1] or CachedCapacity(name)


def _read(region: str) -> CachedCapacity:
    parts = RegionPart.objects.filter(region=region, part__in=[_RESERVATIONS, _STATUSES])
    stamps = {row.part: Stamp(row.source, row.as_of, row.count) for row in parts}
    records = list(CapacityRecord.objects.filter(region=region).order_by("ec2_id").values_list("part", "record"))
    return CachedCapacity(
        region,
        tuple(read_reservation(record) for part, record in records if part == _RESERVATIONS),
        tuple(read_block_status(record) for part, record in records if part == _STATUSES),
        min((stamp.as_of for stamp in stamps.values()), default=None),
        any(stamp.stale for stamp in stamps.values()),
    )
