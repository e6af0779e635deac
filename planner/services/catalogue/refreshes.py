"""Starting a refresh of the catalogue, and following it. The pages and the API let only staff in."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from django.db.models import QuerySet
from pydantic import Field

from planner.catalogue import models
from planner.catalogue.models.refreshes import ACTIVE, seconds_between
from planner.catalogue.refresh import changes, runs, starting
from planner.catalogue.refresh.changes import Change
from planner.catalogue.refresh.starting import AlreadyRunning as AlreadyRunning
from planner.services.access import Unavailable
from planner.services.questions import Name, Part, Question

Trigger = models.Refresh.Trigger
RefreshState = Literal["queued", "running", "succeeded", "partial", "failed", "skipped"]
PartName = Literal[*models.Part.values]  # type: ignore[valid-type]
MOST_REGIONS = 100


class RefreshQuestion(Question):
    """An empty object refreshes everything."""

    regions: list[Name] = Field([], max_length=MOST_REGIONS, description="By default, every enabled region.")
    parts: list[PartName] = Field([], max_length=len(models.Part), description="By default, all of them.")
    force: bool = Field(False, strict=True, description="Accept an answer that is much smaller than what is stored.")
    public_prices: bool = Field(
        False,
        strict=True,
        description="Fetch only list prices, from AWS's public files. It needs no credentials, and takes any region.",
    )


class RefreshError(Part):
    code: str
    message: str
    fix: str


class PartReport(Part):
    part: PartName
    label: str
    state: RefreshState = Field(
        description="`skipped` if AWS does not serve it there, another refresh had it, or it is optional and has "
        "never worked there. `error` says which."
    )
    duration_seconds: float | None
    records: int = Field(description="Read so far, or stored.")
    added: int
    removed: int
    altered: int
    skipped: int = Field(description="Malformed records.")
    changes: tuple[Change, ...] = Field(description=f"The first {changes.MOST_LISTED} of each kind.")
    error: RefreshError | None


class RunReport(Part):
    region: str
    state: RefreshState
    started_at: datetime | None
    finished_at: datetime | None
    duration_seconds: float | None
    parts: tuple[PartReport, ...]


class RefreshSummary(Part):
    id: int
    url: str = Field(description="Poll it until `finished_at` is set.")
    state: RefreshState = Field(description="`partial` if some parts succeeded and others failed.")
    regions: tuple[str, ...]
    trigger: str = Field(description="page, admin, api, command or schedule.")
    started_by: str | None = Field(description="A user's name; null for the command and the schedule.")
    force: bool
    public_prices: bool = False
    created_at: datetime
    finished_at: datetime | None
    duration_seconds: float | None = Field(description="So far, while it runs.")
    parts_done: int
    parts_total: int
    added: int
    removed: int
    altered: int
    skipped: int = Field(description="Malformed records.")
    errors: tuple[RefreshError, ...] = Field(description="Each distinct cause of failure.")
    notes: tuple[RefreshError, ...] = Field((), description="Each distinct cause of a skipped part.")


class RefreshReport(RefreshSummary):
    runs: tuple[RunReport, ...] = Field(description="One per region.")


def start_refresh(question: RefreshQuestion, trigger: Trigger, started_by: str = "", here: bool = False) -> int:
    """The new refresh's id. With `here`, it runs in this process even if there are workers."""
    try:
        regions, parts = question.regions, question.parts
        return starting.start(trigger, started_by, regions, parts, question.force, here, question.public_prices).pk
    except starting.BrokerDown as error:
        raise Unavailable(str(error)) from None


def interrupt(refresh_id: int) -> None:
    """For a process that is about to end, and the refresh's threads with it. One on the workers goes on."""
    runs.fail(models.RegionRun.objects.filter(refresh=refresh_id, refresh__on_workers=False), runs.INTERRUPTED)


def newest_first() -> QuerySet[models.Refresh]:
    runs.fail_abandoned()
    return models.Refresh.objects.prefetch_related("runs")


def summaries(refreshes: Sequence[models.Refresh], site: str = "") -> list[RefreshSummary]:
    """`site` is the scheme and host in front of each `url`."""
    results = models.PartResult.objects.defer("changes")
    return [_summary(refresh, list(results.filter(run__refresh=refresh)), site) for refresh in refreshes]


def report(refresh_id: int, site: str = "") -> RefreshReport | None:
    refresh = newest_first().filter(pk=refresh_id).first()
    if refresh is None:
        return None
    results = list(models.PartResult.objects.filter(run__refresh=refresh))
    reports = tuple(_run(run, [part for part in results if part.run_id == run.pk]) for run in refresh.runs.all())
    return RefreshReport(**dict(_summary(refresh, results, site)), runs=reports)


def _summary(refresh: models.Refresh, results: list[models.PartResult], site: str) -> RefreshSummary:
    return RefreshSummary(
        id=refresh.pk,
        url=f"{site}/api/v1/refreshes/{refresh.pk}/",
        state=refresh.state.value,
        regions=tuple(run.region for run in refresh.runs.all()),
        trigger=refresh.trigger,
        started_by=refresh.started_by or None,
        force=refresh.force,
        public_prices=refresh.public_prices,
        created_at=refresh.created_at,
        finished_at=refresh.finished_at,
        duration_seconds=seconds_between(refresh.created_at, refresh.finished_at),
        parts_done=sum(result.state not in ACTIVE for result in results),
        parts_total=len(results),
        added=sum(result.added for result in results),
        removed=sum(result.removed for result in results),
        altered=sum(result.altered for result in results),
        skipped=sum(result.skipped for result in results),
        errors=_causes(results, models.State.FAILED),
        notes=_causes(results, models.State.SKIPPED),
    )


def _causes(results: list[models.PartResult], state: models.State) -> tuple[RefreshError, ...]:
    return tuple(dict.fromkeys(filter(None, (_error(result) for result in results if result.state == state))))


def _run(run: models.RegionRun, results: list[models.PartResult]) -> RunReport:
    seconds, parts = seconds_between(run.started_at, run.finished_at), tuple(map(_part, results))
    return RunReport.model_validate(vars(run) | {"duration_seconds": seconds, "parts": parts})


def _part(result: models.PartResult) -> PartReport:
    derived = {
        "label": result.get_part_display(),
        "duration_seconds": seconds_between(result.started_at, result.finished_at),
        "changes": changes.from_stored(result.changes),
        "error": _error(result),
    }
    return PartReport.model_validate(vars(result) | derived)


def _error(result: models.PartResult) -> RefreshError | None:
    if not result.error_code:
        return None
    return RefreshError(code=result.error_code, message=result.error_message, fix=result.error_fix)
