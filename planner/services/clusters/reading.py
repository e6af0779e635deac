"""The files that describe a cluster, as what is stored of it. Nothing here touches the database."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from planner.clusters.stored import Stored
from planner.formats.cluster_config.reader import read_config
from planner.formats.cluster_source import source_of
from planner.formats.kubectl import cluster as kubectl
from planner.formats.kubectl.nodes import require_nodes
from planner.formats.kubectl.output import collector_paused
from planner.formats.kubectl.pods import pods_of
from planner.formats.scontrol.cluster import SlurmReading, no_nodes, read_scontrol, read_without_nodes
from planner.formats.scontrol.settings import for_sizing
from planner.services.clusters.parts import PART_OF_KIND, keeping_kubernetes, keeping_pods, keeping_slurm, parts_in
from planner.services.parallelcluster.clusters import snapshot_of_config
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.claims.published import with_claimed_gpus
from planner.sizing.kubernetes.inventory.findings import inventory_summary
from planner.sizing.kubernetes.inventory.groups import take_inventory
from planner.sizing.observation import MEMORY_ASSUMED, nodes_after_pods
from planner.sizing.slurm.cluster.model import SlurmCluster
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.verdict.notes import limits_of_verdicts
from planner.sizing.wording import counted

_OF_SETTINGS = (MEMORY_ASSUMED.code, "slurm_verdicts_limited", "slurm_output_missing")
_NO_CLUSTER = SlurmSnapshot(SlurmCluster(()))


@dataclass(frozen=True)
class ReadCluster:
    stored: Stored
    findings: tuple[Finding, ...] = ()
    kept: Collection[str] = ()  # the parts that came from the saved cluster


def read_slurm(catalogue: Catalogue, text: str, known: SlurmSnapshot = _NO_CLUSTER) -> tuple[SlurmReading, str]:
    """With the region that a config names. Output with no nodes is of the `known` ones."""
    if source_of(text) == "config":
        read = read_config(text)
        return SlurmReading(*snapshot_of_config(catalogue, read)), read.config.region
    return read_without_nodes(text, known) or read_scontrol(text, catalogue.types), ""


def updated_kubernetes(
    before: ReadCluster | None, text: str | None, pods: str | None, removed: Collection[str]
) -> ReadCluster:
    old = before.stored.kubernetes if before else None
    with collector_paused():
        objects = _objects(text, pods, needs_nodes=old is None)
        new = kubectl.described(kubectl.without(objects, "Pod")).snapshot
        try:
            running = pods_of(objects["Pod"]) if "Pod" in objects else None
        except BadInput as error:
            raise (error if pods is None else kubectl.in_pod_list(error)) from None
    sent = {PART_OF_KIND.get(kind) for kind in objects}
    kept = [part for part in (parts_in(old) if old else ()) if part not in sent and part not in removed]
    snapshot, findings = keeping_kubernetes(new, old, kept) if old else new, before.findings if before else ()
    if running is not None:
        described = kubectl.with_running(snapshot, running)
        snapshot, findings = described.snapshot, described.findings
    elif old and "pods" in kept:
        snapshot, joined = keeping_pods(snapshot, old)
        if joined:
            told = nodes_after_pods(joined)
            findings = (told, *(each for each in findings if each.code != told.code))
    else:
        findings = ()
    return ReadCluster(Stored(kubernetes=with_claimed_gpus(snapshot)), findings, kept)


def _objects(text: str | None, pods: str | None, needs_nodes: bool) -> kubectl.Objects:
    try:
        objects = {} if text is None else kubectl.objects_given(text)
        objects = objects if pods is None else kubectl.with_pod_list(objects, pods)
        if needs_nodes:
            require_nodes(objects)
    except BadInput as error:
        if (error.problems[0].code, error.problems[0].field) != ("wrong_kind", "text"):
            raise
        others = "A Slurm cluster is saved from a ParallelCluster config, or from `scontrol show nodes`."
        raise BadInput(f"{error} {others}", "text", "wrong_kind") from None
    return objects


def updated_slurm(
    before: ReadCluster | None, text: str | None, scheduled: bool | None, removed: Collection[str], catalogue: Catalogue
) -> ReadCluster:
    """`scheduled` is whether memory is. Output that is silent on that does not undo what was known."""
    old = before.stored.slurm if before else None
    read, region = read_slurm(catalogue, text or "", old or _NO_CLUSTER)
    new, findings = read.snapshot, read.findings
    if not new.cluster.partitions:
        raise no_nodes()
    is_config, sent = bool(text) and source_of(text or "") == "config", parts_in(new)
    sent += ["config", "topology"] * is_config
    kept = [part for part in (parts_in(old) if old else ()) if part not in sent and part not in removed]
    if before and old:
        if new.cluster.partitions is old.cluster.partitions:
            kept, findings = ["nodes", *kept], (*findings, *(f for f in before.findings if f.code not in _OF_SETTINGS))
        new = keeping_slurm(new, old, [*kept, *["config"] * ("nodes" in kept and not old.nodes)])
        new = replace(new, state=replace(new.state, config_known=new.state.config_known and bool(new.nodes)))
        if scheduled is None and MEMORY_ASSUMED in findings and not _assumes_memory(before):
            scheduled = old.cluster.memory_scheduling
    if scheduled is not None:
        new = replace(new, cluster=replace(new.cluster, memory_scheduling=scheduled))
        findings = tuple(each for each in findings if each != MEMORY_ASSUMED)
    new = replace(new, cluster=_with_sizing_settings_only(new.cluster))
    lacks_details = bool(before and before.stored.lacks_slurm_details and "nodes" in kept)
    stored = Stored(slurm=new, region=region, lacks_slurm_details=lacks_details)
    return ReadCluster(stored, (*findings, *limits_of_verdicts(new)), kept)


def _assumes_memory(reading: ReadCluster) -> bool:
    return any(finding.code == MEMORY_ASSUMED.code for finding in reading.findings)


def count_and_summary(stored: Stored, catalogue: Catalogue) -> tuple[int, str]:
    if stored.slurm is None:
        nodes = stored.kubernetes.nodes if stored.kubernetes else ()
        return len(nodes), inventory_summary(take_inventory(nodes, catalogue.types))
    cluster, seen = stored.slurm.cluster, stored.slurm.nodes
    groups = [group for partition in cluster.partitions for group in partition.groups]
    # A config's queues never share nodes; scontrol's partitions often do.
    count = len(seen) or sum(group.count for group in groups)
    gpus = sum(node.gpus for node in seen) if seen else sum(group.count * group.gpu_count for group in groups)
    size = counted(count, "node") if seen else f"Up to {counted(count, 'node')}"
    partitions = counted(len(cluster.partitions), "partition")
    return count, f"{size} with {counted(gpus, 'GPU') if gpus else 'no GPUs'}, in {partitions}."


def _with_sizing_settings_only(cluster: SlurmCluster) -> SlurmCluster:
    partitions = tuple(replace(each, settings=for_sizing(each.settings)) for each in cluster.partitions)
    return replace(cluster, partitions=partitions, settings=for_sizing(cluster.settings))
