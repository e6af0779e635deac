"""One run per region at a time, and none that never ends."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from planner.catalogue import store, tasks
from planner.catalogue.models import Refresh, RegionRun
from planner.catalogue.refresh import runs, starting
from planner.services.catalogue import refreshes
from tests.catalogue.refreshing import finished
from tests.servers import wait_for

LONG_AGO = timezone.now() - timedelta(hours=1)


def queue(*regions, on_workers=True, **fields):
    refresh = Refresh(trigger="api", on_workers=on_workers, **fields)
    return refresh, starting.record(refresh, regions)


def join_background():
    for thread in threading.enumerate():
        if thread.name == "refresh":
            thread.join()


def test_of_many_starts_at_once_only_one_gets_the_region(transactional_db, aws):
    hold, together = aws.hold("DescribeInstanceTypes"), threading.Barrier(8)

    def start(_):
        together.wait()
        try:
            return starting.start("api").pk
        except starting.AlreadyRunning:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(together.parties) as pool:
        (winner,) = filter(None, pool.map(start, range(together.parties)))
    hold.release.set()
    assert finished(winner).state == "succeeded"
    assert Refresh.objects.count() == len(aws.calls_to("DescribeSubnets")) == 1


def test_a_busy_region_does_not_hold_up_the_others(db):
    queue("us-east-1")
    second, _ = queue("us-east-1", "us-west-2")
    assert {run.region: run.state for run in second.runs.all()} == {"us-east-1": "skipped", "us-west-2": "queued"}


def test_a_task_delivered_twice_runs_once(transactional_db, aws, region):
    hold = aws.hold("DescribeInstanceTypes")
    refresh = starting.start("api")
    assert hold.reached.wait(60)
    run_id = refresh.runs.get().pk
    tasks.refresh_region(run_id)  # while it runs
    hold.release.set()
    report = finished(refresh.pk)
    tasks.refresh_region(run_id)  # and after
    assert len(aws.calls_to("DescribeSubnets")) == 1
    assert refreshes.report(refresh.pk) == report


def test_a_run_that_has_gone_silent_fails_and_frees_its_region(db, region):
    lost, (run_id,) = queue(region)
    runs.claim(run_id)
    RegionRun.objects.update(heartbeat_at=LONG_AGO)
    assert queue(region)[1]
    report = refreshes.report(lost.pk)
    assert (report.state, [error.code for error in report.errors]) == ("failed", ["worker_lost"])


@pytest.mark.long
def test_a_slow_call_is_not_taken_for_a_dead_worker(transactional_db, aws, settings):
    settings.REFRESH_LEASE_SECONDS = 2
    hold = aws.hold("DescribeInstanceTypes")
    refresh = starting.start("api", parts=["instance_types"])
    assert hold.reached.wait(60)
    wait_for(lambda: (run := refresh.runs.get()).heartbeat_at - run.started_at > timedelta(seconds=2))
    hold.release.set()
    assert finished(refresh.pk).state == "succeeded"


def test_a_run_given_up_for_lost_stores_nothing_if_it_wakes(transactional_db, aws):
    hold = aws.hold("DescribeInstanceTypes")
    refresh = starting.start("api")
    assert hold.reached.wait(60)
    runs.fail(refresh.runs.all(), runs.WORKER_LOST)
    hold.release.set()
    join_background()
    assert "z1.1xlarge" not in store.current().types
    assert refreshes.report(refresh.pk).state == "failed"
    assert not aws.calls_to("DescribeSubnets")


@pytest.mark.parametrize(("on_workers", "code"), [(True, "no_worker"), (False, "worker_lost")])
def test_a_run_that_nothing_takes_fails_and_a_late_task_leaves_it_so(db, aws, region, on_workers, code):
    refresh, (run_id,) = queue(region, on_workers=on_workers, created_at=LONG_AGO)
    assert [error.code for error in refreshes.report(refresh.pk).errors] == [code]
    tasks.refresh_region(run_id)
    assert not aws.calls


def test_a_run_may_wait_its_turn_while_workers_are_busy(db):
    refresh, (first, _) = queue("us-east-1", "us-west-2", created_at=LONG_AGO)
    runs.claim(first)
    assert [run.state for run in refreshes.report(refresh.pk).runs] == ["running", "queued"]


def test_old_refreshes_are_dropped(refresh, monkeypatch):
    monkeypatch.setattr(starting, "REFRESHES_KEPT", 2)
    for _ in range(3):
        refresh("zones")
    assert Refresh.objects.count() == 2


def test_the_schedule_refreshes_every_enabled_region(transactional_db, aws, settings):
    settings.CATALOGUE_REGIONS = ["mx-central-1", "ap-east-2"]
    tasks.scheduled_refresh()
    report = finished(Refresh.objects.get().pk)
    assert (report.trigger, report.state, report.regions) == ("schedule", "succeeded", ("ap-east-2", "mx-central-1"))
