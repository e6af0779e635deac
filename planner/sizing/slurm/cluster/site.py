"""The Slurm cluster that a job is judged on, and what was assumed to get it."""

from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import Hardware, canonical_name, ec2_name, is_hyperpod_name
from planner.sizing.slurm.cluster.features import feature_names
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster, SlurmNode
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.cluster.state import SlurmState
from planner.sizing.slurm.parallelcluster.nodes import default_node_group
from planner.sizing.slurm.request.job import GPU_OPTIONS, Job
from planner.sizing.threads import threads_assumed, with_threads
from planner.sizing.wording import listed, quoted

ENOUGH_NODES = 2**31  # more than sbatch can be asked for


@dataclass(frozen=True)
class SlurmSite:
    """The cluster that a job is judged on, and what was assumed to get it."""

    cluster: SlurmCluster
    findings: tuple[Finding, ...] = ()
    assumed_type: str = ""  # as the user named it, when that is all that is known
    nodes: tuple[SlurmNode, ...] = ()  # with their use, where the cluster was saved from scontrol
    sees_account: bool = False  # whether the account's quotas may be used and shown
    known: SlurmSnapshot | None = None  # all that is known of it, where that is more than `cluster` and `nodes`
    user: str = ""

    @cached_property
    def snapshot(self) -> SlurmSnapshot:
        if self.known and self.known.cluster is self.cluster:
            return self.known
        return SlurmSnapshot(self.cluster, self.nodes, self.known.state if self.known else SlurmState())

    def as_user(self, user: str) -> "SlurmSite":
        return replace(self, user=user)


def assumed_site(
    hardware: Hardware, name: str, memory_scheduling: bool | None, partition: str = "queue", threads: int | None = None
) -> SlurmSite:
    """ParallelCluster's default nodes of one type."""
    node = default_node_group(with_threads(hardware, threads), ENOUGH_NODES)
    findings = [
        info(
            "slurm_nodes_assumed", f"Enough idle {name} nodes are assumed, set up as ParallelCluster does by default."
        ),
        info("slurm_partition_assumed", "A partition of any name is assumed, with no defaults or limits of its own."),
        *assumed_memory_scheduling(memory_scheduling),
        *threads_assumed(hardware, name, threads),
    ]
    if is_hyperpod_name(name):
        message = "HyperPod sets its Slurm nodes up differently. ParallelCluster's rules were used."
        findings.append(info("slurm_hyperpod_rules", message, "Give scontrol's output as inventory to use its own."))
    cluster = SlurmCluster((Partition(partition, (node,), default=True),), bool(memory_scheduling))
    return SlurmSite(cluster, tuple(findings), name)


def assumed_memory_scheduling(given: bool | None) -> list[Finding]:
    message = "Memory scheduling is assumed to be off, as it is by default: Slurm then does not count memory."
    return [info("slurm_memory_scheduling_assumed", message)] if given is None else []


def hardware_of(catalogue: Catalogue, node: NodeGroup) -> Hardware | None:
    """Of several types, the one with the least memory, since it sets RealMemory."""
    known = [found for name in node.instance_types if (found := catalogue.types.get(ec2_name(name)))]
    return min(known, key=lambda hardware: hardware.memory_mib, default=None)


def observed_site(cluster: SlurmCluster, nodes: tuple[SlurmNode, ...], memory_scheduling: bool | None) -> SlurmSite:
    which = "that it gets now or, if it waits, on idle nodes" if nodes else "on the idle cluster"
    findings = [info("slurm_cluster_idle", f"The allocation is the one {which}.")]
    if memory_scheduling not in (None, cluster.memory_scheduling):
        message = f"The cluster has memory scheduling {'off' if memory_scheduling else 'on'}. This answer changes that."
        findings.append(info("slurm_memory_scheduling_changed", message))
        cluster, nodes = replace(cluster, memory_scheduling=bool(memory_scheduling)), ()  # their use was not counted so
    return SlurmSite(cluster, tuple(findings), nodes=nodes)


def on_assumed_nodes(job: Job) -> Job:
    """Nodes that are only assumed have no names, reservations or blocks. There are enough to leave some out."""
    fix = "Give the cluster's own output as inventory, or check the script without it."
    unfollowed = []
    for name in ("nodelist", "reservation", "segment"):
        if getattr(job, name):
            message = f"--{name} needs a cluster's own nodes to be followed."
            unfollowed.append(warning("sbatch_option_unmodelled", message, fix, line=job.line(name)))
    return replace(job, partitions=(), exclude=(), unfollowed=(*job.unfollowed, *unfollowed))


def site_for_script(
    job: Job, given: str | None, memory_scheduling: bool | None, catalogue: Catalogue, threads: int | None = None
) -> SlurmSite | None:
    """Nodes of the type that was given, or that the constraint names, with the script's other features."""
    names = feature_names(job.constraint)
    types = [name for name in names if ec2_name(name) in catalogue.types]
    if not given and not types:
        return None
    name = canonical_name(given or types[0])
    site = assumed_site(sized_hardware(catalogue, name), name, memory_scheduling, threads=threads)
    (partition,) = site.cluster.partitions
    (node,) = partition.groups
    findings = list(site.findings)
    if not given:
        message = f"The instance type, {name}, was taken from --constraint."
        findings.append(info("sbatch_type_from_constraint", message, line=job.line("constraint")))
    if is_hyperpod_name(name) and job.wants_gpus:
        message = (
            "A HyperPod cluster has no GRES unless its lifecycle scripts add one, and sbatch then refuses GPU options."
        )
        fix = "If `sinfo -o %G` shows (null), drop them and use --exclusive. Or give scontrol's output as inventory."
        findings.append(warning("slurm_hyperpod_gres", message, fix, line=job.line(*GPU_OPTIONS)))
    if others := [one for one in names if one not in (*types, *node.features, "gpu")]:
        message = f"The nodes are assumed to have the feature {listed(map(quoted, others[:6]))}."
        findings.append(info("slurm_feature_assumed", message, line=job.line("constraint")))
    spellings = [one for one in types if ec2_name(one) == ec2_name(name) and one.islower()]
    partition = replace(partition, groups=(replace(node, features=(*node.features, *others, *spellings)),))
    # An alternative such as a|b may name a type of which there are other nodes, elsewhere.
    elsewhere = replace(partition, name="other", default=False, groups=(replace(node, features=tuple(types)),))
    return replace(site, cluster=replace(site.cluster, partitions=(partition, elsewhere)), findings=tuple(findings))
