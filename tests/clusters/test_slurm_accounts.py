"""A saved Slurm cluster with its accounts: what saving says, what is kept, and who may see it."""

import json

import pytest

from planner.clusters.models import SavedCluster
from tests.released.record import saved_by
from tests.sizing.slurm.one_site import SHOWN, script

PLAN = {"cluster": "research", "user": "carol", "accelerators": 8}  # over the 96 CPUs of the account vision
PRIVATE = ("carol", "vision", "96 CPUs")


def said(answer):
    return {each["code"]: each["message"] for each in answer["findings"]}


@pytest.mark.parametrize(
    ("who", "options"),
    [("alice", "--gres=gpu:8"), ("bob", "-qdebug -t90"), ("bob", "-wgpu-6"), ("dave", "-N4"), ("dave", "-N5")],
)
def test_a_saved_cluster_answers_as_its_pasted_output_does(save, mine, api, who, options):
    save(text=SHOWN)
    question = {"text": script(options), "user": who}
    saved = mine.post("/api/v1/checks/", question | {"cluster": "research"}).json()
    assert saved["workloads"] == api.post("/api/v1/checks/", question | {"inventory": SHOWN}).json()["workloads"]
    assert saved["workloads"][0]["gates"]["quota"]["state"] != "unchecked"


def test_saving_says_at_once_what_will_limit_the_verdicts(save):
    assert list(said(save(text=SHOWN))) == ["slurm_nodes_down"]
    text = SHOWN.partition("Current Association")[0].replace("MaxMemPerNode=UNLIMITED", "MaxMemPerCPU=4000", 1)
    told = said(save(name="other", text=text))
    assert "MaxMemPerCPU=4000 (jobs that may go over it)" in told["slurm_verdicts_limited"]
    assert "`sacctmgr -P show qos`" in told["slurm_output_missing"]


def test_a_cluster_of_an_earlier_release_says_what_it_lacks_and_gains_the_rules_for_cores(save, mine):
    save(text=SHOWN)
    cluster = SavedCluster.objects.get()
    cluster.data = json.dumps({**json.loads(saved_by("786b57d")["site"]), "version": 2, "slurm_state": None})
    cluster.save()
    answer = mine.post("/api/v1/checks/", {"text": script("-c3 --mem=1G"), "cluster": "research"}).json()
    assert (answer["workloads"][0]["allocation"]["cpus_per_node"], answer["gates"]["quota"]["state"]) == (
        4,
        "unchecked",
    )
    assert "slurm_details_unknown" in said(answer)


def test_a_plan_offers_the_nearest_job_as_an_action(save, mine):
    save(text=SHOWN)
    answer = mine.post("/api/v1/plans/slurm-job/", PLAN).json()
    [action] = next(each for each in answer["findings"] if each["code"] == "slurm_limit_never")["actions"]
    mended = mine.post("/api/v1/plans/slurm-job/", PLAN | action["set"]).json()
    assert (answer["fits"], mended["fits"], mended["allocation"]["cpus_per_node"]) == (False, True, 96)


def test_no_one_else_can_ask_a_private_cluster(save, as_user, other_user, api):
    key = save(text=SHOWN)["id"]
    for client, status in ((as_user(other_user), 400), (api, 401)):
        response = client.post("/api/v1/plans/slurm-job/", PLAN | {"cluster": key})
        assert (response.status_code, "vision" in response.text) == (status, False)


@pytest.mark.parametrize("shared", [False, True])
def test_a_saved_plan_shows_accounts_only_to_those_who_may_read_its_cluster(save, mine, as_user, other_user, shared):
    save(text=SHOWN, shared=shared)
    plan = {"name": "a", "platform": "slurm", "request": PLAN | {"account": "vision"}}
    saved = mine.post("/api/v1/saved-plans/", plan, format="json").json()
    for path in (f"/api/v1/saved-plans/{saved['id']}/", saved["page"]):
        own, others = (client.get(path) for client in (mine, as_user(other_user)))
        assert others.status_code == 200
        assert [(word in own.text, word in others.text) for word in PRIVATE] == [(True, shared)] * len(PRIVATE), path
