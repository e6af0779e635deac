"""Inventories and pushes from a real control plane, read with the real kubectl."""

import json
import os
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from knox.models import AuthToken

from planner.clusters.models import SavedCluster
from planner.formats.kubectl.cluster import described, objects_given, read_cluster
from planner.formats.kubectl.nodes import read_nodes
from planner.formats.policies.kinds import KINDS
from planner.sizing.kubernetes.inventory.use import with_pods
from planner.sizing.quantities import quantity
from tests import components
from tests.clusters.samples import ALLOCATABLE, CORE, EFA, GPU, NEURON, TYPE_LABEL, node, read_pods
from tests.conftest import ROOT
from tests.manifests.samples import resource
from tests.oracles.kube import ApiError, pod

FORMS = (("get", "nodes", "-o", "json"), ("get", "nodes", "-o", "yaml"), ("describe", "nodes"))
CLUSTERS = 40 if components.FULL else 3
TEAM_TAINT = {"key": "team", "value": "ml", "effect": "NoSchedule"}


def random_node(rng, name):
    """A node, and whether it was made usable."""
    instance_type = rng.choice(list(ALLOCATABLE))
    fault = rng.choice(["cordoned", "not ready", "no plugin", "failed device", None, None, None, None])
    device = next((name for name in (GPU, NEURON) if name in ALLOCATABLE[instance_type]), None)
    changes = {"memory": f"{rng.randrange(10**7, 10**9)}Ki", "hugepages-2Mi": rng.choice(["0", "21122Mi"])}
    if device and fault == "no plugin":
        changes |= {device: None, CORE: None}
    if device and fault == "failed device":
        changes[device] = "3"
    item = node(
        name,
        instance_type,
        changes,
        {"node-role.kubernetes.io/worker": "", "pool": rng.choice(["true", "8", "a.b"])},
        rng.choice(["False", "Unknown"]) if fault == "not ready" else "True",
        unschedulable=fault == "cordoned",
        taints=rng.choice([[], [TEAM_TAINT], [TEAM_TAINT, {"key": GPU, "effect": "NoExecute"}]]),
    )
    item["metadata"]["annotations"] = {"note": "first\nName: other\nCapacity:\n  cpu: 1"}
    return item, fault in (None, "failed device") or (fault == "no plugin" and not device)


def offered_pods(manifest):
    spec = yaml.safe_load(manifest)["spec"]
    for role, replicas in (spec.get("mpiReplicaSpecs") or spec["pytorchReplicaSpecs"]).items():
        for index in range(replicas["replicas"]):
            named, template = pod(f"{role.lower()}-{index}"), replicas["template"]
            yield named | template | {"metadata": template.get("metadata", {}) | named["metadata"]}


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_every_form_of_kubectls_output_gives_the_figures_that_were_put_in(kube, kubectl, api, seed):
    rng = random.Random(seed)
    made = [random_node(rng, f"node-{index}") for index in range(12)]
    for item, _ in made:
        kube.request("POST", "/api/v1/nodes", item)
    texts = [kubectl(*form) for form in FORMS]
    # describe sorts a node's taints
    as_json, as_yaml, described = ([replace(n, taints=set(n.taints)) for n in read_nodes(text)] for text in texts)
    assert as_json == as_yaml == described
    answer = api.post("/api/v1/inventories/", {"text": texts[2]}).json()
    for name in (GPU, NEURON, CORE, EFA):
        assert int(answer["totals"].get(name, 0)) == sum(int(i["status"]["allocatable"].get(name, 0)) for i, _ in made)
        for group in answer["groups"]:
            of_type = [
                i for i, usable in made if usable and i["metadata"]["labels"][TYPE_LABEL] == group["instance_type"]
            ]
            counts = [int(item["status"]["allocatable"].get(name, 0)) for item in of_type]
            assert (int(group["per_node"].get(name, 0)), group["usable_node_count"]) == (
                min(counts, default=0),
                len(counts),
            )
    assert {item["metadata"]["name"] for item, usable in made if not usable} <= {
        problem["node"] for problem in answer["node_problems"]
    }


@pytest.mark.parametrize("kind", ["mpijob", "pytorchjob"])
@pytest.mark.parametrize("instance_type", ["trn1.32xlarge", "p4d.24xlarge"])
def test_the_scheduler_places_every_pod_of_an_offered_job(kube, kubectl, api, instance_type, kind):
    allocatable = {**ALLOCATABLE[instance_type], "hugepages-2Mi": "21122Mi"}
    for name, changes in {"a": {}, "b": {"memory": "300Gi", EFA: "3"}, "cordoned": {}}.items():
        kube.add_node(name, allocatable | changes, labels={TYPE_LABEL: instance_type}, taints=[TEAM_TAINT])
    kubectl("cordon", "cordoned")
    answer = api.post("/api/v1/inventories/", {"text": kubectl(*FORMS[0])}).json()
    verdicts = kube.schedule(offered_pods(answer["launchers"][kind]))
    assert all(verdict.node for verdict in verdicts), verdicts
    assert sorted(verdict.node for verdict in verdicts[-2:]) == ["a", "b"]


def busy_cluster(kube):
    kube.add_node("a", ALLOCATABLE["g5.12xlarge"], labels={TYPE_LABEL: "g5.12xlarge"})
    kube.request("PATCH", "/api/v1/nodes/a", {"metadata": {"annotations": {"note": "hunter2"}}})
    daemon = pod("daemon", {"cpu": "250m", "memory": "1Gi"})
    daemon["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}]
    sidecar = {"name": "side", "image": "none", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1500m"}}}
    job = pod("job", {"cpu": "40"}, {GPU: "1", "memory": "20G"}, initContainers=[sidecar])
    job["metadata"]["annotations"] = {"note": "hunter2"}
    job["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "value": "hunter2"}]
    assert all(verdict.node for verdict in kube.schedule([daemon, job, pod("ended", {"cpu": "5"})]))
    path = f"/api/v1/namespaces/{kube.namespace}/pods/ended/status"
    kube.request("PATCH", path, {"status": {"phase": "Succeeded"}})


def test_what_is_read_as_free_is_exactly_what_the_scheduler_still_gives(kube, kubectl):
    busy_cluster(kube)
    [found] = with_pods(read_nodes(kubectl(*FORMS[0])), read_pods(kubectl("get", "pods", "-A", "-o", "json")))

    def asking(name, more=None):
        amounts = {key: quantity(key, found.free[key] + (key == more)) for key in ("cpu", "memory", GPU)}
        return pod(name, limits=amounts)

    too_big = kube.schedule(asking(f"over-{index}", key) for index, key in enumerate(("cpu", "memory", GPU)))
    assert all(verdict.unschedulable for verdict in too_big)
    assert kube.schedule([asking("exact")])[0].node == "a"


@pytest.fixture
def push(nodefit, kube, tmp_path):
    folder = Path(components.program("kubectl")).parent
    own = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "KUBECACHEDIR": str(tmp_path / "cache")}

    def run(*args, **env):
        return nodefit("cluster", "push", "prod", "--kubeconfig", kube.kubeconfig, *args, env=own | env)

    return run


def test_push_saves_a_context_and_then_replaces_it(kube, push, live_server, user):
    busy_cluster(kube)
    server = {"NODEFIT_URL": live_server.url, "NODEFIT_TOKEN": AuthToken.objects.create(user)[1]}
    first = json.loads(push("--context", "oracle", "--shared", "--json", **server).stdout)
    # 6.25 of the 47.75 vCPUs beside daemons are left: half a GPU's share, once.
    assert first["accelerators"] == {"total": 4, "in_use": 1, "free": 1, "unusable": 2, "offline": 0}
    kube.add_node("b", ALLOCATABLE["g5.12xlarge"])
    assert "Updated prod: 2 nodes" in push(**server).stdout
    saved = SavedCluster.objects.get()
    assert (str(saved.id), saved.node_count, saved.shared) == (first["id"], 2, True)


def test_push_sends_no_annotation_or_environment_value(kube, kubectl, push):
    busy_cluster(kube)
    assert kubectl("get", "nodes,pods", "-A", "-o", "json").count("hunter2") == 3
    sent = push("--dry-run").stdout
    assert "hunter2" not in sent
    assert len(read_pods(json.loads(sent)["pods"])) == 2


def test_push_says_when_kubectl_fails(push):
    done = push("--context", "absent", "--dry-run")
    assert (done.returncode, done.stdout) == (3, "")
    assert "nothing was sent" in done.stderr


def install(kube, found):
    """The object, with its status, after a definition of its kind that takes any fields."""
    kind, (group, version) = found["kind"], found["apiVersion"].split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": KINDS[kind].plural},
        "scope": "Namespaced" if "namespace" in found["metadata"] else "Cluster",
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    with suppress(ApiError):  # it is there already, like the next
        kube.install_crd(resource("CustomResourceDefinition", spec, KINDS[kind].resource, "apiextensions.k8s.io/v1"))
    with suppress(ApiError):
        kube.request(
            "POST", "/api/v1/namespaces", {"metadata": {"name": found["metadata"].get("namespace", "default")}}
        )
    kube.create(found)


def test_push_reads_quotas_queues_and_pools_with_the_documented_role(kube, kubectl, push, tmp_path):
    busy_cluster(kube)
    kube.add_quota("gpus", {f"requests.{GPU}": "4"})
    example = (ROOT / "examples/policies.yaml").read_text()
    for found in yaml.safe_load_all(example):
        install(kube, found)
    kubectl("create", "-f", ROOT / "examples/push-role.yaml")
    kubectl("create", "clusterrole", "nodes-only", "--verb=list", "--resource=nodes,pods")

    def pushed_as(role):
        kubectl("create", "clusterrolebinding", role, "--clusterrole", role, "--user", role)
        config = json.loads(kube.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = role
        (tmp_path / role).write_text(json.dumps(config))
        done = push("--dry-run", "--kubeconfig", tmp_path / role)
        assert done.returncode == 0, done.stderr
        return read_cluster(json.loads(done.stdout)["text"]).snapshot.policies, done.stderr

    policies, notes = pushed_as("nodefit-push")
    expected = described(objects_given(example)).snapshot.policies
    assert (policies.pools, policies.cluster_queues[::-1]) == (expected.pools, expected.cluster_queues)
    assert kube.namespace in {each.namespace for each in policies.quotas}
    assert ("no such kind: cohorts" in notes, "may not" in notes) == (True, False)
    policies, notes = pushed_as("nodes-only")
    assert (policies.count, "may not list them: namespaces, resourcequotas" in notes) == (0, True)


def test_why_explains_a_pending_pod_from_its_status_or_its_description(kube, kubectl, nodefit, api, tmp_path):
    kube.add_node("a", ALLOCATABLE["g5.12xlarge"], labels={TYPE_LABEL: "g5.12xlarge"})
    kube.schedule([pod("holder", limits={GPU: "4"}, restartPolicy="Never"), pod("second", limits={GPU: "1"})])
    own = {"PATH": str(Path(components.program("kubectl")).parent), "KUBECACHEDIR": str(tmp_path / "cache")}

    def why(name):
        return nodefit("why", name, "-n", kube.namespace, "--kubeconfig", kube.kubeconfig, env=own)

    done = why("second")
    assert done.stdout.startswith("Pod second is Pending: 1 node is short of GPUs. Waiting will help."), done.stderr
    assert done.returncode == 0
    done = why("absent")
    assert (done.returncode, "no pod or job 'absent'" in done.stderr) == (2, True)
    answer = api.post("/api/v1/checks/", {"text": kubectl("describe", "pod", "second", "-n", kube.namespace)}).json()
    assert "1 node is short of GPUs" in answer["workloads"][0]["pending"]["cause"]
