"""What `make load` sends beside its ordinary clients: heavy checks, oversized uploads, and probes of /healthz."""

import itertools
import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import requests

from benchmarks import node_lists

CHECKS = 12
TIMEOUT = 120  # seconds
PAUSE = 1  # seconds between a sender's requests, unless the answer has Retry-After
_POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers: [{name: a, image: a}]\n"


@dataclass
class Sent:
    checks: Counter[int] = field(default_factory=Counter)
    uploads: Counter[int] = field(default_factory=Counter)
    probes: Counter[int] = field(default_factory=Counter)
    slowest_probe: float = 0

    @property
    def as_promised(self) -> bool:
        checked = self.checks[200] > 0 and set(self.checks) <= {200, 503}
        return checked and self.uploads[413] > 0 and set(self.uploads) <= {413, 503} and set(self.probes) == {200}

    def __str__(self) -> str:
        probes = f"/healthz {dict(self.probes)}, slowest {self.slowest_probe:.2f} s"
        return f"heavy checks {dict(self.checks)}; oversized uploads {dict(self.uploads)}; {probes}"


def _posts(url: str, bodies: Iterable[bytes], ended: threading.Event) -> Counter[int]:
    statuses: Counter[int] = Counter()
    for body in itertools.cycle(bodies):
        headers = {"Content-Type": "application/json"}
        response = requests.post(f"{url}/api/v1/checks/", body, headers=headers, timeout=TIMEOUT)
        statuses[response.status_code] += 1
        if ended.wait(int(response.headers["Retry-After"]) if response.status_code == 503 else PAUSE):
            break
    return statuses


def _probe(url: str, sent: Sent, ended: threading.Event) -> None:
    while not ended.wait(PAUSE / 4):
        response = requests.get(f"{url}/healthz", timeout=TIMEOUT)
        sent.probes[response.status_code] += 1
        sent.slowest_probe = max(sent.slowest_probe, response.elapsed.total_seconds())


@contextmanager
def sending(url: str) -> Iterator[Sent]:
    """Checks on 5,000 nodes, as YAML and as JSON. The uploads are past a manifest's limit, and past a request's."""
    sent, ended, nodes = Sent(), threading.Event(), node_lists.as_json(5000)
    checks = [json.dumps({"text": _POD, "inventory": each}).encode() for each in (node_lists.as_yaml(5000), nodes)]
    uploads = [json.dumps({"text": nodes * times}).encode() for times in (6, 7)]
    with ThreadPoolExecutor(CHECKS + 2) as pool:
        uploader, prober = pool.submit(_posts, url, uploads, ended), pool.submit(_probe, url, sent, ended)
        ended.wait(PAUSE / 10)  # so that one upload is let in and read, however many checks follow
        checkers = [pool.submit(_posts, url, [checks[number % 2]], ended) for number in range(CHECKS)]
        try:
            yield sent
        finally:
            ended.set()
        prober.result()
        sent.uploads = uploader.result()
        sent.checks = sum((each.result() for each in checkers), Counter[int]())
