"""Celery's tasks. Their names are in queues and in beat's table, so they never change."""

from django.utils import timezone

from planner.celery import app
from planner.clusters import history


@app.task(name="nodefit.thin_history")
def thin_history() -> None:
    history.thin_all(timezone.now())
