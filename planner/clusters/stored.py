"""A cluster as it is stored: only what sizing needs, as JSON with a format version.

Reading passes over fields that it does not know and gives the default to those that are absent, so a
release that adds a field opens what an earlier one wrote.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter

from planner.sizing.findings import Finding
from planner.sizing.kubernetes.model import Node, Taint
from planner.sizing.kubernetes.policies import NO_POLICIES, Policies
from planner.sizing.kubernetes.snapshot import Running, Snapshot
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.slurm.state import SlurmState

# 1 has no groups of pods, namespaces or policies, and 2 has no state of a Slurm cluster: those read as not known.
FORMAT_VERSION = 3
T = TypeVar("T")  # 7b4bedf has this name
_FINDING_FIELDS = ("severity", "code", "message", "fix", "line")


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


_STORED = TypeAdapter(Stored)


def encode(stored: Stored) -> str:
    data = _STORED.dump_python(stored, mode="json", exclude_defaults=True)
    return json.dumps({"version": FORMAT_VERSION, **data}, separators=(",", ":"))


def decode(text: str) -> Stored:
    data = json.loads(text)
    for node in data["nodes"]:  # versions 1 and 2 wrote a taint as a list
        node["taints"] = [Taint(*each) if isinstance(each, list) else each for each in node.get("taints", ())]
    return _STORED.validate_python(data)


def findings_data(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{key: getattr(finding, key) for key in _FINDING_FIELDS} for finding in findings]


def stored_findings(data: list[dict[str, Any]]) -> tuple[Finding, ...]:
    return tuple(Finding(*(finding[key] for key in _FINDING_FIELDS)) for finding in data)
