"""The picture of a node: one bar per resource, cut into what holds it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from planner.sizing.quantities import readable
from planner.sizing.resources import CPU, EFA, MEMORY, noun

SegmentKind = Literal["system", "daemons", "running", "job", "stranded", "free", "over"]


@dataclass(frozen=True, slots=True)
class Segment:
    """`copies` equal pieces of `amount` millicores, bytes or devices."""

    kind: SegmentKind
    amount: int
    text: str
    copies: int = 1


@dataclass(frozen=True, slots=True)
class Bar:
    resource: str
    label: str
    total: str
    segments: tuple[Segment, ...]


@dataclass(frozen=True, slots=True)
class Step:
    """One line of "How this was worked out"."""

    label: str
    value: str
    note: str = ""


ROUNDING = 2000  # a leftover under one such part of a bar comes from rounding shares down, and is not shown
_LABELS = {CPU: "CPU", MEMORY: "Memory", EFA: "EFA"}


@lru_cache(maxsize=4096)
def bar(
    resource: str,
    *,
    system: int = 0,
    daemons: int = 0,
    running: int = 0,
    job: int = 0,
    copies: int = 1,
    stranded: int = 0,
    free: int = 0,
    over: int = 0,
) -> Bar:
    """`job` is one copy's amount; `over` is what a job that is too big asks beyond the node."""
    total = system + daemons + running + job * copies + stranded + free
    if stranded * ROUNDING < total:
        stranded = 0
    parts: tuple[tuple[SegmentKind, int, int], ...] = (
        ("system", system, 1),
        ("daemons", daemons, 1),
        ("running", running, 1),
        ("job", job, copies),
        ("stranded", stranded, 1),
        ("free", free, 1),
        ("over", over, 1),
    )
    return Bar(
        resource,
        _LABELS.get(resource) or f"{noun(resource)}s",
        readable(resource, total),
        tuple([Segment(kind, size, readable(resource, size), n) for kind, size, n in parts if size > 0 and n]),
    )
