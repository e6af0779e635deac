"""The most that one node can give a job."""

from dataclasses import dataclass

from planner.sizing.slurm.cluster.behaviours import (
    LOSES_A_CPU_TO_MEMORY_PER_CPU,
    OFFERS_WHOLE_TASKS,
    TASKS_PER_NODE_ARE_EXACT,
    TASKS_STAY_WITH_GPUS,
)
from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import Job


@dataclass(frozen=True, slots=True)
class NodeCapacity:
    node: NodeGroup
    cpus: int  # what counts when nodes are chosen
    ceiling: int  # CPUs that tasks may then be dealt
    gpus: int = 0
    tasks: int = 0
    gpu_cpus: int = 0  # CPUs that come with the GPUs, whatever the tasks need
    preference: int = 0  # among nodes of one weight, more is better
    size: int = 0  # when no choice works, the smallest nodes are left out first


def threads(node: NodeGroup) -> int:
    """CPUs in one core. Slurm hands out whole cores."""
    if node.threads_per_core > 1 and node.sockets * node.cores_per_socket != node.cpus:
        return node.threads_per_core
    return 1


def whole_cores(node: NodeGroup, cpus: int) -> int:
    return -(-cpus // threads(node)) * threads(node)


def usable_memory(node: NodeGroup) -> int:
    return node.real_memory - node.mem_spec_limit


def layout(node: NodeGroup) -> tuple[int, int, int]:
    """Sockets, cores in each and threads in each. Told only of CPUs, Slurm makes each one a socket."""
    return node.sockets or node.cpus, node.cores_per_socket or 1, node.threads_per_core or 1


def has_layout(node: NodeGroup, job: Job) -> bool:
    sockets, cores, in_core = layout(node)
    asked = (job.sockets_per_node, job.cores_per_socket, job.threads_per_core, job.tasks_per_socket)
    return all(map(int.__le__, asked, (sockets, cores, in_core, cores * in_core)))


def is_big_enough(node: NodeGroup, demand: Demand) -> bool:
    """The first test, on the NodeName line alone. It minds memory even where memory is not scheduled."""
    memory = max(demand.memory_per_node, demand.memory_per_cpu)
    return memory <= node.real_memory and demand.node_cpus <= node.cpus and has_layout(node, demand.job)


def offer_of(node: NodeGroup, demand: Demand, first_try: bool = True) -> NodeCapacity | None:
    cpus = _cpus(node, demand)
    if not cpus:
        return None
    least, most = _task_range(demand, cpus)
    if cpus < least * demand.cpus_per_task:
        return None
    if not demand.job.wants_gpus:
        return NodeCapacity(node, cpus, cpus, size=cpus)
    return _gpu_offer(node, demand, cpus, least, min(most, cpus // demand.cpus_per_task), first_try)


def _cpus(node: NodeGroup, demand: Demand) -> int:
    """The CPUs that the job could use here, as far as their memory allows."""
    cpus, per_task = node.cpus, demand.cpus_per_task
    if not is_big_enough(node, demand):
        return 0
    if demand.has(OFFERS_WHOLE_TASKS) and not demand.job.wants_gpus:
        limit = demand.tasks_per_node if demand.tasks_per_node and not demand.whole_node else cpus
        cpus = min(cpus // per_task, limit) * per_task
    if cpus < demand.node_cpus:
        return 0
    if not demand.counts_memory:
        return cpus
    if not demand.memory_per_cpu:
        return cpus if demand.memory_per_node <= usable_memory(node) else 0
    backed = usable_memory(node) // demand.memory_per_cpu
    backed -= backed % threads(node) if demand.by_core else 0
    if demand.whole_node and backed < cpus:
        return 0
    return min(cpus, backed) // per_task * per_task


def loses_a_cpu(node: NodeGroup, demand: Demand) -> bool:
    """It rounds the node's CPUs down to whole tasks, and then gives cores back until one CPU too few is left."""
    applies = demand.has(LOSES_A_CPU_TO_MEMORY_PER_CPU) and demand.job.wants_gpus and demand.counts_memory
    return bool(applies and demand.memory_per_cpu and _cpus(node, demand) % threads(node))


def _task_range(demand: Demand, cpus: int) -> tuple[int, int]:
    """The fewest and the most tasks that a node of this job may run."""
    tasks, per_gpu = demand.tasks, demand.job.tasks_per_gpu
    if demand.tasks_per_node:
        return demand.tasks_per_node, demand.tasks_per_node
    if demand.job.tasks_per_core:
        return 1, cpus
    if per_gpu and (not demand.has(TASKS_STAY_WITH_GPUS) or demand.min_nodes == demand.max_nodes):
        return tasks // demand.min_nodes, tasks // demand.min_nodes
    if per_gpu:
        return per_gpu, tasks
    if tasks and demand.max_nodes == 1:
        return tasks, tasks
    if tasks == 1 or tasks == demand.min_nodes == demand.max_nodes:
        return 1, 1
    return 1, cpus


def _gpu_offer(
    node: NodeGroup, demand: Demand, cpus: int, least: int, most: int, first_try: bool
) -> NodeCapacity | None:
    job, per_task, with_gpus = demand.job, demand.cpus_per_task, demand.has(TASKS_STAY_WITH_GPUS)
    if job.gpu_type not in ("", node.gpu_type):
        return None
    per_gpu = job.cpus_per_gpu or job.tasks_per_gpu * per_task or demand.cpus_per_gpu
    backed = node.gpu_count
    limits = [] if demand.whole_node else [demand.gpus_per_node or demand.gpus]
    if demand.counts_memory and demand.memory_per_gpu:
        limits.append(usable_memory(node) // demand.memory_per_gpu)
        backed = min(backed, limits[-1])
    if per_gpu and not (job.tasks_per_gpu and demand.whole_node):
        limits.append(node.cpus // per_gpu)
    needed = max(1, node.gpu_count if demand.whole_node else demand.gpus_per_node)
    if min([backed, *limits]) < max(needed, job.gpus_per_task * demand.tasks_per_node):
        return None
    preference = min([node.gpu_count, *limits])

    gpus = preference
    if not with_gpus:
        gpus = min(gpus, demand.gpus or gpus) if per_gpu and limits else node.gpu_count
    else:
        if demand.gpus and limits:
            gpus = min(gpus, demand.gpus - (demand.min_nodes - 1))
        gpus = min(gpus, demand.gpus_per_node or gpus)
        per_gpu = per_gpu or (_even_cpus_per_gpu(demand) if first_try else 0)
    if per_gpu:
        gpus = min(gpus, cpus // per_gpu)
    if gpus < max(1, demand.gpus_per_node, job.gpus_per_task):
        return None

    if demand.has(TASKS_PER_NODE_ARE_EXACT) and demand.tasks_per_node:
        most = min(most, demand.tasks)
    if per_gpu and with_gpus:
        short = per_gpu * gpus < max(least * per_task, demand.node_cpus)
        most = least if short else min(most, per_gpu * gpus // per_task)
    if job.gpus_per_task:
        most = min(most, gpus // job.gpus_per_task)
        gpus = demand.gpus_per_node or most * job.gpus_per_task
    if job.tasks_per_gpu and with_gpus:
        most = min(most // job.tasks_per_gpu, gpus) * job.tasks_per_gpu
        gpus = demand.gpus_per_node or most // job.tasks_per_gpu
    most = most // least * least
    if not most:
        return None

    gpu_cpus = per_gpu * (demand.gpus_per_node or gpus)
    needed_cpus = whole_cores(node, max(most * per_task, gpu_cpus))
    is_fixed = least == most and demand.min_nodes == demand.max_nodes
    if is_fixed and loses_a_cpu(node, demand) and max(most * per_task, gpu_cpus) == needed_cpus:
        return None
    counted = min(cpus, needed_cpus)
    follows_gpus = bool(job.cpus_per_gpu or (demand.cpus_per_gpu and not job.tasks_per_gpu))
    ceiling = cpus if with_gpus and not follows_gpus else counted
    if not with_gpus:
        gpus = min(backed, counted // per_gpu) if per_gpu else backed
    else:
        most = min(most, gpu_cpus or most)
    if not follows_gpus:
        counted = min(counted, most * per_task)
    floor = needed_cpus if follows_gpus and with_gpus else 0
    return NodeCapacity(node, counted, ceiling, min(gpus, backed), most, floor, preference, cpus + node.gpu_count)


def _even_cpus_per_gpu(demand: Demand) -> int:
    """Slurm first tries to keep tasks with their GPUs when the two divide evenly."""
    if not demand.tasks or not demand.gpus:
        return 0
    if demand.tasks % demand.gpus == 0:
        return demand.tasks // demand.gpus * demand.cpus_per_task
    if demand.gpus % demand.tasks == 0 and demand.cpus_per_task % (demand.gpus // demand.tasks) == 0:
        return demand.cpus_per_task // (demand.gpus // demand.tasks)
    return 0
