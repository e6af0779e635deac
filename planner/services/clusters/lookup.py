"""Finds the saved cluster that a question names, among those that the caller may read."""

import uuid
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from planner.catalogue.store import current
from planner.clusters.models import Platform, Saved, SavedCluster, of_teams, open_to_others
from planner.clusters.stored import Stored, decode, stored_findings
from planner.services.access import Caller
from planner.services.clusters.parts import TITLES, parts_in
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.inventory.economy import NamespaceUse, use_by_namespace
from planner.sizing.kubernetes.inventory.repacking import nodes_freed
from planner.sizing.kubernetes.inventory.use import node_use, node_warnings
from planner.sizing.observation import POD_DETAILS_UNKNOWN, SLURM_DETAILS_UNKNOWN, Observation, of_saved, older_parts
from planner.sizing.wording import listed, quoted

Kind = Literal["kubernetes", "slurm"]
OPEN_CLUSTERS = 16  # that each server process keeps
_NAMES_OFFERED = 10


class Found(NamedTuple):
    id: uuid.UUID
    name: str
    kind: str
    owner_id: int
    is_open: bool  # to anyone but its owner and staff
    updated_at: datetime


def readable_clusters(caller: Caller) -> QuerySet[SavedCluster]:
    """One's own, one's teams' and the shared ones; all of them for staff."""
    caller.require_login("use a saved cluster")
    clusters = SavedCluster.objects.defer("data")
    if connection.settings_dict["NAME"] == ":memory:":  # the command, where no server has ever run
        return clusters.none()
    if caller.only_pushes:
        return clusters.filter(owner=caller.user_id, name=caller.only_pushes)
    own = Q(owner=caller.user_id) | Q(shared=True) | of_teams(group__user=caller.user_id)
    return clusters if caller.staff else clusters.filter(own)


def other_teams_clusters(caller: Caller) -> list[str]:
    """The ids of those that are shared with teams, and that the caller may not read."""
    closed = SavedCluster.objects.filter(of_teams()).exclude(id__in=readable_clusters(caller).values("id"))
    return [str(key) for key in closed.values_list("id", flat=True)]


def may_change(saved: Saved, caller: Caller) -> bool:
    return caller.staff or saved.owner_id == caller.user_id


def require_owner(saved: Saved, caller: Caller) -> None:
    if not may_change(saved, caller):
        raise PermissionDenied(f"Only its owner or staff may change {quoted(saved.name)}.")


@dataclass(frozen=True)
class Opened:
    """A saved cluster's content. Each process keeps those in use, with what it has worked out from them."""

    stored: Stored
    observed_at: datetime
    findings: tuple[Finding, ...]

    @property
    def region(self) -> str:
        return self.stored.own_region

    @cached_property
    def ages(self) -> dict[str, datetime]:
        """When each of its parts was last given."""
        snapshot = self.stored.kubernetes or self.stored.slurm
        return {part: self.stored.older.get(part, self.observed_at) for part in parts_in(snapshot)} if snapshot else {}

    @cached_property
    def node_warnings(self) -> dict[str, list[Finding]]:
        return node_warnings(self.stored.kubernetes, current().types) if self.stored.kubernetes else {}

    @cached_property
    def repacking_frees(self) -> dict[str, int]:
        snapshot = self.stored.kubernetes or Snapshot()
        return dict(nodes_freed(snapshot, (node_use(node, {}) for node in snapshot.nodes)))

    @cached_property
    def namespaces(self) -> tuple[NamespaceUse, ...]:
        return tuple(use_by_namespace(self.stored.kubernetes or Snapshot()))

    def kept_parts(self, but: Container[str] = ()) -> list[Finding]:
        ages = {TITLES[part]: when for part, when in self.ages.items() if when < self.observed_at and part not in but}
        return older_parts(ages, timezone.now())

    def observation(self, name: str) -> Observation:
        snapshot, timed = self.stored.kubernetes, ("nodes", "pods")
        lacking = [POD_DETAILS_UNKNOWN] if snapshot and snapshot.use_known and not snapshot.running else []
        lacking += [SLURM_DETAILS_UNKNOWN] * self.stored.lacks_slurm_details
        oldest = min(when for part, when in self.ages.items() if part in timed)
        return of_saved(name, oldest, timezone.now(), [*self.kept_parts(but=timed), *self.findings, *lacking])


def open_cluster(reference: str, caller: Caller, kind: str | None = None) -> tuple[Found, Opened]:
    found = find_cluster(reference, caller)
    if kind not in (None, found.kind):
        raise _wrong_kind(found, Platform(kind))
    return found, opened(found.id, found.updated_at)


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
        snapshot = open_cluster(reference, caller)[1].stored.kubernetes
    except BadInput:
        return []
    return sorted(each.reference for each in snapshot.policies.local_queues) if snapshot else []


def find_cluster(reference: str, caller: Caller) -> Found:
    """By id, else by name in any case. Of equal names, the caller's own wins, and then a shared one. One query."""
    clusters, key = readable_clusters(caller), _as_id(reference)
    named = clusters.filter(Q(name__iexact=reference) | Q(id=key)).annotate(is_open=open_to_others())
    matches = [Found(*row) for row in named.values_list(*Found._fields)]
    if not matches:
        raise _unknown(reference, clusters)
    ranks = [
        (each.id == key, each.owner_id == caller.user_id, each.is_open, each.name == reference) for each in matches
    ]
    best = max(ranks)
    if ranks.count(best) > 1:
        ids = listed([found.id for found in matches[:_NAMES_OFFERED]], "or")
        message = f"Several saved clusters are named {quoted(reference)}. Give an id instead: {ids}."
        raise BadInput(message, "cluster", "ambiguous_cluster")
    return matches[ranks.index(best)]


@lru_cache(maxsize=OPEN_CLUSTERS)
def opened(key: uuid.UUID, updated_at: datetime) -> Opened:
    """Every save moves `updated_at`, so no process goes on answering from an old copy."""
    row = SavedCluster.objects.filter(id=key).values_list("data", "observed_at", "findings").first()
    if row is None:
        raise BadInput("The cluster has just been deleted. Choose another.", "cluster", "unknown_cluster")
    # Which nodes are down is worked out for each job, and clusters up to version 3 have it stored as well.
    return Opened(decode(row[0]), row[1], tuple(f for f in stored_findings(row[2]) if f.code != "slurm_nodes_down"))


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


def cluster_exists(key: str, kind: str) -> bool:
    """Whoever may read it. For a saved plan, whose reader has been given the id."""
    return SavedCluster.objects.filter(Q(id=_as_id(key)), kind=kind).exists()
