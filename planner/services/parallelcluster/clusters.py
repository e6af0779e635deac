"""ParallelCluster configs as the Slurm cluster that jobs are checked against."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from planner.formats.cluster_config.reader import read_compute_resource
from planner.formats.cluster_config.values import has_placeholder
from planner.sizing.capacity_blocks.in_config import BlocksInConfig
from planner.sizing.capacity_blocks.survey import Known
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, distinct
from planner.sizing.slurm.cluster.model import SlurmCluster
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.cluster.state import SlurmState, Topology
from planner.sizing.slurm.parallelcluster.config import ReadConfig
from planner.sizing.slurm.parallelcluster.partitions import slurm_cluster
from planner.sizing.slurm.parallelcluster.sized_config import (
    SizedConfig,
    require_types,
    size_config,
    with_memory_scheduling,
)


def cluster_of_resource(
    catalogue: Catalogue,
    compute_resource: Mapping[str, Any],
    queue: Mapping[str, Any] | str | None = None,
    memory_scheduling: bool = False,
) -> tuple[SlurmCluster, tuple[Finding, ...]]:
    """A cluster of one queue with this one compute resource."""
    read = read_compute_resource(compute_resource, queue)
    require_types(catalogue, read, "compute_resource")
    return _cluster(size_config(catalogue, with_memory_scheduling(read, memory_scheduling)), "compute_resource")


def snapshot_of_config(catalogue: Catalogue, read: ReadConfig) -> tuple[SlurmSnapshot, tuple[Finding, ...]]:
    """With the blocks that its UltraServers make. A compute resource that cannot be sized is left out, and told."""
    sized = size_config(catalogue, read)
    cluster, findings = _cluster(sized, "text")
    blocks = BlocksInConfig(sized, Known((), datetime.now(UTC), "nothing"), has_placeholder)
    topology = Topology(blocks=tuple(blocks.hostlists), block_sizes=blocks.block_sizes) if blocks.hostlists else None
    return SlurmSnapshot(cluster, (), SlurmState(topology=topology)), findings


def _cluster(sized: SizedConfig, field: str) -> tuple[SlurmCluster, tuple[Finding, ...]]:
    cluster, own = slurm_cluster(sized.config, sized.queues)
    findings = distinct([*sized.findings, *own, *(found for one in sized.resources for found in one.findings)])
    if not cluster.partitions:
        raise BadInput(f"The config gives no nodes. {findings[0].message} {findings[0].fix}", field)
    return cluster, findings
