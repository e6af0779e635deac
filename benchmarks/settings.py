"""The product's settings, with an empty view added to measure against."""

from planner.settings import *  # noqa: F403

ROOT_URLCONF = "benchmarks.urls"
