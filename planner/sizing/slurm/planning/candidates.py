"""Which of a site's nodes a plan's header is written for."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.errors import BadInput
from planner.sizing.hardware import ec2_name
from planner.sizing.slurm.cluster.features import least_of_alike, own_feature
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.slurm.cluster.site import SlurmSite, hardware_of
from planner.sizing.slurm.planning.header import JobNeeds, Recommended, recommend
from planner.sizing.slurm.request.job import Job, Release
from planner.sizing.slurm.submit import submit
from planner.sizing.wording import listed, quoted

_NAMES_OFFERED = 12
MAX_CANDIDATES = 200  # groups of nodes that are tried; a ParallelCluster has at most 100


def candidate_nodes(site: SlurmSite, named: str | None, instance_type: str | None) -> list[tuple[Partition, NodeGroup]]:
    partitions = sorted(site.cluster.partitions, key=lambda partition: not partition.default)
    if named:
        if "," in named:
            raise BadInput("Name one partition.", "partition")
        names = [partition.name for partition in partitions]
        partitions = [partition for partition in partitions if partition.name == named]
        if not partitions:
            message = f"There is no partition {quoted(named)}. Choose {listed(names[:_NAMES_OFFERED], 'or')}."
            raise BadInput(message, "partition", "unknown_partition")
    pairs = [(one, node) for one in partitions for node in sorted(least_of_alike(one), key=lambda node: node.weight)]
    wanted = ec2_name(instance_type or "")
    found = [(one, node) for one, node in pairs if not wanted or wanted in map(ec2_name, node.instance_types)]
    if not found:
        types = sorted({name for _, node in pairs for name in node.instance_types})[:_NAMES_OFFERED]
        hint = f"Choose {listed(types, 'or')}, or leave it out." if types else "Leave the instance type out."
        raise BadInput(f"There are no {wanted} nodes there. {hint}", "instance_type", "type_not_in_cluster")
    return found[:MAX_CANDIDATES]


def first_that_runs(
    needs: JobNeeds,
    own: Job,
    candidates: Sequence[tuple[Partition, NodeGroup]],
    names_partition: bool,
    site: SlurmSite,
    catalogue: Catalogue,
    releases: Sequence[Release],
) -> Recommended:
    """Else the header for the largest nodes. `own` has the user's account, QOS and time limit."""
    tried = []
    for partition, node in candidates:
        recommended = recommend(needs, node, hardware_of(catalogue, node))
        job = replace(recommended.job, account=own.account, qos=own.qos, minutes=own.minutes)
        job = replace(job, partitions=(partition.name,) * names_partition, constraint=own_feature(partition, node))
        tried.append(replace(recommended, job=job))
        if len(candidates) == 1:
            return tried[-1]
        if not recommended.findings and submit(job, site.snapshot, releases[-1:], site.user).outcome.starts:
            return tried[-1]
    sizes = [(node.gpu_count, node.cpus) for _, node in candidates]
    return tried[sizes.index(max(sizes))]
