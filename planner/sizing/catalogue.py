"""One consistent reading of the catalogue for one region. Every answer is drawn from a single one."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property

from planner.sizing.cost import Price, Prices
from planner.sizing.errors import BadInput
from planner.sizing.facts import FORMER_FAMILIES
from planner.sizing.hardware import (
    HYPERPOD_PREFIX,
    Hardware,
    accelerator_series,
    canonical_name,
    ec2_name,
    is_hyperpod_name,
)
from planner.sizing.wording import listed, quoted

REFERENCE_REGION = "us-east-1"  # whose bundled prices stand in for a region that has none
_NO_PRICES = Prices()
_LONGEST_NAME = 64  # characters compared when looking for near names


@dataclass(frozen=True)
class CatalogueStatus:
    """Where an answer's hardware figures came from, and how old they are."""

    region: str
    source: str  # "bundled" or "aws"
    as_of: datetime
    stale: bool


@dataclass(frozen=True)
class Subnet:
    id: str
    zone_id: str
    zone_name: str


@dataclass(frozen=True)
class Quota:
    """One of the account's Service Quotas, in vCPUs for EC2 and in instances for HyperPod."""

    name: str
    value: int
    as_of: date


@dataclass(frozen=True)
class Catalogue:
    status: CatalogueStatus
    types: Mapping[str, Hardware]  # every known type, of any region, by EC2 name
    zones: Mapping[str, tuple[str, ...]]  # zone ids of each type that this region offers
    prices: Mapping[str, Prices] = field(default_factory=dict)  # "ml." names have their own
    spot_by_zone: Mapping[str, Mapping[str, Price]] = field(default_factory=dict)  # by type, then zone id
    retired: frozenset[str] = frozenset()  # types that this region no longer lists
    origins: Mapping[str, str] = field(default_factory=dict)  # "published" or "manual", for types not from EC2
    zone_ids: Mapping[str, str] = field(default_factory=dict)  # this account's zone names to ids
    subnets: Mapping[str, Subnet] = field(default_factory=dict)  # account data: for signed-in callers only
    corrections: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by type, the fields an admin set
    quotas: Mapping[str, Quota] = field(default_factory=dict)  # by name in lower case; for signed-in callers only
    reference_prices: Mapping[str, Price] = field(default_factory=dict)  # none where the region has list prices
    stale_before: date = date.min  # a price that was fetched before this day is stale

    @cached_property
    def accelerator_types(self) -> tuple[Hardware, ...]:
        return tuple(found for found in self.types.values() if found.accelerator)

    def hardware(self, name: str, field: str = "instance_type") -> Hardware:
        """The type that a user named, in any case and with or without "ml."."""
        found = self.types.get(ec2_name(name))
        if found is None:
            raise BadInput(self.unknown_type_message(name), field, "unknown_instance_type")
        return found

    def unknown_type_message(self, name: str) -> str:
        prefix = HYPERPOD_PREFIX if is_hyperpod_name(name) else ""
        typed = ec2_name(name)[:_LONGEST_NAME]
        family = typed.partition(".")[0]
        relatives = [known for known in self.types if known.startswith(f"{family}.")]
        if family in FORMER_FAMILIES and not relatives:
            return (
                f"There is no instance type {quoted(name)}: {family} is an accelerator family that is no longer in "
                "the catalogue. Compare ranks the current ones."
            )
        alike = [each.name for each in self.accelerator_types] if accelerator_series(typed) else self.types
        near = difflib.get_close_matches(typed, relatives, 3, 0) or difflib.get_close_matches(typed, alike, 3)
        hint = f"Did you mean {listed([prefix + n for n in near], 'or')}?" if near else "Names look like g5.12xlarge."
        return f"There is no instance type {quoted(name)}. {hint}"

    def prices_of(self, name: str) -> Prices:
        """With a stand-in, marked as one, where the type's own on-demand price is not known."""
        prices, is_hyperpod = self.prices.get(canonical_name(name), _NO_PRICES), is_hyperpod_name(name)
        if prices.on_demand:
            return prices
        if is_hyperpod and (ec2 := self.prices.get(ec2_name(name), _NO_PRICES).on_demand):
            return replace(prices, ec2_on_demand=replace(ec2, stand_in="EC2's price; ml.* costs more"))
        if other := self.reference_prices.get(ec2_name(name)):
            whose = (
                f"EC2's price in {REFERENCE_REGION}; ml.* costs more" if is_hyperpod else f"{REFERENCE_REGION}'s price"
            )
            return replace(prices, other_region=replace(other, stand_in=whose))
        return prices


def unknown_region(name: str, known: list[str]) -> BadInput:
    near = difflib.get_close_matches(name[:_LONGEST_NAME], known, 3)
    hint = f"Did you mean {listed(near, 'or')}?" if near else f"It has {listed(known)}."
    return BadInput(f"The catalogue has no region {quoted(name)}. {hint}", "region", "unknown_region")
