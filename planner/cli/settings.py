"""Settings for commands that only answer a question: the models, and nothing that serves pages."""

import os

os.environ.setdefault("NODEFIT_SECRET_KEY", "unused: these commands sign nothing")

from planner.settings import *  # noqa: F403
from planner.settings import DATABASE_URL, SQLITE_FILE

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "planner.catalogue",
    "planner.clusters",
]
CATALOGUE_FILE = None if DATABASE_URL else SQLITE_FILE
if not DATABASE_URL and not SQLITE_FILE.exists():  # the bundled snapshot answers
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
