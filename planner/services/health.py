"""Whether the service can do its work right now."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from planner.catalogue import broker
from planner.catalogue.store import current, regions
from planner.sizing.catalogue import CatalogueStatus


@dataclass(frozen=True)
class Health:
    """Degraded means that plans are served, but the data is old or cannot be refreshed."""

    status: Literal["ok", "degraded", "down"]
    checks: dict[str, str]


@cache
def migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())


def health() -> Health:
    checks = {}
    try:
        migrated = migrations() <= MigrationRecorder(connection).applied_migrations().keys()
        checks["database"] = "ok" if migrated else "not migrated"
        if migrated:
            checks["catalogue"] = "stale" if current().status.stale else "ok"
    except DatabaseError:
        checks["database"] = "unreachable"
    if settings.REDIS_URL:
        checks["redis"] = "ok" if broker.answers() else "unreachable"
    if checks["database"] != "ok":
        return Health("down", checks)
    return Health("ok" if set(checks.values()) == {"ok"} else "degraded", checks)


def catalogue_ages() -> list[tuple[CatalogueStatus, float]]:
    """Each region's status, and its age in seconds."""
    statuses = [current(region).status for region in regions()]
    return [(status, (timezone.now() - status.as_of).total_seconds()) for status in statuses]
