"""The files that describe a cluster, as what is stored of it."""

from dataclasses import dataclass, replace

from planner.clusters.stored import Stored
from planner.formats.cluster_source import source_of
from planner.formats.kubectl import cluster as kubectl
from planner.formats.kubectl.pods import read_pods
from planner.formats.scontrol.settings import for_sizing
from planner.formats.text import clean
from planner.services.clusters.slurm import read_slurm
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.inventory.findings import inventory_summary
from planner.sizing.kubernetes.inventory.groups import take_inventory
from planner.sizing.observation import MEMORY_ASSUMED
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.slurm.model import NodeGroup, SlurmCluster
from planner.sizing.slurm.notes import limits_of_verdicts
from planner.sizing.wording import counted


@dataclass(frozen=True)
class Reading:
    stored: Stored
    findings: tuple[Finding, ...] = ()


def read_cluster(catalogue: Catalogue, text: str, partitions: str | None) -> Reading:
    if source_of(text) == "node_list":
        return _kubernetes(text)
    read = read_slurm(catalogue, f"{clean(text)}\n{clean(partitions)}" if partitions else text)
    cluster, nodes = _with_sizing_settings_only(read.snapshot.cluster), read.snapshot.nodes
    stored = Stored(nodes, bool(nodes), cluster, slurm_state=read.snapshot.state)
    return Reading(stored, (*read.findings, *limits_of_verdicts(read.snapshot)))


def with_pod_list(reading: Reading, text: str) -> Reading:
    cluster = kubectl.with_running(reading.stored.snapshot, read_pods(text))
    return Reading(
        replace(Stored.of(cluster.snapshot), nodes_observed_at=reading.stored.nodes_observed_at), cluster.findings
    )


def with_memory_scheduling(reading: Reading, cluster: SlurmCluster, scheduled: bool) -> Reading:
    stored = replace(reading.stored, slurm=replace(cluster, memory_scheduling=scheduled))
    return Reading(stored, tuple(finding for finding in reading.findings if finding.code != MEMORY_ASSUMED.code))


def assumes_memory_scheduling(reading: Reading) -> bool:
    return any(finding.code == MEMORY_ASSUMED.code for finding in reading.findings)


def count_and_summary(stored: Stored, catalogue: Catalogue) -> tuple[int, str]:
    if stored.slurm is None:
        return len(stored.nodes), inventory_summary(take_inventory(stored.nodes, catalogue.types))
    groups: list[NodeGroup] = [group for partition in stored.slurm.partitions for group in partition.groups]
    # A config's queues never share nodes; scontrol's partitions often do.
    count = len(stored.nodes) or sum(group.count for group in groups)
    gpus = sum(group.count * group.gpu_count for group in groups)
    if stored.nodes:
        gpus = sum(node.capacity.get(NVIDIA_GPU, 0) for node in stored.nodes)
    size = counted(count, "node") if stored.nodes else f"Up to {counted(count, 'node')}"
    partitions = counted(len(stored.slurm.partitions), "partition")
    return count, f"{size} with {counted(gpus, 'GPU') if gpus else 'no GPUs'}, in {partitions}."


def _with_sizing_settings_only(cluster: SlurmCluster) -> SlurmCluster:
    partitions = tuple(replace(each, settings=for_sizing(each.settings)) for each in cluster.partitions)
    return replace(cluster, partitions=partitions, settings=for_sizing(cluster.settings))


def _kubernetes(text: str) -> Reading:
    try:
        cluster = kubectl.read_cluster(text)
    except BadInput as error:
        if error.problems[0].code != "wrong_kind":
            raise
        others = "A Slurm cluster is saved from a ParallelCluster config, or from `scontrol show nodes`."
        raise BadInput(f"{error} {others}", "text", "wrong_kind") from None
    return Reading(Stored.of(cluster.snapshot), cluster.findings)
