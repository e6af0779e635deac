"""A cluster as it is stored: only what sizing needs, as JSON with a format version.

Reading passes over fields that it does not know and gives the default to those that are absent, so a
release that adds a field opens what an earlier one wrote.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

from planner.sizing.findings import Finding
from planner.sizing.kubernetes.model import Node, Taint
from planner.sizing.resources import Resources
from planner.sizing.slurm.model import NodeGroup, Partition, SlurmCluster

FORMAT_VERSION = 1
T = TypeVar("T", NodeGroup, Partition, SlurmCluster)
_FINDING_FIELDS = ("severity", "code", "message", "fix", "line")
_RESOURCE_FIELDS = ("allocatable", "capacity", "daemons", "running")


@dataclass(frozen=True)
class Stored:
    """`nodes` are those that were seen: none for a Slurm cluster that came from a config."""

    nodes: tuple[Node, ...]
    use_known: bool  # whether the nodes say what runs on them
    slurm: SlurmCluster | None = None


def encode(stored: Stored) -> str:
    data = {
        "version": FORMAT_VERSION,
        "nodes": [_node_data(node) for node in stored.nodes],
        "use_known": stored.use_known,
        "slurm": asdict(stored.slurm) if stored.slurm else None,
    }
    return json.dumps(data, separators=(",", ":"))


def decode(text: str) -> Stored:
    data = json.loads(text)
    shared: dict[tuple[Any, ...], Resources] = {}
    nodes = tuple([_node(node, shared) for node in data["nodes"]])
    return Stored(nodes, data["use_known"], _slurm(data["slurm"]) if data["slurm"] else None)


def findings_data(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{key: getattr(finding, key) for key in _FINDING_FIELDS} for finding in findings]


def stored_findings(data: list[dict[str, Any]]) -> tuple[Finding, ...]:
    return tuple(Finding(*(finding[key] for key in _FINDING_FIELDS)) for finding in data)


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
