"""The Model page's plot of the options' cost against one user's speed. Places are in percent of the plot."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any

from planner.services.llm.options import LlmOption, Speed

_ROUND_STEPS = (1, 2, 5)
_MOST_TICKS = 6


def speed_chart(options: Sequence[LlmOption], target: float) -> dict[str, Any] | None:
    """Speed is on a plain scale from 0, and cost on a logarithmic one. None where no option has both."""
    shown = [
        (rank, each, speed)
        for rank, each in enumerate(options, 1)
        if isinstance(speed := each.speed, Speed) and each.hourly
    ]
    if not shown:
        return None
    speeds = _speed_ticks(1.1 * max(target, *(speed.tokens_per_second_per_user for *_, speed in shown)))
    hourly = [float(each.hourly or 0) for _, each, _ in shown]
    costs = _cost_ticks(min(hourly) / 1.1, max(hourly) * 1.1)

    def across(speed: float) -> str:
        return f"{100 * min(1, speed / speeds[-1]):.2f}%"

    def down(cost: float) -> str:
        return f"{100 * log10(costs[-1] / cost) / log10(costs[-1] / costs[0]):.2f}%"

    points = [
        {
            "rank": rank,
            "option": each,
            "x": across(speed.tokens_per_second_per_user),
            "y": down(cost),
            "slowest": across(speed.tokens_per_second_per_user / (1 + speed.error)),
            "fastest": across(speed.tokens_per_second_per_user / (1 - speed.error)),
        }
        for (rank, each, speed), cost in zip(shown, hourly, strict=True)
    ]
    return {
        "points": points[::-1],  # the best is drawn last, on top
        "speeds": [{"at": across(each), "label": f"{each:,g}"} for each in speeds],
        "costs": [
            {"at": down(each), "label": f"${each:,.{2 * (each < 1)}f}"} for each in costs[:: ceil(len(costs) / 7)]
        ],
        "target": {"at": across(target), "label": f"{target:,g}", "is_late": target > speeds[-1] / 2},
    }


def _round_figures(least: float, most: float) -> list[float]:
    powers = range(floor(log10(least)) - 1, ceil(log10(most)) + 1)
    return [step * 10.0**power for power in powers for step in _ROUND_STEPS]


def _speed_ticks(most: float) -> list[float]:
    step = next(each for each in _round_figures(most / _MOST_TICKS, most) if most / each <= _MOST_TICKS)
    return [step * index for index in range(ceil(most / step) + 1)]


def _cost_ticks(least: float, most: float) -> list[float]:
    figures = _round_figures(least, most)
    first, last = max(each for each in figures if each <= least), min(each for each in figures if each >= most)
    return [each for each in figures if first <= each <= last]
