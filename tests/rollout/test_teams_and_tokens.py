from datetime import timedelta

import pytest
from django.utils import timezone
from knox.models import AuthToken
from rest_framework.test import APIClient

from planner.accounts.models import TokenDetail
from planner.accounts.sign_on import user_for
from planner.services.tokens import NewToken, make_token
from tests.clusters.samples import listing, node

NODES = listing(node("a"))


def as_token(user, **fields):
    return APIClient(headers={"Authorization": f"Token {make_token(NewToken.read(fields), user)}"})


def save(client, **fields):
    return client.post("/api/v1/clusters/", {"name": "prod", "text": NODES, **fields})


def test_a_cluster_is_shared_only_with_ones_own_teams(user, other_user):
    other_user.groups.create(name="theirs")
    said = [save(as_token(user), teams=[name]).json()["errors"][0]["detail"] for name in ("theirs", "absent")]
    assert said[0].replace("theirs", "absent") == said[1]


def test_a_push_keeps_the_teams_and_an_empty_list_ends_them(user):
    user.groups.create(name="ML research")
    mine = as_token(user)
    url = f"/api/v1/clusters/{save(mine, teams='ML research').json()['id']}/"
    user.groups.clear()
    assert mine.put(url, {"name": "prod", "text": NODES}).json()["teams"] == ["ML research"]
    assert mine.patch(url, {"teams": []}).json()["teams"] == []


def test_nobody_can_change_what_a_teams_name_means(user, other_user, staff):
    other_user.groups.add(user.groups.create(name="ml"))
    save(as_token(user), teams=["ml"], text=listing(node("a", "p4d.24xlarge")))
    theirs = as_token(other_user)
    for sharing in ({"shared": True}, {"teams": ["ml"]}):
        assert save(theirs, name="PROD", **sharing).json()["errors"][0]["code"] == "duplicate_name"
    save(theirs)
    plan = as_token(staff).post("/api/v1/plans/kubernetes/", {"cluster": "prod"})
    assert plan.json()["instance_type"] == "p4d.24xlarge"


def test_a_push_token_makes_and_updates_its_cluster_and_no_more(staff, user):
    save(as_token(user), shared=True)
    pusher = as_token(staff, scope="push", cluster_name="prod")
    assert save(pusher, name="other").status_code == 403
    url = f"/api/v1/clusters/{save(pusher).json()['id']}/"
    assert [each["owned"] for each in pusher.get("/api/v1/clusters/").json()["results"]] == [True]
    assert pusher.put(url, {"name": "prod", "text": listing(node("a"), node("b"))}).json()["node_count"] == 2
    staff.groups.create(name="ml")
    for change in ({"name": "other"}, {"shared": True}, {"teams": ["ml"]}):
        assert pusher.patch(url, change).status_code == 403


def test_a_token_shows_its_name_scope_expiry_and_last_use(client, user):
    client.force_login(user)
    refused = client.post("/accounts/tokens/", {"name": "nightly", "scope": "push"})
    assert (refused.status_code, 'value="nightly"' in refused.text, AuthToken.objects.count()) == (400, True, 0)
    made = client.post("/accounts/tokens/", {"name": "nightly", "scope": "push", "cluster_name": "prod", "days": "7"})
    detail = TokenDetail.objects.get()
    assert ("Push prod" in made.text, "Not seen" in made.text) == (True, True)
    assert detail.token.expiry - timezone.now() == pytest.approx(timedelta(days=7), abs=timedelta(minutes=5))
    APIClient(headers={"Authorization": f"Token {made.context['new_token']}"}).get("/api/v1/clusters/")
    assert "Not seen" not in client.get("/accounts/tokens/").text


def test_the_same_subject_of_another_issuer_is_another_user(db, settings):
    settings.OIDC_STAFF_GROUP = "platform"
    claims = {"iss": "https://a.example", "sub": "1", "email": "a@example.com", "groups": "platform"}
    first, second = user_for(claims), user_for(claims | {"iss": "https://b.example", "groups": [7, ""]})
    assert (first.is_staff, second.is_staff, second.username) == (True, False, "a@example.com-2")
    demoted = user_for(claims | {"groups": []})
    assert (demoted, demoted.is_staff, demoted.is_superuser, demoted.has_usable_password()) == (
        first,
        False,
        False,
        False,
    )


def test_saying_that_one_has_signed_on_signs_nobody_in_and_keeps_no_password(client, user, settings):
    settings.REQUIRE_LOGIN = True
    sent = {"text": "kept", "signed_on": "true", "sign_in_first": "true", "username": "engineer", "password": "hunter2"}
    page = client.post("/check/", sent, headers={"Accept": "text/html"})
    assert (page.status_code, 'value="kept"' in page.text, "hunter2" in page.text) == (403, True, False)
