"""The stored catalogue as plain rows, through the ORM. `copy_file` gives the same to a process without Django."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from django.db import DatabaseError, connection

from planner.catalogue import hardware_rows, models

T = TypeVar("T")
_VERSION_TABLE = models.CatalogueVersion._meta.db_table
_QUOTA_PARTS = (models.Part.EC2_QUOTAS, models.Part.HYPERPOD_QUOTAS)


def token() -> str | None:
    """What the stored catalogue is now, or None if there is none."""
    try:
        with connection.cursor() as cursor:
            row = cursor.execute(_token_query()).fetchone()
    except DatabaseError:
        if connection.connection and _VERSION_TABLE not in connection.introspection.table_names():
            return None
        raise
    return row[0] if row else None


@cache
def _token_query() -> str:
    """Every answer runs it, and compiling it takes five times as long as running it."""
    return str(models.CatalogueVersion.objects.values_list("token").query)


def consistently(read: Callable[[], T]) -> tuple[str | None, T | None]:
    """The token and the result of `read`, or None twice if nothing is stored.

    A change commits together with its new token, so the same token before and after means that none came between.
    This takes no lock, and works at any isolation level.
    """
    before = token()
    while True:
        result = read() if before else None
        if (after := token()) == before:
            return before, result
        before = after


def regions() -> list[str]:
    return list(models.Region.objects.values_list("name", flat=True)) if token() else []


def read(region: str) -> tuple[str | None, dict[str, Any] | None]:
    return consistently(lambda: _of_all_regions() | _of_region(region))


def dump() -> str:
    """What `copy_file` reads."""
    found, tables = consistently(lambda: {"": _of_all_regions(), **{name: _of_region(name) for name in regions()}})
    return json.dumps({"token": found, "tables": tables or {}}, default=str, separators=(",", ":"))


def _of_all_regions() -> dict[str, Any]:
    return {
        "types": list(models.InstanceType.objects.values_list(*hardware_rows.COLUMNS, "origin")),
        "corrections": list(models.Correction.objects.order_by("field").values_list("instance_type", "field", "value")),
        "own_prices": list(models.OwnPrice.objects.values_list("region", "instance_type", "market", "hourly", "as_of")),
    }


def _of_region(region: str) -> dict[str, Any]:
    def rows(model: Any, *columns: str) -> list[Any]:
        return list(model.objects.filter(region=region).values_list(*columns))

    parts = rows(models.RegionPart, "part", "source", "as_of", "count")
    # A plan reads an earlier release's database without migrating it, and that has no table of quotas.
    has_quotas = any(part in _QUOTA_PARTS for part, *_ in parts)
    return {
        "parts": parts,
        "offerings": rows(models.Offering, "instance_type", "zone_ids", "retired"),
        "zones": rows(models.Zone, "name", "zone_id"),
        "subnets": rows(models.Subnet, "subnet_id", "zone_id", "zone_name"),
        "prices": rows(models.ListPrice, "market", "instance_type", "zone_id", "hourly"),
        "quotas": rows(models.AccountQuota, "name", "value", "part") if has_quotas else [],
    }
