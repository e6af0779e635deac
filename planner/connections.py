"""Keeps a database that restarts or hangs from taking the server with it."""

import selectors
from functools import partial
from typing import Any

from django.db import connection
from django.db.backends.signals import connection_created

ANSWER_SECONDS = 10  # for which a request waits on one query


def drop_if_closed(**_: object) -> None:
    """An idle PostgreSQL connection has something to read only when the server has closed it.

    CONN_HEALTH_CHECKS would spend a query on every request.
    """
    if connection.vendor != "postgresql" or connection.connection is None:
        return
    if not connection.connection.closed:
        with selectors.PollSelector() as idle:
            idle.register(connection.connection.fileno(), selectors.EVENT_READ)
            if not idle.select(0):
                return
    connection.close()


def limit_waits(seconds: int) -> None:
    """For this thread's connections. statement_timeout would not do: a hung server does not apply it."""
    if connection.vendor == "postgresql":
        options = connection.settings_dict["OPTIONS"]
        options = {**options, "connect_timeout": min(seconds, int(options["connect_timeout"]) or seconds)}
        connection.settings_dict = {**connection.settings_dict, "OPTIONS": options, "ANSWER_SECONDS": seconds}
        connection_created.connect(_limit)


def _limit(connection: Any, **_: object) -> None:
    if seconds := connection.settings_dict.get("ANSWER_SECONDS"):
        connection.connection.wait = partial(_wait, connection.connection, seconds)


def _wait(raw: Any, seconds: int, steps: Any, **options: Any) -> Any:
    """psycopg does all its waiting through this method. A connection that failed there is in an unknown state."""
    from psycopg import OperationalError
    from psycopg.errors import _WaitTimeout

    try:
        return type(raw).wait(raw, steps, **{"timeout": seconds, **options})
    except _WaitTimeout:
        raw.close()
        raise OperationalError(f"no answer in {seconds} seconds") from None
