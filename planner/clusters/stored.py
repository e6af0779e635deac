"""A saved cluster, to and from its JSON. Every field passes through schema.py, which refuses one that it lacks."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from planner.clusters import schema
from planner.clusters.upgrades import CLUSTER_STEPS, upgraded
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot

FORMAT_VERSION = len(CLUSTER_STEPS) + 1
_FINDING_FIELDS = ("severity", "code", "message", "fix", "line")


@dataclass(frozen=True)
class Stored:
    """It has one of the two snapshots."""

    kubernetes: Snapshot | None = None
    slurm: SlurmSnapshot | None = None
    region: str = ""  # where its owner or its config named one
    older: Mapping[str, datetime] = field(default_factory=dict)  # the parts that the last update left as they were
    lacks_slurm_details: bool = False  # saved before access lists, reservations and accounting were

    @property
    def own_region(self) -> str:
        return self.region or (self.kubernetes.region if self.kubernetes else "")


_STORED = TypeAdapter(Stored)


def encode(stored: Stored) -> str:
    rows = schema.ClusterRow.model_validate(_STORED.dump_python(stored))
    data = rows.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return json.dumps({"version": FORMAT_VERSION, **data}, separators=(",", ":"))


def decode(text: str) -> Stored:
    data = json.loads(text)
    rows = schema.ClusterRow.model_validate(upgraded(data, data.pop("version"), CLUSTER_STEPS, "cluster"))
    return _STORED.validate_python(rows.model_dump(), extra="forbid")


def findings_data(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{key: getattr(finding, key) for key in _FINDING_FIELDS} for finding in findings]


def stored_findings(data: list[dict[str, Any]]) -> tuple[Finding, ...]:
    return tuple(Finding(*(finding[key] for key in _FINDING_FIELDS)) for finding in data)
