"""The catalogue in Django's admin."""

from planner.catalogue.admin import hardware, prices, refreshes

__all__ = ["hardware", "prices", "refreshes"]
