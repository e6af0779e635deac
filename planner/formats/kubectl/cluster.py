"""Whatever kubectl prints of a cluster, as a snapshot: nodes, pods, namespaces and policies, in any order."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from planner.formats.kubectl import nodes as node_list
from planner.formats.kubectl import pods as pod_list
from planner.formats.kubectl.output import by_kind, collector_paused, documents, require_kind, without_chatter
from planner.formats.kubectl.pod_rules import labels_of, text_of
from planner.formats.kubectl.pods import pods_of, write_pods
from planner.formats.policies.kinds import KINDS, KNOWN_WHEN_EMPTY, is_policy
from planner.formats.policies.reader import read_policies, stripped
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.claims.published import as_listed, with_claimed_gpus
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.inventory.use import RunningPod, pod_findings, running_of, with_pods

Objects = Mapping[str, list[dict[str, Any]]]  # by kind


@dataclass(frozen=True)
class Described:
    snapshot: Snapshot
    findings: tuple[Finding, ...] = ()  # about the lists themselves


def objects_given(text: str) -> Objects:
    """Nodes, or anything else that is read of a cluster."""
    objects = node_list.objects_in(without_chatter(text))
    if not objects.keys() & {"Pod", "Namespace", *KINDS}:
        node_list.require_nodes(objects)
    return objects


@collector_paused()
def read_cluster(text: str) -> Described:
    return described(objects_given(text))


@collector_paused()
def read_nodes_and_devices(text: str) -> Snapshot:
    """Nodes, with the GPUs that slices in the same text publish."""
    objects = node_list.objects_in(without_chatter(text))
    node_list.require_nodes(objects)
    return described(
        {kind: objects[kind] for kind in ("Node", "ResourceSlice", "DeviceClass") if kind in objects}
    ).snapshot


def with_pod_list(objects: Objects, text: str) -> Objects:
    """Its pods count in place of any others, and whatever else it holds is added. Errors are on the field `pods`."""
    try:
        if not (loaded := documents(without_chatter(text))):
            raise BadInput(f"It is empty. Give the output of `{pod_list.COMMAND}`, or leave it out.")
        more = by_kind(loaded, "Pod", pod_list.COMMAND)
        if "Pod" not in more:
            require_kind(more, "Pod", pod_list.COMMAND)
    except BadInput as error:
        raise in_pod_list(error) from None
    both = {kind: _each_once(more[kind], objects[kind]) for kind in more.keys() & objects.keys() - {"Node", "Pod"}}
    return {**more, **objects, **both, "Pod": more.get("Pod", [])}


def in_pod_list(error: BadInput) -> BadInput:
    return error.within("the pod list", "pods")


def _each_once(*lists: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def key(found: dict[str, Any]) -> str:
        metadata = found.get("metadata")
        return repr((metadata.get("namespace"), metadata.get("name")) if isinstance(metadata, dict) else found)

    return list({key(found): found for each in lists for found in each}.values())


def described(objects: Objects) -> Described:
    try:
        namespaces = [each.get("metadata") or {} for each in objects.get("Namespace", ())]
        labels = {text_of(each.get("name")): labels_of(each.get("labels")) for each in namespaces}
    except (AttributeError, TypeError):
        message = "The metadata of a namespace is not as kubectl prints it. Give its output unchanged."
        raise BadInput(message, "text", "invalid_object") from None
    nodes = node_list.nodes_of(objects["Node"]) if objects.get("Node") else ()
    policies, kinds = (
        read_policies(_governing(objects), listed=True),
        tuple(each for each in KNOWN_WHEN_EMPTY if each in objects),
    )
    snapshot = Snapshot(nodes, namespaces=labels, policies=policies, listed_kinds=kinds)
    return (
        with_running(snapshot, pods_of(objects["Pod"])) if "Pod" in objects else Described(with_claimed_gpus(snapshot))
    )


def _governing(objects: Objects) -> list[tuple[str, dict[str, Any]]]:
    return [(kind, each) for kind in KINDS for each in objects.get(kind, ()) if is_policy(kind, each)]


def with_running(snapshot: Snapshot, pods: tuple[RunningPod, ...]) -> Described:
    nodes = snapshot.nodes
    observed = replace(snapshot, nodes=with_pods(nodes, pods), use_known=True, running=running_of(nodes, pods))
    return Described(with_claimed_gpus(observed), tuple(pod_findings(nodes, pods)))


def stripped_cluster(objects: Objects) -> str:
    """Lists that hold only what `read_cluster` keeps. A kind that was listed and has none keeps its empty list."""
    snapshot = described(without(objects, "Pod")).snapshot
    namespaces = [{"metadata": {"name": name, "labels": labels}} for name, labels in snapshot.namespaces.items()]
    lists: dict[str, list[dict[str, Any]]] = {kind: [] for kind in KINDS}
    lists |= {"Node": node_list.node_items(map(as_listed, snapshot.nodes)), "Namespace": namespaces}
    for each in stripped(_governing(objects)):
        lists[each["kind"]].append(each)
    text = _written({kind: items for kind, items in lists.items() if kind in objects})
    return f"{text}\n{write_pods(pods_of(objects['Pod']))}" if "Pod" in objects else text


def without(objects: Objects, kind: str) -> Objects:
    return {name: items for name, items in objects.items() if name != kind}


def _written(objects: Objects) -> str:
    return "\n".join(json.dumps({"kind": f"{kind}List", "items": items}) for kind, items in objects.items())


def joined(texts: Iterable[str]) -> str:
    """Several of kubectl's outputs, each in any of its forms, as one."""
    return "\n".join(_written(node_list.objects_in(without_chatter(text))) for text in texts)
