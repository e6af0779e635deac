"""Saves and changes clusters. A change that cannot be read leaves the saved cluster as it was."""

from dataclasses import replace
from typing import Annotated

from django.db import IntegrityError, transaction
from django.utils import timezone
from pydantic import Field

from planner.catalogue.store import current
from planner.clusters.models import Platform, SavedCluster
from planner.clusters.stored import encode, findings_data, stored_findings
from planner.formats.cluster_source import source_of
from planner.services.access import Caller, Conflict, LoginRequired
from planner.services.clusters.lookup import decoded, require_owner
from planner.services.clusters.reading import (
    Reading,
    assumes_memory_scheduling,
    count_and_summary,
    read_cluster,
    with_memory_scheduling,
    with_pod_list,
)
from planner.services.questions import Name, Question
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.observation import kind_changed
from planner.sizing.wording import quoted

MAX_CLUSTERS = 1000  # of one user
ClusterName = Annotated[Name, Field(description="Unique among the owner's clusters. Plans and checks name it.")]
ClusterText = Annotated[
    str,
    Field(
        description="kubectl's nodes, with pods, namespaces, quotas, queues and pools if you like, "
        "a ParallelCluster config, or the output of scontrol and sacctmgr. Only what sizing needs is kept."
    ),
]


class ClusterOptions(Question):
    pods: str | None = Field(None, description="With a node list: `kubectl get pods -A -o json`.")
    partitions: str | None = Field(
        None, description="`scontrol show partition`, and `scontrol show config` if you like, unless `text` has them."
    )
    memory_scheduling: bool | None = Field(None, description="Whether Slurm schedules memory. Overrides the files.")
    shared: bool | None = Field(None, description="Whether every signed-in user may use it. At first, false.")
    region: Name | None = Field(None, description="The region whose catalogue the files are read with.")
    version: Name | None = Field(
        None, description="The `version` that you last read. If the cluster has changed since, the answer is 409."
    )
    change_kind: bool | None = Field(
        None, description="Whether `text` may turn Kubernetes into Slurm or back. By default it may, with a warning."
    )


class NewCluster(ClusterOptions):
    name: ClusterName
    text: ClusterText


class ClusterChange(ClusterOptions):
    """What is left out stays, except that new nodes drop the old pods."""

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
    was_read_at, catalogue = cluster.updated_at, current(change.region)
    if was_read_at and change.version not in (None, cluster.version):
        raise _conflict(cluster)
    changed: dict[str, object] = {"name": change.name, "shared": change.shared, "updated_at": timezone.now()}
    if reading := _reading(cluster, change, catalogue):
        changed |= _columns(reading, catalogue)
    if was_read_at and change.change_kind is False and (kind := changed.get("kind", cluster.kind)) != cluster.kind:
        before, after = (Platform(str(each)).label for each in (cluster.kind, kind))
        message = f"This would turn the {before} cluster {quoted(cluster.name)} into a {after} one."
        raise BadInput(f"{message} Check the files, or confirm the change.", "change_kind", "kind_changes")
    if change.text is not None or change.pods is not None:
        changed["observed_at"] = timezone.now()
    changed = {column: value for column, value in changed.items() if value is not None}
    row = SavedCluster.objects.filter(id=cluster.id)
    if reading or change.version:  # a rename alone writes no other column, so it can undo nothing
        row = row.filter(updated_at=was_read_at)
    try:
        with transaction.atomic():
            if was_read_at and not row.update(**changed):
                raise _conflict(cluster)
            for column, value in changed.items():
                setattr(cluster, column, value)
            if not was_read_at:
                cluster.save()
    except IntegrityError:
        message = f"A cluster named {quoted(change.name)} is already saved. Update it, or choose another name."
        raise BadInput(message, "name", "duplicate_name") from None
    return cluster


def kind_findings(cluster: SavedCluster, kind_before: str, change: ClusterOptions) -> tuple[Finding, ...]:
    """For the answer to a change that has been made."""
    if cluster.kind == kind_before or change.change_kind:
        return ()
    return (kind_changed(cluster.name, Platform(kind_before).label, Platform(cluster.kind).label),)


def _conflict(cluster: SavedCluster) -> Conflict:
    message = f"{quoted(cluster.name)} has changed meanwhile, so nothing was saved. Look at it, then save again."
    return Conflict(message, "version", "conflict")


def _reading(cluster: SavedCluster, change: NewCluster | ClusterChange, catalogue: Catalogue) -> Reading | None:
    """None when the change touches nothing that was read from files."""
    if change.partitions is not None and source_of(change.text or "") != "scontrol":
        raise BadInput("Partitions go with the output of `scontrol show nodes`. Give both, or neither.", "partitions")
    if change.text is not None:
        reading = _keeping_memory_setting(cluster, read_cluster(catalogue, change.text, change.partitions))
    elif change.pods is not None or change.memory_scheduling is not None:
        reading = _as_saved(cluster)
        if change.pods is not None and not reading.stored.nodes_observed_at:  # new pods make no node fresh
            reading = replace(reading, stored=replace(reading.stored, nodes_observed_at=cluster.observed_at))
    else:
        return None
    slurm = reading.stored.slurm
    if slurm is None and change.memory_scheduling is not None:
        raise BadInput("Memory scheduling is a Slurm setting. Leave it out for Kubernetes.", "memory_scheduling")
    if slurm is not None and change.pods is not None:
        raise BadInput("A Slurm cluster has no pods. Leave the pod list out.", "pods")
    if slurm is not None and change.memory_scheduling is not None:
        return with_memory_scheduling(reading, slurm, change.memory_scheduling)
    return reading if change.pods is None else with_pod_list(reading, change.pods)


def _as_saved(cluster: SavedCluster) -> Reading:
    return Reading(decoded(cluster.id, cluster.updated_at), stored_findings(cluster.findings))


def _keeping_memory_setting(cluster: SavedCluster, reading: Reading) -> Reading:
    """New output that is silent on memory scheduling does not undo what was known."""
    if cluster.kind == Platform.SLURM and reading.stored.slurm and assumes_memory_scheduling(reading):
        before = _as_saved(cluster)
        if before.stored.slurm and not assumes_memory_scheduling(before):
            return with_memory_scheduling(reading, reading.stored.slurm, before.stored.slurm.memory_scheduling)
    return reading


def _columns(reading: Reading, catalogue: Catalogue) -> dict[str, object]:
    node_count, summary = count_and_summary(reading.stored, catalogue)
    return {
        "kind": Platform.SLURM if reading.stored.slurm else Platform.KUBERNETES,
        "node_count": node_count,
        "summary": summary,
        "findings": findings_data(reading.findings),
        "data": encode(reading.stored),
    }
