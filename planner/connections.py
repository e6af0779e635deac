"""Recovers from a database restart without spending a query on every request, as CONN_HEALTH_CHECKS does."""

import selectors

from django.db import connection


def drop_if_closed(**_: object) -> None:
    """An idle PostgreSQL connection has something to read only when the server has closed it."""
    if connection.vendor != "postgresql" or connection.connection is None:
        return
    if not connection.connection.closed:
        with selectors.PollSelector() as idle:
            idle.register(connection.connection.fileno(), selectors.EVENT_READ)
            if not idle.select(0):
                return
    connection.close()
