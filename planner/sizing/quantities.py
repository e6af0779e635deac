"""Kubernetes quantities, to and from whole millicores, bytes and devices."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from planner.sizing.wording import counted

KIB, MIB, GIB, TIB = 2**10, 2**20, 2**30, 2**40
MILLI = 1000
INT64_MAX = 2**63 - 1

_SUFFIXES: dict[str, Fraction] = {
    **{name: Fraction(1000) ** power for power, name in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{name}i": Fraction(1024) ** power for power, name in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,3})|([a-zA-Z]*))", re.ASCII)


def parse_quantity(text: str) -> Fraction:
    """The exact value, in cores, bytes or devices. ValueError where the API server would refuse it."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or (match[2] is None and match[3] not in _SUFFIXES):
        raise ValueError(text)
    number = int(match[1]) if match[1].isdecimal() else Fraction(match[1])
    return number * (Fraction(10) ** int(match[2]) if match[2] else _SUFFIXES[match[3]])


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


@lru_cache(maxsize=4096)  # a node list repeats the same few values thousands of times
def amount(resource: str, text: str) -> int:
    """What the scheduler counts for a quantity: it rounds up to a millicore, byte or device."""
    return math.ceil(parse_quantity(text) * (MILLI if resource == "cpu" else 1))


@lru_cache(maxsize=4096)
def quantity(resource: str, value: int) -> str:
    """The exact quantity string for an amount."""
    if resource == "cpu":
        return f"{value}m" if value % MILLI else str(value // MILLI)
    if value and is_bytes(resource):
        for suffix, unit in (("Gi", GIB), ("Mi", MIB), ("G", 10**9), ("M", 10**6), ("Ki", KIB)):
            if value % unit == 0:
                return f"{value // unit}{suffix}"
    return str(value)


def quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {resource: quantity(resource, value) for resource, value in amounts.items()}


@lru_cache(maxsize=4096)
def readable(resource: str, value: int) -> str:
    """An amount for people, rounded: "47.81", "178.4 GiB"."""
    if resource == "cpu":
        return f"{value / MILLI:.3f}".rstrip("0").rstrip(".")
    if not is_bytes(resource):
        return str(value)
    if abs(value) >= GIB:
        return f"{value / GIB:.1f}".removesuffix(".0") + " GiB"
    return f"{value / MIB:.0f} MiB" if abs(value) >= MIB or not value else counted(value, "byte")


def memory_field(size: int) -> str:
    """Bytes for a request field, where a bare number would mean GiB."""
    text = quantity("memory", size)
    return f"{Decimal(size) / KIB:f}Ki" if text.isdigit() else text
