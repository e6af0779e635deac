"""The settings that an answer reads. A script that calls `nodefit` has not set Django up, or has for its own site."""

import os
from functools import cache
from types import SimpleNamespace
from typing import Any

from django.conf import ENVIRONMENT_VARIABLE
from django.conf import settings as of_django

from planner.catalogue import settings as defaults
from planner.data_dir import DATABASE_FILE, data_dir


def settings() -> Any:
    is_set_up = of_django.configured or ENVIRONMENT_VARIABLE in os.environ
    return of_django if is_set_up and hasattr(of_django, "CATALOGUE_FILE") else _for_a_script()


@cache
def _for_a_script() -> SimpleNamespace:
    """From the environment alone. DATABASE_URL may be the script's own, so only the data folder's file is read."""
    own = {"CATALOGUE_FILE": data_dir() / DATABASE_FILE, "SLURM_VERSION": ""}
    return SimpleNamespace(**{**vars(defaults), **own})
