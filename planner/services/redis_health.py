"""For /healthz."""

from django.conf import settings

from planner.catalogue import broker


def redis_answers() -> bool | None:
    """None when REDIS_URL is not set. Gives up after a second or two."""
    return broker.answers() if settings.REDIS_URL else None
