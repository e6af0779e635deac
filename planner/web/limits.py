"""Refuses a request that is too big, or one too many, before anything reads it."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from planner.outages import OUT_OF_MEMORY, RETRY_SECONDS, Busy
from planner.sizing.errors import BadInput
from planner.sizing.wording import counted
from planner.web.rates import Rates
from planner.web.refusals import refusal

MAX_QUESTION_BYTES = 2**20
WINDOW_SECONDS = 60
# Routes that take users' files, and so NODEFIT_MAX_FILE_MIB.
FILE_ROUTES = (
    "/api/v1/checks/",
    "/api/v1/inventories/",
    "/api/v1/clusters/",
    "/check/",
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
        self._rates = Rates(WINDOW_SECONDS, settings.REDIS_URL)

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
        count, wait = self._rates.count(client_address(request))
        if count <= settings.RATE_LIMIT:
            return None
        return try_later(request, 429, "throttled", f"The limit is {settings.RATE_LIMIT:,} requests a minute.", wait)


def _too_big(request: HttpRequest) -> HttpResponse | None:
    if not request.META.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" in request.META:
        # Django would read such a body as empty.
        return refusal(request, 411, "length_required", "Send the body with a Content-Length header.")
    limit = settings.MAX_FILE_BYTES if request.path.startswith(FILE_ROUTES) else MAX_QUESTION_BYTES
    if body_length(request) > limit:
        return refusal(request, 413, "too_large", f"A request here is limited to {limit // 2**20} MiB. Send less.")
    return None
