"""Starts as much of Django as a command needs."""

import gc
import os


def start_for_answers(catalogue_only: bool = False) -> None:
    """Enough to answer a question, quickly. Nothing is written, and no database need exist."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "planner.cli.settings"
    if not catalogue_only:
        from django.apps import apps
        from django.conf import settings

        apps.populate(settings.INSTALLED_APPS)  # not django.setup(), which also imports all that serves pages


def start_with_database() -> None:
    """All of Django, with the database migrated and a catalogue in it. Raises Unavailable with the cause."""
    from planner.cli.database import prepare

    gc.enable()  # these commands can run for long; see main()
    os.environ["DJANGO_SETTINGS_MODULE"] = "planner.settings"
    prepare()
