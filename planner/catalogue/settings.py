"""Settings of the catalogue and its refreshes; planner.settings imports them all."""

import environ

_env = environ.Env()


def _number(name: str, default: int) -> int:
    """An empty variable, as Compose passes for one that is not set, means the default."""
    return int(_env.str(name, default="").strip() or default)


REDIS_URL = _env.str("REDIS_URL", default="")
CATALOGUE_REGIONS = list(dict.fromkeys(_env.str("NODEFIT_REGIONS", default="").replace(",", " ").lower().split()))
CATALOGUE_DEFAULT_REGION = (
    next(iter(CATALOGUE_REGIONS), "")
    or _env.str("AWS_REGION", default="").strip().lower()
    or _env.str("AWS_DEFAULT_REGION", default="").strip().lower()
    or "us-east-1"
)
CATALOGUE_STALE_DAYS = _number("NODEFIT_STALE_DAYS", 7)
CATALOGUE_BUNDLED_STALE_DAYS = _number("NODEFIT_BUNDLED_STALE_DAYS", 90)

REFRESH_ROLE_ARN = _env.str("NODEFIT_AWS_ROLE_ARN", default="")
REFRESH_EXTERNAL_ID = _env.str("NODEFIT_AWS_EXTERNAL_ID", default="")
REFRESH_ATTEMPTS = _number("NODEFIT_AWS_ATTEMPTS", 6)  # of each call, the first included
REFRESH_HOUR = _number("NODEFIT_REFRESH_HOUR", 4)  # UTC
REFRESH_LEASE_SECONDS = _number("NODEFIT_REFRESH_LEASE_SECONDS", 60)  # of silence, after which a run is lost
REFRESH_QUEUE_SECONDS = _number("NODEFIT_REFRESH_QUEUE_SECONDS", 60)  # that a run waits while no worker is busy

CELERY_BROKER_URL = REDIS_URL or "memory://"
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # a worker outlasts any outage of Redis
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_TASK_IGNORE_RESULT = True  # the run's row is the result
CELERY_WORKER_PREFETCH_MULTIPLIER = 1  # a killed worker takes few waiting runs with it
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
