"""Refuses a request that is too big, or one too many, before anything reads it."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import FixedWindowRateLimiter
from redis import ConnectionPool, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from planner.outages import OUT_OF_MEMORY, RETRY_SECONDS, Busy
from planner.sizing.errors import BadInput
from planner.sizing.wording import counted
from planner.web.server.refusals import refusal

log = logging.getLogger(__name__)
MAX_QUESTION_BYTES = 2**20
REDIS_SECONDS = 0.5
REST_SECONDS = 10  # for which a Redis that failed is left alone
# Routes that take users' files, and so NODEFIT_MAX_FILE_MIB.
FILE_ROUTES = (
    "/api/v1/checks/",
    "/api/v1/inventories/",
    "/api/v1/clusters/",
    "/api/v1/usage/",
    "/api/v1/admission/",
    "/check/",
    "/usage/",
    "/text/",
    "/clusters/",
    "/slurm-nodes/",
    "/catalogue/",
    "/admin/catalogue/",
)
UNCOUNTED_ROUTES = ("/healthz",)  # a busy client must not make a load balancer drop the server


def client_address(request: HttpRequest) -> str:
    """Each of NODEFIT_PROXY_COUNT proxies appends one address; what comes before them is the client's own claim."""
    forwarded = str(request.META.get("HTTP_X_FORWARDED_FOR", "")).split(",")
    if 0 < settings.PROXY_COUNT <= len(forwarded):
        written = forwarded[-settings.PROXY_COUNT].strip()
        for host in (written, written.rpartition(":")[0]):  # some proxies add the port, which each connection changes
            with suppress(ValueError):
                address = ip_address(host.strip("[]").partition("%")[0])
                return str(getattr(address, "ipv4_mapped", None) or address)
    return str(request.META.get("REMOTE_ADDR", ""))


def body_length(request: HttpRequest) -> int:
    length = str(request.META.get("CONTENT_LENGTH") or "")
    return int(length.lstrip("0")[:20] or 0) if length.isdecimal() else 0


def try_later(request: HttpRequest, status: int, code: str, cause: str, seconds: int) -> HttpResponse:
    response = refusal(request, status, code, f"{cause} Try again in {counted(seconds, 'second')}.")
    response["Retry-After"] = str(seconds)
    return response


class LimitsMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._own = FixedWindowRateLimiter(MemoryStorage())
        self._resting_until = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self._too_often(request) or _too_big(request) or self.get_response(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        """For pages, as api.errors does for the API."""
        if isinstance(exception, BadInput):  # of what the address names, such as a cluster in a newer format
            return refusal(request, 400, exception.problems[0].code, str(exception))
        if isinstance(exception, Busy):
            return try_later(request, 503, "busy", str(exception), RETRY_SECONDS)
        return refusal(request, 413, "too_large", OUT_OF_MEMORY) if isinstance(exception, MemoryError) else None

    def _too_often(self, request: HttpRequest) -> HttpResponse | None:
        if not settings.RATE_LIMIT or request.path in UNCOUNTED_ROUTES:
            return None
        client = client_address(request)
        wait = _wait(self._own, client)
        if settings.REDIS_URL and time.monotonic() >= self._resting_until:
            try:
                wait = _wait(_shared(settings.REDIS_URL), client)
            except (RedisError, ValueError) as error:
                self._resting_until = time.monotonic() + REST_SECONDS
                log.warning("Each process counts requests alone while Redis fails: %s", error)
        if not wait:
            return None
        return try_later(request, 429, "throttled", f"The limit is {settings.RATE_LIMIT:,} requests a minute.", wait)


@cache
def _shared(redis_url: str) -> FixedWindowRateLimiter:
    waits = {"socket_connect_timeout": REDIS_SECONDS, "socket_timeout": REDIS_SECONDS, "retry": Retry(NoBackoff(), 0)}
    pool = ConnectionPool.from_url(redis_url, **waits)
    return FixedWindowRateLimiter(RedisStorage(redis_url, pool, key_prefix="nodefit"))


def _wait(counts: FixedWindowRateLimiter, client: str) -> int:
    """Counts this request. 0 if it is within the limit, and else the seconds until the count starts again."""
    limit = RateLimitItemPerMinute(settings.RATE_LIMIT)
    if counts.hit(limit, client):
        return 0
    return max(1, math.ceil(counts.get_window_stats(limit, client).reset_time - time.time()))


def _too_big(request: HttpRequest) -> HttpResponse | None:
    if not request.META.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" in request.META:
        # Django would read such a body as empty.
        return refusal(request, 411, "length_required", "Send the body with a Content-Length header.")
    limit = settings.MAX_FILE_BYTES if request.path.startswith(FILE_ROUTES) else MAX_QUESTION_BYTES
    if body_length(request) > limit:
        return refusal(request, 413, "too_large", f"A request here is limited to {limit // 2**20} MiB. Send less.")
    return None
