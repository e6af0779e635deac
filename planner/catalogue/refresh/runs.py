"""The life of a run. Its row is the region's lock, held for as long as its heartbeat goes on."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from planner.catalogue.failure import Failure
from planner.catalogue.models import PartResult, RegionRun, State
from planner.catalogue.models.refreshes import ACTIVE, overall

logger = logging.getLogger(__name__)
BEATS_PER_LEASE = 6
_AGAIN = "Nothing was lost. Start the refresh again."
WORKER_LOST = Failure("worker_lost", "The process running this refresh stopped before it finished.", _AGAIN)
INTERRUPTED = Failure("interrupted", "The refresh was interrupted.", _AGAIN)
NO_WORKER = Failure(
    "no_worker",
    "No worker is running, or none took this refresh.",
    "Start one with `celery -A planner.celery worker`, on the same REDIS_URL and DATABASE_URL, and refresh again.",
)


def claim(run_id: int) -> bool:
    """True for one caller only, so a task that is delivered twice runs once."""
    now = timezone.now()
    waiting = RegionRun.objects.filter(pk=run_id, state=State.QUEUED)
    return bool(waiting.update(state=State.RUNNING, started_at=now, heartbeat_at=now))


def beat(run_id: int) -> bool:
    """False if the run has been given up for lost. Inside a transaction, it cannot be until that ends."""
    return bool(RegionRun.objects.filter(pk=run_id, state=State.RUNNING).update(heartbeat_at=timezone.now()))


@contextmanager
def heartbeat(run_id: int) -> Iterator[None]:
    """Beats from a thread of its own, since one call to AWS can take longer than the lease."""
    done = threading.Event()

    def keep_beating() -> None:
        while not done.wait(settings.REFRESH_LEASE_SECONDS / BEATS_PER_LEASE):
            with suppress(DatabaseError):
                beat(run_id)
            connection.close()  # the next beat connects anew, so it outlasts a restart of the database

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def close_parts(parts: QuerySet[PartResult], failure: Failure, state: State = State.FAILED) -> None:
    """Those that have ended already stay as they are."""
    error = {"error_code": failure.code, "error_message": failure.message, "error_fix": failure.fix}
    parts.filter(state__in=ACTIVE).update(state=state, finished_at=timezone.now(), **error)


def finish(run_id: int) -> None:
    state = overall(PartResult.objects.filter(run=run_id).values_list("state", flat=True))
    RegionRun.objects.filter(pk=run_id, state=State.RUNNING).update(state=state, finished_at=timezone.now())


def fail(runs: QuerySet[RegionRun], failure: Failure) -> None:
    """Ends those of `runs` that are still active."""
    active = runs.filter(state__in=ACTIVE)
    for run_id in active.values_list("pk", flat=True):
        with transaction.atomic():
            if active.filter(pk=run_id).update(state=State.FAILED, finished_at=timezone.now()):
                close_parts(PartResult.objects.filter(run=run_id), failure)
                logger.warning("Refresh run %d failed: %s", run_id, failure.message)


def fail_abandoned() -> None:
    """Called before runs are shown or started, so none is ever seen running, or in the way, after its process died."""
    now, runs = timezone.now(), RegionRun.objects
    silent_since = now - timedelta(seconds=settings.REFRESH_LEASE_SECONDS)
    fail(runs.filter(state=State.RUNNING, heartbeat_at__lt=silent_since), WORKER_LOST)
    # While any run shows life, those in the queue may only be waiting their turn.
    idle_since = now - timedelta(seconds=settings.REFRESH_QUEUE_SECONDS)
    if not runs.filter(state=State.RUNNING).exists() and not runs.filter(heartbeat_at__gte=idle_since).exists():
        waiting = runs.filter(state=State.QUEUED, refresh__created_at__lt=idle_since)
        fail(waiting.filter(refresh__on_workers=True), NO_WORKER)
        fail(waiting, WORKER_LOST)
