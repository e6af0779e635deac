"""EC2's records of capacity reservations and block statuses: boto3's, or the AWS CLI's JSON."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from planner.formats.json_text import DECODER, limit_values, load_json
from planner.formats.text import clean
from planner.sizing.capacity_blocks.blocks import CapacityBlockStatus, CapacityReservation, ReservationShare
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.wording import quoted

MAX_RECORDS = 5000  # reservations, or blocks, in one question
MAX_INSTANCES = 1_000_000  # in one reservation or block
_REQUESTED_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"  # aws-parallelcluster 3.16.1, constants
_TYPE_TAG = "aws:ec2capacityreservation:capacityReservationType"
_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_COUNT = re.compile(r"\d{1,7}(\.0*)?", re.ASCII)
_YEARS = range(1970, 9999)
_WRAPPERS = ("CapacityBlockStatuses", "CapacityReservations")
_COMMANDS = "`aws ec2 describe-capacity-block-status` or `aws ec2 describe-capacity-reservations`"


@dataclass(frozen=True)
class CapacityRecords:
    reservations: tuple[CapacityReservation, ...] = ()
    statuses: tuple[CapacityBlockStatus, ...] = ()
    more_pages: bool = False  # the last output ended with a NextToken


def read_reservation(record: Mapping[str, Any]) -> CapacityReservation:
    """One record of DescribeCapacityReservations."""
    reservation_id = _id(record, "CapacityReservationId")
    tags = {str(tag.get("Key")): tag.get("Value") for tag in _list(record, "Tags")}
    return CapacityReservation(
        reservation_id,
        _id(record, "CapacityBlockId") if record.get("CapacityBlockId") else "",
        (_text(record, "ReservationType") or _text(tags, _TYPE_TAG)).lower(),
        _text(record, "InstanceType").lower(),
        _text(record, "InstancePlatform"),
        _text(record, "AvailabilityZone"),
        _text(record, "AvailabilityZoneId"),
        _text(record, "State").lower(),
        _count(record, "TotalInstanceCount"),
        _count(record, "AvailableInstanceCount"),
        _count(tags, _REQUESTED_TAG) or 0,
        _date(record, "StartDate"),
        _date(record, "EndDate"),
        _text(record, "LaunchStatus").lower(),
    )


def read_block_status(record: Mapping[str, Any]) -> CapacityBlockStatus:
    """One record of DescribeCapacityBlockStatus."""
    block_id = _id(record, "CapacityBlockId")
    shares = [
        ReservationShare(_id(share, "CapacityReservationId"), *_totals(share))
        for share in _list(record, "CapacityReservationStatuses")
    ]
    return CapacityBlockStatus(block_id, _text(record, "InterconnectStatus").lower(), *_totals(record), tuple(shares))


def read_records(value: object, field: str) -> CapacityRecords:
    """Both kinds of record, as data or JSON text: bare, in a list, in EC2's wrapper, or several outputs in a row."""
    try:
        return _records(list(_outputs(value)) if isinstance(value, str) else [value])
    except BadInput as error:
        raise type(error)(str(error), field, error.problems[0].code) from None
    except RecursionError:
        raise BadInput("The records are nested too deeply. Send them as EC2 gives them.", field, "too_deep") from None


def _outputs(text: str) -> Iterator[object]:
    limit_values(text)
    text, start = clean(text), 0
    filled = re.compile(r"\S")
    if not filled.search(text):
        raise BadInput(f"The JSON is empty. Check that {_COMMANDS} succeeded.")
    for _ in range(MAX_RECORDS):
        if not (found := filled.search(text, start)):
            return
        start = found.start()
        if text[start] not in "[{":
            line = text.count("\n", 0, start) + 1
            raise BadInput(f"Line {line} is not JSON. Paste only the output of {_COMMANDS}, with --output json.")
        try:
            output, start = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            yield load_json("\n" * text.count("\n", 0, start) + text[start:])  # raises, naming the line
            return
        yield output
    raise TooLarge(f"At most {MAX_RECORDS:,} records are read at once. Send fewer.")


def _records(outputs: list[object]) -> CapacityRecords:
    records = [record for output in outputs for record in _unwrapped(output)]
    shares = (share for record in records for share in _list(record, "CapacityReservationStatuses"))
    if len(records) > 2 * MAX_RECORDS or len(list(shares)) > MAX_RECORDS:
        raise TooLarge(f"At most {MAX_RECORDS:,} reservations and as many blocks are read at once. Send fewer.")
    last_pages = {key: output for output in outputs for key in _WRAPPERS if isinstance(output, dict) and key in output}
    return CapacityRecords(
        tuple(read_reservation(record) for record in records if "CapacityReservationId" in record),
        tuple(read_block_status(record) for record in records if "CapacityReservationId" not in record),
        any(page.get("NextToken") for page in last_pages.values()),
    )


def _unwrapped(output: object) -> Iterator[Mapping[str, Any]]:
    for item in output if isinstance(output, list) else [output]:
        if not isinstance(item, Mapping):
            raise BadInput(f"Expected EC2's records, as {_COMMANDS} prints them, not {quoted(item)}.")
        wrappers = [key for key in _WRAPPERS if key in item]
        if not wrappers and not {"CapacityBlockId", "CapacityReservationId"} & item.keys():
            raise BadInput(f"A record has no CapacityBlockId or CapacityReservationId. Use the output of {_COMMANDS}.")
        yield from [record for key in wrappers for record in _list(item, key)] if wrappers else [item]


def _list(record: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    items = record.get(key)
    if items is not None and not (isinstance(items, list) and all(isinstance(item, Mapping) for item in items)):
        raise BadInput(f"{key} must be a list of records, as EC2 gives it.")
    return items or []


def _id(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str) or not _ID.fullmatch(value.strip()):
        found = "" if value is None else f", not {quoted(value)}"
        raise BadInput(f"Each record needs a {key} of letters, digits and hyphens{found}.")
    return value.strip()


def _text(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    if value is not None and not (isinstance(value, str) and value.strip().isprintable() and len(value) <= 100):
        raise BadInput(f"{key} must be a short line of text, not {quoted(value)}.")
    return (value or "").strip()


def _count(record: Mapping[str, Any], key: str) -> int | None:
    if (value := record.get(key)) is None:
        return None
    text = str(value).strip()
    if not _COUNT.fullmatch(text) or (count := int(text.partition(".")[0])) > MAX_INSTANCES:
        raise BadInput(f"{key} must be a whole number from 0 to {MAX_INSTANCES:,}, not {quoted(value)}.")
    return count


def _totals(record: Mapping[str, Any]) -> tuple[int | None, int | None, int | None]:
    return (
        _count(record, "TotalCapacity"),
        _count(record, "TotalAvailableCapacity"),
        _count(record, "TotalUnavailableCapacity"),
    )


def _date(record: Mapping[str, Any], key: str) -> datetime | None:
    value = record.get(key)
    if value is None or value == "":
        return None
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        moment = datetime.min
    if moment.year not in _YEARS:
        raise BadInput(f"{key} must be an ISO date and time, such as 2026-03-01T11:30:00Z, not {quoted(value)}.")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)  # EC2's times are UTC
