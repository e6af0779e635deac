"""A cluster's history: adds a row for each push, and thins old rows without changing what they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from operator import mul
from uuid import UUID

from django.db import transaction

from planner.clusters.models import HistoryRow, SavedCluster

STANDS_FOR = timedelta(hours=1)  # a push counts until the next, and for no longer than this
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
THINNING = ((HOUR, HOUR), (7 * DAY, DAY))  # rows older than the first become one for each of the second
KEPT = 3 * 366 * DAY
FIGURES = ("held", "idle", "held_cost", "idle_cost", "unpriced")  # the order of a type's list in a row's JSON
Parts = Mapping[str, Sequence[float]]
Totals = tuple[Parts, Parts]  # by type; and by namespace or account, each with `held` and `held_cost`
_PLACES = 6


def known_seconds(at: datetime, seconds: float | None, now: datetime) -> float:
    """The latest row has none stored, since its time is still running."""
    return max(timedelta(0), min(now - at, STANDS_FOR)).total_seconds() if seconds is None else seconds


def add_push(cluster: UUID, now: datetime, totals: Totals | None) -> None:
    """With no totals, what runs is no longer known. Call it with the cluster's row locked."""
    for row in HistoryRow.objects.filter(cluster=cluster, seconds=None).only("at"):
        row.seconds = known_seconds(row.at, None, now)
        row.save(update_fields=["seconds"])
    if totals:
        new_row(cluster, now, None, 0, *totals).save()
    _thin(cluster, now)


def thin_all(now: datetime) -> None:
    """For the clusters that are no longer pushed."""
    for cluster in HistoryRow.objects.order_by().values_list("cluster", flat=True).distinct():
        with transaction.atomic():
            if SavedCluster.objects.select_for_update().filter(id=cluster).values_list("id").first():
                _thin(cluster, now)


def start_of(moment: datetime, step: timedelta) -> datetime:
    """Of the hour or the day, in UTC."""
    return moment - timedelta(seconds=moment.timestamp() // 1 % step.total_seconds(), microseconds=moment.microsecond)


def summed(weighed: Iterable[tuple[Parts, float]]) -> dict[str, list[float]]:
    """Each name's figures, times their weights and added up."""
    rows: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for parts, weight in weighed:
        for name, figures in parts.items():
            rows[name].append((weight, *figures))
    columns = {name: list(zip(*own, strict=True)) for name, own in rows.items()}
    return {name: [sum(map(mul, weights, each)) for each in figures] for name, (weights, *figures) in columns.items()}


def new_row(cluster: UUID, at: datetime, seconds: float | None, step: int, types: Parts, owners: Parts) -> HistoryRow:
    by_type, by_owner = (
        {name: [round(figure, _PLACES) for figure in figures] for name, figures in parts.items()}
        for parts in (types, owners)
    )
    totals = {name: sum(figures[place] for figures in by_type.values()) for place, name in enumerate(FIGURES)}
    return HistoryRow(
        cluster_id=cluster, at=at, seconds=seconds, step=step, by_type=by_type, by_owner=by_owner, **totals
    )


def _thin(cluster: UUID, now: datetime) -> None:
    rows = HistoryRow.objects.filter(cluster=cluster)
    rows.filter(at__lt=now - KEPT).delete()
    for age, step in THINNING:
        old = rows.filter(at__lt=start_of(now - age, step), step__lt=step.total_seconds())
        by_start = defaultdict(list)
        for row in old:
            by_start[start_of(row.at, step)].append(row)
        if merged := [_merged(at, step, own, now) for at, own in by_start.items()]:
            old.delete()
            HistoryRow.objects.bulk_create(merged)


def _merged(at: datetime, step: timedelta, rows: list[HistoryRow], now: datetime) -> HistoryRow:
    """The means over the time that is known."""
    seconds = [known_seconds(row.at, row.seconds, now) for row in rows]
    shares = [each / (sum(seconds) or 1) for each in seconds]
    types = summed(zip((row.by_type for row in rows), shares, strict=True))
    owners = summed(zip((row.by_owner for row in rows), shares, strict=True))
    return new_row(rows[0].cluster_id, at, sum(seconds), int(step.total_seconds()), types, owners)
