"""What a saved cluster keeps of its pods, what its page makes of them, and how old an answer says that it is."""

import json
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from planner.clusters.models import SavedCluster
from planner.clusters.stored import Stored, decode, encode
from planner.formats.kubectl.cluster import objects_given, read_cluster, stripped_cluster
from planner.sizing.kubernetes.cluster.snapshot import Running
from tests.clusters.samples import codes, message, with_policies
from tests.conftest import ROOT
from tests.manifests.samples import GPU, as_text, case, deployment, inventory, listing, node, rule, running, template
from tests.oracles.random_neighbours import make_case
from tests.quotas.samples import quota

G5 = "g5.12xlarge"
BUSY = {"text": case("busy-nodes.json"), "pods": case("busy-pods.json")}


def checked(client, text):
    return client.post("/api/v1/checks/", {"text": text, "cluster": "research"}).json()


def test_a_cluster_says_what_idles_who_holds_the_rest_and_what_repacking_frees(save, mine, catalogue):
    cluster = save(**BUSY)
    p5, g6e = (catalogue.prices_of(name).on_demand.hourly for name in ("p5.48xlarge", "g6e.12xlarge"))
    idle = cluster["idle_cost"]
    assert (idle["accelerators"], Decimal(idle["hourly"])) == (41, round(p5 * 28 / 8 + g6e * 13 / 4, 4))
    use = [
        (each["namespace"], each["pods"], each["accelerators"], each["in_servers"]) for each in cluster["namespaces"]
    ]
    assert use == [("serving", 5, 6, 6), ("team-b", 2, 1, 0)]
    assert cluster["repacking_frees"] == {"p5.48xlarge": 3}
    page = mine.get(f"/clusters/{cluster['id']}/").text
    assert "3 × p5.48xlarge" in page and f"${Decimal(idle['hourly']):.2f}" in page and "team-b" in page


@pytest.mark.parametrize(
    ("limits", "spec", "freed"),
    [
        pytest.param({GPU: 1}, {}, 3, id="four small pods share a node"),
        pytest.param({GPU: 2}, {}, 2, id="halves pair up"),
        pytest.param({GPU: 3}, {}, 0, id="nothing fits beside three"),
        pytest.param({GPU: 1, "cpu": 4}, {}, 2, id="CPU counts"),
        pytest.param({GPU: 1}, {"affinity": rule("podAntiAffinity")}, 0, id="so does anti-affinity"),
        pytest.param({GPU: 1}, {"nodeSelector": {"pool": "gone"}}, 0, id="and a selector"),
    ],
)
def test_repacking_keeps_to_what_the_pods_need(save, limits, spec, freed):
    nodes = [node(f"gpu-{n}", G5) for n in range(5)]
    pods = [running(f"gpu-{n}", limits, "ReplicaSet", labels={"app": "example"}, **spec) for n in range(4)]
    assert save(text=inventory(nodes, pods))["repacking_frees"].get(G5, 0) == freed


def test_repacking_does_not_bring_together_pods_of_which_one_avoids_the_other(save):
    pods = [
        running("gpu-0", {GPU: 2}),
        running("gpu-1", {GPU: 1}, affinity=rule("podAntiAffinity")),
        running("gpu-2", {GPU: 1}, labels={"app": "example"}),
    ]
    assert save(text=inventory([node(f"gpu-{n}", G5) for n in range(3)], pods))["repacking_frees"] == {G5: 1}


def test_an_idle_accelerator_with_no_price_is_not_free_of_charge(save):
    idle = save(text=inventory([node(kind="g5.12xlarge")], []).replace("g5.12", "g99.12"))["idle_cost"]
    assert (idle["accelerators"], idle["hourly"], idle["unpriced_types"]) == (4, None, ["g99.12xlarge"])


@pytest.mark.parametrize("seed", range(60))
def test_pushing_and_storing_lose_nothing_that_scheduling_reads(seed):
    cluster = read_cluster(make_case(seed).inventory)
    pushed = read_cluster(stripped_cluster(objects_given(make_case(seed).inventory))).snapshot
    assert decode(encode(Stored(pushed))).kubernetes == cluster.snapshot


def test_saving_says_which_policies_count_and_which_cannot_be_read(save):
    saved = save(text=with_policies() + json.dumps(quota({"cpu": "lots"})))
    assert message(saved, "policies_saved").endswith("2 ClusterQueues and 1 NodePool.")
    assert "'spec.hard.cpu' must be a quantity" in message(saved, "not_modelled")
    assert [each["quotas"][0]["can_borrow"] for each in saved["queues"]] == ["16", "12"]


def test_a_cluster_stored_in_version_2_opens_whole():
    stored = decode((ROOT / "tests/clusters/stored/v2-kubernetes-cluster.json").read_text())
    today = read_cluster((ROOT / "tests/clusters/stored/v2-source.json").read_text()).snapshot
    # That version kept no priority of a pod, no controller and no preemptionPolicy: they are not known.
    groups = tuple(replace(each, controller="", pod=replace(each.pod, priority=None)) for each in today.running.groups)
    policies = replace(
        today.policies, priorities=tuple(replace(each, preempts=None) for each in today.policies.priorities)
    )
    assert stored.kubernetes == replace(today, running=Running(groups), policies=policies, listed_kinds=())


@pytest.mark.parametrize(
    ("version", "source", "quota"),
    [(2, "tests/cases/site-scontrol.txt", "unchecked"), (3, "examples/slurm-site.txt", "waits")],
)
def test_a_slurm_cluster_of_each_stored_version_keeps_what_it_knew(save, mine, version, source, quota):
    """In the second, the user holds 8 of the 12 GPUs that the QOS allows."""
    cluster = save(text=(ROOT / source).read_text())
    SavedCluster.objects.update(data=(ROOT / f"tests/clusters/stored/v{version}-slurm-cluster.json").read_text())
    job = {"text": "#!/bin/bash\n#SBATCH --gres=gpu:8\n", "cluster": cluster["id"], "user": "alice"}
    answer = mine.post("/api/v1/checks/", job).json()
    assert (answer["fits"], answer["gates"]["quota"]["state"]) == (True, quota)


@pytest.fixture(params=["stored", "pushed"])
def from_the_first_release(request, save):
    """Four GPUs, of which a pod that we know nothing of holds one."""
    pods = {
        "kind": "PodList",
        "items": [{"spec": {"nodeName": "gpu-0", "containers": [{"resources": {"requests": {GPU: "1"}}}]}}],
    }
    cluster = save(text=json.dumps(listing([node(kind=G5)])), pods=json.dumps(pods))
    if request.param == "stored":
        row = SavedCluster.objects.get()
        row.data = json.dumps(
            {key: json.loads(row.data)["kubernetes"].get(key) for key in ("nodes", "use_known", "slurm")}
            | {"version": 1}
        )
        row.save()
    return cluster


def test_what_the_first_release_did_not_keep_is_not_known_rather_than_none(from_the_first_release, mine):
    cluster = mine.get(f"/api/v1/clusters/{from_the_first_release['id']}/").json()
    assert (cluster["namespaces"], cluster["repacking_frees"], cluster["idle_cost"]["accelerators"]) == (None, None, 3)
    assert "pod_details_unknown" in codes(cluster)
    whole = checked(mine, as_text(deployment(1, template(limits={GPU: 4}))))
    assert (whole["fits"], whole["summary"].partition(".")[0]) == (True, "Waits for running pods")
    for kind in ("podAffinity", "podAntiAffinity"):
        answer = checked(mine, as_text(deployment(1, template(limits={GPU: 1}, affinity=rule(kind, "cache")))))
        assert (answer["fits"], answer["gates"]["nodes"]["state"]) == (True, "unchecked")
        assert "Starts now" not in answer["summary"]


def age_by(days):
    SavedCluster.objects.update(observed_at=timezone.now() - timedelta(days=days, minutes=1), updated_at=timezone.now())


def test_an_answer_shows_the_snapshots_age_and_the_clusters_own_warnings(save, mine):
    save(text=json.dumps(listing([node(kind=G5)])), pods=json.dumps(listing([running("elsewhere", {GPU: 1})])))
    plan = mine.post("/api/v1/plans/kubernetes/", {"cluster": "research", "accelerators": 1}).json()
    assert "under a minute ago" in message(plan, "cluster_observed")
    age_by(3)
    plan = mine.post("/api/v1/plans/kubernetes/", {"cluster": "research", "accelerators": 1}).json()
    for answer in (plan, checked(mine, plan["manifest"])):
        assert "3 days ago" in message(answer, "cluster_stale")
        assert {"pods_on_unknown_nodes", "no_daemon_pods"} <= set(codes(answer["cluster"])) <= set(codes(answer))
    assert "research, as of 3\xa0days ago" in mine.get("/", {"cluster": "research"}).text


def test_new_pods_do_not_make_old_nodes_look_fresh(save, mine):
    key = save(**BUSY)["id"]
    age_by(3)
    for _ in range(2):
        mine.patch(f"/api/v1/clusters/{key}/", {"pods": BUSY["pods"]})
    assert "cluster_stale" in codes(checked(mine, case("two-whole-nodes.yaml")))
    mine.patch(f"/api/v1/clusters/{key}/", BUSY)
    assert "cluster_stale" not in codes(checked(mine, case("two-whole-nodes.yaml")))


def test_a_saved_plan_keeps_no_pasted_inventory(mine):
    request = {"instance_type": G5, "inventory": BUSY["text"]}
    answer = mine.post("/api/v1/saved-plans/", {"name": "plan", "request": request})
    assert (answer.status_code, "never stored" in answer.text) == (400, True)


def test_a_taint_that_an_earlier_release_stored_as_a_list_is_kept():
    amounts = {"allocatable": {"cpu": 4000}, "capacity": {"cpu": 4000}, "daemons": {}, "running": {}}
    saved = {"name": "a", "instance_type": "", "labels": {}, "ready": False, "cordoned": True, **amounts}
    text = {
        "version": 1,
        "nodes": [saved | {"taints": [["team", "NoSchedule", "x"]]}],
        "use_known": True,
        "slurm": None,
    }
    [opened] = decode(json.dumps(text)).kubernetes.nodes
    assert [(each.key, each.effect, each.value) for each in opened.taints] == [("team", "NoSchedule", "x")]
    assert (opened.ready, opened.cordoned, opened.allocatable) == (False, True, {"cpu": 4000})
