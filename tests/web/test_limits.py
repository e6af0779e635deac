import runpy
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction

from planner import gunicorn_config
from planner.outages import Busy
from planner.web.server import deadline, dispatch
from tests.servers import PATIENCE_SECONDS, wait_for

PLAN = "/api/v1/plans/kubernetes/"
JOB = {"instance_type": "g5.xlarge"}


@pytest.mark.standalone
def test_a_script_may_ask_for_1200_plans_under_the_default_limit(api, settings):
    from planner.settings import DEFAULT_RATE_LIMIT

    settings.RATE_LIMIT = DEFAULT_RATE_LIMIT
    assert {api.post(PLAN, JOB).status_code for _ in range(1200)} == {200}


def test_past_the_rate_comes_a_429_for_that_client_alone(api, settings):
    settings.RATE_LIMIT = 2
    *allowed, refused = (api.post(PLAN, JOB) for _ in range(3))
    assert [response.status_code for response in (*allowed, refused)] == [200, 200, 429]
    assert 0 < int(refused["Retry-After"]) <= 61
    assert refused.json()["errors"][0]["code"] == "throttled"
    assert api.post(PLAN, JOB, REMOTE_ADDR="127.0.0.2").status_code == 200
    assert api.get("/healthz").status_code == 200


@pytest.mark.parametrize(("proxies", "status"), [(0, 429), (1, 200)])
def test_a_forwarded_address_counts_only_behind_a_declared_proxy(api, settings, proxies, status):
    settings.RATE_LIMIT, settings.PROXY_COUNT = 1, proxies
    api.post(PLAN, JOB, HTTP_X_FORWARDED_FOR="127.0.0.9, 127.0.0.2")
    assert api.post(PLAN, JOB, HTTP_X_FORWARDED_FOR="127.0.0.9, 127.0.0.3").status_code == status


def test_a_body_past_its_routes_size_is_a_413(api, settings):
    assert api.post(PLAN, {"instance_type": "x" * 2**20}).status_code == 413
    settings.MAX_FILE_BYTES = 2**21
    assert api.post("/api/v1/checks/", {"text": "x" * 2**20}).status_code == 400
    page = api.post("/check/", {"text": "x" * 2**21}, format="multipart")
    assert (page.status_code, "limited to 2 MiB" in page.text) == (413, True)


def test_a_chunked_body_is_refused_not_read_as_empty(api):
    assert api.post(PLAN, CONTENT_LENGTH="", HTTP_TRANSFER_ENCODING="chunked").status_code == 411


def test_an_unknown_address_is_json_in_the_api_and_a_page_elsewhere(api):
    assert api.get("/api/v1/nothing/").json()["errors"][0]["code"] == "not_found"
    assert "There is nothing at this address" in api.get("/nothing/").text


def test_an_unlisted_host_name_says_which_setting_to_change(api):
    assert "NODEFIT_ALLOWED_HOSTS" in api.get("/", HTTP_HOST="nodefit.example").text


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("127.0.0.2:50001", "127.0.0.2:50002", 429),
        ("127.0.0.2:50001", "127.0.0.2", 429),
        ("[2001:db8::1]:50001", "[2001:DB8:0::1]:50002", 429),
        ("2001:db8::1", "[2001:db8::1]", 429),
        ("::ffff:127.0.0.2", "127.0.0.2", 429),
        ("unknown", "_hidden", 429),
        ("127.0.0.2:50001", "127.0.0.3:50001", 200),
        ("2001:db8::1", "2001:db8::2", 200),
    ],
)
def test_a_client_is_its_address_however_the_proxy_writes_it(api, settings, first, second, status):
    settings.RATE_LIMIT, settings.PROXY_COUNT = 1, 1
    api.post(PLAN, JOB, HTTP_X_FORWARDED_FOR=first)
    assert api.post(PLAN, JOB, HTTP_X_FORWARDED_FOR=second).status_code == status


def test_a_server_that_is_stopped_waits_as_long_as_a_request_may_take(monkeypatch):
    monkeypatch.setenv("NODEFIT_REQUEST_SECONDS", "300")
    assert runpy.run_path(gunicorn_config.__file__)["graceful_timeout"] > 300 + dispatch.WAIT_SECONDS


def test_work_that_is_past_its_deadline_saves_nothing_unless_it_has_begun_to(db, settings, monkeypatch):
    clock = [0]
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    with connection.execute_wrapper(deadline.Deadline()):
        Group.objects.create(name="begun")
        clock[0] += settings.REQUEST_SECONDS + 1
        Group.objects.create(name="finished")
    with pytest.raises(deadline.Overdue), transaction.atomic(), connection.execute_wrapper(deadline.Deadline()):
        Group.objects.count()
        clock[0] += settings.REQUEST_SECONDS + 1
        Group.objects.create(name="late")
    assert set(Group.objects.values_list("name", flat=True)) == {"begun", "finished"}


def test_turns_go_in_the_order_of_asking_and_one_who_gave_up_is_passed_over(monkeypatch):
    kind, served = dispatch._Kind(1, 9), []

    def ask(name):
        with kind.turn():
            served.append(name)

    def hold_then_ask_again():
        with kind.turn():
            monkeypatch.setattr(dispatch, "WAIT_SECONDS", 0)
            assert isinstance(pool.submit(ask, "impatient").exception(), Busy)
            monkeypatch.setattr(dispatch, "WAIT_SECONDS", PATIENCE_SECONDS)
            for count, name in enumerate(("first", "second"), 1):
                pool.submit(ask, name)
                wait_for(lambda count=count: len(kind._waiting) == count)
        ask("newcomer")

    with ThreadPoolExecutor(4) as pool:
        pool.submit(hold_then_ask_again).result()
    assert served == ["first", "second", "newcomer"]
