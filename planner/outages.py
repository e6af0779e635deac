"""What to say when the database, the disk or memory gives out: one line, since the fault is not in the code."""

import errno
import logging
import sqlite3

from django.db import InterfaceError, OperationalError

DATABASE_FAULTS = (OperationalError, InterfaceError)
RETRY_SECONDS = 5
OUT_OF_MEMORY = "Reading this takes more memory than the server has. Send less."
_FULL = "The database's disk is full, so nothing was saved. An admin must free some space."
_READ_ONLY = "The database is read-only, so nothing was saved. An admin must make it writable."
_POSTGRESQL_DISK_FULL = "53100"


class Busy(Exception):
    """Too many requests of this kind are under way, and the same one will do shortly: a 503."""


def database_message(error: BaseException) -> str:
    """For users, so without the database's address."""
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    state, number = getattr(error.__cause__, "sqlstate", ""), getattr(error.__cause__, "errno", 0)
    if code == sqlite3.SQLITE_FULL or state == _POSTGRESQL_DISK_FULL or number == errno.ENOSPC:
        return _FULL
    return _READ_ONLY if code == sqlite3.SQLITE_READONLY else "The database is not answering. Try again shortly."


def first_line(error: BaseException) -> str:
    return " ".join(str(error).partition("\n")[0].split()) or type(error).__name__


class WithoutTraceback(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(error := record.exc_info[1], (*DATABASE_FAULTS, MemoryError)):
            record.msg, record.args, record.exc_info = f"{record.getMessage()}: {first_line(error)}", None, None
        return True
