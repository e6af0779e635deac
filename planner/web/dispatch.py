"""Gives each kind of request its own threads, so that heavy ones cannot take those of plans and /healthz.

gunicorn's many threads only read requests, wait and write answers. The views run in the lanes.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial

from django.conf import settings
from django.db import close_old_connections, connection
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.urls import Resolver404, resolve

from planner.connections import ANSWER_SECONDS, drop_if_closed, limit_waits
from planner.gunicorn_config import threads as ALL_THREADS
from planner.outages import OUT_OF_MEMORY, RETRY_SECONDS
from planner.web.apart import PIECE, Apart
from planner.web.lanes import Full, Lane, Overdue, Stopped
from planner.web.limits import MAX_QUESTION_BYTES, body_length, try_later
from planner.web.refusals import refusal

WAIT_SECONDS = 15  # for a turn
HEALTH_SECONDS = 4  # for a turn, and twice that to run
HEALTH_DATABASE_SECONDS = 2
START_SECONDS = 60  # for the process that answers large requests, which keeps its own deadline
STALL_SECONDS = 20  # in which no byte of a body comes
QUICK_BYTES = 16 * 2**10
SMALL_BYTES = 64 * 2**10  # YAML of this size is read in a tenth of a second
_MODEL_ROUTES = ("/model/", "/api/v1/plans/llm/")  # these may wait for the Hub
_CLUSTER_ROUTES = ("/api/v1/checks/", "/api/v1/inventories/", "/api/v1/clusters/", "/check/", "/clusters/")


class DispatchMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        usual = partial(limit_waits, ANSWER_SECONDS)
        # The places of the last three leave some of gunicorn's threads to the first two.
        self._health = Lane(1, ALL_THREADS, partial(limit_waits, HEALTH_DATABASE_SECONDS))
        self._quick = Lane(4, ALL_THREADS, usual)
        self._models = Lane(4, ALL_THREADS // 3, usual)
        self._files = Lane(2, ALL_THREADS // 3, usual)
        self._large = Lane(1, ALL_THREADS // 6)
        self._apart = Apart()
        self._bodies = _Room(settings.MAX_FILE_BYTES)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "gunicorn.socket" not in request.META:  # another server's threads are its own to manage
            return self.get_response(request)
        if request.path == "/healthz":
            return self._probe(request)
        length, seconds = body_length(request), settings.REQUEST_SECONDS
        try:
            with self._bodies.holding(length if length > MAX_QUESTION_BYTES else 0):
                if (body := _body(request, length)) is None:
                    return refusal(request, 408, "upload_stalled", "The request broke off. Send it again.")
                if length > SMALL_BYTES:
                    return self._answer_apart(request, body)
                return self._lane(request, length).run(self._work(request), WAIT_SECONDS, seconds)
        except Full:
            return try_later(request, 503, "busy", "Nodefit is busy with other requests like this one.", RETRY_SECONDS)
        except Overdue:
            cause = f"The request was stopped after {seconds} seconds (NODEFIT_REQUEST_SECONDS). Send less at once."
            return try_later(request, 503, "deadline", cause, seconds)
        except MemoryError:
            return refusal(request, 413, "too_large", OUT_OF_MEMORY)

    def _lane(self, request: HttpRequest, length: int) -> Lane:
        if request.path.startswith(_MODEL_ROUTES):
            return self._models
        return self._files if length > QUICK_BYTES or request.path.startswith(_CLUSTER_ROUTES) else self._quick

    def _answer_apart(self, request: HttpRequest, body: deque[bytes]) -> HttpResponse:
        with suppress(Resolver404):
            request.resolver_match = resolve(request.path_info)  # for the metrics
        work = partial(self._apart.answer, request, body)
        return self._large.run(work, WAIT_SECONDS, settings.REQUEST_SECONDS + START_SECONDS)

    def _probe(self, request: HttpRequest) -> HttpResponse:
        try:
            return self._health.run(self._work(request), HEALTH_SECONDS, 2 * HEALTH_SECONDS)
        except (Full, Overdue):  # nothing else that it waits for takes so long
            return JsonResponse({"status": "down", "checks": {"database": "unreachable"}}, status=503)

    def _work(self, request: HttpRequest) -> Callable[[], HttpResponse]:
        return partial(copy_context().run, self._answer, request)

    def _answer(self, request: HttpRequest) -> HttpResponse:
        """Connections belong to threads, so Django's own care of them does not reach a lane's."""
        drop_if_closed()
        try:
            return self.get_response(request)
        except Stopped:
            connection.close()
            raise
        finally:
            close_old_connections()


class _Room:
    """Bounds the bytes of the bodies that a process holds at once."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        with self._lock:
            if size > self._free:
                raise Full
            self._free -= size
        try:
            yield
        finally:
            with self._lock:
                self._free += size


def _body(request: HttpRequest, length: int) -> deque[bytes] | None:
    """None if it breaks off. It is read before its turn, so that a slow sender holds no lane."""
    if not length:
        return deque()
    client = request.META["gunicorn.socket"]
    client.settimeout(STALL_SECONDS)
    try:  # a short one stays with the request, for its view or for a refusal that hands the form back
        pieces = deque([request.body] if length <= MAX_QUESTION_BYTES else iter(partial(request.read, PIECE), b""))
    except UnreadablePostError:
        return None
    finally:
        client.settimeout(None)
    return pieces if sum(map(len, pieces)) == length else None
