"""Saves and changes clusters. A change that cannot be read leaves the saved cluster as it was."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone
from pydantic import AfterValidator, BeforeValidator, Field

from planner.catalogue.store import current, for_cluster
from planner.clusters.history import Totals, add_push
from planner.clusters.models import Platform, SavedCluster
from planner.clusters.stored import encode, findings_data
from planner.formats.cluster_source import source_of
from planner.formats.text import clean
from planner.services.access import Caller, Conflict, LoginRequired
from planner.services.clusters.history import totals_of
from planner.services.clusters.lookup import opened, require_owner
from planner.services.clusters.parts import TITLES
from planner.services.clusters.reading import ReadCluster, count_and_summary, updated_kubernetes, updated_slurm
from planner.services.clusters.teams import teams_named
from planner.services.questions import Name, Question
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.observation import kind_changed
from planner.sizing.wording import listed, quoted

MAX_CLUSTERS = 1000  # of one user
ClusterName = Annotated[Name, Field(description="Unique among the owner's clusters. Plans and checks name it.")]
ClusterText = Annotated[
    str,
    Field(
        description="kubectl's nodes, with pods, namespaces, quotas, queues and pools if you like, "
        "a ParallelCluster config, or the output of scontrol and sacctmgr. Only what sizing needs is kept."
    ),
]

_REMOVABLE = [part for part in TITLES if part != "nodes"]


def _names(value: object) -> object:
    """A list, words with commas between, or a form's ticked boxes."""
    return value.replace(",", " ").split() if isinstance(value, str) else [*value] if isinstance(value, dict) else value


def _team_names(value: object) -> object:
    """A team's name can hold spaces."""
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _part(name: str) -> str:
    if name.lower() not in _REMOVABLE:
        raise ValueError(f"must name parts of a cluster, not {quoted(name)}. They are {listed(_REMOVABLE)}")
    return name.lower()


class ClusterOptions(Question):
    pods: str | None = Field(None, title="Pod list", description="With a node list: `kubectl get pods -A -o json`.")
    partitions: str | None = Field(
        None,
        title="Partitions",
        description="`scontrol show partition`, and `scontrol show config` if you like, unless `text` has them.",
    )
    memory_scheduling: bool | None = Field(
        None, title="Memory scheduling", description="Whether Slurm schedules memory. Overrides the files."
    )
    shared: bool | None = Field(
        None, title="Shared", description="Whether every signed-in user may use it. At first, false."
    )
    teams: Annotated[tuple[Name, ...], BeforeValidator(_team_names)] | None = Field(
        None, title="Teams", max_length=200, description="Teams whose members may use it, in place of those before."
    )
    region: Name | None = Field(
        None, title="Region, for prices", description="Where the cluster is, for prices. By default, as its files say."
    )
    remove: Annotated[tuple[Annotated[str, AfterValidator(_part)], ...], BeforeValidator(_names)] = Field(
        (), max_length=50, description=f"Saved parts to forget: {', '.join(_REMOVABLE)}."
    )
    version: Name | None = Field(
        None, description="The `version` that you last read. If the cluster has changed since, the answer is 409."
    )
    change_kind: bool | None = Field(
        None,
        title="Change the cluster's kind",
        description="Whether `text` may turn Kubernetes into Slurm or back. By default it may, with a warning.",
    )


class NewCluster(ClusterOptions):
    name: ClusterName = Field(title="Name")
    text: ClusterText = Field(title="Nodes or cluster config")


class ClusterChange(ClusterOptions):
    """What is left out stays, and so does each part of the cluster that the files do not hold."""

    name: ClusterName | None = None
    text: ClusterText | None = None


def owner_id(caller: Caller) -> int:
    if caller.user_id is None:
        raise LoginRequired("Sign in, or send an API token, to save.")
    return caller.user_id


def save_cluster(question: NewCluster, caller: Caller) -> SavedCluster:
    cluster = SavedCluster(owner_id=owner_id(caller))
    if SavedCluster.objects.filter(owner=cluster.owner_id).count() >= MAX_CLUSTERS:
        raise BadInput(f"You have {MAX_CLUSTERS:,} saved clusters, the limit. Delete some.", code="too_many")
    return change_cluster(cluster, question, caller)


def change_cluster(cluster: SavedCluster, change: NewCluster | ClusterChange, caller: Caller) -> SavedCluster:
    require_owner(cluster, caller)
    was_read_at, now = cluster.updated_at, timezone.now()
    if was_read_at and change.version not in (None, cluster.version):
        raise _conflict(cluster)
    teams_before = list(cluster.teams.all()) if was_read_at else []
    teams = teams_before if change.teams is None else teams_named(change.teams, teams_before, caller)
    is_shared = cluster.shared if change.shared is None else change.shared
    if caller.only_pushes:
        _require_a_push(caller, change.name or cluster.name, (is_shared, {*teams}) == (cluster.shared, {*teams_before}))
    content, totals = _content(cluster, change, now)
    if was_read_at and change.change_kind is False and (kind := content.get("kind", cluster.kind)) != cluster.kind:
        before, after = (Platform(str(each)).label for each in (cluster.kind, kind))
        message = f"This would turn the {before} cluster {quoted(cluster.name)} into a {after} one."
        raise BadInput(f"{message} Check the files, or confirm the change.", "change_kind", "kind_changes")
    given = {"name": change.name, "shared": change.shared, "updated_at": now}
    changed = content | {column: value for column, value in given.items() if value is not None}
    row = SavedCluster.objects.filter(id=cluster.id)
    if content or change.version:  # a rename alone writes no other column, so it can undo nothing
        row = row.filter(updated_at=was_read_at)
    try:
        with transaction.atomic():
            if problem := cluster.name_problem(change.name, is_shared or bool(teams)):
                raise BadInput(problem, "name", "duplicate_name")
            if was_read_at and not row.update(**changed):
                raise _conflict(cluster)
            for column, value in changed.items():
                setattr(cluster, column, value)
            if not was_read_at:
                cluster.save()
            if change.teams is not None:
                cluster.teams.set(teams)
            if "observed_at" in content:
                add_push(cluster.id, now, totals)
    except IntegrityError:
        message = f"A cluster named {quoted(change.name)} is already saved. Update it, or choose another name."
        raise BadInput(message, "name", "duplicate_name") from None
    return cluster


def _require_a_push(caller: Caller, name: str, keeps_sharing: bool) -> None:
    if name != caller.only_pushes or not keeps_sharing:
        message = f"This token may only push the cluster {quoted(caller.only_pushes)}."
        raise PermissionDenied(f"{message} It cannot rename it, or change who may read it.")


def kind_findings(cluster: SavedCluster, kind_before: str, change: ClusterOptions) -> tuple[Finding, ...]:
    """For the answer to a change that has been made."""
    if cluster.kind == kind_before or change.change_kind:
        return ()
    return (kind_changed(cluster.name, Platform(kind_before).label, Platform(cluster.kind).label),)


def _conflict(cluster: SavedCluster) -> Conflict:
    message = f"{quoted(cluster.name)} has changed meanwhile, so nothing was saved. Look at it, then save again."
    return Conflict(message, "version", "conflict")


def _content(
    cluster: SavedCluster, change: NewCluster | ClusterChange, now: datetime
) -> tuple[dict[str, object], Totals | None]:
    """The columns that come from files, and the totals for its history. None when the change touches no file."""
    if change.partitions is not None and source_of(change.text or "") != "scontrol":
        raise BadInput("Partitions go with the output of `scontrol show nodes`. Give both, or neither.", "partitions")
    has_files = change.text is not None or change.pods is not None
    if not (has_files or change.remove or change.region or change.memory_scheduling is not None):
        return {}, None
    saved = opened(cluster.id, cluster.updated_at) if cluster.updated_at else None
    catalogue = current(change.region)
    reading = _reading(ReadCluster(saved.stored, saved.findings) if saved else None, change, catalogue)
    region = (change.region and catalogue.status.region) or reading.stored.region or (saved and saved.stored.region)
    older = {part: saved.ages[part] for part in reading.kept if saved and part in saved.ages}
    stored = replace(reading.stored, region=region or "", older=older)
    node_count, summary = count_and_summary(stored, catalogue)
    return {
        "kind": Platform.SLURM if stored.slurm else Platform.KUBERNETES,
        "node_count": node_count,
        "summary": summary,
        "findings": findings_data(reading.findings),
        "data": encode(stored),
        **({"observed_at": now} if has_files else {}),
    }, totals_of(stored, for_cluster(None, stored.own_region)) if has_files else None


def _reading(before: ReadCluster | None, change: NewCluster | ClusterChange, catalogue: Catalogue) -> ReadCluster:
    text = change.text
    if source_of(text) == "node_list" if text is not None else before and before.stored.kubernetes:
        reading = updated_kubernetes(before, text, change.pods, change.remove)
        if change.memory_scheduling is not None:
            raise BadInput("Memory scheduling is a Slurm setting. Leave it out for Kubernetes.", "memory_scheduling")
        return reading
    if change.pods is not None:
        raise BadInput("A Slurm cluster has no pods. Leave the pod list out.", "pods")
    text = f"{clean(text)}\n{clean(change.partitions)}" if text and change.partitions else text
    return updated_slurm(before, text, change.memory_scheduling, change.remove, catalogue)
