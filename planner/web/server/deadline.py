"""A request either saves or is told that it was too slow, never both: its first write lifts its deadline."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection

_WRITES = ("INSERT", "UPDATE", "DELETE")


class Overdue(BaseException):
    """It passes every `except Exception`, so that no view takes it for a fault of its own."""


class Deadline:
    """For `execute_wrapper`, around work in a thread. That cannot be killed, so it ends at its next query."""

    def __init__(self) -> None:
        self._end = time.monotonic() + settings.REQUEST_SECONDS

    def __call__(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if time.monotonic() > self._end:
            raise Overdue
        if sql.startswith(_WRITES):
            self._end = math.inf
        return execute(sql, *rest)


@contextmanager
def alarm() -> Iterator[None]:
    """For work in a process of its own, which SIGALRM kills."""

    def guard(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if sql.startswith(_WRITES):
            signal.alarm(0)
        return execute(sql, *rest)

    signal.alarm(settings.REQUEST_SECONDS)
    try:
        with connection.execute_wrapper(guard):
            yield
    finally:
        signal.alarm(0)


def limit_statements(connection: Any, **_: object) -> None:
    """For `connection_created`. As an option of the connection, PgBouncer would refuse it."""
    if connection.vendor == "postgresql":
        connection.connection.execute(f"SET statement_timeout = '{settings.REQUEST_SECONDS + 1:d}s'")
