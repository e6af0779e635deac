"""Keeps, of a capacity reservation or block status, the fields that Nodefit reads."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from planner.catalogue.aws.records import Malformed, Record
from planner.formats.capacity_blocks import read_block_status, read_reservation
from planner.sizing.errors import BadInput

_TOTALS = ("TotalCapacity", "TotalAvailableCapacity", "TotalUnavailableCapacity")
_STATUS_FIELDS = ("CapacityBlockId", "InterconnectStatus", *_TOTALS)
_SHARE_FIELDS = ("CapacityReservationId", *_TOTALS)
_RESERVATION_FIELDS = (
    *("CapacityReservationId", "CapacityBlockId", "ReservationType", "InstanceType", "InstancePlatform"),
    *("AvailabilityZone", "AvailabilityZoneId", "State", "LaunchStatus", "StartDate", "EndDate"),
    *("TotalInstanceCount", "AvailableInstanceCount"),
)
_EC2_TAGS = "aws:ec2capacityreservation:"  # the account's own tags can hold anything, and are dropped


def kept_reservation(record: Record) -> tuple[str, dict[str, Any]]:
    """The reservation's id, and its record as JSON."""
    _check(record, read_reservation)
    tags = [tag for tag in record.get("Tags") or () if str(tag.get("Key")).startswith(_EC2_TAGS)]
    return record["CapacityReservationId"], {**_only(record, _RESERVATION_FIELDS), "Tags": tags}


def kept_status(record: Record) -> tuple[str, dict[str, Any]]:
    """The block's id, and its record as JSON."""
    _check(record, read_block_status)
    shares = [_only(share, _SHARE_FIELDS) for share in record.get("CapacityReservationStatuses") or ()]
    return record["CapacityBlockId"], {**_only(record, _STATUS_FIELDS), "CapacityReservationStatuses": shares}


def _check(record: Record, read: Callable[[Record], object]) -> None:
    try:
        read(record)
    except BadInput as error:
        raise Malformed(str(error).rstrip(".")) from None


def _only(record: Record, fields: tuple[str, ...]) -> dict[str, Any]:
    kept = {field: record[field] for field in fields if field in record}
    return {field: value.isoformat() if isinstance(value, datetime) else value for field, value in kept.items()}
