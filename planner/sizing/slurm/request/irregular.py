"""Jobs that get no verdict, because the measured controllers follow no one rule for them."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from planner.sizing.findings import warning
from planner.sizing.slurm.cluster.behaviours import (
    CPUS_PER_GPU_COUNT_IN_TOTAL,
    ONE_THREAD_MAY_STALL_TASK_GPUS,
    TASKS_PER_NODE_ARE_EXACT,
    TASKS_STAY_WITH_GPUS,
    WHOLE_NODES_EVEN_OUT_GPUS,
)
from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.placing.capacity import NodeCapacity, has_layout, layout, loses_a_cpu, threads, usable_memory
from planner.sizing.slurm.placing.node_sets import cpus_to_a_slot
from planner.sizing.slurm.request.demand import PLAIN_FORM, Demand
from planner.sizing.slurm.request.job import GPU_OPTIONS, Held, Job, Stop

ERRATIC = "slurm_options_erratic"
_SOCKET_OPTIONS = ("sockets-per-node", "cores-per-socket", "ntasks-per-socket", "gpus-per-socket")
_THREAD_OPTIONS = ("ntasks-per-core", "threads-per-core", "hint")


def erratic(job: Job, what: str, *options: str) -> Stop:
    message = f"Slurm follows no dependable rule for {what}."
    return Stop(warning("slurm_options_erratic", message, PLAIN_FORM, line=job.line(*options)))


def require_plain_cpus(job: Job, nodes: Collection[NodeGroup]) -> None:
    """Options about sockets are followed where they rule a node out; so are several tasks to a core."""
    layouts = [layout(node) for node in nodes if has_layout(node, job)]
    threaded = any(in_core > 1 for _, _, in_core in layouts)
    by_socket = job.sockets_per_node or job.cores_per_socket or job.tasks_per_socket or job.gpus_per_socket
    splits_cores = job.tasks_per_core and (job.cpus_per_gpu or (job.cpus_per_task > 1 and job.cpus_per_task % 2))
    by_thread = job.tasks_per_core > 1 or (threaded and splits_cores)
    if layouts and (by_socket or by_thread):
        options = _SOCKET_OPTIONS if by_socket else _THREAD_OPTIONS
        name = next((name for name in options if name in job.lines), options[0])
        message = f"--{name} can change what the job gets on these nodes, and Nodefit does not follow it."
        raise Stop(warning("sbatch_option_unmodelled", message, "Check the script without it.", line=job.line(name)))


def require_regular_options(demand: Demand, nodes: Collection[NodeGroup]) -> None:
    job, per_node, per_task = demand.job, demand.gpus_per_node, demand.job.gpus_per_task
    least_memory = min(map(usable_memory, nodes), default=0)
    undercounted = demand.total_cpus < demand.tasks * demand.cpus_per_task
    with_gpus, is_exact = demand.has(TASKS_STAY_WITH_GPUS), demand.has(TASKS_PER_NODE_ARE_EXACT)
    one_thread = any(cpus_to_a_slot(node, job) > 1 for node in nodes)
    if job.cpus_per_gpu and not job.wants_gpus:
        raise erratic(job, "--cpus-per-gpu without GPUs", "cpus-per-gpu")
    if demand.gpus and 0 < job.segment < demand.min_nodes:
        raise erratic(job, "--segment with GPUs counted over the job", "segment")
    if one_thread and per_task and demand.has(ONE_THREAD_MAY_STALL_TASK_GPUS):
        what = "--gpus-per-task with one thread to a core, which can stay pending on idle nodes"
        raise erratic(job, what, "gpus-per-task")
    if one_thread and job.tasks_per_core and demand.whole_node and demand.memory_per_cpu and demand.counts_memory:
        raise erratic(job, "--ntasks-per-core with memory per CPU on whole nodes", "ntasks-per-core")
    if one_thread and demand.cpus_per_gpu and demand.required and not (with_gpus or demand.whole_node):
        what = "CPUs per GPU with one thread to a core on named nodes, which can leave the job held"
        raise erratic(job, what, "nodelist")
    if job.nodelist and demand.sent_nodes > max(job.min_nodes, len(job.nodelist)):
        raise erratic(job, "--nodelist with fewer nodes than the job must have", "nodelist")
    if job.both_sharing_options:
        raise erratic(job, "--exclusive with --oversubscribe", "oversubscribe")
    if job.cpus_per_gpu and per_task and job.gpu_type and demand.tasks > 1 and not demand.whole_node:
        raise erratic(job, "--cpus-per-gpu with a GPU type in --gpus-per-task", "cpus-per-gpu")
    counts_differ = job.gres_gpus and job.gpus_per_node not in (0, job.gres_gpus)
    if demand.has(CPUS_PER_GPU_COUNT_IN_TOTAL) and job.cpus_per_gpu and counts_differ:
        raise erratic(job, "--gres=gpu and --gpus-per-node with different counts", "gres")
    if per_task and per_node and demand.gpus != per_node * demand.min_nodes:
        raise erratic(job, "GPUs per task and per node that give different totals", "gpus-per-task")
    if not is_exact and demand.gpus and demand.cpus_per_gpu and demand.min_nodes > demand.sent_nodes:
        raise erratic(job, "--gpus on nodes that only --ntasks-per-node counts", "gpus")
    if with_gpus and job.tasks_per_gpu and undercounted and demand.min_nodes > 1:
        raise erratic(job, "--ntasks-per-gpu with --cpus-per-task on several nodes", "ntasks-per-gpu")
    if demand.counts_memory and job.min_cpus > 1 and demand.memory_per_cpu * job.min_cpus > least_memory:
        raise erratic(job, "--mincpus whose memory is more than a node has", "mincpus")
    if is_exact and job.tasks_per_gpu and per_node and demand.max_nodes > demand.min_nodes:
        raise erratic(job, "--ntasks-per-gpu with a range of nodes", "ntasks-per-gpu")
    if not with_gpus and job.wants_gpus and any(_backs_part_of_a_core(demand, node) for node in nodes):
        raise erratic(job, "memory per CPU that runs out in the middle of a core", "mem-per-cpu")


def _backs_part_of_a_core(demand: Demand, node: NodeGroup) -> bool:
    if not demand.counts_memory or not demand.memory_per_cpu or demand.by_core:
        return False
    backed = usable_memory(node) // demand.memory_per_cpu
    return backed < node.cpus and backed % threads(node) > 0


def require_own_defaults(demands: Sequence[Demand], place: int, held: Sequence[Held]) -> None:
    """A job listed for several partitions can keep a default from one that it does not start in."""
    own = demands[place]
    defaults = [(one.cpus_per_gpu, one.memory_per_gpu, one.memory_per_cpu, one.memory_per_node) for one in demands]
    most = max(one.memory_per_gpu for one in demands) * own.counts_memory
    too_much = any(most * max(share.gpus, 1) > usable_memory(share.node) for share in held)
    if defaults[place] != defaults[0] or (most > own.memory_per_gpu and too_much):
        raise erratic(own.job, "a job in several partitions whose defaults differ", "partition")


def require_regular_nodes(demand: Demand, nodes: int) -> None:
    job = demand.job
    if demand.gpus and nodes > demand.gpus and not demand.whole_node:
        raise erratic(job, "a job whose tasks need more nodes than it has GPUs", *GPU_OPTIONS)
    if demand.tasks_given and nodes > demand.tasks:
        raise erratic(job, "a job whose GPUs need more nodes than it has tasks", *GPU_OPTIONS)
    uneven = demand.tasks_per_node and nodes > 1 and demand.tasks != demand.tasks_per_node * nodes
    if job.gpus_per_task and uneven and not demand.whole_node:
        raise erratic(job, "--gpus-per-task with tasks that do not fill their nodes", "ntasks")
    one_thread = job.threads_per_core == 1 and not demand.has(TASKS_STAY_WITH_GPUS)
    if job.gpus and nodes > 1 and job.cpus_per_gpu and one_thread:
        raise erratic(job, "--cpus-per-gpu over several nodes with one thread to a core", "cpus-per-gpu")
    if demand.gpus and nodes > 1 and job.min_cpus > demand.cpus_per_task:
        raise erratic(job, "--mincpus with GPUs counted over several nodes", "mincpus")


def require_regular_offers(demand: Demand, offers: Iterable[NodeCapacity]) -> None:
    for offer in offers:
        if loses_a_cpu(offer.node, demand) and offer.tasks * demand.cpus_per_task % threads(offer.node) == 0:
            what = "memory per CPU with GPUs and tasks that end in the middle of a core"
            raise erratic(demand.job, what, "mem-per-cpu")


def require_regular_shares(demand: Demand, held: Sequence[Held]) -> None:
    evens_out = demand.has(WHOLE_NODES_EVEN_OUT_GPUS) and demand.whole_node and demand.job.gpus_per_task
    if evens_out and len({own.gpus for own in held}) > 1:
        raise erratic(demand.job, "--gpus-per-task on whole nodes with different numbers of GPUs", "gpus-per-task")
    if demand.gpus and not demand.whole_node and sum(map(attrgetter("gpus"), held)) != demand.gpus:
        raise erratic(demand.job, "GPUs counted over tasks that do not match the job's CPUs", *GPU_OPTIONS)
