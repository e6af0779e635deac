"""The catalogue as it stands now. Each process keeps a copy, and asks the database only whether it still holds."""

import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import import_module
from typing import Any

from planner.catalogue import copy_file, snapshot_files
from planner.catalogue.configured import settings
from planner.catalogue.reading import StampedCatalogue, from_snapshot, from_tables
from planner.sizing.catalogue import Catalogue, unknown_region
from planner.sizing.facts import UNRECORDED_REGIONS

_copies: dict[str, tuple[str | None, StampedCatalogue]] = {}  # by region, with the token that each was read under
_loading = threading.Lock()  # after a change, one thread reads the tables while the others wait for it


def current(region: str | None = None) -> Catalogue:
    """One consistent reading. It is the same object for as long as nothing changes."""
    return reading(region).catalogue


def reading(region: str | None = None) -> StampedCatalogue:
    name = region_name(region)
    copy = _copies.get(name)
    token, found = copy if copy and copy[0] == _source().token() else _load(name)
    status, day = found.status(), datetime.now(UTC).date() - timedelta(days=settings().CATALOGUE_STALE_DAYS)
    if (status, day) != (found.catalogue.status, found.catalogue.stale_before):  # time has passed
        found = replace(found, catalogue=replace(found.catalogue, status=status, stale_before=day))
        _copies[name] = (token, found)
    return found


def region_name(region: str | None) -> str:
    """A region as a user typed it, or the default one."""
    return (region or "").strip().lower() or settings().CATALOGUE_DEFAULT_REGION


def known_region(region: str | None) -> str:
    name = region_name(region)
    if name not in _regions_without_data() and name not in regions():
        raise unknown_region(name, regions())
    return name


def regions() -> list[str]:
    """Every region that people can plan in."""
    return sorted({*_regions_without_data(), *_source().regions()})


def enabled_regions() -> list[str]:
    """The regions that refreshes fetch."""
    return settings().CATALOGUE_REGIONS or [settings().CATALOGUE_DEFAULT_REGION]


def _regions_without_data() -> set[str]:
    return {*snapshot_files.manifest().regions, *UNRECORDED_REGIONS, *enabled_regions()}


def _load(name: str) -> tuple[str | None, StampedCatalogue]:
    known_region(name)
    with _loading:
        copy = _copies.get(name)
        if not copy or copy[0] != _source().token():
            token, tables = _source().read(name)
            copy = _copies[name] = token, from_tables(name, tables) if tables else from_snapshot(name)
        return copy


def for_cluster(asked: str | None, own: str) -> Catalogue:
    """Of the region that was asked for, else of the cluster's own if that is known here, else of the usual one."""
    return current(asked or (own if own and (own in _regions_without_data() or own in regions()) else None))


def _source() -> Any:
    return copy_file if settings().CATALOGUE_FILE else _tables()


@cache
def _tables() -> Any:
    return import_module("planner.catalogue.tables")  # it needs Django
