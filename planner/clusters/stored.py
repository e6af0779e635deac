"""A cluster as it is stored: only what sizing needs, as JSON with a format version.

Reading passes over fields that it does not know and gives the default to those that are absent, so a
release that adds a field opens what an earlier one wrote.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from planner.sizing.findings import Finding
from planner.sizing.kubernetes.model import Node, Taint
from planner.sizing.kubernetes.policies import NO_POLICIES, Policies
from planner.sizing.kubernetes.snapshot import Running, Snapshot
from planner.sizing.resources import Resources
from planner.sizing.slurm.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.slurm.state import SlurmState

# 1 has no groups of pods, namespaces or policies, and 2 has no state of a Slurm cluster: those read as not known.
FORMAT_VERSION = 3
T = TypeVar("T", NodeGroup, Partition, SlurmCluster)
_FINDING_FIELDS = ("severity", "code", "message", "fix", "line")
_RESOURCE_FIELDS = ("allocatable", "capacity", "daemons", "running")


@dataclass(frozen=True)
class Stored:
    """`nodes` are those that were seen: none for a Slurm cluster that came from a config."""

    nodes: tuple[Node, ...]
    use_known: bool  # whether the nodes say what runs on them
    slurm: SlurmCluster | None = None
    running: Running | None = None
    namespaces: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    policies: Policies = NO_POLICIES
    nodes_observed_at: datetime | None = None  # where the pods were given later than the nodes
    slurm_state: SlurmState | None = None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Stored":
        return cls(
            tuple(snapshot.nodes), snapshot.use_known, None, snapshot.running, snapshot.namespaces, snapshot.policies
        )

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.nodes, self.use_known, self.running, self.namespaces, self.policies)

    @cached_property
    def slurm_snapshot(self) -> SlurmSnapshot | None:
        """Kept, so that its nodes are arranged once for all the jobs that are put to it."""
        return SlurmSnapshot(self.slurm, self.nodes, self.slurm_state or SlurmState()) if self.slurm else None


class _SinceVersion2(BaseModel):
    running: Running | None = None
    namespaces: Mapping[str, Mapping[str, str]] = {}
    policies: Policies = NO_POLICIES
    nodes_observed_at: datetime | None = None
    slurm_state: SlurmState | None = None


def encode(stored: Stored) -> str:
    data = {
        "version": FORMAT_VERSION,
        "nodes": [_node_data(node) for node in stored.nodes],
        "use_known": stored.use_known,
        "slurm": asdict(stored.slurm) if stored.slurm else None,
    }
    newer = _SinceVersion2.model_construct(**{name: getattr(stored, name) for name in _SinceVersion2.model_fields})
    data |= newer.model_dump(mode="json", exclude_defaults=True)
    return json.dumps(data, separators=(",", ":"))


def decode(text: str) -> Stored:
    data = json.loads(text)
    shared: dict[tuple[Any, ...], Resources] = {}
    nodes = tuple([_node(node, shared) for node in data["nodes"]])
    slurm = _slurm(data["slurm"]) if data["slurm"] else None
    return Stored(nodes, data["use_known"], slurm, **dict(_SinceVersion2.model_validate(data)))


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
    return kind(**{each.name: _frozen(data[each.name]) for each in fields(kind) if each.name in data})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
