"""A cluster as it is stored: only what sizing needs, as JSON with a format version.

Reading passes over fields that it does not know and gives the default to those that are absent, so a
release that adds a field opens what an earlier one wrote.
"""

import json
from dataclasses import asdict, fields
from typing import Any, TypeVar

from planner.sizing.kubernetes.model import KubernetesCluster, Node, Taint
from planner.sizing.resources import Resources
from planner.sizing.slurm.model import NodeGroup, Partition, SlurmCluster

FORMAT_VERSION = 1
Cluster = KubernetesCluster | SlurmCluster
T = TypeVar("T", NodeGroup, Partition, SlurmCluster)
_RESOURCE_FIELDS = ("allocatable", "capacity", "daemons", "running")


def encode(cluster: Cluster) -> str:
    if isinstance(cluster, SlurmCluster):
        body = {"slurm": asdict(cluster)}
    else:
        body = {"kubernetes": {"pods_known": cluster.pods_known, "nodes": [_node_data(n) for n in cluster.nodes]}}
    return json.dumps({"version": FORMAT_VERSION, **body}, separators=(",", ":"))


def decode(name: str, text: str) -> Cluster:
    data = json.loads(text)
    if "slurm" in data:
        return _slurm(data["slurm"])
    shared: dict[tuple[Any, ...], Resources] = {}
    nodes = tuple([_node(node, shared) for node in data["kubernetes"]["nodes"]])
    return KubernetesCluster(name, nodes, data["kubernetes"]["pods_known"])


def _node_data(node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "instance_type": node.instance_type,
        "labels": node.labels,
        "taints": [[taint.key, taint.effect, taint.value] for taint in node.taints],
        "ready": node.ready,
        "cordoned": node.cordoned,
        **{name: getattr(node, name) for name in _RESOURCE_FIELDS},
    }


def _node(data: dict[str, Any], shared: dict[tuple[Any, ...], Resources]) -> Node:
    amounts: dict[str, Any] = {name: shared.setdefault((*data[name].items(),), data[name]) for name in _RESOURCE_FIELDS}
    return Node(
        data["name"],
        data["instance_type"],
        labels=data["labels"],
        taints=tuple([Taint(*taint) for taint in data["taints"]]),
        ready=data["ready"],
        cordoned=data["cordoned"],
        **amounts,
    )


def _slurm(data: dict[str, Any]) -> SlurmCluster:
    partitions = [
        _built(Partition, {**partition, "groups": [_built(NodeGroup, group) for group in partition["groups"]]})
        for partition in data["partitions"]
    ]
    return _built(SlurmCluster, {**data, "partitions": partitions})


def _built(kind: type[T], data: dict[str, Any]) -> T:
    return kind(**{field.name: _frozen(data[field.name]) for field in fields(kind) if field.name in data})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
