"""A request either saves or is told that it was too slow, never both: its first write lifts its deadline."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection

_WRITES = ("INSERT", "UPDATE", "DELETE")


class Overdue(BaseException):
    """It passes every `except Exception`, so that no view takes it for a fault of its own."""


class Deadline:
    """For work in a thread, which cannot be killed. Once it is given up on, it ends at its next query."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has_passed = self._is_lifted = False

    def give_up(self) -> bool:
        """False if the work has begun to save, and so must be waited for."""
        with self._lock:
            self._has_passed = not self._is_lifted
            return self._has_passed

    def guard(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        """For `connection.execute_wrapper`."""
        with self._lock:
            if self._has_passed:
                raise Overdue
            self._is_lifted |= sql.startswith(_WRITES)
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
