"""Advice from ten times the jobs, and the page of a cluster that was pushed every five minutes for a year."""

import json
import random
import tracemalloc
from datetime import datetime, timedelta
from functools import partial
from itertools import count

from django.contrib.auth.models import User
from django.test import Client, override_settings
from django.utils import timezone

from benchmarks import node_lists
from benchmarks.figures import Figure, median_seconds
from planner.clusters import history
from planner.clusters.models import HistoryRow
from planner.formats.sacct.table import COLUMNS
from planner.services.access import Caller
from planner.services.clusters.saving import NewCluster, save_cluster
from planner.services.usage import UsageQuestion, usage

SMALL, LARGE = 10_000, 100_000  # jobs
GROWTH = 12
PLANS = 20
PAGES = {
    "as it opens": ("", 20),
    "showing the whole year": ("?days=365", 40),
}  # each with the most plans that it may cost
NAMESPACES, NODES = 20, 8


def _sacct(jobs: int) -> str:
    """A workload for each 20 jobs. Each job has a batch step and one of srun."""
    chance, lines = random.Random(1), [COLUMNS.replace(",", "|")]
    for number in range(jobs):
        kind = chance.randrange(jobs // 20)
        gpus, start = 1 + kind % 4, datetime(2026, 11, 1) + timedelta(seconds=chance.randrange(30 * 86400))
        elapsed, memory = f"{chance.randrange(1, 24):02}:{chance.randrange(60):02}:00", chance.randrange(10**6, 10**7)
        shared = f"gpu-dy-g512xlarge-{number % 500}|COMPLETED|{start.isoformat()}||{elapsed}|1"
        held = f"cpu={12 * gpus},gres/gpu={gpus},mem={(30 + kind % 15) * gpus}G,node=1|{elapsed}"
        used = f"gres/gpumem={chance.randrange(20_000)}M,gres/gpuutil={chance.randrange(100)},mem={memory}K"
        lines.append(f"{number}|job{kind}|user{kind % 50}|gpu|{shared}||{held}|||")
        lines.append(f"{number}.batch|batch|||{shared}|1|{held}|9000K|mem=9000K|mem=9000K")
        lines.append(f"{number}.0|python|||{shared}|1|{held}|{memory}K|{used}|{used}")
    return "\n".join(lines)


def _peak_mib(question: UsageQuestion) -> float:
    tracemalloc.start()
    usage(question)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _advice() -> list[Figure]:
    questions = {"small": UsageQuestion(text=_sacct(SMALL)), "large": UsageQuestion(text=_sacct(LARGE))}
    seconds = median_seconds({name: partial(usage, each) for name, each in questions.items()}, 3)
    peaks = {name: _peak_mib(each) for name, each in questions.items()}
    name = f"Advice from sacct, from {SMALL:,} to {LARGE:,} jobs"
    return [
        Figure(f"{name}: {what}", found["large"] / found["small"], GROWTH, f"up to {found['large']:.3g} {unit}")
        for what, found, unit in (("time", seconds, "s"), ("memory", peaks, "MiB"))
    ]


def _totals(chance: random.Random) -> history.Totals:
    types = {name: [chance.random() * 9 for _ in history.FIGURES] for name in ("g5.12xlarge", "p4d.24xlarge")}
    return types, {f"team-{team}": (chance.random(), chance.random()) for team in range(NAMESPACES)}


@override_settings(ALLOWED_HOSTS=["testserver"], RATE_LIMIT=0)
def _history() -> list[Figure]:
    user, client, chance = User.objects.create_user("historian"), Client(), random.Random(1)
    cluster = save_cluster(NewCluster(name="history", text=node_lists.as_json(NODES)), Caller.of(user))
    now, pushes = timezone.now(), 365 * 288
    for day in range(365, 0, -1):  # a push thins as it goes, which leaves the same rows as this
        HistoryRow.objects.bulk_create(
            history.new_row(cluster.id, now - timedelta(days=day, minutes=-5 * push), 300, 0, *_totals(chance))
            for push in range(288)
        )
        history.thin_all(now - timedelta(days=day - 1))
    client.force_login(user)
    sizes, anonymous = count(10**6), Client()

    def page(query: str) -> None:
        if 'id="history"' not in client.get(f"/clusters/{cluster.id}/{query}").text:
            raise RuntimeError("The page has no history.")

    def plans() -> None:
        for _ in range(PLANS):
            body = json.dumps({"instance_type": "g5.12xlarge", "accelerators": 2, "memory": f"{next(sizes)}Ki"})
            if anonymous.post("/api/v1/plans/kubernetes/", body, "application/json").status_code != 200:
                raise RuntimeError("A plan failed.")

    pages = {name: partial(page, query) for name, (query, _) in PAGES.items()}
    seconds = median_seconds({"plans": plans, **pages}, 15)
    plan, rows = seconds["plans"] / PLANS, HistoryRow.objects.filter(cluster=cluster).count()
    return [
        Figure(
            f"A cluster's page after a year of pushes, {name}, in plans",
            seconds[name] / plan,
            PAGES[name][1],
            f"{seconds[name] * 1000:.0f} ms against {plan * 1000:.1f}; {pushes:,} pushes are {rows} rows",
        )
        for name in pages
    ]


def measure() -> list[Figure]:
    return [*_advice(), *_history()]
