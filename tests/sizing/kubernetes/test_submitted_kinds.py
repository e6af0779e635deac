"""Every kind that a plan writes passes the check, and a real scheduler places its pods on the plan's nodes."""

import itertools

import pytest
import yaml

import nodefit
from planner.sizing.kubernetes.planning.job import KINDS
from tests.oracles.kube import pod
from tests.oracles.operators import pods_of
from tests.plans import plan

pytestmark = pytest.mark.django_db
CLIQUE, TYPE = "nvidia.com/gpu.clique", "node.kubernetes.io/instance-type"
PLACED_TYPES = ("p5.48xlarge", "g5.xlarge", "ml.p5.48xlarge", "trn1.32xlarge", "inf2.48xlarge")
CHECKED_TYPES = (*PLACED_TYPES, "ml.trn1.32xlarge", "trn2.48xlarge", "g6e.12xlarge", "p6e-gb200.36xlarge")
SHAPES = [
    *({"instance_type": name, "replicas": count} for name in CHECKED_TYPES for count in (1, 3)),
    {"instance_type": "p5.48xlarge", "accelerators": 2, "replicas": 8, "queue": "gpus", "namespace": "team-a"},
    {"instance_type": "p4d.24xlarge", "replicas": 2, "provisioner": "karpenter", "command": None},
]


@pytest.mark.parametrize("kind", KINDS)
def test_the_manifest_passes_the_check_with_no_warning_and_the_plans_figures(kind):
    for shape in SHAPES:
        answer = nodefit.plan(**{"kind": kind, "command": "python train.py", **shape})
        checked = nodefit.check(answer.manifest, provisioner=shape.get("provisioner"))
        warned = [each for each in checked.findings if each.severity != "info" and each.code != "catalogue_stale"]
        assert (answer.fits, checked.fits, warned) == (True, True, []), shape
        workers = [each for each in checked.workloads if each.requests == answer.requests]
        assert {each.kind for each in workers} == {KINDS[kind]}
        assert sum(each.replicas for each in workers) == answer.replicas, shape
        assert checked.total.nodes == {answer.instance_type: answer.nodes}, shape


def add_nodes(kube, answer, catalogue, labels=({},)):
    """Just the plan's nodes, tainted, and with their daemons."""
    taints = [{"key": catalogue.hardware(answer.instance_type).accelerator.resource, "effect": "NoSchedule"}]
    daemons = {name: answer.node.daemons[name] for name in ("cpu", "memory")}
    for index, more in zip(range(max(answer.nodes, len(labels))), itertools.cycle(labels)):
        name = f"node-{index}"
        kube.add_node(name, answer.node.allocatable, labels={TYPE: answer.instance_type, **more}, taints=taints)
        kube.bind([pod(f"daemons-{index}", daemons, nodeName=name)])


def unplaced(kube, answer, catalogue):
    kube.reset()
    add_nodes(kube, answer, catalogue)
    verdicts = kube.schedule(pods_of(answer.manifest))
    return [each.rejected or each.unschedulable or each.warnings for each in verdicts if not each.node or each.warnings]


def test_the_scheduler_places_every_pod_of_every_kind(scheduler, catalogue):
    answers = [
        plan(name, kind=kind, replicas=count, command="python train.py")
        for name, kind, count in itertools.product(PLACED_TYPES, KINDS, (1, 2))
    ]
    inputs = [(pods_of(each.manifest), each.node.allocatable, each.node.daemons, each.nodes) for each in answers]
    assert all(len(pods) >= each.replicas for (pods, *_), each in zip(inputs, answers, strict=True))
    results = scheduler.verdicts(inputs, lambda: [unplaced(scheduler.kube, each, catalogue) for each in answers])
    assert [(each.manifest, left) for each, left in zip(answers, results, strict=True) if left] == []
    print(f"{len(answers)} manifests, {sum(len(pods) for pods, *_ in inputs)} pods")


@pytest.mark.parametrize("kind", ["pod", "job", "deployment"])
def test_the_api_server_takes_every_object_of_its_own_kinds(kube, kind):
    for command in ("python train.py", "accelerate launch train.py"):
        manifest = plan("p5.48xlarge", kind=kind, replicas=2, command=command, job_name="a" * 56, queue="q").manifest
        for found in yaml.safe_load_all(manifest):
            assert (kube.dry_run(found)["kind"], kube.warnings) == (found["kind"], ())


def test_gb200_pods_get_a_channel_each_and_share_one_ultraserver(kube, catalogue):
    """The driver's devices and the claims that a controller would make are written here."""
    answer = plan("p6e-gb200.36xlarge", kind="job", replicas=2)
    add_nodes(kube, answer, catalogue, [{CLIQUE: name} for name in "abab"])
    api, name = "resource.k8s.io/v1", kube.namespace
    kube.create({"apiVersion": api, "kind": "DeviceClass", "metadata": {"name": name}, "spec": {}})
    for node in (f"node-{index}" for index in range(4)):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": "channels.example.com", "nodeName": node, "pool": pool, "devices": [{"name": "channel-0"}]}
        kube.create({"apiVersion": api, "kind": "ResourceSlice", "metadata": {"name": f"{name}-{node}"}, "spec": spec})
    domain, pods = next(yaml.safe_load_all(answer.manifest)), pods_of(answer.manifest)
    for each in pods:
        (claim,), own = each["spec"]["resourceClaims"], each["metadata"]["name"]
        assert claim["resourceClaimTemplateName"] == domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
        wanted = {"devices": {"requests": [{"name": "channel", "exactly": {"deviceClassName": name}}]}}
        kube.create({"apiVersion": api, "kind": "ResourceClaim", "metadata": {"name": own}, "spec": wanted})
        each["spec"] = {**each["spec"], "resourceClaims": [{"name": claim["name"], "resourceClaimName": own}]}
    placed = kube.settle(dict(enumerate(pods)))
    assert sorted(placed.values()) in (["node-0", "node-2"], ["node-1", "node-3"])


@pytest.mark.parametrize("kind", [each for each in KINDS if each != "hyperpodpytorchjob"])
def test_the_api_server_takes_a_model_server_s_objects_or_their_pods(kube, kind):
    narrow = nodefit.llm("Llama-3.1-8B", requests_per_second=20, weights_claim="weights").options[0].plan
    wide = (
        nodefit.llm("Llama-3.1-405B", context="8K", instance_type="p5.48xlarge", vllm_version=each)
        for each in ("0.8", "0.36")
    )
    for asked in (narrow, *(each.layout.plan for each in wide)):
        manifest = nodefit.plan(**asked | {"kind": kind}).manifest
        own = [each for each in yaml.safe_load_all(manifest) if each["apiVersion"] in ("v1", "apps/v1", "batch/v1")]
        assert own[-1]["kind"] == "Service"
        for found in (*own, *pods_of(manifest)):
            assert (kube.dry_run(found)["kind"], kube.warnings) == (found["kind"], ())
