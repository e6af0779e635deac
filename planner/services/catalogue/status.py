"""What the catalogue holds for each enabled region, and how old it is."""

from dataclasses import dataclass

from planner.catalogue import store
from planner.catalogue.freshness import Stamp
from planner.catalogue.models import Correction, InstanceType, OwnPrice, Part, RegionPart
from planner.catalogue.models.regions import LIST_PRICE_PARTS
from planner.services.access import Caller
from planner.sizing.account_quota import Unit, unit_of
from planner.sizing.catalogue import CatalogueStatus, Quota

_PUBLIC_PARTS = (Part.INSTANCE_TYPES, Part.OFFERINGS, Part.SPOT_PRICES, *LIST_PRICE_PARTS)


@dataclass(frozen=True)
class RegionOverview:
    status: CatalogueStatus
    parts: list[tuple[str, Stamp | None]]  # by label; None if never fetched
    retired: list[str]
    quotas: list[tuple[Quota, Unit]]  # signed-in callers only


@dataclass(frozen=True)
class CatalogueOverview:
    regions: list[RegionOverview]
    other_regions: list[str]  # those that can be planned in, but are not refreshed
    manual_types: int
    corrections: int
    own_prices: int
    priced_elsewhere: dict[str, list[Stamp | None]]  # other regions' list prices


def overview(caller: Caller) -> CatalogueOverview:
    enabled = store.enabled_regions()
    return CatalogueOverview(
        [_region(region, caller) for region in enabled],
        [region for region in store.regions() if region not in enabled],
        InstanceType.objects.filter(origin=InstanceType.Origin.MANUAL).count(),
        Correction.objects.count(),
        OwnPrice.objects.count(),
        _priced_elsewhere(enabled),
    )


def _priced_elsewhere(enabled: list[str]) -> dict[str, list[Stamp | None]]:
    rows = RegionPart.objects.filter(part__in=LIST_PRICE_PARTS, source="aws").exclude(region__in=enabled)
    stamps = {(row.region_id, row.part): Stamp(row.source, row.as_of, row.count) for row in rows}
    return {region: [stamps.get((region, part)) for part in LIST_PRICE_PARTS] for region, _ in sorted(stamps)}


def _region(region: str, caller: Caller) -> RegionOverview:
    reading = store.reading(region)
    parts = [(str(part.label), reading.stamps.get(part)) for part in Part if caller.signed_in or part in _PUBLIC_PARTS]
    quotas = [(quota, unit_of(quota)) for quota in reading.catalogue.quotas.values() if caller.signed_in]
    quotas.sort(key=lambda pair: (not pair[0].value, pair[1] != "vCPU"))  # most of HyperPod's are 0
    return RegionOverview(reading.catalogue.status, parts, sorted(reading.catalogue.retired), quotas)
