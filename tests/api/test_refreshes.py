# ruff: noqa: F811
import socket

import pytest

from planner.catalogue import broker
from planner.catalogue.models import Refresh
from planner.services.health import health
from tests.catalogue.refreshing import aws, finished, pauses, refresh, region  # noqa: F401
from tests.servers import free_port

REFRESHES = "/api/v1/refreshes/"


@pytest.fixture
def as_staff(api, staff):
    api.force_authenticate(staff)
    return api


def test_only_staff_may_start_or_read_refreshes(api, user):
    def statuses():
        return {
            api.post(REFRESHES, {}).status_code,
            api.get(REFRESHES).status_code,
            api.get(f"{REFRESHES}1/").status_code,
        }

    assert statuses() == {401}
    api.force_authenticate(user)
    assert statuses() == {403}
    assert not Refresh.objects.exists()


def test_without_redis_a_refresh_runs_in_the_background_and_can_be_polled(transactional_db, aws, as_staff):
    aws.script["DescribeInstanceTypes"].append(None)
    hold = aws.hold("DescribeInstanceTypes")
    response = as_staff.post(REFRESHES)
    url = response.json()["url"]
    assert (response.status_code, response["Location"]) == (202, url)
    assert hold.reached.wait(60)
    running = as_staff.get(url).json()
    assert (running["state"], running["runs"][0]["parts"][0]["records"]) == ("running", 5)
    again = as_staff.post(REFRESHES, {})
    assert again.status_code == 409
    assert f"Refresh {running['id']} is already under way" in again.json()["errors"][0]["detail"]
    hold.release.set()
    finished(running["id"])
    (done,) = as_staff.get(REFRESHES).json()["results"]
    assert (done["state"], done["started_by"], done["trigger"], done["parts_done"]) == (
        "succeeded",
        "operator",
        "api",
        11,
    )
    assert as_staff.get("/api/v1/instance-types/z1.2xlarge/").json()["catalogue"]["source"] == "aws"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"regions": ["eu-west-1"]}, "add it to NODEFIT_REGIONS"),
        ({"regions": "us-east-1"}, "list"),
        ({"region": "us-east-1"}, "Did you mean regions"),
        ({"parts": ["all"]}, "instance_types"),
        ({"force": "maybe"}, "boolean"),
        ({"public_prices": True, "regions": ["eu-wset-1"]}, "Did you mean eu-west-1"),
        ({"public_prices": True, "regions": ["../x"]}, "has no region"),
        ({"public_prices": True, "parts": ["spot_prices"]}, "not spot_prices"),
    ],
)
def test_a_bad_request_starts_nothing(as_staff, body, words):
    response = as_staff.post(REFRESHES, body)
    assert response.status_code == 400
    assert words in response.json()["errors"][0]["detail"]
    assert not Refresh.objects.exists()


@pytest.mark.parametrize("number", [7, 10**30])
def test_an_unknown_refresh_is_not_found(as_staff, number):
    assert as_staff.get(f"{REFRESHES}{number}/").status_code == 404


@pytest.mark.parametrize("listening", [False, True], ids=["refuses connections", "hangs"])
def test_with_redis_down_planning_goes_on_and_a_refresh_is_refused(as_staff, settings, listening):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        settings.REDIS_URL = f"redis://:hunter2@127.0.0.1:{silent.getsockname()[1]}/0"
        response = as_staff.post(REFRESHES, {})
        assert health().checks["redis"] == "unreachable"
        assert as_staff.post("/api/v1/plans/kubernetes/", {"instance_type": "g5.xlarge"}).json()["fits"]
    assert response.status_code == 503
    assert "Redis is not answering" in response.text
    assert "hunter2" not in response.text
    assert not Refresh.objects.exists()


def test_redis_going_down_just_after_its_check_blocks_no_later_refresh(as_staff, settings, monkeypatch):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    monkeypatch.setattr(broker, "answers", lambda: True)
    assert as_staff.post(REFRESHES, {}).status_code == 503
    assert Refresh.objects.get().state == "failed"


def test_an_accounts_zone_names_are_for_signed_in_callers(api, refresh, user):
    refresh()
    assert api.get("/api/v1/instance-types/z1.1xlarge/").json()["zone_names"] == {}
    api.force_authenticate(user)
    assert api.get("/api/v1/instance-types/z1.1xlarge/").json()["zone_names"]["zone-az1"] == "name-zone-az1"


def test_so_are_its_quotas(api, client, refresh, user):
    refresh()
    paths = ("/api/v1/instance-types/p5.48xlarge/", "/instance-types/p5.48xlarge/", "/catalogue/")
    assert [path for path in paths if "On-Demand P" in client.get(path).text] == []
    client.force_login(user)
    assert [path for path in paths if "On-Demand P" not in client.get(path).text] == []
    shown = client.get(paths[0]).json()["quotas"]  # 384 vCPUs are two nodes of 192
    assert [(each["name"], each["value"], each["unit"], each["nodes"]) for each in shown] == [
        ("Running On-Demand P instances", 384, "vCPU", 2),
        ("All P Spot Instance Requests", 384, "vCPU", 2),
    ]


def test_public_prices_are_fetched_for_a_region_that_is_not_enabled(transactional_db, aws, as_staff):
    started = as_staff.post(REFRESHES, {"public_prices": True, "regions": ["EU-west-1"]}).json()
    report = finished(started["id"])
    assert (report.state, report.public_prices, report.regions) == ("succeeded", True, ("eu-west-1",))
    assert as_staff.get("/api/v1/instance-types/g5.xlarge/?region=eu-west-1").json()["zones"]  # still the snapshot's
