import json
from dataclasses import replace

import pytest

from planner.clusters.models import SavedPlan
from planner.services.clusters import given
from planner.services.plans.changes import PlanDifference, differences
from tests.clusters.samples import GPU, listing, node
from tests.conftest import ROOT

API = "/api/v1/saved-plans/"
REQUEST = {"instance_type": "g5.12xlarge", "accelerators": 2}
ROUTES = {"kubernetes": "plans/kubernetes/", "slurm": "plans/slurm-job/"}


@pytest.fixture
def saved(mine):
    return mine.post(API, {"name": "Fine-tune", "request": REQUEST}).json()


@pytest.mark.parametrize("platform", ROUTES)
def test_a_plan_is_saved_with_the_answer_of_its_route(mine, platform):
    plan = mine.post(API, {"name": "Fine-tune", "platform": platform, "request": REQUEST}).json()
    assert plan["answer"] == mine.post(f"/api/v1/{ROUTES[platform]}", REQUEST).json()
    assert (plan["changed"], plan["changes"]) == (False, [])
    page = mine.get(plan["page"]).text
    assert plan["summary"] in page and "gives the same answer" in page and '<g class="job">' in page


@pytest.mark.parametrize(("who", "change"), [("user", 200), ("other_user", 403), ("staff", 200)])
def test_anyone_signed_in_may_read_and_only_the_owner_or_staff_may_change(request, saved, as_user, who, change):
    client, path, page = as_user(request.getfixturevalue(who)), f"{API}{saved['id']}/", saved["page"]
    assert (client.get(path).status_code, client.get(page).status_code) == (200, 200)
    assert client.get(API).json()["count"] == (who == "user")
    assert ("Fine-tune" in client.get("/saved-plans/").text) == (who == "user")
    assert client.patch(path, {"name": "x"}).status_code == change
    assert client.put(path, {"name": "x", "request": REQUEST}).status_code == change
    for action in ("edit", "delete"):
        response = client.post(f"{page}{action}/", {"name": "x"}, format="multipart")
        assert response.status_code == (302 if change == 200 else 403)
    assert client.delete(path).status_code == (404 if change == 200 else 403)
    assert list(SavedPlan.objects.values_list("name", flat=True)) == ([] if change == 200 else ["Fine-tune"])


def test_anonymous_visitors_must_sign_in(saved, api):
    paths = (API, f"{API}{saved['id']}/", "/saved-plans/", saved["page"])
    assert [api.get(path).status_code for path in paths] == [401, 401, 302, 302]


def test_a_changed_catalogue_shows_field_by_field_and_the_saved_answer_stays(saved, mine, catalogue, monkeypatch):
    hardware = catalogue.types["g5.12xlarge"]
    types = {**catalogue.types, hardware.name: replace(hardware, accelerator=replace(hardware.accelerator, count=8))}
    monkeypatch.setattr(given, "current", lambda region: replace(catalogue, types=types))
    plan = mine.patch(f"{API}{saved['id']}/", {"name": "Renamed"}).json()
    changes = {change["field"]: (change["saved"], change["today"]) for change in plan["changes"]}
    assert (changes["pods_per_node"], changes[f"node.allocatable.{GPU}"]) == (("2", "4"), ("4", "8"))
    assert (plan["changed"], plan["answer"]) == (True, saved["answer"])
    assert ">Pods per node<" in mine.get(plan["page"]).text
    page = mine.post(f"{plan['page']}edit/", {"refresh": "true"}, format="multipart", follow=True).text
    assert "4 pods per node" in page and "gives the same answer" in page


def test_a_plan_whose_type_is_gone_still_opens(saved, mine, catalogue, monkeypatch):
    monkeypatch.setattr(given, "current", lambda region: replace(catalogue, types={}))
    plan = mine.get(f"{API}{saved['id']}/").json()
    assert (plan["changed"], plan["answer"]) == (None, saved["answer"])
    assert "There is no instance type" in mine.get(plan["page"]).text


def test_a_link_gives_no_access_to_the_owners_cluster_and_never_means_another(save, mine, as_user, other_user):
    cluster, other = save(), as_user(other_user)
    save(other, text=listing(node("theirs")))
    plan = mine.post(API, {"name": "x", "request": {**REQUEST, "cluster": "research"}}).json()
    assert (plan["request"]["cluster"], plan["changed"]) == (cluster["id"], False)
    assert f'href="/clusters/{cluster["id"]}/"' in mine.get(plan["page"]).text
    seen = other.get(f"{API}{plan['id']}/").json()
    assert (seen["today"], seen["answer"]) == (None, plan["answer"])


@pytest.mark.parametrize("platform", ROUTES)
def test_an_answer_stored_by_the_first_release_opens(saved, mine, platform):
    answer = json.loads((ROOT / f"tests/clusters/stored/v1-{platform}-answer.json").read_text())
    SavedPlan.objects.update(platform=platform, answer=answer)
    page = mine.get(saved["page"]).text
    assert f'role="status">{answer["summary"]}' in page and '<g class="job">' in page


@pytest.mark.parametrize("value", [None, 7, "text", [{"new": 1}], {"new": [1]}])
def test_an_answer_in_a_shape_that_this_release_does_not_know_opens(saved, mine, value):
    SavedPlan.objects.update(answer={**dict.fromkeys(saved["answer"], value), "summary": "As it was."})
    assert "As it was." in mine.get(saved["page"]).text
    assert mine.get(f"{API}{saved['id']}/").json()["summary"] == "As it was."


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param({"a": 1}, {"a": 1, "b": 2}, [], id="a field that a release adds is no change"),
        pytest.param({"cost": {"as_of": "x"}}, {"cost": {"as_of": "y"}}, [], id="nor is a newer date"),
        pytest.param({"limits": {}}, {"limits": {GPU: "1"}}, [(f"limits.{GPU}", None, "1")], id="a new resource is"),
        pytest.param({"spot": None}, {"spot": {"job": "2"}}, [("spot.job", None, "2")], id="so is a new price"),
        pytest.param({"s": "a\nb\n"}, {"s": "a\nc\n"}, [("s", "b", "c")], id="a text shows the lines that differ"),
        pytest.param(
            {"findings": [{"code": "a", "message": "Old words."}, {"code": "b", "message": "Gone."}]},
            {"findings": [{"code": "a", "message": "New words."}]},
            [("findings.b", "Gone.", None)],
            id="findings go by their codes",
        ),
    ],
)
def test_what_counts_as_a_change(before, after, expected):
    assert differences(before, after) == tuple(PlanDifference(*change) for change in expected)


@pytest.mark.parametrize(
    "fields",
    [{"request": {"instance_type": "nope"}}, {"request": {"x": 1}}, {"request": []}, {"platform": "x"}, {"name": " "}],
)
def test_a_plan_that_cannot_be_answered_is_not_saved(mine, fields):
    assert mine.post(API, {"name": "x", "request": REQUEST, **fields}).status_code == 400
    assert not SavedPlan.objects.exists()


def test_the_form_keeps_the_plan_when_its_name_is_missing(mine):
    fields = {"platform": "kubernetes", "query": "instance_type=g5.xlarge&accelerators=1"}
    response = mine.post("/saved-plans/", fields, format="multipart")
    assert response.status_code == 400
    assert 'value="instance_type=g5.xlarge&amp;accelerators=1"' in response.text
