"""Finds the saved cluster that a question names, among those that the caller may read."""

import uuid
from collections import Counter
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from planner.catalogue.store import current
from planner.clusters.models import Platform, Saved, SavedCluster
from planner.clusters.stored import Stored, decode, stored_findings
from planner.services.access import Caller
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.inventory.findings import problem_findings
from planner.sizing.kubernetes.inventory.groups import take_inventory
from planner.sizing.kubernetes.inventory.use import node_use, unusable_findings
from planner.sizing.kubernetes.model import Node
from planner.sizing.kubernetes.snapshot import Snapshot
from planner.sizing.observation import POD_DETAILS_UNKNOWN, SLURM_DETAILS_UNKNOWN, Observation, of_saved
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.wording import listed, quoted

Kind = Literal["kubernetes", "slurm"]
DECODED_CLUSTERS = 16  # that each server process keeps
_NAMES_OFFERED = 10


class Found(NamedTuple):
    id: uuid.UUID
    name: str
    kind: str
    owner_id: int
    updated_at: datetime


def readable_clusters(caller: Caller) -> QuerySet[SavedCluster]:
    """One's own and the shared ones; all of them for staff."""
    caller.require_login("use a saved cluster")
    clusters = SavedCluster.objects.defer("data")
    if connection.settings_dict["NAME"] == ":memory:":  # the command, where no server has ever run
        return clusters.none()
    return clusters if caller.staff else clusters.filter(Q(owner=caller.user_id) | Q(shared=True))


def may_change(saved: Saved, caller: Caller) -> bool:
    return caller.staff or saved.owner_id == caller.user_id


def require_owner(saved: Saved, caller: Caller) -> None:
    if not may_change(saved, caller):
        raise PermissionDenied(f"Only its owner or staff may change {quoted(saved.name)}.")


def saved_snapshot(reference: str, caller: Caller) -> tuple[Snapshot, Observation]:
    found = find_cluster(reference, caller)
    if found.kind != Platform.KUBERNETES:
        raise _wrong_kind(found, Platform.KUBERNETES)
    return decoded(found.id, found.updated_at).snapshot, observation(found)


def observation(found: Found) -> Observation:
    stored, (observed_at, findings) = decoded(found.id, found.updated_at), _noted(found.id, found.updated_at)
    lacking = [POD_DETAILS_UNKNOWN] if stored.use_known and not stored.running and not stored.slurm else []
    lacking += [SLURM_DETAILS_UNKNOWN] if stored.slurm and stored.nodes and not stored.slurm_state else []
    return of_saved(found.name, stored.nodes_observed_at or observed_at, timezone.now(), [*findings, *lacking])


@lru_cache(maxsize=DECODED_CLUSTERS)
def _noted(key: uuid.UUID, updated_at: datetime) -> tuple[datetime, tuple[Finding, ...]]:
    observed_at, findings = _columns(key, "observed_at", "findings")
    return observed_at, (*stored_findings(findings), *_of_nodes(decoded(key, updated_at)))


def _of_nodes(stored: Stored) -> list[Finding]:
    """The warnings about nodes that the cluster's page shows. A Slurm cluster's are among those stored."""
    if stored.slurm:
        return []
    findings = problem_findings(take_inventory(stored.nodes, current().types, None).problems)
    return findings + (unusable_findings(node_use(node, {}) for node in stored.nodes) if stored.use_known else [])


def slurm_cluster(reference: str, caller: Caller) -> tuple[SlurmCluster, tuple[Node, ...]]:
    """With the nodes that scontrol showed; none for a cluster from a config."""
    snapshot, _ = saved_slurm(reference, caller)
    return snapshot.cluster, snapshot.nodes


def saved_slurm(reference: str, caller: Caller) -> tuple[SlurmSnapshot, Observation]:
    found = find_cluster(reference, caller)
    snapshot = decoded(found.id, found.updated_at).slurm_snapshot
    if snapshot is None:
        raise _wrong_kind(found, Platform.SLURM)
    return snapshot, observation(found)


def cluster_kind(reference: str, caller: Caller) -> Kind:
    return "slurm" if find_cluster(reference, caller).kind == Platform.SLURM else "kubernetes"


def cluster_choices(caller: Caller, kind: str | None = None) -> list[tuple[str, str]]:
    """Values are ids, so that a plan's link means the same cluster to everyone who opens it."""
    if not caller.signed_in:
        return []
    clusters = readable_clusters(caller).filter(kind=kind) if kind else readable_clusters(caller)
    rows = list(clusters.values_list("id", "name", "owner__username"))
    uses = Counter(name for _, name, _ in rows)
    return [(str(key), name if uses[name] == 1 else f"{name} ({owner})") for key, name, owner in rows]


def queue_choices(reference: str | None, caller: Caller) -> list[str]:
    """None for a cluster that cannot be used: its plan says why."""
    if not reference or not caller.signed_in:
        return []
    try:
        return sorted(each.reference for each in saved_snapshot(reference, caller)[0].policies.local_queues)
    except BadInput:
        return []


def find_cluster(reference: str, caller: Caller) -> Found:
    """By id, else by name in any case. Of equal names, the caller's own wins. One query."""
    clusters, key = readable_clusters(caller), _as_id(reference)
    named = clusters.filter(Q(name__iexact=reference) | Q(id=key))
    matches = [Found(*row) for row in named.values_list(*Found._fields)]
    if not matches:
        raise _unknown(reference, clusters)
    ranks = [(found.id == key, found.owner_id == caller.user_id, found.name == reference) for found in matches]
    best = max(ranks)
    if ranks.count(best) > 1:
        ids = listed([found.id for found in matches[:_NAMES_OFFERED]], "or")
        message = f"Several saved clusters are named {quoted(reference)}. Give an id instead: {ids}."
        raise BadInput(message, "cluster", "ambiguous_cluster")
    return matches[ranks.index(best)]


@lru_cache(maxsize=DECODED_CLUSTERS)
def decoded(key: uuid.UUID, updated_at: datetime) -> Stored:
    """Every save moves `updated_at`, so no process goes on answering from an old copy."""
    return decode(*_columns(key, "data"))


def _columns(key: uuid.UUID, *names: str) -> tuple[Any, ...]:
    row = SavedCluster.objects.filter(id=key).values_list(*names).first()
    if row is None:
        raise BadInput("The cluster has just been deleted. Choose another.", "cluster", "unknown_cluster")
    return tuple(row)


def _as_id(reference: str) -> uuid.UUID | None:
    try:
        return uuid.UUID(reference)
    except ValueError:
        return None


def _unknown(reference: str, clusters: QuerySet[SavedCluster]) -> BadInput:
    names = [quoted(name) for name in clusters.values_list("name", flat=True)[:_NAMES_OFFERED]]
    hint = f"Choose one such as {listed(names, 'or')}." if names else "Save one first, or ask its owner to share it."
    return BadInput(
        f"There is no saved cluster {quoted(reference)} that you may use. {hint}", "cluster", "unknown_cluster"
    )


def _wrong_kind(found: Found, wanted: Platform) -> BadInput:
    message = f"{quoted(found.name)} is a {Platform(found.kind).label} cluster. Name a {wanted.label} cluster."
    return BadInput(message, "cluster", "wrong_cluster_kind")
