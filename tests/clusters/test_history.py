"""Each push adds to a cluster's history, and time with no push stays unknown."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from planner.clusters import history
from planner.clusters.models import HistoryRow
from planner.clusters.tasks import thin_history
from tests.clusters.samples import GPU, listing, node, running
from tests.conftest import ROOT
from tests.usage.samples import price

G5, NODES = price("g5.12xlarge"), listing(node("a"), node("b"))
FIRST = datetime(2026, 11, 30, 22, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def clock(monkeypatch, mine):
    now = [FIRST]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return lambda later: now.__setitem__(0, FIRST + later)


def pods(**gpus):
    own = [running("a", {GPU: count}) for count in gpus.values()]
    for pod, namespace in zip(own, gpus, strict=True):
        pod["metadata"] = {**pod["metadata"], "namespace": namespace}
    return listing(*own)


def test_a_push_counts_until_the_next_and_for_an_hour_at_most(clock, mine, save):
    url = f"/api/v1/clusters/{save(text=NODES, pods=pods(vision=3, speech=1))['id']}/"
    clock(30 * MINUTE)
    mine.patch(url, {"pods": pods(vision=2)})
    clock(2 * DAY)
    mine.patch(url, {"name": "renamed"})
    mine.patch(url, {"pods": pods(vision=4)})
    clock(2 * DAY + 15 * MINUTE)

    answer = mine.get(f"{url}history/").json()
    total, idle = answer["total"], 4 * 0.5 + 6 * 1 + 4 * 0.25
    assert (answer["known_hours"], total["held_accelerator_hours"], total["idle_accelerator_hours"]) == (1.75, 5, idle)
    assert float(total["idle_cost"]) == pytest.approx(idle * G5 / 4, abs=0.01)
    assert answer["by_type"] == {"g5.12xlarge": total}
    assert {name: own["held_accelerator_hours"] for name, own in answer["by_owner"].items()} == {
        "vision": 4.5,
        "speech": 0.5,
    }
    assert [(each["known_hours"], each["idle"]) for each in answer["points"][-3:]] == [
        (1.5, 5.33),
        (0, None),
        (0.25, 4),
    ]
    assert [(each["month"], each["known_hours"]) for each in answer["months"]] == [("2026-12", 0.25), ("2026-11", 1.5)]
    november = mine.get(f"{url}history/?month=2026-11").json()
    assert (november["unknown_hours"], november["total"]["idle_accelerator_hours"]) == (720 - 1.5, 8)
    assert mine.get(f"{url}history/?month=november").json()["errors"][0]["attr"] == "month"


def test_a_push_that_does_not_say_what_runs_adds_nothing(clock, mine, save):
    url = f"/api/v1/clusters/{save(text=NODES)['id']}/"
    assert mine.get(f"{url}history/").json()["months"] == []
    mine.patch(url, {"pods": pods(vision=1)})
    clock(15 * MINUTE)
    mine.patch(url, {"text": NODES})  # its pods are kept, but they are old
    clock(HOUR)
    assert mine.get(f"{url}history/").json()["known_hours"] == 0.25


@pytest.mark.parametrize("name", ["tests/cases/faults/mig-nodes.json", "examples/slurm-site.txt"])
def test_an_hour_of_history_costs_what_the_page_says_an_hour_does(clock, mine, save, name):
    cluster = save(text=(ROOT / name).read_text())
    clock(HOUR)
    answer = mine.get(f"/api/v1/clusters/{cluster['id']}/history/").json()
    assert float(answer["total"]["idle_cost"]) == pytest.approx(float(cluster["idle_cost"]["hourly"]), abs=0.01)
    held = sum(each["held_accelerator_hours"] for each in answer["by_owner"].values())
    assert held == pytest.approx(answer["total"]["held_accelerator_hours"]) != 0


def test_a_slurm_cluster_shows_its_accounts(mine, save):
    cluster = save(text=(ROOT / "examples/slurm-site.txt").read_text())
    assert sum(each["gpus"] for each in cluster["accounts"]) == cluster["accelerators"]["in_use"]
    assert "Use by account" in mine.get(f"/clusters/{cluster['id']}/").content.decode()


def test_thinning_keeps_the_totals(clock, mine, save):
    key = save()["id"]
    for number in range(24 * 3):  # a day of pushes, 20 minutes apart
        parts = {"g5.12xlarge": (number % 8, 8 - number % 8, 1, number, 0)}, {"vision": (number % 8, 1)}
        history.add_push(key, FIRST + 20 * number * MINUTE, parts)

    def after(days):
        clock(days * DAY)
        thin_history()
        mine.force_login(mine.user)
        answer = mine.get(f"/api/v1/clusters/{key}/history/").json()
        return HistoryRow.objects.count(), [answer[name] for name in ("total", "by_type", "by_owner", "known_hours")]

    mine.user = HistoryRow.objects.first().cluster.owner
    clock(DAY + HOUR)
    (hourly, first), (daily, second) = after(3), after(10)
    assert (hourly, daily, first) == (24, 2, second)
    assert float(first[0]["idle_cost"]) == pytest.approx(sum(range(71)) / 3 + 71, abs=0.01)
    assert after(1200)[0] == 0


def test_the_csv_has_each_part_and_leaves_unknown_time_empty(clock, mine, save):
    key = save(name="=research", text=NODES, pods=pods(vision=3))["id"]
    clock(DAY)
    rows = list(csv.reader(io.StringIO(mine.get(f"/clusters/{key}/history.csv?days=7").content.decode())))
    assert [row[1:6] for row in rows if row[0] == "2026-11-30 22:00"] == [
        ["1.0", "cluster", "'=research", "3.0", "5.0"],
        ["1.0", "type", "g5.12xlarge", "3.0", "5.0"],
        ["1.0", "namespace", "vision", "3.0", "0.0"],
    ]
    assert rows[-1][1:] == ["0", "cluster", "'=research", "", "", "", "", ""]
