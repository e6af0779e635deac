"""The sbatch header, and the partition defaults, under which jobs share a node evenly."""

import shlex
from dataclasses import dataclass, replace
from fractions import Fraction

from planner.sizing.cost import NO_NODES, Usage
from planner.sizing.findings import Action, Finding, error
from planner.sizing.hardware import Hardware
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import noun
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.parallelcluster.nodes import default_node_group
from planner.sizing.slurm.partition.rules import UNLIMITED, with_defaults
from planner.sizing.slurm.placing.capacity import threads, usable_memory, whole_cores
from planner.sizing.slurm.placing.node_sets import idle_node_sets
from planner.sizing.slurm.placing.placement import place_on_idle
from planner.sizing.slurm.request.demand import demand_of
from planner.sizing.slurm.request.job import RELEASES, Job, Stop, memory_text, time_text
from planner.sizing.slurm.verdict.sharing import devices_of, sharing_of
from planner.sizing.wording import counted


@dataclass(frozen=True, slots=True)
class JobNeeds:
    """For each node, in devices, millicores and bytes. What is not given gets the share of what is."""

    accelerators: int | None = None
    cpu: int | None = None
    memory: int | None = None
    nodes: int = 1
    exclusive: bool | None = None  # by default, only where Slurm cannot tell the accelerators apart


@dataclass(frozen=True, slots=True)
class PartitionDefaults:
    """With these on the partition, a job that asks only for GPUs gets their share of the node."""

    def_cpu_per_gpu: int
    def_mem_per_gpu: int  # MiB


@dataclass(frozen=True, slots=True)
class Recommended:
    job: Job
    used: int  # accelerators on each node
    findings: tuple[Finding, ...] = ()  # errors that Slurm itself would not notice


@dataclass(frozen=True, slots=True)
class Weighed:
    """A plan's figures alone, for comparing many types. `findings` say why the job does not fit."""

    fits: bool
    jobs_per_node: int = 0
    idle: int = 0  # accelerators on a node filled with this job
    usage: Usage = NO_NODES
    findings: tuple[Finding, ...] = ()


def partition_defaults(partition: Partition) -> PartitionDefaults | None:
    """The least share of any of the partition's GPU nodes, so that no GPU is left without one."""
    nodes = [node for node in partition.groups if node.gpu_count]
    if not nodes:
        return None
    return PartitionDefaults(
        min(_cpu_share(node, Fraction(1, node.gpu_count)) for node in nodes),
        min(usable_memory(node) // node.gpu_count for node in nodes),
    )


def _cpu_share(node: NodeGroup, share: Fraction) -> int:
    return max(1, int(node.cpus // threads(node) * share)) * threads(node)


def recommend(needs: JobNeeds, node: NodeGroup, hardware: Hardware | None) -> Recommended:
    devices, room = devices_of(node, hardware), usable_memory(node)
    count = devices.count if devices else 0
    cpus = whole_cores(node, -(-(needs.cpu or 0) // MILLI))
    memory = -(-(needs.memory or 0) // MIB)
    parts = [Fraction(cpus, node.cpus), Fraction(memory, room)]
    used = needs.accelerators
    if used is None:  # all of them; or as many as go with the CPUs or memory that were given
        used = min(count, max(1, int(count * max(parts)))) if any(parts) else count
    share = min(Fraction(1), max(*parts, Fraction(used, count) if count else Fraction(0)) or Fraction(1))
    without_gres = devices is not None and not devices.has_gres
    exclusive = without_gres and used > 0 if needs.exclusive is None else needs.exclusive
    if exclusive:
        share = Fraction(1)
    job = Job(
        needs.nodes,
        needs.nodes,
        tasks_per_node=1,
        gpus_per_node=0 if without_gres else used,
        cpus_per_task=cpus or _cpu_share(node, share),
        memory=memory or (0 if exclusive else max(1, int(room * share))),
        exclusive=exclusive,
    )
    if devices and without_gres and used > count:
        name = noun(devices.resource)
        message = f"The job needs {counted(used, name)} on one node, and a node has {count}."
        action = Action(f"Use {counted(count, name)}", {"accelerators": count})
        return Recommended(job, used, (error("slurm_too_many_gpus", message, "Use more nodes.", action),))
    return Recommended(job, used)


def script_text(job: Job, command: str = "") -> str:
    """The header of a recommended job, and its command, or one that shows what it got."""
    options = {
        "partition": ",".join(job.partitions),
        "account": job.account,
        "qos": job.qos,
        "time": time_text(job.minutes) if 0 < job.minutes < UNLIMITED else "",
        "constraint": job.constraint,
        "nodes": job.min_nodes,
        "ntasks-per-node": job.tasks_per_node,
        "gpus-per-node": job.gpus_per_node,
        "cpus-per-task": job.cpus_per_task,
        "mem": "" if job.memory is None else memory_text(job.memory),
    }
    lines = [f"#SBATCH --{name}={shlex.quote(str(value))}" for name, value in options.items() if value]
    lines += ["#SBATCH --exclusive"] * job.exclusive
    # In 22.05, srun does not inherit --cpus-per-task.
    probe = f'srun --cpus-per-task="$SLURM_CPUS_PER_TASK" {"nvidia-smi -L" if job.gpus_per_node else "hostname"}'
    return "\n".join(["#!/bin/bash", *lines, "", command or probe, ""])


def weigh(hardware: Hardware, needs: JobNeeds) -> Weighed:
    """The recommended job on ParallelCluster's default node, with memory scheduled."""
    node = default_node_group(hardware)
    partition = Partition("queue", (node,), default=True)
    cluster = SlurmCluster((partition,), memory_scheduling=True)
    recommended = recommend(replace(needs, nodes=1), node, hardware)  # its nodes are all alike
    if recommended.findings:
        return Weighed(False, findings=recommended.findings)
    demand = with_defaults(demand_of(recommended.job, RELEASES[-1]), cluster, partition)  # and so are the releases
    try:
        outcome = place_on_idle(demand, partition, idle_node_sets([node], recommended.job), UNLIMITED)
    except Stop as stop:
        return Weighed(False, findings=stop.findings)
    sharing = sharing_of(cluster, recommended.job, outcome, hardware, recommended.used)
    one, nodes = sharing.usage, needs.nodes
    return Weighed(True, sharing.per_node, sharing.idle, Usage(nodes, one.job * nodes, one.stranded * nodes))
