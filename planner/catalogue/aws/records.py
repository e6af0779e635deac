"""Typed access to one record of an AWS answer, in which any field can be missing or wrong."""

import re
from collections.abc import Mapping
from typing import Any

from planner.sizing.wording import quoted

Record = Mapping[str, Any]
LARGEST_FIGURE = 2**31 - 1  # what an integer column holds
LONGEST_TEXT = 64
_IDENTIFIER = re.compile(rf"[a-z0-9][a-z0-9.-]{{0,{LONGEST_TEXT - 1}}}")


class Malformed(ValueError):
    """A record that cannot be used. It is skipped and reported."""


def section(record: Record, key: str) -> Record:
    value = record.get(key) or {}
    if not isinstance(value, Mapping):
        raise Malformed(f"{key} is not a structure")
    return value


def sections(record: Record, key: str) -> list[Record]:
    value = record.get(key) or []
    if not isinstance(value, list) or not all(isinstance(item, Mapping) for item in value):
        raise Malformed(f"{key} is not a list of structures")
    return value


def figure(record: Record, key: str) -> int:
    value = record.get(key) or 0
    if type(value) is not int or not 0 <= value <= LARGEST_FIGURE:
        raise Malformed(f"{key} is {quoted(value)}")
    return value


def text(record: Record, key: str) -> str:
    return _text(record.get(key) or "", key)


def texts(record: Record, key: str) -> tuple[str, ...]:
    value = record.get(key) or []
    if not isinstance(value, list):
        raise Malformed(f"{key} is not a list")
    return tuple(_text(item, key) for item in value)


def identifier(record: Record, key: str) -> str:
    """The name of a type, zone or subnet, without which a record means nothing."""
    value = text(record, key)
    if not _IDENTIFIER.fullmatch(value):
        raise Malformed(f"{key} is {quoted(value) if value else 'missing'}")
    return value


def _text(value: object, key: str) -> str:
    if not isinstance(value, str) or len(value) > LONGEST_TEXT or not value.isprintable():
        raise Malformed(f"{key} is {quoted(value)}")
    return value
