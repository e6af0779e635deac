"""`kubectl get pods -A -o json` as what scheduling reads of each pod. Nothing else is kept."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from planner.formats.kubectl.nodes import MAX_RESOURCE_NAMES, is_name
from planner.formats.kubectl.pod_claims import claims_data, with_claims
from planner.formats.kubectl.pod_rules import labels_of, pod_of, spec_data, text_of
from planner.formats.kubectl.pod_spec import pod_requests
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.kubernetes.cluster.lifecycle import controller_id
from planner.sizing.kubernetes.cluster.model import DEFAULT_NAMESPACE, Pod
from planner.sizing.kubernetes.cluster.snapshot import Stay
from planner.sizing.kubernetes.inventory.use import RunningPod
from planner.sizing.kubernetes.placing.revisions import REVISION_LABEL
from planner.sizing.quantities import INT64_MAX, quantities

MAX_PODS = 1_000_000  # Kubernetes is designed for 150,000; the largest EKS clusters run 900,000
COMMAND = "kubectl get pods -A -o json"
_CONTROLLER = "nodefit/controller"  # in a stripped list, which has no names
_ENDED = ("Succeeded", "Failed")
_SOME_TIME = "1970-01-01T00:00:00Z"
_SERVER_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController", "Deployment")
_DAEMON_OWNERS = ("DaemonSet", "Node")  # a node owns the mirror of each of its static pods


def write_pods(pods: Iterable[RunningPod]) -> str:
    """A pod list that holds only what `pods_of` keeps: no names, images, environment or annotations."""
    items = ", ".join(map(json.dumps, pod_items(pods)))  # one at a time, to spare memory
    return f'{{"apiVersion": "v1", "kind": "PodList", "items": [{items}]}}'


def pod_items(pods: Iterable[RunningPod]) -> Iterator[dict[str, Any]]:
    for each in pods:
        owner = each.owner or ("DaemonSet" if each.daemon else "")
        metadata: dict[str, Any] = {"ownerReferences": [{"kind": owner}] if owner else []}
        spec = spec_data(each.pod or Pod({}), {"resources": {"requests": quantities(each.requests)}})
        if each.pod:
            metadata |= {"namespace": each.pod.namespace, "labels": each.pod.labels}
            spec |= claims_data(each.pod)
        if each.controller:
            metadata["annotations"] = {_CONTROLLER: each.controller}
        if each.terminating:
            metadata["deletionTimestamp"] = _SOME_TIME
        if each.stay in ("server", "job"):
            spec["restartPolicy"] = "Always" if each.stay == "server" else "Never"
        yield {"metadata": metadata, "spec": {"nodeName": each.node, **spec}}


def pods_of(items: list[dict[str, Any]]) -> tuple[RunningPod, ...]:
    if len(items) > MAX_PODS:
        raise TooLarge(f"A list is limited to {MAX_PODS:,} pods.")
    pods = []
    for number, item in enumerate(items, 1):
        try:
            if (item.get("status") or {}).get("phase") not in _ENDED:
                pods.append(_pod(item))
        except (AttributeError, LookupError, TypeError):
            message = f"Pod number {number} is not as kubectl prints it. Give the output of `{COMMAND}` unchanged."
            raise BadInput(message, code="invalid_pod") from None
    names = {name for pod in pods for name in pod.requests}
    if len(names) > MAX_RESOURCE_NAMES or not all(map(is_name, names)):
        message = f"A resource name is invalid, or there are over {MAX_RESOURCE_NAMES:,} of them."
        raise BadInput(message, code="invalid_pod")
    return tuple(pods)


def _pod(item: dict[str, Any]) -> RunningPod:
    spec, node = item["spec"], item["spec"].get("nodeName") or ""
    if not isinstance(node, str):
        raise TypeError(node)
    metadata = item.get("metadata") or {}
    requests = pod_requests(spec)
    for name, value in _held_while_resizing(spec, item.get("status") or {}).items():
        requests[name] = max(value, requests.get(name, 0))
    if any(value > INT64_MAX for value in requests.values()):
        raise BadInput("A pod asks for more than any node can have.", code="invalid_pod")
    owners = sorted(metadata.get("ownerReferences") or (), key=lambda each: not each.get("controller"))
    kinds = [text_of(each.get("kind")) for each in owners]
    owner = next((kind for kind in kinds if kind in _DAEMON_OWNERS), kinds[0] if kinds else "")
    terminating = bool(metadata.get("deletionTimestamp"))
    stay = _stay(owner, spec.get("restartPolicy"), terminating)
    pod = None
    if metadata.get("name") or metadata.get("namespace"):  # a list trimmed of both says nothing of labels either
        namespace = text_of(metadata.get("namespace")) or DEFAULT_NAMESPACE
        pod = pod_of(spec, requests, namespace, labels_of(metadata.get("labels")))
        pod = with_claims(pod, spec, item.get("status") or {}, is_whole=bool(metadata.get("name")))
        pod = replace(pod, affinity=None, node_selector={}) if stay == "daemon" else pod  # each names its own node
    return RunningPod(node, stay == "daemon", requests, pod, owner, stay, terminating, _controller(metadata, owners))


def _controller(metadata: dict[str, Any], owners: list[dict[str, Any]]) -> str:
    """A Deployment names each of its ReplicaSets after itself and the template's hash."""
    if given := (metadata.get("annotations") or {}).get(_CONTROLLER):
        return text_of(given)
    kind, name = (owners[0].get("kind"), owners[0].get("name")) if owners else ("Pod", metadata.get("name"))
    if not name or kind == "Node":
        return ""
    revision = (metadata.get("labels") or {}).get(REVISION_LABEL)
    if kind == "ReplicaSet" and revision:
        kind, name = "Deployment", str(name).removesuffix(f"-{revision}")
    return controller_id(str(kind), str(name))


def _stay(owner: str, restart_policy: object, terminating: bool) -> Stay:
    if owner in _DAEMON_OWNERS:
        return "daemon"
    if terminating or owner.endswith("Job") or owner == "Workflow":
        return "job"
    if owner in _SERVER_OWNERS:
        return "server"
    if owner:  # a RayCluster, say, may be a job's or a service's
        return "unknown"
    return "server" if restart_policy == "Always" else "job" if restart_policy in ("Never", "OnFailure") else "unknown"


def _held_while_resizing(spec: dict[str, Any], status: dict[str, Any]) -> dict[str, int]:
    """Until the kubelet has shrunk a pod in place, the scheduler counts what its containers still hold."""
    held = {each.get("name"): each.get("resources") for each in status.get("containerStatuses") or ()}
    containers = spec.get("containers") or ()
    if all(held.get(each.get("name")) in (None, each.get("resources")) for each in containers):
        return {}
    actual = [{"resources": held.get(each.get("name")) or each.get("resources")} for each in containers]
    return pod_requests({**spec, "containers": actual})
