"""An update replaces the parts of a cluster that it brings. The others stay, with their own age, until removed."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from planner.formats.kubectl.cluster import joined
from tests.clusters.samples import GPU, codes, listing, message, node, running
from tests.conftest import ROOT

NODES, PODS, POLICIES, SITE = (
    (ROOT / "examples" / name).read_text() for name in ("nodes.json", "pods.json", "policies.yaml", "slurm-site.txt")
)
QUOTA = {"kind": "ResourceQuota", "metadata": {"name": "a", "namespace": "default"}, "spec": {"hard": {"pods": 0}}}
ONLY_SLURMS_NODES = SITE[: SITE.index("Configuration data")]
ALICES = {"cluster": "research", "user": "alice", "accelerators": 8, "qos": "normal"}


@pytest.fixture
def update(mine, save):
    def updated(first, **change):
        url = f"/api/v1/clusters/{save(**first)['id']}/"
        response = mine.patch(url, change)
        assert response.status_code == 200, response.text
        return response.json()

    return updated


def plan(client, route="kubernetes", **fields):
    return client.post(f"/api/v1/plans/{route}/", {"cluster": "research", **fields}).json()


def parts(cluster):
    return [each["name"] for each in cluster["parts"]]


def test_new_nodes_leave_the_pods_queues_and_pools(mine, update):
    cluster = update({"text": joined([NODES, POLICIES]), "pods": PODS}, text=NODES)
    assert [queue["name"] for queue in cluster["queues"]] == ["speech", "vision"]
    assert cluster["accelerators"]["in_use"] > 0
    assert plan(mine, queue="vision/gpus", replicas=3)["pool"]["name"] == "gpu"


def test_each_part_keeps_its_own_age(mine, save, monkeypatch):
    then = timezone.now() - timedelta(days=3)
    with monkeypatch.context() as earlier:
        earlier.setattr(timezone, "now", lambda: then)
        url = f"/api/v1/clusters/{save(text=joined([NODES, POLICIES]), pods=PODS)['id']}/"
    for _ in range(2):
        mine.patch(url, {"text": NODES, "pods": PODS})
    ages = {each["name"]: each["observed_at"][:10] for each in mine.get(url).json()["parts"]}
    assert (ages["nodes"], ages["nodepools"]) == (f"{timezone.now():%F}", f"{then:%F}")
    answer = plan(mine)
    assert "NodePools and EC2NodeClasses, from 3 days ago" in message(answer, "cluster_parts_kept")
    assert "cluster_stale" not in codes(answer)


def test_pods_stay_on_their_own_node_and_a_node_that_joined_since_is_named(mine, update):
    first = {"text": listing(node("a"), node("b")), "pods": listing(running("b", {GPU: "4"}))}
    update(first, text=listing(node("b")))
    assert plan(mine, accelerators=1)["placement"]["state"] == "waits"
    url = f"/api/v1/clusters/{mine.get('/api/v1/clusters/').json()['results'][0]['id']}/"
    mine.patch(url, {"text": listing(node("c"), node("b"))})
    answer = plan(mine, accelerators=1)
    assert (answer["placement"]["node"], "older than c" in message(answer, "pods_older_than_nodes")) == ("c", True)


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        pytest.param({"text": listing(node("a"))}, False, id="not sent"),
        pytest.param({"remove": ["resourcequotas"]}, True, id="removed"),
        pytest.param({"text": '{"kind": "ResourceQuotaList", "items": []}'}, True, id="listed, and there is none"),
    ],
)
def test_a_quota_goes_only_when_that_is_meant(mine, update, change, fits):
    update({"text": listing(node("a"), QUOTA)}, **change)
    assert plan(mine, namespace="default")["fits"] is fits


def test_queues_count_in_the_pod_list_and_on_their_own(mine, save, update, nodefit, tmp_path):
    assert save(name="a", text=NODES, pods=joined([PODS, POLICIES]))["queues"]
    assert update({"text": NODES}, text=POLICIES)["queues"]
    (tmp_path / "pods.json").write_text(joined([PODS, POLICIES]))
    sent = nodefit("cluster", "push", "b", ROOT / "examples/nodes.json", "--pods", tmp_path / "pods.json", "--dry-run")
    assert save(**json.loads(sent.stdout))["queues"]


def test_new_slurm_nodes_leave_the_accounts_settings_reservations_and_topology(mine, save, update):
    save(name="whole", text=SITE)
    cluster = update({"text": SITE}, text=ONLY_SLURMS_NODES)
    assert {"config", "reservations", "topology", "usage", "qos", "associations"} <= {*parts(cluster)}
    kept, whole = (plan(mine, "slurm-job", **ALICES | {"cluster": name}) for name in ("research", "whole"))
    assert kept["placement"] == whole["placement"] and kept["placement"]["reason"] == "QOSMaxGRESPerUser"


def test_one_of_slurms_listings_replaces_only_what_it_shows(mine, update):
    listed = "\n".join(line for line in SITE.splitlines() if line.count("|") > 20).replace("gres/gpu=12", "gres/gpu=64")
    update({"text": SITE}, text=listed)
    assert plan(mine, "slurm-job", **ALICES)["gates"]["quota"]["state"] == "passes"


def test_slurms_accounts_can_be_removed(mine, update):
    cluster = update({"text": SITE}, remove="usage, qos, associations")
    assert not {"usage", "qos", "associations"} & {*parts(cluster)} and "reservations" in parts(cluster)


def test_an_unknown_part_is_refused_with_the_names(mine, save):
    response = mine.patch(f"/api/v1/clusters/{save()['id']}/", {"remove": ["queue"]})
    assert (response.status_code, "clusterqueues" in response.text) == (400, True)


def test_no_one_can_change_what_a_shared_name_means(mine, save, as_user, other_user, staff):
    first, theirs = save(shared=True), as_user(other_user)
    assert theirs.post("/api/v1/clusters/", {"name": "Research", "text": NODES, "shared": True}).status_code == 400
    own = save(theirs, text=NODES)
    assert "shared already" in theirs.patch(f"/api/v1/clusters/{own['id']}/", {"shared": True}).text
    other = save(theirs, name="other", shared=True)
    assert theirs.patch(f"/api/v1/clusters/{other['id']}/", {"name": "RESEARCH"}).status_code == 400
    form = {"name": "research", "owner": other_user.pk, "shared": "on"}
    assert (
        "shared already"
        in as_user(staff).post(f"/admin/clusters/savedcluster/{own['id']}/change/", form, "multipart").text
    )
    assert plan(as_user(staff))["instance_type"] == "g5.12xlarge"
    assert mine.put(f"/api/v1/clusters/{first['id']}/", {"name": "research", "text": NODES}).status_code == 200
