"""Plans and checks on a saved cluster of 5,000 nodes and 100,000 pods, with volumes and claims, and their growth."""

import json
import random
from functools import partial
from typing import Any

import yaml
from django.contrib.auth.models import User

from benchmarks import node_lists
from benchmarks.figures import Figure, median_seconds
from planner.services.access import Caller
from planner.services.admission import AdmissionQuestion, review
from planner.services.checks.files import check
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.saving import NewCluster, save_cluster
from planner.services.plans.kubernetes import plan_kubernetes
from planner.services.plans.question import KubernetesQuestion
from tests.oracles.random_clusters import DRIVER, claim_spec, made, on_nodes, selected, storage_class, volume

NODES, PODS, WORKLOADS = 5000, 100_000, 45
GROWTH = 12  # for ten times the size
GPU, HOST, ZONE = "nvidia.com/gpu", "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_CLAIMING = 6  # one node in so many, half of the p4d, has its GPUs in a slice
_TYPES = ("g5.12xlarge", "p4d.24xlarge")


def _apart(app: str) -> dict[str, Any]:
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _pods(nodes: int, count: int) -> str:
    """Of 2,000 apps in 40 namespaces, dealt out at random, so that hardly two nodes have the same room left."""
    chance, pods = random.Random(1), []
    for number in range(count):
        node, is_first = number % nodes, number < nodes
        app = chance.randrange(2000)
        owner = "DaemonSet" if is_first else ("ReplicaSet", "StatefulSet", "Job")[app % 3]
        requests = {"cpu": f"{50 + app % 7 * 50}m", "memory": f"{128 + app % 11 * 64}Mi"}
        if number // nodes == 1 and node % 3 < 2 and node % _CLAIMING != 1:
            requests[GPU] = str(app % 3)
        labels = {"app": f"app-{app}", **({"apps.kubernetes.io/pod-index": str(number)} if app % 30 == 1 else {})}
        spec = {"nodeName": f"node-{node:05}.example.internal", "containers": [{"resources": {"requests": requests}}]}
        metadata = {"namespace": f"team-{app % 40}", "labels": labels, "ownerReferences": [{"kind": owner}]}
        spec["priority"] = app % 4 * 100
        if number // nodes == 2:
            spec["volumes"] = [{"persistentVolumeClaim": {"claimName": f"data-{node}"}}]
        if number // nodes == 3 and node % _CLAIMING == 1:
            metadata["namespace"], spec["resourceClaims"] = "default", [{"resourceClaimName": f"held-{node}"}]
        pods.append({"metadata": metadata, "spec": spec | (_apart(f"app-{app}") if app % 10 == 0 else {})})
    return json.dumps({"kind": "PodList", "items": pods})


def _cluster(nodes: int) -> str:
    """With a bound volume for each node, priority classes, and a slice and a claim for each node that has DRA."""
    items = [node_lists.node(number) for number in range(nodes)]
    own = f"device.attributes['{DRIVER}']"
    objects = [
        made("PriorityClass", "high", value=1000),
        storage_class("gp3"),
        made(
            "DeviceClass", DRIVER, spec={"selectors": selected(f"device.driver == '{DRIVER}' && {own}.type == 'gpu'")}
        ),
    ]
    large = selected(f"device.capacity['{DRIVER}'].memory.compareTo(quantity('30Gi')) >= 0")
    wanted = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": 2, "selectors": large}}]}
    objects.append(made("ResourceClaimTemplate", "gpus", "default", spec={"spec": {"devices": wanted}}))
    for number, node in enumerate(items):
        name, zone = node["metadata"]["name"], node["metadata"]["labels"][ZONE]
        objects.append(volume(f"pv-{number}", "gp3", "ReadWriteOnce", on_nodes(ZONE, zone)))
        objects.append(
            made(
                "PersistentVolumeClaim", f"data-{number}", "default", spec=claim_spec("gp3", volumeName=f"pv-{number}")
            )
        )
        if number % _CLAIMING == 1:
            for side in ("capacity", "allocatable"):
                del node["status"][side][GPU]
            devices = [
                {
                    "name": f"gpu-{at}",
                    "attributes": {"type": {"string": "gpu"}, "uuid": {"string": f"GPU-{number}-{at}"}},
                    "capacity": {"memory": {"value": "40Gi"}},
                }
                for at in range(8)
            ]
            objects.append(
                made(
                    "ResourceSlice",
                    name,
                    spec={"driver": DRIVER, "nodeName": name, "pool": {"name": name}, "devices": devices},
                )
            )
            held = {"devices": {"results": [{"driver": DRIVER, "pool": name, "device": f"gpu-{number % 8}"}]}}
            objects.append(made("ResourceClaim", f"held-{number}", "default", status={"allocation": held}))
    return json.dumps({"kind": "List", "items": [*items, *objects]})


def _manifest(workloads: int, with_rules: bool, with_fault: bool = False) -> str:
    """All different. With `with_fault`, the first misspells its memory."""
    objects = []
    for number in range(workloads):
        name, memory = f"model-{number}", "8GB" if with_fault and not number else f"{8192 + number * 64}Mi"
        limits = {"cpu": f"{2000 + number * 10}m", "memory": memory, GPU: 1 + number % 2}
        spec: dict[str, Any] = {"containers": [{"name": "main", "image": "server", "resources": {"limits": limits}}]}
        if number % 3 < 2:
            spec["nodeSelector"] = {"node.kubernetes.io/instance-type": _TYPES[number % 3]}
        if number % 5 == 1:
            spec["priorityClassName"] = "high"
        if number % 4 == 0 and number:
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{number}"}}]
        if number % 9 == 4:
            del limits[GPU]
            spec["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": "gpus"}]
            spec["tolerations"] = [{"key": GPU, "operator": "Exists"}]
        if with_rules and number % 2:
            even = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            spec["topologySpreadConstraints"] = [{**even, "labelSelector": {"matchLabels": {"app": name}}}]
        template = {"metadata": {"labels": {"app": name}}, "spec": spec | (_apart(name) if with_rules else {})}
        body = {"replicas": 1 + number % 4, "selector": {"matchLabels": {"app": name}}, "template": template}
        objects.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body})
    return yaml.safe_dump_all(objects)


def _check(caller: Caller, cluster: str, text: str, corrected: bool = False) -> None:
    answer = check(CheckQuestion.read({"text": text, "cluster": cluster}), caller)
    fitting = sum(bool(each.fits) for each in answer.workloads)
    if fitting != len(answer.workloads) - corrected or bool(answer.fixed_text) != corrected:
        raise RuntimeError(answer.summary)


def _plan(caller: Caller, cluster: str) -> None:
    for name in _TYPES:
        fields = {"cluster": cluster, "instance_type": name, "accelerators": 2, "replicas": 4}
        if not plan_kubernetes(KubernetesQuestion.read(fields), caller).fits:
            raise RuntimeError(name)


def _review(caller: Caller, found: dict[str, Any], is_warned: bool) -> None:
    question = AdmissionQuestion.read({"request": {"uid": "1", "object": found}})
    if bool(review(question, "large", "", caller).response.warnings) != is_warned:
        raise RuntimeError(found)


def _reviews(caller: Caller) -> list[Figure]:
    fitting, too_big = yaml.safe_load(_manifest(1, False)), yaml.safe_load(_manifest(1, False))
    too_big["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"][GPU] = 5
    work = {"that fits": partial(_review, caller, fitting, False), "too big": partial(_review, caller, too_big, True)}
    seconds = median_seconds({"plans": partial(_plan, caller, "large"), **work}, 9)
    plan = seconds["plans"] / len(_TYPES)
    return [
        Figure(f"A review of a job {name}, in plans", seconds[name] / plan, 2, f"{seconds[name] * 1000:.0f} ms")
        for name in work
    ]


def measure() -> list[Figure]:
    caller = Caller.of(User.objects.create_user("benchmark"))
    for name, nodes, pods in (("large", NODES, PODS), ("small", NODES // 10, PODS // 10)):
        save_cluster(NewCluster(name=name, text=_cluster(nodes), pods=_pods(nodes, pods)), caller)
    checking = partial(_check, caller)
    work = {
        "plans": partial(_plan, caller, "large"),
        "check": partial(checking, "large", _manifest(WORKLOADS, False, with_fault=True), corrected=True),
    }
    seconds = median_seconds(work, 9)
    plan, whole = seconds["plans"] / len(_TYPES), seconds["check"]
    detail = f"{whole * 1000:.0f} ms against {plan * 1000:.1f} ms"
    figures = [Figure("45 workloads on 5,000 nodes, one corrected, in plans", whole / plan, WORKLOADS, detail)]
    for with_rules, kind in ((False, "plain"), (True, "neighbour rules")):
        few, many = _manifest(9, with_rules), _manifest(90, with_rules)
        work = {
            "large": partial(checking, "large", few),
            "nodes and pods": partial(checking, "small", few),
            "workloads": partial(checking, "large", many),
        }
        seconds = median_seconds(work, 5)
        for name, low, high in (("nodes and pods", "nodes and pods", "large"), ("workloads", "large", "workloads")):
            detail = f"{seconds[low] * 1000:.0f} ms to {seconds[high] * 1000:.0f} ms"
            figures.append(Figure(f"Ten times the {name}, {kind}", seconds[high] / seconds[low], GROWTH, detail))
    return [*figures, *_reviews(caller)]
