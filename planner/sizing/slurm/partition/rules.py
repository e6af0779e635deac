"""A partition's defaults and limits, applied to a job."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from planner.sizing.findings import Finding, error
from planner.sizing.slurm.cluster.behaviours import COUNTS_ONE_NODE_AGAINST_MIN_NODES, TASKS_COUNT_ONE_NODE
from planner.sizing.slurm.cluster.model import Partition, SlurmCluster
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.irregular import erratic
from planner.sizing.slurm.request.job import CPU_OPTIONS, GPU_OPTIONS, Job, Stop, time_text
from planner.sizing.slurm.request.unmodelled import unmodelled_finding
from planner.sizing.wording import counted, listed, quoted

UNLIMITED = 2**32 - 1
DEFAULT_ARRAY_LIMIT = 1001  # MaxArraySize in slurm.conf(5)
_NO_LIMIT = ("infinite", "unlimited", "-1")
_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)
_LISTED = 12  # partitions that a message names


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
    if missing := [name for name in job.partitions if name not in by_name]:
        message = f"sbatch refuses this: there is no partition {quoted(missing[0])}."
        raise Stop(error("slurm_partition_unknown", message, fix, line=job.line("partition")))
    named = [by_name[name] for name in dict.fromkeys(job.partitions)]
    found = named or [partition for partition in cluster.partitions if partition.default][-1:]
    if not found:
        raise Stop(error("slurm_partition_unknown", "sbatch refuses this: there is no default partition.", fix))
    return found


def open_partitions(cluster: SlurmCluster, job: Job) -> list[Partition]:
    """In the order that they are tried. One that takes no new jobs gives way to its Alternate, or is left out."""
    by_name = {partition.name.lower(): partition for partition in cluster.partitions}
    named = partitions_of(cluster, job)
    found: dict[str, Partition] = {}
    for partition in named:
        tried = set()
        while _is_closed(partition) and partition.name not in tried:
            tried.add(partition.name)
            partition = by_name.get(partition.lowered.get("alternate", ""), partition)
        if not _is_closed(partition):
            found[partition.name] = partition
    if not found:
        state = named[0].lowered["state"].upper()
        message = f"sbatch refuses this: the partition {named[0].name} takes no new jobs (State={state})."
        raise Stop(error("slurm_partition_closed", message, "Choose another partition.", line=job.line("partition")))
    return sorted(found.values(), key=_priority_tier, reverse=True)


def _is_closed(partition: Partition) -> bool:
    return partition.lowered.get("state") in ("drain", "inactive")


def require_known_gres(cluster: SlurmCluster, job: Job) -> None:
    if job.other_gres in cluster.lowered.get("grestypes", "gpu").split(","):
        raise Stop(unmodelled_finding([f"the GRES {job.other_gres}"]))
    if job.other_gres:
        message = f"sbatch refuses this: the cluster has no GRES {quoted(job.other_gres)}."
        fix = "Remove it: ParallelCluster has only gpu. On Neuron nodes, use --exclusive."
        raise Stop(error("slurm_gres_unknown", message, fix, line=job.line("gres")))


def require_small_array(cluster: SlurmCluster, job: Job) -> None:
    if job.array_last >= (limit := _number(cluster.lowered, "MaxArraySize") or DEFAULT_ARRAY_LIMIT):
        message = f"sbatch refuses this: an array's indexes must be under MaxArraySize, {limit}."
        fix = "Split the array, or ask an admin to raise MaxArraySize."
        raise Stop(error("slurm_array_too_large", message, fix, line=job.line("array")))


def _number(settings: dict[str, str], key: str) -> int:
    value = settings.get(key.lower(), "0")
    if value in _NO_LIMIT:
        return 0
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise Stop(unmodelled_finding([f"{key}={quoted(value)}"]))
    return int(value)


def node_limit(partition: Partition) -> int:
    return _number(partition.lowered, "MaxNodes") or UNLIMITED


def least_nodes(partition: Partition) -> int:
    return _number(partition.lowered, "MinNodes")


def cpu_limit(partition: Partition) -> int:
    """The most CPUs that one job may ask of the partition: _part_access_check in Slurm's source."""
    on_each = _number(partition.lowered, "MaxCPUsPerNode") or UNLIMITED
    return min(_all_cpus(partition), on_each * sum(node.count for node in partition.groups))


def _all_cpus(partition: Partition) -> int:
    return sum(node.cpus * node.count for node in partition.groups)


def _priority_tier(partition: Partition) -> int:
    return _number({"prioritytier": "1"} | partition.lowered, "PriorityTier")


def time_limit(partition: Partition) -> int:
    return minutes(partition.lowered.get("maxtime", "")) or UNLIMITED


def limits_time(cluster: SlurmCluster) -> bool:
    return any(time_limit(one) != UNLIMITED for one in cluster.partitions)


def has_access_lists(cluster: SlurmCluster) -> bool:
    return any(key.lower().startswith(("allow", "deny")) for one in cluster.partitions for key, _ in one.settings)


def default_memory_per_gpu(cluster: SlurmCluster, partition: Partition) -> int:
    return _number(cluster.lowered | partition.lowered, "DefMemPerGPU")


def with_defaults(
    demand: Demand, cluster: SlurmCluster, partition: Partition, others: Iterable[Partition] = ()
) -> Demand:
    """The demand with the partition's defaults, which beat the cluster's. `others` are the job's other partitions."""
    job, own, general = demand.job, partition.lowered, cluster.lowered
    least = min(map(least_nodes, (partition, *others)))
    counts_one = demand.has(TASKS_COUNT_ONE_NODE if job.tasks or job.wants_gpus else COUNTS_ONE_NODE_AGAINST_MIN_NODES)
    is_counted = job.min_nodes or job.nodelist or counts_one
    is_raised = not is_counted or general.get("enforcepartlimits") == "no" or own.get("state") == "down"
    if least > node_limit(partition):
        raise Stop(unmodelled_finding([f"MinNodes={least} with MaxNodes={node_limit(partition)}"]))
    if is_raised and demand.sent_nodes < least <= (demand.max_nodes or least):
        if 0 < demand.gpus < least:
            raise erratic(job, "a job with fewer GPUs than its partition's MinNodes", *GPU_OPTIONS)
        demand = replace(demand, sent_nodes=least, min_nodes=max(least, demand.min_nodes))
    parameters = own.get("selecttypeparameters", "none").replace("none", "") or general.get("selecttypeparameters", "")
    per_cpu, per_node = job.memory_per_cpu or 0, job.memory or 0
    if not job.names_memory:
        defaults = own if _number(own, "DefMemPerCPU") or _number(own, "DefMemPerNode") else general
        per_cpu = _number(defaults, "DefMemPerCPU")
        per_node = 0 if per_cpu else _number(defaults, "DefMemPerNode")
    demand = replace(
        demand,
        whole_node=job.exclusive or partition.exclusive,
        memory_per_cpu=per_cpu,
        memory_per_node=per_node,
        counts_memory=cluster.memory_scheduling,
        by_core=bool({"cr_core", "cr_core_memory"} & set(parameters.split(","))),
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


def size_breach(demand: Demand, partition: Partition) -> Finding | None:
    job, name, nodes = demand.job, partition.name, sum(node.count for node in partition.groups)
    if demand.total_cpus > (cpus := cpu_limit(partition)) and nodes >= demand.sent_nodes:
        capped = f", at MaxCPUsPerNode={cpus // nodes}" if cpus < _all_cpus(partition) else ""
        message = f"The job needs {demand.total_cpus} CPUs, and all of {name} has {cpus}{capped}."
        return error("slurm_too_many_cpus", message, "Ask for fewer.", line=job.line(*CPU_OPTIONS))
    if demand.sent_nodes > nodes:
        message = f"The job needs {demand.sent_nodes} nodes, and {name} has {nodes}."
        return error("slurm_too_many_nodes", message, "Ask for fewer, or raise MaxCount.", line=job.line("nodes"))
    return None


def limit_breaches(demand: Demand, partition: Partition, time: int, lifted: Container[str] = ()) -> Iterator[Finding]:
    """`time` is the job's limit in minutes, and `lifted` holds its QOS's flags."""
    job, name, most, least = demand.job, partition.name, node_limit(partition), least_nodes(partition)
    if max(demand.sent_nodes, demand.max_nodes) > most and "partitionmaxnodes" not in lifted:
        message = f"The partition {name} allows a job {counted(most, 'node')} (MaxNodes)."
        yield error("slurm_too_many_nodes", message, f"Ask for {most} at most.", line=job.line("nodes"))
    if demand.sent_nodes < least and "partitionminnodes" not in lifted:
        message = f"The partition {name} takes only jobs of {least} nodes or more (MinNodes)."
        yield error("slurm_too_few_nodes", message, f"Ask for {least}, or use another.", line=job.line("nodes"))
    if time > (longest := time_limit(partition)) and "partitiontimelimit" not in lifted:
        own = "The time limit" if job.minutes else f"With no --time the job gets {time_text(time)}, which"
        message = f"{own} is over the MaxTime of {name}, {time_text(longest)}."
        yield error("slurm_time_limit", message, f"Use --time={time_text(longest)}.", line=job.line("time"))
