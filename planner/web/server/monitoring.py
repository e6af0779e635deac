"""A log line and Prometheus figures for each request. Neither holds a query string or a body."""

import logging
import os
import shutil
import time
from collections.abc import Callable
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from prometheus_client import Histogram

from planner.web.server.limits import client_address

log = logging.getLogger("planner.requests")
SPARE_BYTES = 2**20
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
DURATION = Histogram(
    "nodefit_request_duration_seconds",
    "Time to answer a request.",
    ("route", "method", "status"),
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30),
)


class MonitoringMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._series: dict[tuple[str, str, int], Histogram] = {}
        self._has_warned = False

    def __call__(self, request: HttpRequest) -> HttpResponse:
        began = time.perf_counter()
        response = self.get_response(request)
        seconds = time.perf_counter() - began
        # Labels come from fixed sets, so that clients cannot make series without end.
        route = request.resolver_match.view_name if request.resolver_match else "none"
        method = request.method if request.method in METHODS else "other"
        self._observe((route, method, response.status_code), seconds)
        path, client = quote(request.path), quote(client_address(request), safe=":")
        log.info("%s %s status=%d ms=%.1f client=%s", method, path, response.status_code, seconds * 1000, client)
        return response

    def _observe(self, labels: tuple[str, str, int], seconds: float) -> None:
        if labels not in self._series and _has_room():
            self._series[labels] = DURATION.labels(*labels)
        if labels in self._series:
            self._series[labels].observe(seconds)
        elif not self._has_warned:
            self._has_warned = True
            log.warning("Some requests are left out of /metrics: %s is full or gone.", _folder())


def _folder() -> str | None:
    return os.environ.get("PROMETHEUS_MULTIPROC_DIR")


def _has_room() -> bool:
    """A new series goes to new pages of a mapped file. On a full disk, that would kill the process with SIGBUS."""
    try:
        return not (folder := _folder()) or shutil.disk_usage(folder).free >= SPARE_BYTES
    except OSError:
        return False
