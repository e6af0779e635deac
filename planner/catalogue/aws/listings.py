"""Each thing that a refresh fetches, read into Nodefit's own types."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from planner.catalogue.aws.account import Account
from planner.catalogue.aws.instance_types import read_instance_type
from planner.catalogue.aws.records import Malformed, Record, identifier
from planner.sizing.hardware import Hardware

T = TypeVar("T")


@dataclass(frozen=True)
class Fetched(Generic[T]):
    items: list[T]
    skipped: list[str]


def _read_each(records: Iterable[Record], read: Callable[[Record], T]) -> Fetched[T]:
    fetched: Fetched[T] = Fetched([], [])
    for record in records:
        try:
            fetched.items.append(read(record))
        except Malformed as error:
            fetched.skipped.append(str(error))
    return fetched


def instance_types(account: Account) -> Fetched[Hardware]:
    return _read_each(
        account.listing("ec2", "describe_instance_types", "InstanceTypes", MaxResults=100), read_instance_type
    )


def offerings(account: Account) -> Fetched[tuple[str, str]]:
    records = account.listing(
        "ec2",
        "describe_instance_type_offerings",
        "InstanceTypeOfferings",
        LocationType="availability-zone-id",
        MaxResults=1000,
    )
    return _read_each(records, lambda record: (identifier(record, "InstanceType"), identifier(record, "Location")))
