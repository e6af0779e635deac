"""Starts as much of Django as a command needs."""

import os


def start_for_answers() -> None:
    """Enough to answer a question, quickly. Nothing is written, and no database need exist."""
    _setup("planner.cli.settings")


def start_with_database() -> None:
    """All of Django, with the database migrated and a catalogue in it."""
    _setup("planner.settings")
    from django.core.management import call_command

    from planner.catalogue.snapshot import load_if_empty

    call_command("migrate", interactive=False, verbosity=0)
    load_if_empty()


def _setup(settings: str) -> None:
    import django
    from django.apps import apps

    if not apps.ready:
        os.environ["DJANGO_SETTINGS_MODULE"] = settings
        django.setup()
