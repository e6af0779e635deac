"""Refuses a request that is too big, or one too many, before anything reads it."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from planner.web.refusals import refusal

MAX_QUESTION_BYTES = 2**20
WINDOW_SECONDS = 60
# Routes that take users' files, and so NODEFIT_MAX_FILE_MIB.
FILE_ROUTES = (
    "/api/v1/checks/",
    "/api/v1/inventories/",
    "/api/v1/clusters/",
    "/check/",
    "/clusters/",
    "/slurm-nodes/",
    "/catalogue/",
    "/admin/catalogue/",
)
UNCOUNTED_ROUTES = ("/healthz",)  # a busy client must not make a load balancer drop the server


def client_address(request: HttpRequest) -> str:
    """Each of NODEFIT_PROXY_COUNT proxies appends one address; what comes before them is the client's own claim."""
    if settings.PROXY_COUNT:
        forwarded = str(request.META.get("HTTP_X_FORWARDED_FOR", "")).split(",")
        if len(forwarded) >= settings.PROXY_COUNT and (address := forwarded[-settings.PROXY_COUNT].strip()):
            return str(address)
    return str(request.META.get("REMOTE_ADDR", ""))


class LimitsMiddleware:
    """Requests are counted in the process's own memory, so that planning needs no Redis and no write."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._lock = threading.Lock()
        self._window_end = 0.0
        self._counts: Counter[str] = Counter()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self._too_often(request) or _too_big(request) or self.get_response(request)

    def _too_often(self, request: HttpRequest) -> HttpResponse | None:
        if not settings.RATE_LIMIT or request.path in UNCOUNTED_ROUTES:
            return None
        now, client = time.monotonic(), client_address(request)
        with self._lock:
            if now >= self._window_end:
                self._window_end = now + WINDOW_SECONDS
                self._counts.clear()
            self._counts[client] += 1
            if self._counts[client] <= settings.RATE_LIMIT:
                return None
        wait = int(self._window_end - now) + 1
        message = f"The limit is {settings.RATE_LIMIT:,} requests a minute. Try again in {wait} seconds."
        response = refusal(request, 429, "throttled", message)
        response["Retry-After"] = str(wait)
        return response


def _too_big(request: HttpRequest) -> HttpResponse | None:
    length = str(request.META.get("CONTENT_LENGTH") or "")
    if not length and "HTTP_TRANSFER_ENCODING" in request.META:  # Django would read such a body as empty
        return refusal(request, 411, "length_required", "Send the body with a Content-Length header.")
    limit = settings.MAX_FILE_BYTES if request.path.startswith(FILE_ROUTES) else MAX_QUESTION_BYTES
    if length.isdecimal() and int(length[:20]) > limit:
        return refusal(request, 413, "too_large", f"A request here is limited to {limit // 2**20} MiB. Send less.")
    return None
