"""Settings of the catalogue and its refreshes; planner.settings imports them all."""

import configparser
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

_env = environ.Env()


def number(name: str, default: int) -> int:
    """An empty variable, as Compose passes for one that is not set, means the default."""
    try:
        return int(_env.str(name, default="").strip() or default)
    except ValueError:
        raise ImproperlyConfigured(f"{name} takes a whole number, such as {default}.") from None


def _profile_region() -> str:
    """The region of the AWS profile in use, as boto3 finds it. Importing boto3 would slow every command."""
    profile = _env.str("AWS_DEFAULT_PROFILE", default="") or _env.str("AWS_PROFILE", default="") or "default"
    config = configparser.RawConfigParser()
    try:
        config.read(Path(_env.str("AWS_CONFIG_FILE", default="~/.aws/config")).expanduser())
    except (configparser.Error, ValueError, RuntimeError):
        return ""  # a refresh reports the broken file
    region = config.get(f"profile {profile}", "region", fallback="") or config.get(profile, "region", fallback="")
    return region.strip().lower()


REDIS_URL = _env.str("REDIS_URL", default="")
CATALOGUE_REGIONS = list(dict.fromkeys(_env.str("NODEFIT_REGIONS", default="").replace(",", " ").lower().split()))
CATALOGUE_DEFAULT_REGION = (
    next(iter(CATALOGUE_REGIONS), "")
    or _env.str("AWS_REGION", default="").strip().lower()
    or _env.str("AWS_DEFAULT_REGION", default="").strip().lower()
    or _profile_region()
    or "us-east-1"
)
# A SQLite file whose copy of the catalogue is read in place of the ORM. A command sets it.
CATALOGUE_FILE: Path | None = None
CATALOGUE_STALE_DAYS = number("NODEFIT_STALE_DAYS", 7)
CATALOGUE_BUNDLED_STALE_DAYS = number("NODEFIT_BUNDLED_STALE_DAYS", 90)

HUB_LOOKUPS = _env.str("NODEFIT_HUB", default="").strip().lower() not in ("0", "false", "no", "off")
HUB_SECONDS = number("NODEFIT_HUB_SECONDS", 5)  # for a model's config, and again for its tensor sizes

REFRESH_ROLE_ARN = _env.str("NODEFIT_AWS_ROLE_ARN", default="")
REFRESH_EXTERNAL_ID = _env.str("NODEFIT_AWS_EXTERNAL_ID", default="")
REFRESH_ATTEMPTS = number("NODEFIT_AWS_ATTEMPTS", 6)  # of each call, the first included
REFRESH_PRICE_FILES_URL = (
    _env.str("NODEFIT_PRICE_FILES_URL", default="").strip()
    or _env.str("AWS_ENDPOINT_URL", default="").strip()  # whoever sets it means that nothing is to reach AWS
    or "https://pricing.us-east-1.amazonaws.com"
)
REFRESH_HOUR = number("NODEFIT_REFRESH_HOUR", 4)  # UTC
REFRESH_LEASE_SECONDS = number("NODEFIT_REFRESH_LEASE_SECONDS", 30)  # of silence, after which a run is lost
REFRESH_QUEUE_SECONDS = number("NODEFIT_REFRESH_QUEUE_SECONDS", 30)  # that a run waits while no worker is busy

CELERY_BROKER_URL = REDIS_URL or "memory://"
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # a worker outlasts any outage of Redis
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_TASK_IGNORE_RESULT = True  # the run's row is the result
CELERY_WORKER_PREFETCH_MULTIPLIER = 1  # a killed worker takes few waiting runs with it
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
