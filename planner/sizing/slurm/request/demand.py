"""How Slurm completes a job's options from each other, and the combinations that it refuses."""

import math
from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, error
from planner.sizing.slurm.cluster.behaviours import (
    CPUS_FOLLOW_DERIVED_TASKS,
    CPUS_PER_GPU_COUNT_IN_TOTAL,
    LONG_NODELIST_IS_A_CHOICE,
    REFUSES_CPUS_PER_GPU_ALONE,
    REFUSES_EXCLUSIVE_WITH_OVERSUBSCRIBE,
    REFUSES_GRES_WITH_GPUS_PER_NODE,
    REFUSES_UNEVEN_SEGMENTS,
    SBATCH_COUNTS_NODES,
    SBATCH_COUNTS_TASKS,
    TASKS_PER_NODE_ARE_EXACT,
    Behaviour,
)
from planner.sizing.slurm.request.job import GPU_OPTIONS, MEMORY_OPTIONS, Job, Release, Stop
from planner.sizing.wording import counted

PLAIN_FORM = "Give the shape per node: --nodes, --ntasks-per-node, --gpus-per-node, --cpus-per-task and --mem."


@dataclass(frozen=True)
class Demand:
    """A job as the controller holds it. 0 means no limit or not given."""

    job: Job
    release: Release
    min_nodes: int
    max_nodes: int
    tasks: int
    tasks_given: bool
    tasks_per_node: int
    cpus_per_task: int
    total_cpus: int  # the least for the whole job
    node_cpus: int  # the least for each node
    gpus: int  # for the whole job
    gpus_per_node: int
    sent_nodes: int = 0  # min_nodes, before the tasks per node raise it
    # These depend on the partition as well.
    whole_node: bool = False
    cpus_per_gpu: int = 0
    memory_per_gpu: int = 0
    memory_per_cpu: int = 0
    memory_per_node: int = 0
    counts_memory: bool = False
    by_core: bool = False  # CR_Core rather than CR_CPU
    # From --nodelist: the nodes that it must have, or else those that it may choose from.
    required: frozenset[str] = frozenset()
    among: frozenset[str] = frozenset()

    def has(self, behaviour: Behaviour) -> bool:
        return self.release in behaviour


def demand_of(job: Job, release: Release) -> Demand:
    if conflicts := _conflicts(job, release):
        raise Stop(*conflicts)
    demand = _counts(job, release)
    if job.wants_gpus:
        demand = _with_gpu_counts(demand)
    names = frozenset(job.nodelist)
    if len(names) > demand.min_nodes and demand.has(LONG_NODELIST_IS_A_CHOICE):
        return _completed(replace(demand, among=names))
    if len(names) > demand.max_nodes > 0:
        message = f"--nodelist names {len(names)} nodes, and the job has {counted(demand.max_nodes, 'node')}."
        raise Stop(_conflict(job, message, "Name fewer, or use --exclude for the others.", "nodelist"))
    return _completed(replace(demand, required=names, min_nodes=max(demand.min_nodes, len(names))))


def _conflict(job: Job, message: str, fix: str, *options: str) -> Finding:
    return error("sbatch_options_conflict", f"sbatch refuses this: {message}", fix, line=job.line(*options))


def _conflicts(job: Job, release: Release) -> list[Finding]:
    """Options that exclude or need each other."""
    memories = sum(size is not None for size in (job.memory, job.memory_per_cpu, job.memory_per_gpu))
    gres_twice = job.gres_gpus and job.gpus_per_node
    shares_and_not = job.both_sharing_options and release in REFUSES_EXCLUSIVE_WITH_OVERSUBSCRIBE
    pairs = (
        (memories > 1, "--mem, --mem-per-cpu and --mem-per-gpu", MEMORY_OPTIONS[::-1]),
        (job.cpus_per_task and job.cpus_per_gpu, "--cpus-per-task and --cpus-per-gpu", ("cpus-per-gpu",)),
        (job.tasks_per_gpu and job.gpus_per_task, "--ntasks-per-gpu and --gpus-per-task", ("ntasks-per-gpu",)),
        (job.tasks_per_gpu and job.tasks_per_node, "--ntasks-per-gpu and --ntasks-per-node", ("ntasks-per-gpu",)),
        (gres_twice and release in REFUSES_GRES_WITH_GPUS_PER_NODE, "--gres=gpu and --gpus-per-node", ("gres",)),
        (job.tasks_per_gpu and job.gpus_per_socket, "--ntasks-per-gpu and --gpus-per-socket", ("ntasks-per-gpu",)),
        (shares_and_not, "--exclusive and --oversubscribe", ("exclusive",)),
    )
    found = [_conflict(job, f"{names} exclude each other.", "Keep one.", *at) for clash, names, at in pairs if clash]
    per_gpu = {
        "mem-per-gpu": job.memory_per_gpu is not None,
        "cpus-per-gpu": job.cpus_per_gpu and release in REFUSES_CPUS_PER_GPU_ALONE,
    }
    for name, given in per_gpu.items():
        if given and not job.wants_gpus:
            fix = "Add --gpus-per-node, or remove the option."
            found.append(_conflict(job, f"--{name} is given, but no GPU is asked for.", fix, name))
    if job.gpus_per_socket and not job.sockets_per_node:
        message = "--gpus-per-socket needs --sockets-per-node."
        found.append(_conflict(job, message, "Use --gpus-per-node instead.", "gpus-per-socket"))
    if job.min_nodes > job.segment > 0 and job.min_nodes % job.segment and release in REFUSES_UNEVEN_SEGMENTS:
        message = f"{job.min_nodes} nodes are no multiple of --segment={job.segment}."
        found.append(_conflict(job, message, "Use a segment that divides the nodes.", "segment"))
    for name, since in job.newer_options:
        if release < since:
            message = f"sbatch refuses this: it has no option --{name}."
            found.append(error("sbatch_unknown_option", message, "Remove it.", line=job.line(name)))
    return found


def _counts(job: Job, release: Release) -> Demand:
    """Nodes, tasks and CPUs, as sbatch sends them."""
    least, most, tasks = job.min_nodes, job.max_nodes, job.tasks
    if job.nodelist and not (least and release in LONG_NODELIST_IS_A_CHOICE):
        least = max(least, len(job.nodelist))
    layout = (job.sockets_per_node, job.cores_per_socket, job.threads_per_core)
    estimate = tasks or (max(least, 1) * max(job.tasks_per_node, 1) if least == most else 1)
    if release in SBATCH_COUNTS_TASKS and job.tasks_per_node and least == most:
        tasks = estimate
    elif any(layout) and least and least == most and not (tasks or job.tasks_per_node):
        tasks = estimate = least * math.prod(count for count in layout if count)
    if tasks:  # a node needs a task
        least, most = min(least, tasks), min(most, tasks)
    if job.tasks and job.tasks_per_node and not least and release in SBATCH_COUNTS_NODES:
        least = -(-tasks // job.tasks_per_node)
    per_node = job.gres_gpus or job.gpus_per_node
    return Demand(
        job,
        release,
        least,
        most,
        tasks,
        bool(tasks),
        job.tasks_per_node,
        job.cpus_per_task,
        estimate * max(job.cpus_per_task, 1),
        job.min_cpus,
        job.gpus,
        per_node,
    )


def _with_gpu_counts(demand: Demand) -> Demand:
    """Any two of GPUs, tasks and nodes settle the third, and must agree with it if it is given."""
    job = demand.job
    least, most, tasks, tasks_per_node = demand.min_nodes, demand.max_nodes, demand.tasks, demand.tasks_per_node
    gpus, per_node, per_task = demand.gpus, demand.gpus_per_node, job.gpus_per_task

    def require(holds: object, message: str) -> None:
        if not holds:
            raise Stop(_conflict(job, message, PLAIN_FORM, *GPU_OPTIONS))

    if (per_task or job.tasks_per_gpu) and not tasks and least and least == most:
        tasks = least * (job.tasks_per_gpu or tasks_per_node or (0 if job.cpus_per_task else 1))
    if job.tasks_per_gpu and (gpus or per_node):
        tasks = max(gpus, per_node * max(least, 1)) * job.tasks_per_gpu
    elif job.tasks_per_gpu:
        require(tasks, "--ntasks-per-gpu needs a number of GPUs or of tasks.")
        require(tasks % job.tasks_per_gpu == 0, "--ntasks is not a multiple of --ntasks-per-gpu.")
        gpus = tasks // job.tasks_per_gpu
    if gpus and per_node:
        require(gpus % per_node == 0, f"--gpus={gpus} is not a multiple of {counted(per_node, 'GPU')} per node.")
        nodes = gpus // per_node
        require(least <= nodes <= (most or nodes), f"the GPUs make {counted(nodes, 'node')}, unlike --nodes.")
        least = most = nodes
    if per_task and gpus:
        require(gpus % per_task == 0, f"--gpus={gpus} is not a multiple of --gpus-per-task={per_task}.")
        require(tasks in (0, gpus // per_task), f"--gpus is not {counted(tasks, 'task')} × --gpus-per-task.")
        tasks = gpus // per_task
    elif per_task:
        require(tasks, "--gpus-per-task needs --ntasks, --gpus, or --nodes with --ntasks-per-node.")
        gpus = tasks * per_task
    if per_task and per_node:
        require(per_node % per_task == 0, "the GPUs per node are not a multiple of --gpus-per-task.")
        require(tasks_per_node in (0, per_node // per_task), "the GPUs per node are not its tasks × --gpus-per-task.")
        tasks_per_node = per_node // per_task
        if gpus % per_node == 0 and least <= gpus // per_node <= (most or gpus):
            least = most = gpus // per_node
    if gpus:
        require(gpus >= least, f"{counted(gpus, 'GPU')} in all cannot cover {counted(least, 'node')}.")
        most = min(most, gpus)
    return replace(
        demand,
        min_nodes=least,
        max_nodes=most,
        tasks=tasks,
        tasks_given=bool(tasks),
        tasks_per_node=tasks_per_node,
        cpus_per_task=job.cpus_of_task_gpus or demand.cpus_per_task,
        gpus=gpus,
    )


def _completed(demand: Demand) -> Demand:
    """What the controller fills in."""
    job, nodes, per_task = demand.job, max(demand.min_nodes, 1), max(demand.cpus_per_task, 1)
    tasks, total = demand.tasks or nodes * demand.tasks_per_node, demand.total_cpus
    demand = replace(demand, sent_nodes=nodes)
    if tasks > total or (demand.has(CPUS_FOLLOW_DERIVED_TASKS) and demand.tasks):
        total = max(total, tasks * per_task)
    is_exact = demand.has(TASKS_PER_NODE_ARE_EXACT)
    if demand.tasks_per_node and is_exact:
        demand = replace(demand, tasks_given=False, max_nodes=demand.max_nodes or -(-tasks // demand.tasks_per_node))
    if demand.tasks_per_node and not (is_exact and demand.max_nodes == 1):
        nodes = max(nodes, -(-tasks // demand.tasks_per_node))
    if demand.has(CPUS_PER_GPU_COUNT_IN_TOTAL):
        total = max(total, job.cpus_per_gpu * max(demand.gpus, demand.gpus_per_node * nodes))
    node_cpus = max(demand.node_cpus, per_task * (demand.tasks_per_node if tasks > 1 else 0), per_task)
    return replace(demand, min_nodes=nodes, tasks=tasks, cpus_per_task=per_task, total_cpus=total, node_cpus=node_cpus)
