"""Makes the database ready for a command that writes, or says in one line why it cannot be."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection
from filelock import FileLock

from planner.data_dir import data_dir
from planner.outages import first_line
from planner.services.access import Unavailable

_MIGRATION_LOCK = int.from_bytes(b"nodefit")  # the key of a PostgreSQL advisory lock
_FOLDER_FIX = "Make it writable and free some space, or set NODEFIT_DATA_DIR to another."


def prepare() -> None:
    try:
        django.setup()
        from planner.catalogue.loading import load_if_empty

        with _alone():
            call_command("migrate", interactive=False, verbosity=0)
            load_if_empty()
    except OSError as error:
        raise Unavailable(f"The data folder {data_dir()} cannot be used: {error.strerror}. {_FOLDER_FIX}") from None
    except DatabaseError as error:
        fix = "Check that it is running, and check DATABASE_URL." if settings.DATABASE_URL else _FOLDER_FIX
        place = "The database" if settings.DATABASE_URL else f"The database in the data folder {data_dir()}"
        raise Unavailable(f"{place} cannot be used: {first_line(error).rstrip('.')}. {fix}") from None


@contextmanager
def _alone() -> Iterator[None]:
    """Processes that start together take turns, on one machine or several."""
    if connection.vendor == "postgresql":
        with closing(connection.copy()) as holder, holder.cursor() as cursor:
            holder.set_autocommit(False)  # a transaction's lock, since a pooler would pass a session's on
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            yield
    else:
        data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(data_dir() / "migration.lock"):
            yield
