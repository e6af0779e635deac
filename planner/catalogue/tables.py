"""Reads the catalogue's tables in plain SQL. Every answer pays for this, and importing the ORM is a third of a
command's start."""

import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings


def rows(sql: str, *values: str) -> list[tuple[Any, ...]]:
    if settings.CATALOGUE_FILE:
        return _read_only(settings.CATALOGUE_FILE).execute(sql.replace("%s", "?"), values).fetchall()
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


@cache
def _read_only(file: Path) -> sqlite3.Connection:
    """A file that does not exist reads as a database with no tables."""
    return sqlite3.connect(f"{file.as_uri()}?mode=ro" if file.exists() else ":memory:", uri=True, timeout=30)
