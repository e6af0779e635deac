"""Readers see the catalogue before a change or after it, never a mix."""

from collections.abc import Callable
from typing import TypeVar

from planner.catalogue.tables import rows

T = TypeVar("T")
_UNDEFINED_TABLE = "42P01"  # PostgreSQL's SQLSTATE


def token() -> str | None:
    """What the stored catalogue is now, or None if there is none."""
    try:
        found = rows("SELECT token FROM catalogue_catalogueversion")
    except Exception as error:  # each driver has its own class for a missing table
        if "no such table" in str(error) or getattr(error.__cause__, "sqlstate", "") == _UNDEFINED_TABLE:
            return None
        raise
    return found[0][0] if found else None


def consistently(read: Callable[[], T], otherwise: Callable[[], T]) -> tuple[str | None, T]:
    """The token and the result of `read`, or of `otherwise` if nothing is stored.

    A change commits together with its new token, so the same token before and after means that none came between.
    This takes no lock, and works at any isolation level.
    """
    before = token()
    while True:
        result = read() if before else otherwise()
        after = token()
        if after == before:
            return before, result
        before = after
