"""Plans, rankings and models over HTTP, against an empty view on the same server process."""

import json
import os
import random
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.figures import Figure, median_seconds
from planner.catalogue.store import current
from planner.services.plans.kubernetes import plan_kubernetes
from planner.services.plans.question import KubernetesQuestion
from planner.sizing.facts import HYPERPOD_TYPES

ROUNDS = 9
BATCH = 500
RANKINGS = 50


@contextmanager
def _server() -> Iterator[socket.socket]:
    """One gunicorn worker as `nodefit serve` runs it, with request logs, metrics and the rate limiter on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # gunicorn sets this on sockets that it opens itself. Without it, every answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "gunicorn", f"--bind=fd://{listener.fileno()}"]
        env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "benchmarks.settings",
            "NODEFIT_RATE_LIMIT": "100000000",
            "PROMETHEUS_MULTIPROC_DIR": os.environ["NODEFIT_DATA_DIR"],
        }
        options = ["--config=python:planner.gunicorn_config"]
        process = subprocess.Popen(
            [*command, *options], env=env, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL
        )
        try:
            with socket.create_connection(listener.getsockname()) as client:
                yield client
        finally:
            process.terminate()
            process.wait()


def _post(path: str, body: dict[str, object]) -> bytes:
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"{head}\r\n\r\n{text}".encode()


def _send(client: socket.socket, requests: list[bytes]) -> None:
    """A bare socket, so that the client's own time does not flatter the ratio."""
    for request in requests:
        client.sendall(request)
        received = client.recv(2**20)
        head = received[: received.index(b"\r\n\r\n") + 4]
        length = re.search(rb"Content-Length: (\d+)", head)
        if not head.startswith(b"HTTP/1.1 200") or not length:
            raise RuntimeError(received[:500])
        left = len(head) + int(length[1]) - len(received)
        while left > 0:
            left -= len(client.recv(2**20))


def _plans(count: int) -> list[dict[str, object]]:
    """All different, over every accelerator type and both policies. One in ten does not fit."""
    chance = random.Random(1)
    types = [found for found in current().types.values() if found.accelerator and found.accelerator.resource]
    plans: list[dict[str, object]] = []
    for number in range(count):
        hardware = chance.choice(types)
        prefix = "ml." if hardware.name in HYPERPOD_TYPES and chance.random() < 0.5 else ""
        devices = hardware.accelerator_count
        plans.append(
            {
                "instance_type": prefix + hardware.name,
                "accelerators": devices + 1 if number % 10 == 0 else chance.randint(1, devices),
                "memory": f"{1_000_000 + number}Ki",
                "replicas": chance.randint(1, 16),
            }
        )
    return plans


def measure() -> list[Figure]:
    bodies = _plans(BATCH * (ROUNDS + 1))
    plans = [_post("/api/v1/plans/kubernetes/", body) for body in bodies]
    batches = iter([plans[start : start + BATCH] for start in range(0, len(plans), BATCH)])
    rankings = [_post("/api/v1/rankings/", {"accelerators": 1, "replicas": n + 1}) for n in range(RANKINGS)]
    models = {
        task: [_post("/api/v1/plans/llm/", {"llm": "llama-3.1-70b", length: 4096 + n}) for n in range(RANKINGS)]
        for task, length in (("serve", "context"), ("train", "sequence"))
    }
    traffic = ({"llm": "llama-3.1-70b", "context": 8192 + n, "requests_per_second": 5 + n} for n in range(RANKINGS))
    models["meet a traffic target with"] = [_post("/api/v1/plans/llm/", body) for body in traffic]
    with _server() as client:
        seconds = median_seconds(
            {
                "empty": lambda: _send(client, [b"GET /empty/ HTTP/1.1\r\nHost: localhost\r\n\r\n"] * BATCH),
                "plan": lambda: _send(client, next(batches)),
                "ranking": lambda: _send(client, rankings),
                **{task: partial(_send, client, requests) for task, requests in models.items()},
            },
            ROUNDS,
        )
    empty, plan, ranking = seconds["empty"] / BATCH, seconds["plan"] / BATCH, seconds["ranking"] / RANKINGS
    with CaptureQueriesContext(connection) as queries:
        for body in bodies[:100]:
            plan_kubernetes(KubernetesQuestion.read(body))
    rates = f"{1 / plan:.0f} against {1 / empty:.0f} a second"
    return [
        Figure("Plans a second, over an empty view's", empty / plan, 1 / 3, rates, at_least=True),
        Figure("SQL queries for a warm plan", len(queries) / 100, 1, "mean of 100 plans"),
        Figure("A ranking, in plans", ranking / plan, 25, f"{ranking * 1000:.1f} ms against {plan * 1000:.2f} ms"),
        *(
            Figure(
                f"Layouts to {task} a 70B model, in plans",
                took / plan,
                25 if task == "train" else 15,
                f"{took * 1000:.1f} ms",
            )
            for task, took in ((task, seconds[task] / RANKINGS) for task in models)
        ),
    ]
