"""Least squares on the logarithms of a rule's constants, for the fits of serving's and training's speed."""

from dataclasses import astuple
from math import copysign, exp, log, log1p, sqrt

PULL, OUTLIER, ROUNDS = 0.8, 0.15, 6


def softened(miss):
    """An outlier counts for little."""
    return copysign(sqrt(OUTLIER * log1p((miss / OUTLIER) ** 2)), miss)


def _solved(rows):
    """Gauss-Jordan elimination, for a positive definite matrix with its right side as the last column."""
    for at in range(len(rows)):
        pivot = [each / rows[at][at] for each in rows[at]]
        rows = [[a - row[at] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[at] = pivot
    return [row[-1] for row in rows]


def fit(start, misses):
    """By Gauss-Newton steps from `start`, to which it is drawn back where `misses` of the constants say little."""
    first, nudge = list(map(log, astuple(start))), 1e-4

    def residuals(logs):
        pulls = (PULL * (each - was) for each, was in zip(logs, first, strict=True))
        return [*misses(type(start)(*map(exp, logs))), *pulls]

    logs = first
    for _ in range(ROUNDS):
        now = residuals(logs)
        moved = (
            residuals([each + nudge * (index == at) for index, each in enumerate(logs)]) for at in range(len(logs))
        )
        slopes = [[(after - before) / nudge for after, before in zip(each, now, strict=True)] for each in moved]
        normal = [[sum(map(float.__mul__, one, other)) for other in (*slopes, now)] for one in slopes]
        logs = [each - step for each, step in zip(logs, _solved(normal), strict=True)]
    return type(start)(*map(exp, logs))
