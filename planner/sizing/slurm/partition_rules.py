"""A partition's defaults and limits, applied to a job."""

import re
from dataclasses import replace

from planner.sizing.findings import error, warning
from planner.sizing.slurm.demand import Demand
from planner.sizing.slurm.job import CPU_OPTIONS, Job, Stop
from planner.sizing.slurm.model import Partition, SlurmCluster
from planner.sizing.wording import counted, listed, quoted

UNLIMITED = 2**32 - 1
DEFAULT_ARRAY_LIMIT = 1001  # MaxArraySize in slurm.conf(5)
_NO_LIMIT = ("infinite", "unlimited", "-1")
_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)
_LISTED = 12  # partitions that a message names

# Keys of slurm.conf that change what a job gets and that the rules do not follow, each with the
# values at which it changes nothing.
_UNMODELLED: dict[str, tuple[str, ...]] = {
    "exclusivetopo": ("no",),
    "jobsubmitplugins": (),
    "clifilterplugins": (),
    "lln": ("no",),
    "maxcpuspernode": _NO_LIMIT,
    "maxcpuspersocket": _NO_LIMIT,
    "maxmempercpu": ("0", *_NO_LIMIT),
    "maxmempernode": ("0", *_NO_LIMIT),
    "minnodes": ("0", "1"),
    "oversubscribe": ("no", "exclusive"),
    "qos": (),
    "reqresv": ("no",),
    "selecttype": ("select/cons_tres",),
    "selecttypeparameters": ("cr_cpu", "cr_cpu_memory"),
    "state": ("up",),
    "topologyplugin": ("topology/none", "topology/default", "topology/flat"),
}


def minutes(text: str) -> int | None:
    """A time limit in any of Slurm's forms, rounded up; None if it is not one."""
    if text.lower() in _NO_LIMIT:
        return UNLIMITED
    match = _TIME.fullmatch(text)
    if not match:
        return None
    parts = [int(part) for part in match.groups()[1:] if part]
    if match[1] is None and len(parts) < 3:
        parts.insert(0, 0)
    hours, whole_minutes, seconds = [*parts, 0, 0][:3]
    return (int(match[1] or 0) * 24 + hours) * 60 + whole_minutes + -(-seconds // 60) or UNLIMITED


def partitions_of(cluster: SlurmCluster, job: Job) -> list[Partition]:
    by_name = {partition.name: partition for partition in cluster.partitions}
    fix = f"Set --partition to {listed(list(by_name)[:_LISTED], 'or')}."
    missing = [name for name in job.partitions if name not in by_name]
    if missing:
        message = f"sbatch refuses this: there is no partition {quoted(missing[0])}."
        raise Stop(error("slurm_partition_unknown", message, fix, line=job.line("partition")))
    named = [by_name[name] for name in dict.fromkeys(job.partitions)]
    found = named or [partition for partition in cluster.partitions if partition.default][-1:]
    if not found:
        raise Stop(error("slurm_partition_unknown", "sbatch refuses this: there is no default partition.", fix))
    return found


def _own(settings: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {key.lower(): value.strip().lower() for key, value in settings}


def _unmodelled(names: list[str]) -> Stop:
    message = f"The cluster sets {listed(names)}, which can change what a job gets and which Nodefit does not follow."
    return Stop(warning("slurm_setting_unmodelled", message, "Try the job there with sbatch --test-only."))


def require_modelled(cluster: SlurmCluster, partition: Partition, job: Job) -> None:
    if job.other_gres in _own(cluster.settings).get("grestypes", "gpu").split(","):
        raise _unmodelled([f"the GRES {job.other_gres}"])
    if job.other_gres:
        message = (
            f"sbatch refuses this: the cluster has no GRES {quoted(job.other_gres)}. ParallelCluster has only gpu."
        )
        fix = "Remove it. On Neuron nodes, use --exclusive."
        raise Stop(error("slurm_gres_unknown", message, fix, line=job.line("gres")))
    names = [
        key
        for key, value in (*cluster.settings, *partition.settings)
        if value.strip().lower() not in _UNMODELLED.get(key.lower(), (value.strip().lower(),))
    ]
    names += [name for node in partition.groups for name in node.unmodelled]
    if names:
        raise _unmodelled(list(dict.fromkeys(names)))


def _number(settings: dict[str, str], key: str) -> int:
    value = settings.get(key.lower(), "0")
    if value in _NO_LIMIT:
        return 0
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise _unmodelled([f"{key}={quoted(value)}"])
    return int(value)


def node_limit(partition: Partition) -> int:
    return _number(_own(partition.settings), "MaxNodes") or UNLIMITED


def limits_time(cluster: SlurmCluster) -> bool:
    return any(minutes(_own(one.settings).get("maxtime", "0")) != UNLIMITED for one in cluster.partitions)


def default_memory_per_gpu(cluster: SlurmCluster, partition: Partition) -> int:
    return _number(_own(cluster.settings) | _own(partition.settings), "DefMemPerGPU")


def in_partition(demand: Demand, cluster: SlurmCluster, partition: Partition) -> Demand:
    """The demand with the partition's defaults, which beat the cluster's."""
    job, own, general = demand.job, _own(partition.settings), _own(cluster.settings)
    _require_within_limits(demand, partition, own, general)
    per_cpu, per_node = job.memory_per_cpu or 0, job.memory or 0
    if job.memory is None and job.memory_per_cpu is None:
        defaults = own if _number(own, "DefMemPerCPU") or _number(own, "DefMemPerNode") else general
        per_cpu = _number(defaults, "DefMemPerCPU")
        per_node = 0 if per_cpu else _number(defaults, "DefMemPerNode")
    demand = replace(
        demand,
        whole_node=job.exclusive or partition.exclusive,
        memory_per_cpu=per_cpu,
        memory_per_node=per_node,
        counts_memory=cluster.memory_scheduling,
    )
    if not job.wants_gpus:
        return demand
    cpus_given = job.cpus_per_task or job.cpus_of_task_gpus
    default_cpus = 0 if cpus_given else _number(general | own, "DefCpuPerGPU")
    return replace(
        demand,
        cpus_per_gpu=job.cpus_per_gpu or default_cpus,
        cpus_per_task=max(demand.cpus_per_task, default_cpus * job.gpus_per_task),
        memory_per_gpu=job.memory_per_gpu or default_memory_per_gpu(cluster, partition),
    )


def _require_within_limits(demand: Demand, partition: Partition, own: dict[str, str], general: dict[str, str]) -> None:
    job, name, found = demand.job, partition.name, []
    nodes, limit = sum(node.count for node in partition.groups), node_limit(partition)
    if demand.sent_nodes > nodes:
        message = f"The job needs {demand.sent_nodes} nodes, and {name} has {nodes}."
        found.append(
            error("slurm_too_many_nodes", message, "Ask for fewer, or raise MaxCount.", line=job.line("nodes"))
        )
    elif max(demand.sent_nodes, demand.max_nodes) > limit:
        message = f"The partition {name} allows a job {counted(limit, 'node')} (MaxNodes)."
        found.append(error("slurm_too_many_nodes", message, f"Ask for {limit} at most.", line=job.line("nodes")))
    elif demand.total_cpus > (cpus := sum(node.cpus * node.count for node in partition.groups)):
        message = f"The job needs {demand.total_cpus} CPUs, and all of {name} has {cpus}."
        found.append(error("slurm_too_many_cpus", message, "Ask for fewer.", line=job.line(*CPU_OPTIONS)))
    if (job.least_minutes or job.minutes) > (minutes(own.get("maxtime", "")) or UNLIMITED):
        message = f"The time limit is over the MaxTime of {name}, {own['maxtime']}."
        found.append(error("slurm_time_limit", message, f"Use --time={own['maxtime']}.", line=job.line("time")))
    if job.array_last >= (array_limit := _number(general, "MaxArraySize") or DEFAULT_ARRAY_LIMIT):
        message = f"sbatch refuses this: an array's indexes must be under MaxArraySize, {array_limit}."
        fix = "Split the array, or ask an admin to raise MaxArraySize."
        found.append(error("slurm_array_too_large", message, fix, line=job.line("array")))
    has_leeway = len(job.partitions) > 1 or demand.max_nodes > demand.min_nodes
    if found and has_leeway and general.get("enforcepartlimits", "all") != "all":
        raise _unmodelled(["EnforcePartLimits"])
    if found:
        raise Stop(*found)
