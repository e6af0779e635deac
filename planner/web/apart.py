"""Answers large requests in a process of its own, which the first of them starts.

Decoding and searching a long text keep Python's interpreter for seconds, and no thread of that process runs meanwhile.
A process can also be given less of the CPU, be ended at any point, and run out of memory alone.
"""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from typing import Any

import django
from django.conf import settings
from django.core.handlers.wsgi import LimitedStream, WSGIHandler, WSGIRequest, get_script_name
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse
from django.urls import reverse, set_script_prefix

from planner.connections import ANSWER_SECONDS, drop_if_closed, limit_waits
from planner.web.lanes import Overdue

NICENESS = 5  # a quarter of a busy core
PIECE = 2**20  # bytes of a body that are copied at once
_LAST_DONE = "planner.web.dispatch.DispatchMiddleware"


class Apart:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._idle: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def answer(self, request: HttpRequest, body: deque[bytes]) -> HttpResponse:
        """Raises Overdue or MemoryError where the process ended for that."""
        environ = {key: value for key, value in request.META.items() if isinstance(value, str)}
        (process, link), self._idle = self._ready(), None
        try:
            with suppress(ConnectionError, EOFError, pickle.UnpicklingError), link.makefile("rb") as answers:
                link.sendall(pickle.dumps(environ))
                while body:
                    link.sendall(body.popleft())
                status, headers, cookies, content = pickle.load(answers)
                response = HttpResponse(content, status=status, headers=headers)
                response.cookies = cookies
                self._idle = process, link
                return response
        finally:
            if self._idle is None:
                link.close()
        if (ending := -process.wait()) == signal.SIGALRM:
            raise Overdue
        raise MemoryError if ending == signal.SIGKILL else ChildProcessError(f"It ended with the status {-ending}.")

    def _ready(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        if self._idle and self._idle[0].poll() is None:
            return self._idle
        ours, theirs = socket.socketpair()
        with theirs:
            return subprocess.Popen([sys.executable, "-m", __name__], stdin=theirs.fileno()), ours


def _serve(link: socket.socket) -> None:
    """Until the server's process closes the link, or ends."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # so that a request under way is still answered
        signal.signal(stop, signal.SIG_IGN)
    django.setup()
    settings.MIDDLEWARE = settings.MIDDLEWARE[settings.MIDDLEWARE.index(_LAST_DONE) + 1 :]
    handler = WSGIHandler()
    reverse("healthz")  # imports the views
    limit_waits(ANSWER_SECONDS)
    gc.freeze()
    os.nice(NICENESS)
    with suppress(ConnectionError, EOFError), link.makefile("rb") as requests:
        while True:
            environ = pickle.load(requests)
            signal.alarm(settings.REQUEST_SECONDS)
            answer = _answer(handler, environ, requests)
            signal.alarm(0)
            link.sendall(answer)
            gc.collect()  # a request and its answer refer to each other, so only this frees its text


def _answer(handler: WSGIHandler, environ: dict[str, Any], requests: Any) -> bytes:
    body = LimitedStream(requests, int(environ["CONTENT_LENGTH"]))
    set_script_prefix(get_script_name(environ))
    drop_if_closed()
    response: Any = handler.get_response(WSGIRequest({**environ, "wsgi.input": body}))
    close_old_connections()
    while body.read(PIECE):
        pass
    return pickle.dumps((response.status_code, dict(response.headers), response.cookies, b"".join(response)))


if __name__ == "__main__":
    _serve(socket.socket(fileno=os.dup(sys.stdin.fileno())))
