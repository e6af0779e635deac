"""What a cluster's accelerators have done over time, and what the idle ones have cost."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from typing import Annotated, NamedTuple

from django.utils import timezone
from pydantic import AfterValidator, Field

from planner.clusters import history
from planner.clusters.history import DAY, FIGURES, HOUR, Parts, Totals
from planner.clusters.models import HistoryRow, SavedCluster
from planner.clusters.stored import Stored
from planner.formats.spreadsheet import safe_csv
from planner.services.questions import Name, Part, Question, whole_number
from planner.sizing import holdings
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.inventory.economy import namespace_shares, paid_kubernetes_nodes
from planner.sizing.slurm.cluster.overview import paid_slurm_nodes, use_by_account
from planner.sizing.usage.savings import dollars
from planner.sizing.wording import quoted

DEFAULT_DAYS = 30
MOST_DAYS = history.KEPT.days
HOURLY_DAYS = 7  # up to which the points are hours: older rows are days already


def _month(text: str) -> str:
    if not re.fullmatch(r"2\d{3}-(0[1-9]|1[0-2])", text, re.ASCII):
        raise ValueError(f"must be a year and a month, such as 2026-12, not {quoted(text)}")
    return text


class HistoryQuestion(Question):
    days: Annotated[int, whole_number(1, MOST_DAYS)] | None = Field(
        None, title="Days", description=f"The last so many; {DEFAULT_DAYS} by default."
    )
    month: Annotated[Name, AfterValidator(_month)] | None = Field(
        None, title="Month", description="Instead, one month in UTC, such as 2026-12."
    )


class HistoryTotal(Part):
    """Hours of whole accelerators, and US dollars on demand, over the time that is known."""

    held_accelerator_hours: float
    idle_accelerator_hours: float = Field(description="Paid for, and held by no job. They have no owner.")
    held_cost: Decimal
    idle_cost: Decimal
    unpriced_accelerator_hours: float = Field(description="Of the held and idle ones, those that the costs leave out.")


class HistoryPoint(Part):
    """An hour or a day. The figures are null where no push tells of it."""

    at: datetime
    known_hours: float
    held: float | None = Field(description="Accelerators, on average over the known hours, like the next.")
    idle: float | None
    held_cost: Decimal | None = Field(description="Of the known hours, like the next.")
    idle_cost: Decimal | None


class HistoryMonth(Part):
    month: str
    known_hours: float
    hours: float = Field(description="Of the month so far.")
    idle_cost: Decimal


class HistoryAnswer(Part):
    start: datetime
    end: datetime
    step_hours: int = Field(description="Of one point.")
    known_hours: float = Field(description="A push counts until the next, and for an hour at most.")
    unknown_hours: float
    total: HistoryTotal
    by_type: dict[str, HistoryTotal]
    by_owner: dict[str, HistoryTotal] = Field(description="By namespace or by account, the dearest first.")
    points: tuple[HistoryPoint, ...]
    months: tuple[HistoryMonth, ...] = Field(description="Every month that has a push, the latest first.")


class _Row(NamedTuple):
    at: datetime
    hours: float
    figures: Sequence[float]  # in the order of FIGURES


class _Breakdown(NamedTuple):
    at: datetime
    hours: float
    by_type: Parts
    by_owner: Parts


def totals_of(stored: Stored, catalogue: Catalogue) -> Totals | None:
    """For a push's row. None unless the push itself says what runs."""
    if (snapshot := stored.kubernetes) and snapshot.use_known and "pods" not in stored.older:
        by_type = holdings.holdings_by_type(paid_kubernetes_nodes(snapshot.nodes, catalogue.types), catalogue)
        by_owner = holdings.holdings_by_owner(namespace_shares(snapshot, catalogue.types), catalogue)
    elif stored.slurm and stored.slurm.nodes and "nodes" not in stored.older:
        by_type = holdings.holdings_by_type(paid_slurm_nodes(stored.slurm, catalogue.types), catalogue)
        accounts = () if "usage" in stored.older else use_by_account(stored.slurm) or ()
        by_owner = holdings.holdings_at_the_mean({each.account: each.gpus for each in accounts}, by_type)
    else:
        return None
    return {name: astuple(own) for name, own in by_type.items()}, by_owner


def cluster_history(cluster: SavedCluster, question: HistoryQuestion) -> HistoryAnswer:
    now = timezone.now()
    start, end, step = _period(question, now)
    stored = HistoryRow.objects.filter(cluster=cluster.id)
    rows = [
        _Row(at, history.known_seconds(at, seconds, now) / 3600, figures)
        for at, seconds, *figures in stored.values_list("at", "seconds", *FIGURES)
    ]
    within = [row for row in rows if start <= row.at < end]
    by_type, by_owner = _added_up(_breakdowns(cluster, start, end, now))
    known, hours = sum(row.hours for row in within), max(0, (min(end, now) - start) / HOUR)
    return HistoryAnswer(
        start=start,
        end=max(start, min(end, now)),
        step_hours=step // HOUR,
        known_hours=round(min(known, hours), 2),
        unknown_hours=round(max(0, hours - known), 2),
        total=_total(_sums(within)),
        by_type=_dearest_first(by_type),
        by_owner=_dearest_first(by_owner),
        points=tuple(_points(within, start, min(end, now), step)),
        months=tuple(_months(rows, now))[::-1],
    )


def history_csv(cluster: SavedCluster, question: HistoryQuestion) -> str:
    """For each hour or day: the cluster's line, which is empty where nothing is known, and one for each part."""
    now = timezone.now()
    start, end, step = _period(question, now)
    by_step = defaultdict(list)
    for each in _breakdowns(cluster, start, end, now):
        by_step[history.start_of(each.at, step)].append(each)
    lines: list[Iterable[object]] = [("from_utc", "known_hours", "by", "name", *HistoryTotal.model_fields)]
    for at in _steps(start, min(end, now), step):
        own, when = by_step[at], f"{at:%Y-%m-%d %H:%M}"
        hours = round(sum(each.hours for each in own), 2)
        types, owners = _added_up(own)
        whole = history.summed(({cluster.name: figures}, 1) for figures in types.values())
        parts = (("cluster", whole), ("type", types), ("account" if cluster.kind == "slurm" else "namespace", owners))
        figures = [
            (by, name, *dict(total).values()) for by, sums in parts for name, total in _dearest_first(sums).items()
        ]
        lines += [(when, hours, *line) for line in figures or [("cluster", cluster.name, *[""] * len(FIGURES))]]
    return safe_csv(lines)


def _period(question: HistoryQuestion, now: datetime) -> tuple[datetime, datetime, timedelta]:
    if question.month and question.days:
        raise BadInput("Give days or a month, not both.", "month")
    if question.month:
        start = datetime.strptime(question.month, "%Y-%m").replace(tzinfo=UTC)
        return start, _next_month(start), DAY
    days = question.days or DEFAULT_DAYS
    step = HOUR if days <= HOURLY_DAYS else DAY
    end = history.start_of(now, step) + step
    return end - days * DAY, end, step


def _next_month(start: datetime) -> datetime:
    return (start + 32 * DAY).replace(day=1)


def _steps(start: datetime, end: datetime, step: timedelta) -> list[datetime]:
    return [start + index * step for index in range(-((start - end) // step))]


def _breakdowns(cluster: SavedCluster, start: datetime, end: datetime, now: datetime) -> list[_Breakdown]:
    rows = HistoryRow.objects.filter(cluster=cluster.id, at__gte=start, at__lt=end)
    return [
        _Breakdown(at, history.known_seconds(at, seconds, now) / 3600, by_type, by_owner)
        for at, seconds, by_type, by_owner in rows.values_list("at", "seconds", "by_type", "by_owner")
    ]


def _added_up(rows: Sequence[_Breakdown]) -> Totals:
    """Both in the order of FIGURES."""
    types = history.summed((row.by_type, row.hours) for row in rows)
    owners = history.summed((row.by_owner, row.hours) for row in rows)
    return types, {name: (held, 0, cost, 0, 0) for name, (held, cost) in owners.items()}


def _sums(rows: Sequence[_Row]) -> Sequence[float]:
    return history.summed(({"": row.figures}, row.hours) for row in rows).get("", [0] * len(FIGURES))


def _total(sums: Sequence[float]) -> HistoryTotal:
    held, idle, held_cost, idle_cost, unpriced = sums
    return HistoryTotal(
        held_accelerator_hours=round(held, 2),
        idle_accelerator_hours=round(idle, 2),
        held_cost=dollars(held_cost),
        idle_cost=dollars(idle_cost),
        unpriced_accelerator_hours=round(unpriced, 2),
    )


def _dearest_first(sums: Parts) -> dict[str, HistoryTotal]:
    totals = [(name, _total(own)) for name, own in sums.items()]
    return dict(sorted(totals, key=lambda each: (-each[1].held_cost - each[1].idle_cost, each[0])))


def _points(rows: Sequence[_Row], start: datetime, end: datetime, step: timedelta) -> Iterator[HistoryPoint]:
    by_index = {index: list(own) for index, own in groupby(rows, lambda row: (row.at - start) // step)}
    for index, at in enumerate(_steps(start, end, step)):
        own = by_index.get(index, [])
        if not (hours := sum(row.hours for row in own)):
            yield HistoryPoint(at=at, known_hours=0, held=None, idle=None, held_cost=None, idle_cost=None)
            continue
        held, idle, held_cost, idle_cost, _ = _sums(own)
        yield HistoryPoint(
            at=at,
            known_hours=round(hours, 4),
            held=round(held / hours, 2),
            idle=round(idle / hours, 2),
            held_cost=dollars(held_cost),
            idle_cost=dollars(idle_cost),
        )


def _months(rows: Sequence[_Row], now: datetime) -> Iterator[HistoryMonth]:
    for (year, month), group in groupby(rows, lambda row: (row.at.year, row.at.month)):
        own, start = list(group), datetime(year, month, 1, tzinfo=UTC)
        hours = (min(now, _next_month(start)) - start) / HOUR
        yield HistoryMonth(
            month=f"{start:%Y-%m}",
            known_hours=round(min(hours, sum(row.hours for row in own)), 2),
            hours=round(hours, 2),
            idle_cost=_total(_sums(own)).idle_cost,
        )
