"""Lets only a few requests of each kind run at once, so that heavy ones cannot starve plans and /healthz."""

import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import SEEK_END, BytesIO

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.urls import Resolver404, resolve

from planner.gunicorn_config import threads as ALL_THREADS
from planner.outages import OUT_OF_MEMORY, RETRY_SECONDS, Busy
from planner.web.server import large_requests
from planner.web.server.deadline import Deadline, Overdue
from planner.web.server.limits import MAX_QUESTION_BYTES, body_length, try_later
from planner.web.server.refusals import refusal

WAIT_SECONDS = 15  # for a turn
HEALTH_SECONDS = 8
STALL_SECONDS = 20  # in which no byte of a body comes
QUICK_BYTES = 16 * 2**10
SMALL_BYTES = 64 * 2**10  # YAML of this size is read in a tenth of a second
_WAITING_ROUTES = ("/model/", "/api/v1/plans/llm/", "/accounts/sign-on/")  # for the Hub, or the provider of sign-on
_CLUSTER_ROUTES = (
    "/api/v1/checks/",
    "/api/v1/inventories/",
    "/api/v1/clusters/",
    "/api/v1/usage/",
    "/check/",
    "/usage/",
    "/clusters/",
)


class _Room:
    """A semaphore that takes several at once, and does not wait."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, size: int = 1) -> Iterator[None]:
        with self._lock:
            if size > self._free:
                raise Busy
            self._free -= size
        try:
            yield
        finally:
            with self._lock:
                self._free += size


class _Kind:
    """A turn is one of a few database connections, so gunicorn's many threads need none of their own.

    Turns go in the order of asking. With a semaphore or a queue, newcomers would pass those who wait.
    """

    def __init__(self, at_once: int, places: int) -> None:
        self.places = _Room(places)  # for requests that run or wait
        self._free = [connections.create_connection(DEFAULT_DB_ALIAS) for _ in range(at_once)]
        self._waiting = deque[Future[BaseDatabaseWrapper]]()
        self._lock = threading.Lock()
        for connection in self._free:
            connection.inc_thread_sharing()

    @contextmanager
    def turn(self) -> Iterator[None]:
        connection = connections[DEFAULT_DB_ALIAS] = self._take()
        try:
            connection.close_if_unusable_or_obsolete()
            with connection.execute_wrapper(Deadline()):
                yield
        finally:
            del connections[DEFAULT_DB_ALIAS]
            with self._lock:
                if self._waiting:
                    self._waiting.popleft().set_result(connection)
                else:
                    self._free.append(connection)

    def _take(self) -> BaseDatabaseWrapper:
        with self._lock:
            if self._free:
                return self._free.pop()
            mine = Future[BaseDatabaseWrapper]()
            self._waiting.append(mine)
        with suppress(TimeoutError):
            return mine.result(WAIT_SECONDS)
        with self._lock:
            if mine.done():
                return mine.result()
            self._waiting.remove(mine)
        raise Busy


class DispatchMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._quick = _Kind(4, ALL_THREADS)
        # Together these leave a quarter of gunicorn's threads to plans and /healthz.
        self._files, self._waiting = _Kind(2, ALL_THREADS // 2), _Kind(4, ALL_THREADS // 8)
        self._large = _Kind(1, ALL_THREADS // 8)
        self._bodies = _Room(settings.MAX_FILE_BYTES)
        self._prober = ThreadPoolExecutor(1)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "gunicorn.socket" not in request.META:  # another server's threads are its own to manage
            return self.get_response(request)
        if request.path == "/healthz":
            return self._probe(request)
        length = body_length(request)
        kind, held = self._kind(request, length), length * (length > MAX_QUESTION_BYTES)
        try:
            with kind.places.holding(), self._bodies.holding(held), _body(request, length) as body, kind.turn():
                return _in_a_process(request, body) if kind is self._large else self.get_response(request)
        except UnreadablePostError:
            return refusal(request, 408, "upload_stalled", "The request broke off. Send it again.")
        except Busy:
            return try_later(request, 503, "busy", "Nodefit is busy with other requests like this one.", RETRY_SECONDS)
        except Overdue:
            seconds = settings.REQUEST_SECONDS
            cause = f"The request was stopped after {seconds} seconds (NODEFIT_REQUEST_SECONDS). Send less at once."
            return try_later(request, 503, "deadline", cause, seconds)
        except MemoryError:
            return refusal(request, 413, "too_large", OUT_OF_MEMORY)

    def _kind(self, request: HttpRequest, length: int) -> _Kind:
        if length > SMALL_BYTES:
            return self._large
        if request.path.startswith(_WAITING_ROUTES):
            return self._waiting
        return self._files if length > QUICK_BYTES or request.path.startswith(_CLUSTER_ROUTES) else self._quick

    def _probe(self, request: HttpRequest) -> HttpResponse:
        """In a thread of its own, since a database that is frozen applies no time-out."""

        def probe() -> HttpResponse:
            close_old_connections()
            return self.get_response(request)

        answer = self._prober.submit(probe)
        try:
            return answer.result(HEALTH_SECONDS)
        except TimeoutError:
            answer.cancel()
            return JsonResponse({"status": "down", "checks": {"database": "unreachable"}}, status=503)


def _in_a_process(request: HttpRequest, body: BytesIO) -> HttpResponse:
    with suppress(Resolver404):
        request.resolver_match = resolve(request.path_info)  # for the metrics
    return large_requests.answer(request, body)


def _body(request: HttpRequest, length: int) -> BytesIO:
    """It is read before its turn, so that a slow sender holds none."""
    if not length:
        return BytesIO()
    client = request.META["gunicorn.socket"]
    client.settimeout(STALL_SECONDS)
    try:  # a short one stays with the request, for its view or for a refusal that hands the form back
        body = BytesIO(request.body if length <= MAX_QUESTION_BYTES else b"")
        if length > MAX_QUESTION_BYTES:
            shutil.copyfileobj(request, body)
    finally:
        client.settimeout(None)
    if body.seek(0, SEEK_END) < length:
        raise UnreadablePostError
    body.seek(0)
    return body
