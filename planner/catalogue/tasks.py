"""Celery's tasks. Their names are in queues and in beat's table, so they never change."""

import logging

from planner.catalogue.models import Refresh
from planner.catalogue.refresh import fetching, starting
from planner.celery import app

logger = logging.getLogger(__name__)


@app.task(name="nodefit.refresh_region")
def refresh_region(run_id: int) -> None:
    fetching.perform(run_id)


@app.task(name="nodefit.scheduled_refresh")
def scheduled_refresh() -> None:
    try:
        starting.start(Refresh.Trigger.SCHEDULE)
    except starting.AlreadyRunning as error:
        logger.info("The scheduled refresh is not needed. %s", error)
