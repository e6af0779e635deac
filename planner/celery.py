"""The Celery application: `celery -A planner.celery worker`, and `beat` for the daily tasks."""

import os

from celery import Celery
from celery.schedules import crontab
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planner.settings")
SCHEDULED_TASK_SECONDS = 12 * 3600  # after an outage of the workers, the days' tasks do not all run

app = Celery("nodefit", include=["planner.catalogue.tasks", "planner.clusters.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_schedule = {
    "Refresh the catalogue": {
        "task": "nodefit.scheduled_refresh",
        "schedule": crontab(hour=settings.REFRESH_HOUR, minute=0),
        "options": {"expire_seconds": SCHEDULED_TASK_SECONDS},
    },
    "Thin the clusters' history": {
        "task": "nodefit.thin_history",
        "schedule": crontab(hour=settings.REFRESH_HOUR, minute=30),
        "options": {"expire_seconds": SCHEDULED_TASK_SECONDS},
    },
}
