"""Gives each kind of request a pool of its own, so that heavy ones cannot take the threads of plans and /healthz.

gunicorn's threads only read requests, wait and write answers. The pools' few threads run the views, and so they alone
hold database connections.
"""

import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from io import BytesIO

from django.conf import settings
from django.db import close_old_connections, connection
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.urls import Resolver404, resolve

from planner.gunicorn_config import threads as ALL_THREADS
from planner.outages import OUT_OF_MEMORY, RETRY_SECONDS, Busy
from planner.web.server import large_requests
from planner.web.server.deadline import Deadline, Overdue
from planner.web.server.limits import MAX_QUESTION_BYTES, body_length, try_later
from planner.web.server.refusals import refusal

WAIT_SECONDS = 15  # for a turn
HEALTH_SECONDS = 4  # for a turn, and again to run
STALL_SECONDS = 20  # in which no byte of a body comes
QUICK_BYTES = 16 * 2**10
SMALL_BYTES = 64 * 2**10  # YAML of this size is read in a tenth of a second
_MODEL_ROUTES = ("/model/", "/api/v1/plans/llm/")  # these may wait for the Hub
_CLUSTER_ROUTES = ("/api/v1/checks/", "/api/v1/inventories/", "/api/v1/clusters/", "/check/", "/clusters/")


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


class DispatchMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self._health, self._quick = ThreadPoolExecutor(1), ThreadPoolExecutor(4)
        self._models, self._files, self._large = ThreadPoolExecutor(4), ThreadPoolExecutor(2), ThreadPoolExecutor(1)
        # For requests that run or wait. Together they leave a quarter of gunicorn's threads to plans and /healthz.
        self._places = {
            self._files: _Room(ALL_THREADS // 2),
            self._models: _Room(ALL_THREADS // 8),
            self._large: _Room(ALL_THREADS // 8),
            self._quick: _Room(ALL_THREADS),
        }
        self._bodies = _Room(settings.MAX_FILE_BYTES)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "gunicorn.socket" not in request.META:  # another server's threads are its own to manage
            return self.get_response(request)
        if request.path == "/healthz":
            return self._probe(request)
        length, seconds = body_length(request), settings.REQUEST_SECONDS
        pool = self._pool(request, length)
        try:
            with self._places[pool].holding(), self._bodies.holding(length * (length > MAX_QUESTION_BYTES)):
                with _body(request, length) as body:
                    if pool is self._large:
                        return self._in_a_process(request, body)
                return self._in_a_thread(pool, request, WAIT_SECONDS, seconds)
        except UnreadablePostError:
            return refusal(request, 408, "upload_stalled", "The request broke off. Send it again.")
        except Busy:
            return try_later(request, 503, "busy", "Nodefit is busy with other requests like this one.", RETRY_SECONDS)
        except Overdue:
            cause = f"The request was stopped after {seconds} seconds (NODEFIT_REQUEST_SECONDS). Send less at once."
            return try_later(request, 503, "deadline", cause, seconds)
        except MemoryError:
            return refusal(request, 413, "too_large", OUT_OF_MEMORY)

    def _pool(self, request: HttpRequest, length: int) -> ThreadPoolExecutor:
        if length > SMALL_BYTES:
            return self._large
        if request.path.startswith(_MODEL_ROUTES):
            return self._models
        return self._files if length > QUICK_BYTES or request.path.startswith(_CLUSTER_ROUTES) else self._quick

    def _probe(self, request: HttpRequest) -> HttpResponse:
        try:
            return self._in_a_thread(self._health, request, HEALTH_SECONDS, HEALTH_SECONDS)
        except (Busy, Overdue):  # nothing else that it waits for takes so long
            return JsonResponse({"status": "down", "checks": {"database": "unreachable"}}, status=503)

    def _in_a_process(self, request: HttpRequest, body: BytesIO) -> HttpResponse:
        with suppress(Resolver404):
            request.resolver_match = resolve(request.path_info)  # for the metrics
        began = threading.Event()

        def work() -> HttpResponse:
            began.set()
            return large_requests.answer(request, body)

        return _begun(self._large.submit(work), began, WAIT_SECONDS).result()

    def _in_a_thread(self, pool: ThreadPoolExecutor, request: HttpRequest, wait: int, seconds: int) -> HttpResponse:
        began, deadline = threading.Event(), Deadline()

        def work() -> HttpResponse:
            began.set()
            close_old_connections()  # Django's own care of connections does not reach a pool's threads
            with connection.execute_wrapper(deadline.guard):
                return self.get_response(request)

        answer = _begun(pool.submit(copy_context().run, work), began, wait)
        try:
            return answer.result(seconds)
        except TimeoutError:
            if deadline.give_up():
                raise Overdue from None
        return answer.result()


def _begun(answer: Future[HttpResponse], began: threading.Event, wait: int) -> Future[HttpResponse]:
    if not began.wait(wait) and answer.cancel():
        raise Busy
    return answer


def _body(request: HttpRequest, length: int) -> BytesIO:
    """It is read before its turn, so that a slow sender holds no thread of a pool."""
    body = BytesIO()
    if length:
        client = request.META["gunicorn.socket"]
        client.settimeout(STALL_SECONDS)
        try:  # a short one stays with the request, for its view or for a refusal that hands the form back
            shutil.copyfileobj(BytesIO(request.body) if length <= MAX_QUESTION_BYTES else request, body)
        finally:
            client.settimeout(None)
    if body.tell() < length:
        raise UnreadablePostError
    body.seek(0)
    return body
