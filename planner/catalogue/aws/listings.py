"""Each thing that a refresh fetches. A malformed record is set aside, and the rest are read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any, Generic, TypeVar

from planner.catalogue.aws import capacity, prices
from planner.catalogue.aws.account import Account
from planner.catalogue.aws.failures import NOT_SERVED
from planner.catalogue.aws.instance_types import read_instance_type
from planner.catalogue.aws.records import Malformed, Record, identifier, text
from planner.catalogue.failure import Failure
from planner.sizing.account_quota import is_ec2_quota, is_hyperpod_quota
from planner.sizing.catalogue import Subnet
from planner.sizing.hardware import Hardware
from planner.sizing.wording import quoted

T = TypeVar("T")
LONGEST_QUOTA_NAME = 255
LARGEST_QUOTA = 10**10  # botocore's service model
_WITHOUT_DOLLAR_PRICES = ("cn-", "us-gov-")  # China's are in yuan, and GovCloud has no Price List endpoint


@dataclass(frozen=True)
class Fetched(Generic[T]):
    items: list[T] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # each record's name, if it has one, and its fault

    @property
    def count(self) -> int:
        return len(self.items) + len(self.skipped)


def instance_types(account: Account) -> Fetched[Hardware]:
    records = account.listing("ec2:DescribeInstanceTypes", "InstanceTypes", MaxResults=100)
    return read_each(records, read_instance_type, "InstanceType")


def offerings(account: Account) -> Fetched[tuple[str, str]]:
    """Pairs of a type's name and a zone's id."""
    parameters = {"LocationType": "availability-zone-id", "MaxResults": 1000}
    records = account.listing("ec2:DescribeInstanceTypeOfferings", "InstanceTypeOfferings", **parameters)
    return read_each(records, _pair("InstanceType", "Location"), "InstanceType")


def zones(account: Account) -> Fetched[tuple[str, str]]:
    """Pairs of a zone's name and id."""
    records = account.listing("ec2:DescribeAvailabilityZones", "AvailabilityZones")
    return read_each(records, _pair("ZoneName", "ZoneId"), "ZoneName")


def subnets(account: Account) -> Fetched[Subnet]:
    return read_each(account.listing("ec2:DescribeSubnets", "Subnets", MaxResults=1000), _subnet, "SubnetId")


def on_demand_prices(account: Account) -> Fetched[tuple[str, Decimal]]:
    return _list_prices(account, prices.EC2, prices.ON_DEMAND_TERMS, prices.ec2_type)


def hyperpod_prices(account: Account) -> Fetched[tuple[str, Decimal]]:
    """All of SageMaker's products are listed and told apart here, since AWS documents no filter for HyperPod's."""
    return _list_prices(account, prices.SAGEMAKER, {}, prices.hyperpod_type)


def _list_prices(
    account: Account, service: str, terms: Mapping[str, str], type_of: Callable[[Record], str | None]
) -> Fetched[tuple[str, Decimal]]:
    if account.region.startswith(_WITHOUT_DOLLAR_PRICES):
        raise no_dollar_prices(account.region)
    terms = {"regionCode": account.region, **terms}
    filters = [{"Type": "TERM_MATCH", "Field": name, "Value": value} for name, value in terms.items()]
    items = account.listing("pricing:GetProducts", "PriceList", ServiceCode=service, Filters=filters, MaxResults=100)
    fetched = read_each(items, partial(prices.read_product, type_of=type_of), "")
    if account.region.startswith("eusc-") and not fetched.count:  # its own Price List may be in euros alone
        raise no_dollar_prices(account.region)
    return fetched


def spot_prices(account: Account) -> Fetched[prices.SpotPrice]:
    """Asked from now on, EC2 gives the price in force in each zone and little history."""
    if account.region.startswith("cn-"):
        raise no_dollar_prices(account.region)
    parameters = {"ProductDescriptions": prices.LINUX, "StartTime": datetime.now(UTC), "MaxResults": 1000}
    records = account.listing("ec2:DescribeSpotPriceHistory", "SpotPriceHistory", **parameters)
    return read_each(records, prices.read_spot_price, "InstanceType")


def capacity_reservations(account: Account) -> Fetched[tuple[str, dict[str, Any]]]:
    records = account.listing("ec2:DescribeCapacityReservations", "CapacityReservations", MaxResults=1000)
    return read_each(records, capacity.kept_reservation, "CapacityReservationId")


def capacity_block_statuses(account: Account) -> Fetched[tuple[str, dict[str, Any]]]:
    """Those of every block at once, however many reservations there are."""
    records = account.listing("ec2:DescribeCapacityBlockStatus", "CapacityBlockStatuses", MaxResults=1000)
    return read_each(records, capacity.kept_status, "CapacityBlockId")


def ec2_quotas(account: Account) -> Fetched[tuple[str, int]]:
    """Pairs of a name and a value in vCPUs."""
    return _quotas(account, "ec2", is_ec2_quota)


def hyperpod_quotas(account: Account) -> Fetched[tuple[str, int]]:
    """Pairs of a name and a value in instances."""
    return _quotas(account, "sagemaker", is_hyperpod_quota)


def _quotas(account: Account, service: str, is_wanted: Callable[[str], bool]) -> Fetched[tuple[str, int]]:
    records = account.listing("servicequotas:ListServiceQuotas", "Quotas", ServiceCode=service, MaxResults=100)
    return read_each(records, partial(_quota, is_wanted=is_wanted), "QuotaName")


def read_each(
    records: Iterable[Any], read: Callable[[Any], T | None], name_key: str, most: int | None = None
) -> Fetched[T]:
    """Stops once it holds more than `most`."""
    fetched: Fetched[T] = Fetched()
    for record in records:
        if most is not None and fetched.count > most:
            break
        try:
            if name_key and not isinstance(record, Mapping):
                raise Malformed("it is not a structure")
            if (item := read(record)) is not None:
                fetched.items.append(item)
        except Malformed as error:
            fetched.skipped.append((_name(record, name_key), str(error)))
    return fetched


def _name(record: object, key: str) -> str:
    try:
        return identifier(record, key) if isinstance(record, Mapping) else ""
    except Malformed:
        return ""


def _pair(first: str, second: str) -> Callable[[Record], tuple[str, str]]:
    return lambda record: (identifier(record, first), identifier(record, second))


def _subnet(record: Record) -> Subnet:
    subnet = Subnet(
        identifier(record, "SubnetId"), text(record, "AvailabilityZoneId"), text(record, "AvailabilityZone")
    )
    if not subnet.zone_id and not subnet.zone_name:
        raise Malformed("its zone is missing")
    return subnet


def _quota(record: Record, is_wanted: Callable[[str], bool]) -> tuple[str, int] | None:
    """A quota's name and value, or None for one that Nodefit does not read."""
    name, value = record.get("QuotaName"), record.get("Value")
    if not isinstance(name, str) or len(name) > LONGEST_QUOTA_NAME or not name.isprintable():
        raise Malformed("QuotaName is missing or unreadable")
    if not is_wanted(name):
        return None
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 <= value <= LARGEST_QUOTA:
        raise Malformed(f'the value of "{name}" is {"missing" if value is None else quoted(value)}')
    return name, int(value)


def no_dollar_prices(region: str) -> Failure:
    return Failure(NOT_SERVED, f"AWS serves no such prices in US dollars for {region}.", "Import your own prices.")
