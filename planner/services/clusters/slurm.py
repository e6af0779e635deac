"""A Slurm cluster from text: scontrol's and sacctmgr's output, or a ParallelCluster config."""

from dataclasses import dataclass, replace

from planner.formats.cluster_source import source_of
from planner.formats.scontrol.cluster import read_scontrol, read_without_nodes
from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.observation import MEMORY_ASSUMED
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.slurm.snapshot import SlurmSnapshot


@dataclass(frozen=True)
class SlurmReading:
    snapshot: SlurmSnapshot
    findings: tuple[Finding, ...] = ()


def read_slurm(catalogue: Catalogue, text: str) -> SlurmReading:
    if source_of(text) == "config":
        from planner.services.parallelcluster.clusters import snapshot_of_config  # loads PyYAML

        return SlurmReading(*snapshot_of_config(catalogue, text))
    seen = read_scontrol(text, catalogue.types)
    assumed = () if seen.memory_known else (MEMORY_ASSUMED,)
    return SlurmReading(SlurmSnapshot(seen.cluster, seen.nodes, seen.state), (*assumed, *seen.findings))


def read_pasted(catalogue: Catalogue, inventory: str, field: str = "inventory") -> SlurmReading:
    """Accounts and QOS alone give a cluster with no partitions: its nodes are then assumed."""
    try:
        if source_of(inventory) == "scontrol" and (state := read_without_nodes(inventory)):
            return SlurmReading(SlurmSnapshot(SlurmCluster(()), (), replace(state, config_known=False)))
        if source_of(inventory) == "node_list":
            raise BadInput("It is neither the output of scontrol or sacctmgr, nor a ParallelCluster config.")
        return read_slurm(catalogue, inventory)
    except BadInput as problem:
        first = problem.problems[0]
        raise type(problem)(f"In the inventory: {first.message}", field, first.code) from None
