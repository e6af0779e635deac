"""Ordinary jobs on a cluster with volumes, priorities and DRA. Each count was seen on the real control plane."""

import json

import pytest
import yaml

from planner.services.access import ANONYMOUS
from planner.services.clusters.inventory import InventoryQuestion, read_inventory
from tests.manifests.samples import case, codes, gate_states, said
from tests.plans import plan

CLUSTER = case("kubernetes/cluster.json")


def text(name):
    return case(f"kubernetes/{name}.yaml")


def without(*kinds):
    listed = json.loads(CLUSTER)
    return json.dumps({**listed, "items": [each for each in listed["items"] if each["kind"] not in kinds]})


@pytest.mark.parametrize(
    ("name", "fits", "now", "words"),
    [
        ("volume-wrong-zone", False, 0, "cannot reach a volume for its claim data-b"),
        ("rwo-volume-storageclass-zone", False, 0, "cannot reach a volume for its claim c19"),
        ("claim-name-typo", False, 0, "Did you mean 'data-b'?"),
        ("preempt-job", True, 2, "Starts now, by evicting 1 pod in"),
        ("preempt-servers", True, 2, "Starts now, by evicting 4 pods in serving"),
        ("dra-2-gpus", True, 1, "Starts now"),
        ("dra-cel-memory-fits", True, 1, "Starts now"),
        ("dra-cel-memory-never", False, 0, "lack the devices that it claims"),
        ("hpa-max", False, 4, "hold 4 of its maximum of 10"),
        ("pending-pod", False, 0, "1 node is out of its volume's zone"),
    ],
)
@pytest.mark.django_db
@pytest.mark.parametrize("is_saved", [False, True], ids=["pasted", "saved"])
def test_the_answer_is_the_schedulers(check, request, name, fits, now, words, is_saved):
    items = json.loads(CLUSTER)["items"]
    pods, rest = ([each for each in items if (each["kind"] == "Pod") == wanted] for wanted in (True, False))
    where = request.getfixturevalue("saved")(rest, pods) if is_saved else {"inventory": CLUSTER}
    [answer] = check(text(name), **where).workloads
    assert (answer.fits, answer.placement.now) == (fits, now)
    assert words in " ".join([answer.summary, *(f"{each.message} {each.fix}" for each in answer.findings)])


def test_evictions_say_whose_pods_and_how_many_accelerators(check):
    [evicted] = check(text("preempt-servers"), inventory=CLUSTER).workloads[0].placement.evicts
    assert (evicted.namespace, evicted.pods, evicted.accelerators) == ("serving", 4, 4)


def test_a_priority_class_that_the_cluster_lacks_is_a_refusal(check):
    [answer] = check(text("priority-class-typo"), inventory=CLUSTER).workloads
    assert (answer.refused, gate_states(answer)["accepted"]) == (True, "fails")
    assert "priority_class_refused" in codes(answer)


@pytest.mark.parametrize(
    "inventory", [None, without("PersistentVolumeClaim"), without("PersistentVolume")], ids=range(3)
)
def test_volumes_that_were_not_given_never_start_now(check, inventory):
    [answer] = check(text("volume-wrong-zone"), inventory=inventory).workloads
    assert (answer.fits, answer.summary) == (True, "Fits the node. Its volumes were not checked.")
    assert "volume_claim_assumed" in codes(answer)


@pytest.mark.parametrize("kind", ["ResourceSlice", "DeviceClass", "ResourceClaim"])
def test_devices_that_were_not_given_leave_no_verdict(check, kind):
    assert check(text("dra-2-gpus"), inventory=without(kind)).fits is None


@pytest.mark.parametrize("image", ["rerank:1", "rerank:2"])
def test_a_deployment_that_already_runs_passes_its_own_check(check, image):
    manifest = text("already-deployed").replace("rerank:1", image)
    [answer] = check(manifest, inventory=case("kubernetes/cluster-after-deploy.json")).workloads
    assert (answer.fits, answer.placement.now, answer.placement.replaces) == (True, 3, 3)
    assert answer.summary.startswith("Already runs.")
    assert "to a new image, has room" in said(answer, "replaces_own_pods")


def test_a_pod_that_ran_out_of_memory_is_told_what_to_ask_for(check):
    [answer] = check(text("oomkilled-pod"), inventory=CLUSTER).workloads
    assert (answer.fits, answer.pending.waiting_helps) == (False, False)
    assert "at its limit of 16Gi" in said(answer, "pod_out_of_memory")
    assert "to 24Gi" in answer.pending.change


def test_a_pod_whose_image_is_not_pulled_does_not_wait_for_its_own_gpus(check):
    pod, cluster = (case(f"kubernetes/pending-image-{part}.json") for part in ("pod", "cluster"))
    [answer] = check(pod, inventory=cluster).workloads
    assert "the node's disk is full" in said(answer, "pod_image_pull")
    assert "waits_for_running_pods" not in codes(answer)


def test_nodes_whose_gpus_a_driver_publishes_are_healthy_and_counted(bundled_catalogue):
    counted, bare = (
        read_inventory(InventoryQuestion(text=each), ANONYMOUS) for each in (CLUSTER, without("ResourceSlice"))
    )
    assert int(counted.totals["nvidia.com/gpu"]) == int(bare.totals["nvidia.com/gpu"]) + 12
    assert not [
        each for each in counted.node_problems if each.node.startswith("dra") and each.resource == "nvidia.com/gpu"
    ]


def test_a_pod_that_asks_for_nvidia_com_gpu_does_not_get_claimed_gpus(check):
    manifest = text("already-deployed").replace("g5.12xlarge", "g6e.12xlarge")
    [answer] = check(manifest, inventory=CLUSTER).workloads
    assert answer.fits is False
    assert "1 offers GPUs only through resource claims" in said(answer, "no_node_fits")


def test_claimed_gpus_count_at_the_gpu_memory_gate(check):
    *rest, job = yaml.safe_load_all(text("dra-2-gpus"))
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["torchrun", "--nproc_per_node=4", "train.py"]
    assert gate_states(check(*rest, job, inventory=CLUSTER))["gpu_memory"] == "fails"


@pytest.mark.parametrize(
    "kind", [None, "Job", "Deployment", "PyTorchJob", "TrainJob", "MPIJob", "RayJob", "LeaderWorkerSet"]
)
def test_a_plan_on_such_nodes_writes_a_claim_that_checks_as_it_was_planned(check, kind):
    planned = plan("g6e.12xlarge", accelerators=2, replicas=2, inventory=CLUSTER, kind=kind)
    assert (planned.fits, planned.placement.now) == (True, 2)
    assert "ResourceClaimTemplate" in planned.manifest
    assert 'nvidia.com/gpu: "' not in planned.manifest
    checked = check(planned.manifest, inventory=CLUSTER)
    assert checked.fits
    assert sum(each.placement.now * int(each.requests.get("nvidia.com/gpu", 0)) for each in checked.workloads) == 4


@pytest.mark.parametrize(
    ("name", "inventory", "gate", "state", "words"),
    [
        ("dra-on-karpenter", None, "launch", "fails", "passes over a pod with a resource claim"),
        ("kueue-rayjob-no-shutdown", None, "accepted", "fails", "Kueue's webhook refuses it"),
        ("kueue-tas-karpenter", None, "quota", "unknown", "a NodePool at zero never starts it"),
        ("kueue-tas-karpenter", "cluster.json", "quota", "fails", "counts only nodes that are Ready"),
        ("kueue-gb200-emitted", "inventory-kueue.txt", "quota", "fails", "is not mapped to any quota"),
        ("automode-nvme", None, "launch", "passes", "may launch g6e.12xlarge"),
    ],
)
def test_kueue_and_karpenter_do_as_their_sources_say(check, name, inventory, gate, state, words):
    answer = check(text(name), inventory=inventory and case(f"kubernetes/{inventory}"))
    assert answer.gates[gate].state == state
    assert words in answer.gates[gate].reason


def test_auto_mode_has_no_local_disk_on_a_type_without_one(check):
    manifest = text("automode-nvme").replace("g6e.12xlarge", "g5g.16xlarge").replace("gpu: 4", "gpu: 1")
    assert "karpenter_disk_small" in codes(check(manifest))


@pytest.mark.parametrize(
    ("old", "new"), [("data-b", "${CLAIM}"), ("  namespace: research\n", "")], ids=["placeholder", "no namespace"]
)
def test_a_claim_that_cannot_be_looked_up_is_not_called_missing(check, old, new):
    [answer] = check(text("volume-wrong-zone").replace(old, new), inventory=CLUSTER).workloads
    assert answer.summary == "Fits the node. Its volumes were not checked."
