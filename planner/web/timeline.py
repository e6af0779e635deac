"""Lays a cluster's history out for SVG. A column is as wide as its known time, so what is unknown stays empty."""

from dataclasses import dataclass

from planner.services.clusters.history import HistoryAnswer

LEAST_WIDTH = 0.12  # of a column, so that a lone push can be seen


@dataclass(frozen=True)
class Timeline:
    """In a box with one unit of width for each point, and `top` accelerators high. Each path holds all its columns."""

    width: int
    top: int
    known: str
    held: str
    idle: str


def timeline(history: HistoryAnswer) -> Timeline:
    top = max([1, *(round((point.held or 0) + (point.idle or 0) + 0.49) for point in history.points)])
    known, held, idle = [], [], []
    for x, point in enumerate(history.points):
        if point.held is not None and point.idle is not None:
            so_far = min(history.step_hours, (history.end - point.at).total_seconds() / 3600)
            width = max(LEAST_WIDTH, min(1, point.known_hours / so_far))
            known.append(_column(x, width, 0, top))
            held.append(_column(x, width, top - point.held, point.held))
            idle.append(_column(x, width, top - point.held - point.idle, point.idle))
    return Timeline(max(1, len(history.points)), top, *map("".join, (known, held, idle)))


def _column(x: int, width: float, y: float, height: float) -> str:
    return f"M{x} {y:.2f}h{width:.3f}v{height:.2f}H{x}z"
