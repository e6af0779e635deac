"""The catalogue that ships with Nodefit, so that it works with no AWS account."""

from functools import cache

from planner.catalogue import snapshot_files
from planner.sizing.catalogue import REFERENCE_REGION, Catalogue, CatalogueStatus
from planner.sizing.cost import Prices
from planner.sizing.facts import PUBLISHED_TYPES, corrected
from planner.sizing.hardware import Hardware


@cache
def bundled(region: str) -> Catalogue:
    """Needs no database. A region that the snapshot lacks has every type, and no offerings."""
    recorded = _recorded_types()
    published = {hardware.name: hardware for hardware in PUBLISHED_TYPES if hardware.name not in recorded}
    return Catalogue(
        CatalogueStatus(region, "bundled", snapshot_files.manifest().as_of, stale=False),
        types=recorded | published,
        zones=snapshot_files.offerings(region),
        prices={name: Prices(price) for name, price in snapshot_files.prices(region).items()},
        origins=dict.fromkeys(published, "published"),
        reference_prices={} if snapshot_files.prices(region) else snapshot_files.prices(REFERENCE_REGION),
    )


@cache
def _recorded_types() -> dict[str, Hardware]:
    return {hardware.name: corrected(hardware) for hardware in snapshot_files.instance_types()}
