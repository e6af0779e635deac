"""Puts the bundled snapshot in the database."""

from django.conf import settings

from planner.catalogue import copy_file, store, tables, writes


def load_if_empty() -> None:
    """Store the snapshot if it is not there, or a new release brings another. Refreshed and admins' data stay."""
    if not writes.is_loaded(store.enabled_regions()):
        with writes.writing(*store.enabled_regions()):
            pass
    elif copy_file.is_behind(settings.SQLITE_FILE, tables.token()):  # after an upgrade, or a restore
        writes.write_copy()
