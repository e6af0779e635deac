import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from planner.web.lanes import Full, Lane, Overdue

LONG, SHORT = 60, 0.3  # seconds; only a failing test waits for the first


@contextmanager
def occupied(lane):
    began, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(lane.run, lambda: began.set() or release.wait(), LONG, LONG)
        began.wait()
        try:
            yield
        finally:
            release.set()
        assert holder.result()


def test_work_gives_its_result_or_its_own_error():
    lane = Lane(1, 1)
    assert lane.run(lambda: 7, LONG, LONG) == 7

    def times_out():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        lane.run(times_out, LONG, LONG)


@pytest.mark.parametrize(
    ("places", "wait"), [pytest.param(1, LONG, id="no place to wait"), pytest.param(2, SHORT, id="no turn in time")]
)
def test_work_that_is_turned_away_never_runs(places, wait):
    lane, ran = Lane(1, places), []
    with occupied(lane), pytest.raises(Full):
        lane.run(lambda: ran.append(1), wait, LONG)
    assert lane.run(lambda: ran, LONG, LONG) == []


def test_overdue_work_is_stopped_even_if_it_catches_errors_and_its_thread_serves_on():
    lane, given_up = Lane(1, 1), threading.Event()

    def endless():
        while not given_up.is_set():
            with suppress(Exception):
                sum(range(1000))

    try:
        with pytest.raises(Overdue):
            lane.run(endless, LONG, 1)
        assert lane.run(lambda: 7, LONG, LONG) == 7
    finally:
        given_up.set()
