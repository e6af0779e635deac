"""Answers large requests in a process of their own, which the first of them starts.

Parsing a long text keeps Python's interpreter for seconds, and no other thread of that process runs meanwhile. A
process can also be given less of the CPU, be killed at its deadline, and run out of memory alone.
"""

import gc
import multiprocessing
import os
import signal
from functools import cache
from io import BytesIO
from typing import Any

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest, get_script_name
from django.db import close_old_connections
from django.db.backends.signals import connection_created
from django.http import HttpRequest, HttpResponse
from django.urls import reverse, set_script_prefix
from pebble import ProcessExpired, ProcessPool

from planner.web.server.deadline import Overdue, alarm, limit_statements

NICENESS = 5  # a quarter of a busy core
SAVE_SECONDS = 120  # past the deadline, after which even a request that has begun to save is killed
_LAST_DONE = "planner.web.server.dispatch.DispatchMiddleware"


def answer(request: HttpRequest, body: BytesIO) -> HttpResponse:
    """For one thread at a time. Raises Overdue or MemoryError where the process was killed for that."""
    if not _pool().active:
        _pool.cache_clear()
    environ = {key: value for key, value in request.META.items() if isinstance(value, str)}
    task = _pool().schedule(_answer, (environ, body), timeout=settings.REQUEST_SECONDS + SAVE_SECONDS)
    try:
        status, headers, cookies, content = task.result()
    except ProcessExpired as ending:
        if ending.exitcode == -signal.SIGALRM:
            raise Overdue from None
        raise MemoryError if ending.exitcode == -signal.SIGKILL else ending from None
    response = HttpResponse(content, status=status, headers=headers)
    response.cookies = cookies
    return response


@cache
def _pool() -> ProcessPool:
    return ProcessPool(1, initializer=_handler, context=multiprocessing.get_context("spawn"))


@cache
def _handler() -> WSGIHandler:
    """With the middleware that the server's process has not run."""
    django.setup()
    settings.MIDDLEWARE = settings.MIDDLEWARE[settings.MIDDLEWARE.index(_LAST_DONE) + 1 :]
    connection_created.connect(limit_statements)
    reverse("healthz")  # imports the views
    gc.freeze()
    os.nice(NICENESS)
    return WSGIHandler()


def _answer(environ: dict[str, Any], body: BytesIO) -> tuple[Any, ...]:
    on_term = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals every process, and this is under way
    set_script_prefix(get_script_name(environ))
    close_old_connections()
    try:
        with body, alarm():
            response: Any = _handler().get_response(WSGIRequest({**environ, "wsgi.input": body}))
        return response.status_code, dict(response.headers), response.cookies, b"".join(response)
    finally:
        response = None
        gc.collect()  # a request and its answer refer to each other, so only this frees its text
        signal.signal(signal.SIGTERM, on_term)
