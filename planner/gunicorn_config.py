"""gunicorn's settings and hooks, for `nodefit serve`."""

import os
import shutil
import time
from contextlib import suppress
from typing import Any

from planner.catalogue.settings import number

OWN_METRICS_DIR = "_NODEFIT_METRICS_DIR"  # the variable in which `serve` names a folder that it made
_DISCARD_SECONDS = 20
_PAUSE_SECONDS = 2

wsgi_app = "planner.wsgi"
control_socket_disable = True
threads = 96  # made only as needed; most wait for their turn, or for a slow sender
worker_connections = 900  # with the database's and the log, fewer than the usual limit of 1,024 open files
# Longer than proxies keep an idle connection (Caddy 120, nginx and AWS's load balancers 60). If the server closed
# first, a POST sent at that moment would get a 502.
keepalive = 130
graceful_timeout = number("NODEFIT_REQUEST_SECONDS", 60) + 20  # on SIGTERM: for a request's turn, and then its work
limit_request_line = 8190  # the most that gunicorn allows


def post_request(worker: Any, request: Any, environ: dict[str, Any], response: Any) -> None:
    """Throws away the body of a refused request. Most clients send it all before they read the refusal."""
    if response is None or (response.status_code or 0) < 400:
        return
    client, end = environ["gunicorn.socket"], time.monotonic() + _DISCARD_SECONDS
    with suppress(OSError, MemoryError):
        client.settimeout(_PAUSE_SECONDS)
        while request.body.read(2**20) and time.monotonic() < end:
            pass


def on_exit(server: Any) -> None:
    if folder := os.environ.get(OWN_METRICS_DIR):
        shutil.rmtree(folder, ignore_errors=True)
