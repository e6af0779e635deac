"""64 clients on SQLite and on PostgreSQL, while refreshes keep replacing the catalogue: a minute alone, and a minute
beside 12 heavy checks and an oversized upload.

Each refresh gives every type the same new GPU memory and price, so a mixed catalogue shows as two values in one answer.
Exits 1 on any error status for the 64, on a mix, or if the heavy requests make the slowest plan 3 times slower.
`python -m benchmarks.load SECONDS` changes the length.
"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import requests

from benchmarks import heavy
from tests.fake_aws import FakeAws, instance_type
from tests.servers import environment, fake_aws, nodefit_server, postgres
from tests.tokens import staff_token

CLIENTS = 64
TYPES = 200
REGION = "mx-central-1"  # the snapshot lacks it, so these types are all that it offers
TIMEOUT = 60  # seconds
MOST_SLOWDOWN = 3


@dataclass
class Tally:
    statuses: Counter[int] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    slowest_plan: float = 0
    generations: set[int] = field(default_factory=set)
    mixed: int = 0


def _refresh(url: str, token: str, aws: FakeAws, generation: int) -> str:
    gpu = {"Name": "Z100", "Manufacturer": "NVIDIA", "Count": 4, "MemoryInfo": {"SizeInMiB": generation}}
    aws.offer([instance_type(f"z1.{n}xlarge", GpuInfo={"Gpus": [gpu]}) for n in range(TYPES)], usd=str(generation))
    headers = {"Authorization": f"Token {token}"}
    response = requests.post(f"{url}/api/v1/refreshes/", json={}, headers=headers, timeout=TIMEOUT)
    while response.raise_for_status() or not response.json()["finished_at"]:
        time.sleep(0.2)
        response = requests.get(response.json()["url"], headers=headers, timeout=TIMEOUT)
    return str(response.json()["state"])


def _figures(answer: dict[str, Any]) -> tuple[set[int], set[str]]:
    """The GPU memories and the prices in a ranking."""
    rows = answer["results"]
    return {row["accelerator_memory_mib"] for row in rows}, {row["cost"]["on_demand"]["node"] for row in rows}


def _client(url: str, token: str, number: int, deadline: float) -> Tally:
    tally, session = Tally(), requests.Session()
    for turn in itertools.count(number):
        job = {"instance_type": f"z1.{turn % TYPES}xlarge", "accelerators": turn % 4 + 1}
        method, path, body = (
            ("POST", "/api/v1/rankings/", {"model": "Z100"}),
            *[("POST", "/api/v1/plans/kubernetes/", job)] * 4,
            ("POST", "/api/v1/plans/slurm-job/", job),
            ("GET", "/api/v1/instance-types/?search=z1&page_size=20", None),
            ("POST", "/api/v1/saved-plans/", {"name": f"{number}-{turn}", "request": job}),
        )[turn % 8]
        if (began := time.monotonic()) > deadline:
            break
        headers = {"Authorization": f"Token {token}"} if "saved" in path else {}
        response = session.request(method, url + path, json=body, headers=headers, timeout=TIMEOUT)
        tally.seconds.append(time.monotonic() - began)
        if "/plans/" in path:
            tally.slowest_plan = max(tally.slowest_plan, tally.seconds[-1])
        tally.statuses[response.status_code] += 1
        if "rankings" in path and response.ok:
            memories, prices = _figures(response.json())
            tally.generations |= memories
            tally.mixed += len(memories) != 1 or len(prices) != 1 or len(response.json()["results"]) != TYPES
    return tally


def _phase(name: str, url: str, token: str, refresh: Callable[[], str], seconds: float) -> tuple[bool, float]:
    """Whether every answer was right, and the slowest plan."""
    deadline, states = time.monotonic() + seconds, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_client, url, token, number, deadline) for number in range(CLIENTS)]
        while time.monotonic() < deadline:
            states.append(refresh())
        tallies = [client.result() for client in clients]
    statuses = sum((tally.statuses for tally in tallies), Counter[int]())
    waits = sorted(wait for tally in tallies for wait in tally.seconds)
    seen, mixed = set().union(*(tally.generations for tally in tallies)), sum(tally.mixed for tally in tallies)
    slowest_plan = max(tally.slowest_plan for tally in tallies)
    print(
        f"{name}: answers {dict(statuses)}; median {waits[len(waits) // 2]:.2f} s, slowest {waits[-1]:.2f} s, "
        f"slowest plan {slowest_plan:.2f} s; refreshes {dict(Counter(states))}; {len(seen)} catalogues seen; "
        f"{mixed} mixed answers"
    )
    return set(statuses) <= {200, 201} and not mixed and len(seen) > 1 and set(states) == {"succeeded"}, slowest_plan


def run(name: str, database_url: str, seconds: float) -> bool:
    with tempfile.TemporaryDirectory() as folder, fake_aws() as aws:
        aws.page_size = 100
        env = environment(folder, DATABASE_URL=database_url, AWS_ENDPOINT_URL=aws.url, NODEFIT_REGIONS=REGION)
        token, generations = staff_token(env), itertools.count(1)
        with nodefit_server(env) as server:

            def refresh() -> str:
                return _refresh(server.url, token, aws, next(generations))

            refresh()
            _phase(f"{name}, warming up", server.url, token, refresh, 3)  # or a first plan would flatter the ratio
            right_alone, alone = _phase(name, server.url, token, refresh, seconds)
            with heavy.sending(server.url) as sent:
                right_beside, beside = _phase(f"{name}, beside heavy requests", server.url, token, refresh, seconds)
    print(f"{name}: {sent}; the slowest plan took {beside / alone:.2f} times as long (at most {MOST_SLOWDOWN})")
    return right_alone and right_beside and sent.as_promised and beside <= MOST_SLOWDOWN * alone


if __name__ == "__main__":
    length = float(sys.argv[1]) if len(sys.argv) > 1 else 60
    with postgres() as database:
        passed = [run("SQLite", "", length), run("PostgreSQL", database.url, length)]
    sys.exit(not all(passed))
