"""The catalogue as it stands now."""

from django.conf import settings

from planner.catalogue import snapshot, snapshot_files
from planner.catalogue.region import Catalogue, unknown_region


def current(region: str | None = None) -> Catalogue:
    name = (region or "").strip().lower() or settings.CATALOGUE_DEFAULT_REGION
    if name not in regions():
        raise unknown_region(name, regions())
    return snapshot.bundled(name)


def regions() -> list[str]:
    return sorted({*snapshot_files.manifest().regions, *settings.CATALOGUE_REGIONS, settings.CATALOGUE_DEFAULT_REGION})
