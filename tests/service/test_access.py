"""Who may do what, for every route. A route with no row here fails the suite."""

import re
from datetime import timedelta

import pytest
from django.contrib import admin
from django.db import transaction
from django.urls import get_resolver, resolve, reverse
from knox.models import AuthToken
from rest_framework.test import APIClient

from planner.catalogue.refresh import starting
from planner.services.tokens import NewToken, make_token
from tests.service.conftest import EXAMPLES, MARKUP
from tests.usage.samples import export, pods, runs, sacct

CALLERS = ("anonymous", "user", "other_user", "staff")  # `user` owns what is stored, and shares {team} with a team
SIGN_IN = "sign in"  # a redirect to the sign-in page
DONE = 302  # a redirect to anywhere else
OPEN = (200, 200, 200, 200)
API_USERS, PAGE_USERS = (401, 200, 200, 200), (SIGN_IN, 200, 200, 200)
API_STAFF, PAGE_STAFF = (401, 403, 403, 200), (SIGN_IN, 403, 403, 200)
PRIVATE = (401, 200, 404, 200)

NODES, CONFIG = ((EXAMPLES / name).read_text() for name in ("nodes.json", "cluster-config.yaml"))
JOB = {"instance_type": "g5.xlarge"}
RESOURCE = {"compute_resource": {"Instances": [{"InstanceType": "g5.xlarge"}]}}
CLUSTER = {"name": "new", "text": NODES}
PLAN = {"name": "new", "platform": "kubernetes", "request": JOB}
SCRIPT = "#!/bin/sh\n#SBATCH --gpus=1\n"
POD = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}"
STATUSES = (EXAMPLES / "capacity-block-status.json").read_text()
REVIEW = {"request": {"uid": "1"}}
SACCT, EXPORT = sacct(*runs()), export(*pods())

TABLE = [
    ("GET /healthz", None, OPEN),
    ("GET /metrics", None, OPEN),
    ("GET /api/v1/schema/", None, OPEN),
    ("GET /api/v1/docs/", None, OPEN),
    ("GET /api/v1/instance-types/", None, OPEN),
    ("GET /api/v1/instance-types/g5.xlarge/", None, OPEN),
    ("POST /api/v1/plans/kubernetes/", JOB, OPEN),
    ("POST /api/v1/plans/kubernetes/", {**JOB, "cluster": "{cluster}"}, (401, 200, 400, 200)),
    ("POST /api/v1/plans/slurm-job/", JOB, OPEN),
    ("POST /api/v1/plans/slurm-job/", {"cluster": "{shared}"}, API_USERS),
    ("POST /api/v1/plans/llm/", {"llm": "qwen3-8b"}, OPEN),
    ("POST /api/v1/plans/llm/", {"llm": "qwen3-8b", "cluster": "{cluster}"}, (401, 200, 400, 200)),
    ("POST /api/v1/plans/slurm-nodes/", RESOURCE, OPEN),
    ("POST /api/v1/plans/fleet/", RESOURCE, OPEN),
    ("POST /api/v1/checks/", {"text": SCRIPT}, OPEN),
    ("POST /api/v1/checks/", {"text": POD, "cluster": "{cluster}"}, (401, 200, 400, 200)),
    ("POST /api/v1/checks/cluster-config/", {"text": CONFIG}, OPEN),
    ("POST /api/v1/checks/capacity-blocks/", {"instance_type": "p6e-gb200.36xlarge", "statuses": STATUSES}, OPEN),
    ("POST /api/v1/checks/capacity-blocks/", {"capacity_reservation_ids": ["cr-1"]}, API_USERS),
    ("POST /api/v1/inventories/", {"text": NODES}, OPEN),
    ("POST /api/v1/usage/", {"text": SACCT}, OPEN),
    ("POST /api/v1/usage/", {"text": EXPORT, "cluster": "{cluster}"}, (401, 200, 400, 200)),
    ("POST /api/v1/rankings/", {}, OPEN),
    ("POST /api/v1/admission/", REVIEW, OPEN),
    ("POST /api/v1/admission/?cluster={cluster}", REVIEW, OPEN),  # test_admission.py shows what each is told
    ("GET /api/v1/refreshes/", None, API_STAFF),
    ("POST /api/v1/refreshes/", {}, (401, 403, 403, 202)),
    ("GET /api/v1/refreshes/{refresh}/", None, API_STAFF),
    ("GET /api/v1/clusters/", None, API_USERS),
    ("POST /api/v1/clusters/", CLUSTER, (401, 201, 201, 201)),
    ("GET /api/v1/clusters/{cluster}/", None, PRIVATE),
    ("GET /api/v1/clusters/{cluster}/nodes/", None, PRIVATE),
    ("GET /api/v1/clusters/{cluster}/history/", None, PRIVATE),
    ("GET /api/v1/clusters/{shared}/history/", None, API_USERS),
    ("PUT /api/v1/clusters/{cluster}/", CLUSTER, PRIVATE),
    ("DELETE /api/v1/clusters/{cluster}/", None, (401, 204, 404, 204)),
    ("GET /api/v1/clusters/{shared}/", None, API_USERS),
    ("PATCH /api/v1/clusters/{shared}/", {"name": "new"}, (401, 200, 403, 200)),
    ("DELETE /api/v1/clusters/{shared}/", None, (401, 204, 403, 204)),
    ("GET /api/v1/saved-plans/", None, API_USERS),
    ("POST /api/v1/saved-plans/", PLAN, (401, 201, 201, 201)),
    ("GET /api/v1/saved-plans/{plan}/", None, API_USERS),
    ("PUT /api/v1/saved-plans/{plan}/", PLAN, (401, 200, 403, 200)),
    ("PATCH /api/v1/saved-plans/{plan}/", {"name": "new"}, (401, 200, 403, 200)),
    ("DELETE /api/v1/saved-plans/{plan}/", None, (401, 204, 403, 204)),
    ("GET /api/v1/clusters/{team}/", None, PRIVATE),
    ("GET /api/v1/clusters/{team}/nodes/", None, PRIVATE),
    ("GET /api/v1/clusters/{team}/history/", None, PRIVATE),
    ("PATCH /api/v1/clusters/{team}/", {"name": "new"}, PRIVATE),
    ("DELETE /api/v1/clusters/{team}/", None, (401, 204, 404, 204)),
    ("GET /api/v1/saved-plans/{team_plan}/", None, PRIVATE),
    ("POST /api/v1/checks/", {"text": POD, "cluster": "{team}"}, (401, 200, 400, 200)),
    ("GET /clusters/{team}/", None, (SIGN_IN, 200, 404, 200)),
    ("GET /clusters/{team}/history.csv", None, (SIGN_IN, 200, 404, 200)),
    ("GET /clusters/{team}/edit/", None, (SIGN_IN, 200, 404, 200)),
    ("GET /saved-plans/{team_plan}/", None, (SIGN_IN, 200, 404, 200)),
    ("GET /", None, OPEN),
    ("POST /", JOB, (DONE,) * 4),
    ("POST /text/", {}, OPEN),
    ("GET /model/", None, OPEN),
    ("GET /model/?llm=qwen3-8b&cluster={cluster}", None, (SIGN_IN, 200, 400, 200)),
    ("GET /?instance_type=g5.xlarge&cluster={cluster}", None, (SIGN_IN, 200, 400, 200)),
    ("GET /check/", None, OPEN),
    ("POST /check/", {"text": POD, "cluster": "{cluster}"}, (SIGN_IN, 200, 400, 200)),
    ("GET /usage/", None, OPEN),
    ("POST /usage/", {"text": EXPORT, "cluster": "{cluster}"}, (SIGN_IN, 200, 400, 200)),
    ("GET /compare/", None, OPEN),
    ("GET /compare/ranking.csv", None, OPEN),
    ("GET /slurm-nodes/", None, OPEN),
    ("GET /capacity-blocks/", None, PAGE_USERS),
    ("GET /instance-types/", None, OPEN),
    ("GET /instance-types/g5.xlarge/", None, OPEN),
    ("GET /catalogue/", None, OPEN),
    ("POST /catalogue/refreshes/", {}, (SIGN_IN, 403, 403, DONE)),
    ("GET /catalogue/refreshes/{refresh}/", None, PAGE_STAFF),
    ("GET /catalogue/prices/", None, PAGE_STAFF),
    ("POST /catalogue/prices/", {"text": (EXAMPLES / "prices.csv").read_text()}, (SIGN_IN, 403, 403, DONE)),
    ("GET /clusters/", None, OPEN),
    ("POST /clusters/inventory/", {"text": NODES}, OPEN),
    ("POST /clusters/new/", CLUSTER, (SIGN_IN, DONE, DONE, DONE)),
    ("GET /clusters/{cluster}/", None, (SIGN_IN, 200, 404, 200)),
    ("GET /clusters/{shared}/", None, PAGE_USERS),
    ("GET /clusters/{cluster}/history.csv", None, (SIGN_IN, 200, 404, 200)),
    ("GET /clusters/{shared}/history.csv", None, PAGE_USERS),
    ("POST /clusters/{shared}/edit/", {"name": "new"}, (SIGN_IN, DONE, 403, DONE)),
    ("POST /clusters/{shared}/delete/", {}, (SIGN_IN, DONE, 403, DONE)),
    ("GET /saved-plans/", None, PAGE_USERS),
    ("POST /saved-plans/", {"name": "new", "query": "instance_type=g5.xlarge"}, (SIGN_IN, DONE, DONE, DONE)),
    ("GET /saved-plans/{plan}/", None, PAGE_USERS),
    ("POST /saved-plans/{plan}/edit/", {"name": "new"}, (SIGN_IN, DONE, 403, DONE)),
    ("POST /saved-plans/{plan}/delete/", {}, (SIGN_IN, DONE, 403, DONE)),
    ("GET /accounts/login/", None, OPEN),
    ("GET /accounts/sign-on/", None, (404,) * 4),  # test_sign_on.py has a provider
    ("GET /accounts/sign-on/done/", None, (404,) * 4),
    ("POST /accounts/logout/", {}, (DONE, DONE, DONE, DONE)),
    ("GET /accounts/password/", None, PAGE_USERS),
    ("POST /accounts/tokens/", {}, PAGE_USERS),
    ("POST /accounts/tokens/{token}/revoke/", {}, (SIGN_IN, DONE, 404, 404)),
    ("GET /admin/", None, (SIGN_IN, SIGN_IN, SIGN_IN, 200)),
]
ALWAYS_OPEN = ("GET /healthz", "GET /accounts/login/", "GET /accounts/sign-on/", "GET /accounts/sign-on/done/")
CHANGES = re.compile(r"(POST|PUT|PATCH|DELETE) /api/v1/(clusters|saved-plans|refreshes)/|GET .*/edit/")
# All that a token may do which is to push {cluster}. The table's own bodies would rename it.
OF_A_PUSH = {
    "GET /api/v1/clusters/": 200,
    "GET /api/v1/clusters/{cluster}/": 200,
    "POST /api/v1/admission/": 200,
    "POST /api/v1/admission/?cluster={cluster}": 200,
    "GET /api/v1/clusters/{shared}/": 404,
    "PATCH /api/v1/clusters/{shared}/": 404,
    "GET /api/v1/clusters/{team}/": 404,
    "PATCH /api/v1/clusters/{team}/": 404,
}


@pytest.fixture(autouse=True)
def no_refresh_runs(monkeypatch):
    """Access is the question here, so a refresh is recorded and not carried out."""
    monkeypatch.setattr(starting, "_perform_all", lambda run_ids: None)


def outcome(client, line, body, stored):
    method, url = line.format(**stored).split()
    body = body and {name: value.format(**stored) if name == "cluster" else value for name, value in body.items()}
    response = getattr(client, method.lower())(url, body, format="json" if url.startswith("/api/") else "multipart")
    return SIGN_IN if re.match(r"/(accounts|admin)/login/", response.get("Location", "")) else response.status_code


def outcomes(stored, account=None, token=None):
    got = {}
    for number, (line, body, _) in enumerate(TABLE):
        with transaction.atomic():  # each row meets the same stored things
            client = APIClient(headers={"Authorization": f"Token {token}"} if token else {})
            if account:
                client.force_login(account)
            got[number, line] = outcome(client, line, body, stored)
            transaction.set_rollback(True)
    return got


def expected(rule):
    return {
        (n, line): rule(line, body, dict(zip(CALLERS, row, strict=True))) for n, (line, body, row) in enumerate(TABLE)
    }


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.long
def test_each_route_lets_in_whom_the_table_says(request, stored, caller):
    account = None if caller == "anonymous" else request.getfixturevalue(caller)
    assert outcomes(stored, account) == expected(lambda line, body, row: row[caller])


@pytest.mark.long
def test_a_teammate_reads_the_teams_things_and_is_otherwise_any_user(stored, user, other_user):
    def rule(line, body, row):
        return row["other_user"] if "{team" not in f"{line}{body}" else 403 if CHANGES.match(line) else row["user"]

    other_user.groups.set(user.groups.all())
    assert outcomes(stored, other_user) == expected(rule)


@pytest.mark.parametrize(
    ("holder", "kind"),
    [*(("user", kind) for kind in ("all", "of an earlier release", "read", "push", "expired")), ("staff", "read")],
)
@pytest.mark.long
def test_each_route_lets_in_a_token_as_far_as_its_scope(request, stored, holder, kind):
    def rule(line, body, row):
        if not re.search(" /api/| /metrics", line):
            return row["anonymous"]  # pages take no token
        if kind == "push":
            return OF_A_PUSH.get(line, 403)
        return 401 if kind == "expired" else 403 if kind == "read" and CHANGES.match(line) else row[holder]

    account = request.getfixturevalue(holder)
    if kind in ("all", "read", "push"):
        token = make_token(NewToken.read({"scope": kind, "cluster_name": MARKUP if kind == "push" else None}), account)
    else:
        token = AuthToken.objects.create(account, timedelta(days=-1) if kind == "expired" else None)[1]
    assert outcomes(stored, token=token) == expected(rule)


def test_with_login_required_nothing_else_is_open(api, stored, settings):
    settings.REQUIRE_LOGIN = True
    assert {line for line, body, _ in TABLE if outcome(api, line, body, stored) not in (401, SIGN_IN)} == {*ALWAYS_OPEN}


def routes(patterns, prefix=""):
    for pattern in patterns:
        if not hasattr(pattern, "url_patterns"):
            yield prefix + str(pattern.pattern)
        elif pattern.namespace != "admin":  # its pages are covered as one, below
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))


def test_every_route_has_a_row(stored):
    covered = {resolve(line.format(**stored).split()[1].partition("?")[0]).route for line, _, _ in TABLE}
    assert set(routes(get_resolver().url_patterns)) == covered - {"admin/"}


def test_every_operation_of_the_api_has_a_row(api):
    paths = api.get("/api/v1/schema/?format=json").json()["paths"]
    operations = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    general = {
        re.sub(r"\{\w+\}|g5\.xlarge", "{}", line)
        for line in (*operations, *(row[0].partition("?")[0] for row in TABLE))
    }
    assert general == {re.sub(r"\{\w+\}|g5\.xlarge", "{}", row[0].partition("?")[0]) for row in TABLE}


def test_every_model_in_the_admin_is_for_staff_alone(client, user, staff):
    lists = [reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in admin.site._registry]
    for account, status in ((user, 302), (staff, 200)):
        client.force_login(account)
        assert {client.get(url).status_code for url in lists} == {status}


def test_a_signed_in_browser_cannot_be_made_to_post_from_elsewhere(stored, user):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(user)
    assert client.delete(f"/api/v1/clusters/{stored['cluster']}/").status_code == 403
    assert client.post(f"/clusters/{stored['cluster']}/delete/").status_code == 403
