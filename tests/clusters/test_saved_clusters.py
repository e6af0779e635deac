import io
import json

import pytest
from knox.models import AuthToken

from planner.clusters.models import SavedCluster
from planner.services.access import ANONYMOUS, Caller, LoginRequired
from planner.services.clusters.lookup import cluster_choices, cluster_kind, open_cluster
from planner.sizing.errors import BadInput
from tests.clusters.samples import CONFIG, CORE, GPU, NEURON, PARTITION, SLURM_NODES, codes, listing, node, running
from tests.conftest import ROOT

API = "/api/v1/clusters/"
DAEMON = running("a", {"cpu": "0"}, "DaemonSet")


@pytest.mark.parametrize(
    ("who", "shared", "read", "change"),
    [
        ("user", False, 200, 200),
        ("other_user", False, 404, 404),
        ("other_user", True, 200, 403),
        ("staff", False, 200, 200),
    ],
)
def test_who_may_read_and_change_a_cluster(request, save, as_user, who, shared, read, change):
    key, client = save(shared=shared)["id"], as_user(request.getfixturevalue(who))
    for path in (f"{API}{key}/", f"{API}{key}/nodes/", f"/clusters/{key}/"):
        assert client.get(path).status_code == read
    assert client.get(API).json()["count"] == (read == 200)
    assert client.post("/api/v1/plans/kubernetes/", {"cluster": key}).status_code == (200 if read == 200 else 400)
    assert client.get(f"/clusters/{key}/edit/").status_code == change
    assert client.patch(f"{API}{key}/", {"name": "renamed"}).status_code == change
    assert client.put(f"{API}{key}/", {"name": "again", "text": CONFIG}).status_code == change
    assert client.post(f"/clusters/{key}/delete/").status_code == (302 if change == 200 else change)
    assert client.delete(f"{API}{key}/").status_code == (404 if change == 200 else change)
    assert list(SavedCluster.objects.values_list("name", flat=True)) == ([] if change == 200 else ["research"])


def test_anonymous_visitors_see_no_cluster_and_are_offered_the_inventory(save, api):
    key = save(shared=True)["id"]
    assert [api.get(path).status_code for path in (API, f"{API}{key}/", f"/clusters/{key}/")] == [401, 401, 302]
    page = api.get("/clusters/").text
    assert "/clusters/inventory/" in page and "Sign in to save" in page and "research" not in page
    assert cluster_choices(ANONYMOUS) == []
    with pytest.raises(LoginRequired):
        open_cluster("research", ANONYMOUS)


def test_a_name_means_ones_own_cluster_before_a_shared_one(save, as_user, user, other_user, staff):
    theirs = save(as_user(other_user), shared=True, text=CONFIG)
    assert cluster_kind("Research", Caller.of(user)) == "slurm"
    save()
    assert [cluster_kind(name, Caller.of(user)) for name in ("research", theirs["id"])] == ["kubernetes", "slurm"]
    assert cluster_choices(Caller.of(user))[0] == (theirs["id"], "research (colleague)")
    assert cluster_kind("research", Caller.of(staff)) == "slurm"
    SavedCluster.objects.update(shared=False)
    with pytest.raises(BadInput, match="Give an id"):
        cluster_kind("research", Caller.of(staff))
    with pytest.raises(BadInput, match="is a Kubernetes cluster"):
        open_cluster("research", Caller.of(user), "slurm")


def test_a_cluster_is_decoded_once_until_it_changes(save, mine, user, django_assert_num_queries):
    key, caller = save()["id"], Caller.of(user)
    first = open_cluster("research", caller)[1].stored.kubernetes
    with django_assert_num_queries(1):
        assert open_cluster("research", caller)[1].stored.kubernetes.nodes is first.nodes
    mine.patch(f"{API}{key}/", {"text": listing(node("c"))})
    assert [each.name for each in open_cluster("research", caller)[1].stored.kubernetes.nodes] == ["c"]


def test_no_annotation_environment_value_or_password_is_stored(save):
    item, pod = node("a"), running("a", {"cpu": "1"})
    item["metadata"]["annotations"] = pod["metadata"]["annotations"] = {"note": "hunter2"}
    pod["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "value": "hunter2"}]
    save(text=listing(item), pods=listing(pod))
    save(name="config", text=CONFIG)
    save(name="scontrol", text=f"{SLURM_NODES}   Comment=hunter2\n{PARTITION}JobCompPass = hunter2")
    assert "hunter2" not in str(list(SavedCluster.objects.values()))


@pytest.mark.parametrize(
    ("requests", "query", "free", "unusable", "short_of"),
    [
        pytest.param({GPU: "1", "cpu": "12", "memory": "45Gi"}, {}, 3, 0, [], id="a fair share strands nothing"),
        pytest.param({GPU: "1", "cpu": "47"}, {}, 0, 3, ["cpu"], id="no CPU left"),
        pytest.param({"memory": "135Gi"}, {}, 2, 2, ["memory"], id="half a share each for two"),
        pytest.param({GPU: "1", "cpu": "47"}, {"vcpu": "500m"}, 2, 1, ["cpu"], id="the user's own need"),
        pytest.param({GPU: "4", "cpu": "48"}, {}, 0, 0, [], id="a full node wastes nothing"),
    ],
)
def test_free_accelerators_are_unusable_without_cpu_or_memory(save, mine, requests, query, free, unusable, short_of):
    key = save(text=listing(node("a")), pods=listing(DAEMON, running("a", requests)))["id"]
    [found] = mine.get(f"{API}{key}/nodes/", query).json()["results"]
    assert (found["accelerators"]["free"], found["accelerators"]["unusable"]) == (free, unusable)
    assert found["short_of"] == short_of
    assert ('<rect class="stranded"' in mine.get(f"/clusters/{key}/", query).text) == bool(unusable)


def test_neuron_cores_and_devices_in_use_are_the_same_hardware(save):
    pods = listing(running("a", {NEURON: "4"}), running("a", {CORE: "3"}))
    saved = save(text=listing(node("a", "trn1.32xlarge"), node("b", unschedulable=True)), pods=pods)
    assert saved["accelerators"] == {"total": 20, "in_use": 6, "free": 10, "unusable": 0, "offline": 4}


def test_a_doubtful_pod_list_is_reported(save):
    saved = save(pods=listing(running("elsewhere", {}), running("", {})))
    assert {"pods_on_unknown_nodes", "no_daemon_pods", "pods_pending"} <= set(codes(saved))


def test_pods_can_be_given_later_and_removed(save, mine):
    saved = save()
    path = f"{API}{saved['id']}/"
    assert "cluster_pods_unknown" in codes(saved)
    for _ in range(2):  # the second list replaces the first
        assert mine.patch(path, {"pods": listing(running("a", {GPU: "3"}))}).json()["accelerators"]["in_use"] == 3
    assert mine.patch(path, {"name": "other"}).json()["use_known"]
    assert mine.patch(path, {"remove": ["pods"]}).json()["accelerators"] is None


@pytest.mark.parametrize(
    ("fields", "attr"),
    [
        ({"text": "nonsense"}, "text"),
        ({"pods": "[1]"}, "pods"),
        ({"text": SLURM_NODES}, "partitions"),
        ({"partitions": PARTITION}, "partitions"),
        ({"text": CONFIG, "pods": listing()}, "pods"),
        ({"memory_scheduling": True}, "memory_scheduling"),
        ({"name": "taken"}, "name"),
        ({"owner": "someone"}, "owner"),
    ],
)
def test_a_refused_change_leaves_the_cluster_as_it_was(save, mine, fields, attr):
    save(name="taken")
    before = save()
    response = mine.patch(f"{API}{before['id']}/", {"shared": True, **fields})
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, attr)
    assert mine.get(f"{API}{before['id']}/").json() == before


def test_a_config_gives_a_slurm_cluster(save, mine, user):
    saved = save(text=CONFIG)
    cluster = open_cluster("research", Caller.of(user))[1].stored.slurm.cluster
    [partition] = cluster.partitions
    assert (cluster.memory_scheduling, partition.settings) == (True, (("DefCpuPerGPU", "12"),))
    assert saved["summary"] == "Up to 3 nodes with 12 GPUs, in 1 partition."
    assert "train-dy-g5-[1-3]" in mine.get(f"/clusters/{saved['id']}/").text


def test_memory_scheduling_is_assumed_aloud_until_it_is_known(save, mine):
    files = {"text": SLURM_NODES, "partitions": PARTITION}
    saved = save(**files)
    assert (codes(saved), saved["slurm"]["memory_scheduling"]) == (
        ["memory_scheduling_unknown", "slurm_output_missing"],
        False,
    )
    for change in ({"memory_scheduling": True}, files):
        saved = mine.patch(f"{API}{saved['id']}/", change).json()
        assert (codes(saved), saved["slurm"]["memory_scheduling"]) == (["slurm_output_missing"], True)


@pytest.mark.parametrize("kind", ["kubernetes", "slurm"])
def test_a_cluster_stored_by_the_first_release_opens(save, mine, kind):
    key = save(text=CONFIG if kind == "slurm" else listing(node("a")))["id"]
    cluster = SavedCluster.objects.get()
    cluster.data = (ROOT / f"tests/clusters/stored/v1-{kind}-cluster.json").read_text()
    cluster.save()
    assert mine.get(f"{API}{key}/").json()["accelerators"]["in_use"] == 1
    assert mine.get(f"/clusters/{key}/").status_code == 200


def test_a_large_cluster_is_paged_with_the_nodes_that_want_attention_first(save, mine):
    nodes = [node(f"node-{index}") for index in range(200)]
    key = save(text=listing(*nodes), pods=listing(running("node-150", {"cpu": "48"})))["id"]
    page = mine.get(f"/clusters/{key}/").text
    assert page.count("<h3>") == 48
    assert page.index("<h3>node-150") < page.index("<h3>node-0")
    assert mine.get(f"/clusters/{key}/", {"search": "NODE-19"}).text.count("<h3>") == 11
    assert mine.get(f"{API}{key}/nodes/", {"show": "unusable"}).json()["count"] == 1
    assert mine.get(f"/clusters/{key}/", {"vcpu": "lots", "page": "x"}).status_code == 400


def test_the_form_saves_uploads_and_names_stay_text(mine):
    files = {"file": io.BytesIO(SLURM_NODES.encode("utf-16")), "partitions_file": io.BytesIO(PARTITION.encode())}
    page = mine.post("/clusters/new/", {"name": "<i>x", "shared": "true", **files}, format="multipart", follow=True)
    assert "&lt;i&gt;x" in page.text and "<i>x" not in page.text
    mine.post(f"{SavedCluster.objects.get(shared=True).get_absolute_url()}edit/", {"name": "y"}, format="multipart")
    assert list(SavedCluster.objects.values_list("name", "shared", "node_count")) == [("y", False, 2)]


def test_staff_can_open_saved_things_in_the_admin(save, as_user, staff):
    key, admin = save()["id"], as_user(staff)
    for path in ("savedcluster/", f"savedcluster/{key}/change/", "savedplan/"):
        assert admin.get(f"/admin/clusters/{path}").status_code == 200


@pytest.mark.long
def test_the_command_pushes_files_and_lists_clusters(nodefit, live_server, user):
    env = {"NODEFIT_URL": live_server.url, "NODEFIT_TOKEN": AuthToken.objects.create(user)[1]}
    files = (ROOT / "examples/nodes.json", "--pods", ROOT / "examples/pods.json")
    assert "[accelerators_unusable]" in nodefit("cluster", "push", "eks", *files, env=env).stdout
    assert nodefit("cluster", "push", "hpc", "-", stdin=CONFIG, env=env).returncode == 0
    listed = json.loads(nodefit("cluster", "list", "--json", env=env).stdout)
    assert [(cluster["name"], cluster["kind"]) for cluster in listed] == [("eks", "kubernetes"), ("hpc", "slurm")]
    for change, status, words in (
        ({}, 2, "scontrol show partition"),
        ({"NODEFIT_TOKEN": "wrong"}, 2, "refused NODEFIT_TOKEN"),
        ({"NODEFIT_TOKEN": ""}, 2, "Set NODEFIT_TOKEN"),
        ({"NODEFIT_URL": f"{live_server.url}/elsewhere"}, 3, "answered 404"),
    ):
        done = nodefit("cluster", "push", "bad", "-", stdin=SLURM_NODES, env=env | change)
        assert (done.returncode, words in done.stderr) == (status, True), done.stderr
