"""A log line and Prometheus figures for each request. Neither holds a query string or a body."""

import logging
import time
from collections.abc import Callable
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from prometheus_client import Histogram

from planner.web.limits import client_address

log = logging.getLogger("planner.requests")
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

    def __call__(self, request: HttpRequest) -> HttpResponse:
        began = time.perf_counter()
        response = self.get_response(request)
        seconds = time.perf_counter() - began
        # Labels come from fixed sets, so that clients cannot make series without end.
        route = request.resolver_match.view_name if request.resolver_match else "none"
        method = request.method if request.method in METHODS else "other"
        DURATION.labels(route, method, response.status_code).observe(seconds)
        path, client = quote(request.path), quote(client_address(request), safe=":")
        log.info("%s %s status=%d ms=%.1f client=%s", method, path, response.status_code, seconds * 1000, client)
        return response
