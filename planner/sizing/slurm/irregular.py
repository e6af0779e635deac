"""Jobs that get no verdict, because the measured controllers follow no one rule for them."""

from collections.abc import Collection, Sequence

from planner.sizing.findings import warning
from planner.sizing.slurm.demand import PLAIN_FORM, Demand
from planner.sizing.slurm.job import GPU_OPTIONS, Held, Job, Stop
from planner.sizing.slurm.model import NodeGroup
from planner.sizing.slurm.offers import has_layout, layout

ERRATIC = "slurm_options_erratic"
_SOCKET_OPTIONS = ("sockets-per-node", "cores-per-socket", "ntasks-per-socket", "gpus-per-socket")
_THREAD_OPTIONS = ("ntasks-per-core", "threads-per-core", "hint")


def erratic(job: Job, what: str, *options: str) -> Stop:
    message = f"Slurm follows no dependable rule for {what}."
    return Stop(warning("slurm_options_erratic", message, PLAIN_FORM, line=job.line(*options)))


def require_plain_cpus(job: Job, nodes: Collection[NodeGroup]) -> None:
    """Options about sockets and threads are followed where they rule a node out or change nothing."""
    layouts = [layout(node) for node in nodes if has_layout(node, job)]
    threaded = any(threads > 1 for _, _, threads in layouts)
    by_socket = job.sockets_per_node or job.cores_per_socket or job.tasks_per_socket or job.gpus_per_socket
    by_thread = job.tasks_per_core > 1 or (threaded and (job.tasks_per_core or job.threads_per_core))
    if layouts and (by_socket or by_thread):
        options = _SOCKET_OPTIONS if by_socket else _THREAD_OPTIONS
        name = next((name for name in options if name in job.lines), options[0])
        message = f"--{name} can change what the job gets on these nodes, and Nodefit does not follow it."
        raise Stop(warning("sbatch_option_unmodelled", message, "Check the script without it.", line=job.line(name)))


def require_regular_options(demand: Demand) -> None:
    job = demand.job
    if job.cpus_per_gpu and not job.wants_gpus:
        raise erratic(job, "--cpus-per-gpu without GPUs", "cpus-per-gpu")
    counted_tasks = job.tasks or job.gpus or job.tasks_per_node
    if demand.old and job.cpus_per_gpu and job.gpus_per_task and not counted_tasks:
        raise erratic(job, "--cpus-per-gpu and --gpus-per-task without a count of tasks", "cpus-per-gpu")
    if not demand.old and job.cpus_per_gpu and job.gres_gpus and job.gpus_per_node not in (0, job.gres_gpus):
        raise erratic(job, "--gres=gpu and --gpus-per-node with different counts", "gres")
    if lacks_tasks(demand) and (demand.cpus_per_gpu or (demand.whole_node and not job.wants_gpus)):
        raise erratic(job, "an --ntasks that is less than --ntasks-per-node", "ntasks")


def lacks_tasks(demand: Demand) -> bool:
    """26.05 cannot place a job with fewer tasks than --ntasks-per-node, bar several tasks without GPUs."""
    return demand.newest and demand.tasks < demand.tasks_per_node and (demand.tasks == 1 or demand.job.wants_gpus)


def require_regular_nodes(demand: Demand, nodes: int) -> None:
    job = demand.job
    if demand.gpus and nodes > demand.gpus and not demand.whole_node:
        raise erratic(job, "a job whose tasks need more nodes than it has GPUs", *GPU_OPTIONS)
    if demand.tasks_given and nodes > demand.tasks:
        raise erratic(job, "a job whose GPUs need more nodes than it has tasks", *GPU_OPTIONS)
    if demand.gpus and nodes > 1 and job.min_cpus > demand.cpus_per_task:
        raise erratic(job, "--mincpus with GPUs counted over several nodes", "mincpus")


def require_regular_shares(demand: Demand, held: Sequence[Held]) -> None:
    if demand.gpus and not demand.whole_node and sum(own.gpus for own in held) != demand.gpus:
        raise erratic(demand.job, "GPUs counted over tasks that do not match the job's CPUs", *GPU_OPTIONS)
