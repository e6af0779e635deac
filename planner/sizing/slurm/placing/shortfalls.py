"""Why no choice of nodes works for a job, with the numbers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Action, Finding, error
from planner.sizing.slurm.cluster.features import offered_features
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.slurm.placing.capacity import has_layout, layout, loses_a_cpu, offer_of, usable_memory
from planner.sizing.slurm.request.demand import PLAIN_FORM, Demand
from planner.sizing.slurm.request.job import CPU_OPTIONS, GPU_OPTIONS, MEMORY_OPTIONS, Held, Stop, memory_text
from planner.sizing.wording import counted, listed, quoted

_LAYOUT_OPTIONS = ("threads-per-core", "cores-per-socket", "sockets-per-node", "ntasks-per-socket")


def refusal(demand: Demand, partition: Partition, eligible: Collection[NodeGroup], most_nodes: int) -> Stop:
    """The causes on the node that comes closest; or, where each node would do, what the job lacks in all."""
    job = demand.job
    if not eligible:
        message = f"No node of {partition.name} meets the constraint {quoted(job.constraint)}."
        return Stop(error("slurm_feature_unknown", message, offered_features(partition), line=job.line("constraint")))
    most_nodes = min(most_nodes, max(demand.tasks, demand.min_nodes)) if demand.tasks else most_nodes
    wants = [_wanted(demand, node, most_nodes) for node in partition.groups if node in eligible]
    tried = [(wanted, list(_on_node(demand, wanted))) for wanted in sorted(wants, key=_size, reverse=True)]
    wanted, findings = min(tried, key=lambda pair: (job.wants_gpus and not pair[0].node.gpu_count, len(pair[1])))
    if findings:
        return Stop(*findings, wanted=wanted)
    return Stop(_in_all(demand, partition, [wanted.node for wanted, findings in tried if not findings]))


def beyond_every_node(demand: Demand, partitions: Sequence[Partition]) -> Stop | None:
    """For a job whose own options ask more of one node than any has, whatever the settings."""
    per_node = replace(demand, gpus=0, tasks=0, memory_per_node=demand.job.memory or 0)
    stops = [refusal(per_node, one, one.groups, 1) for one in partitions if one.groups]
    is_mixed = any(node.unmodelled for one in partitions for node in one.groups) and demand.job.gpu_type
    return stops[0] if stops and all(stop.wanted for stop in stops) and not is_mixed else None


def _wanted(demand: Demand, node: NodeGroup, most_nodes: int) -> Held:
    """The least that the job's fullest node must give."""
    tasks = max(demand.tasks_per_node, 1)
    gpus = max(demand.gpus_per_node, demand.job.gpus_per_task * tasks, -(-demand.gpus // most_nodes))
    charged_gpus = max(gpus, node.gpu_count) if demand.whole_node else gpus
    cpus = max(demand.node_cpus, tasks * demand.cpus_per_task, demand.cpus_per_gpu * charged_gpus)
    if not demand.tasks_per_node:
        cpus = max(cpus, -(-demand.tasks // most_nodes) * demand.cpus_per_task)
    memory = max(demand.memory_per_node, demand.memory_per_cpu)
    if demand.counts_memory:
        charged_cpus = max(cpus, node.cpus) if demand.whole_node else cpus
        memory = max(memory, demand.memory_per_cpu * charged_cpus, demand.memory_per_gpu * charged_gpus)
    return Held(node, cpus, memory, gpus)


def _size(wanted: Held) -> tuple[int, ...]:
    return wanted.node.gpu_count, wanted.node.cpus, wanted.node.real_memory


def _on_node(demand: Demand, wanted: Held) -> Iterator[Finding]:
    job, node = demand.job, wanted.node
    yield from _gpus(demand, wanted)
    if wanted.cpus > node.cpus:
        message = f"The job needs {wanted.cpus} CPUs on one node, and a node has {node.cpus}."
        fix, action = f"Ask for {node.cpus} at most.", Action(f"Use {node.cpus} CPUs", {"vcpu": str(node.cpus)})
        if demand.cpus_per_gpu and not job.cpus_per_gpu:
            message += f" The partition's DefCpuPerGPU is {demand.cpus_per_gpu}."
        yield error("slurm_too_many_cpus", message, fix, action, line=job.line(*CPU_OPTIONS))
    most = usable_memory(node) if demand.counts_memory else node.real_memory
    if wanted.memory > most:
        message = f"The job needs {wanted.memory} MiB on one node, and Slurm has {most} MiB to give{_why(demand)}."
        action = Action(f"Use {most} MiB", {"memory": f"{most}Mi"})
        fix = f"Ask for --mem={memory_text(most)} at most."
        yield error("slurm_too_much_memory", message, fix, action, line=job.line(*MEMORY_OPTIONS))
    if not has_layout(node, job):
        sockets, cores, threads = layout(node)
        shape = f"{counted(sockets, 'socket')} of {counted(cores, 'core')} of {counted(threads, 'thread')}"
        message = f"Slurm sees a node as {shape}, which is less than the job asks for."
        fix = "Remove the options about sockets, cores and threads, and use --cpus-per-task."
        yield error("slurm_layout_unavailable", message, fix, line=job.line(*_LAYOUT_OPTIONS))


def _why(demand: Demand) -> str:
    if not demand.counts_memory:
        return ", which it checks even with memory scheduling off"
    if demand.memory_per_gpu and demand.job.memory_per_gpu is None:
        return f" (DefMemPerGPU is {demand.memory_per_gpu})"
    if demand.whole_node and (demand.memory_per_cpu or demand.memory_per_gpu):
        return f" (an exclusive job pays for every {'GPU' if demand.memory_per_gpu else 'CPU'} of the node)"
    return ""


def _gpus(demand: Demand, wanted: Held) -> Iterator[Finding]:
    job, node, line = demand.job, wanted.node, demand.job.line(*GPU_OPTIONS)
    if job.wants_gpus and not node.gpu_count:
        message = f"The job asks for GPUs, and Slurm is told of none on {listed(node.instance_types) or 'these nodes'}."
        fix = "Choose nodes with whole NVIDIA GPUs, or remove the GPU options and use --exclusive."
        yield error("slurm_no_gpus", message, fix, Action("Ask for no GPU", {"accelerators": None}), line=line)
    elif job.gpu_type not in ("", node.gpu_type):
        gres = f"gpu:{node.gpu_type}:{node.gpu_count}".replace("::", ":")
        message = f"The job asks for GPUs of type {quoted(job.gpu_type)}, and Slurm is told of {gres} only."
        fix = f"Leave the type out, or write {node.gpu_type}." if node.gpu_type else "Leave the type out."
        if len(node.instance_types) > 1:
            fix += f" To choose among {listed(node.instance_types)}, give each its own compute resource."
        yield error("slurm_gpu_type_unknown", message, fix, line=line)
    if wanted.gpus > node.gpu_count > 0:
        message = f"The job needs {wanted.gpus} GPUs on one node, and a node has {node.gpu_count}."
        fix = f"Use --gpus-per-node={node.gpu_count} on more nodes, with a task on each."
        action = Action(f"Use {counted(node.gpu_count, 'GPU')}", {"accelerators": node.gpu_count})
        yield error("slurm_too_many_gpus", message, fix, action, line=line)


def _in_all(demand: Demand, partition: Partition, suitable: list[NodeGroup]) -> Finding:
    job, name = demand.job, partition.name
    count = sum(node.count for node in suitable)
    if demand.tasks_per_node and demand.min_nodes > demand.max_nodes > 0:
        message = f"{demand.tasks} tasks at {demand.tasks_per_node} per node need more nodes than --nodes allows."
        return error("sbatch_options_conflict", message, "Remove --ntasks.", line=job.line("ntasks"))
    if demand.tasks < demand.tasks_per_node:
        message = f"The job has {counted(demand.tasks, 'task')} in all, but {demand.tasks_per_node} per node."
        return error("slurm_no_layout", message, "Remove --ntasks.", line=job.line("ntasks"))
    if all(loses_a_cpu(node, demand) for node in suitable):
        message = f"Slurm {demand.release} cannot place {demand.cpus_per_task}-CPU tasks with GPUs and memory per CPU."
        fix = "Give --cpus-per-task in whole cores, or give the memory with --mem."
        return error("slurm_no_layout", message, fix, line=job.line("cpus-per-task"))
    if demand.min_nodes > count:
        message = f"The job needs {demand.min_nodes} nodes, and {count} in {name} can take it."
        return error("slurm_too_many_nodes", message, "Ask for fewer, or for less of each.", line=job.line("nodes"))
    offers = [offer for node in suitable if (offer := offer_of(node, demand, first_try=False))]
    gpus = sum(min(offer.gpus, offer.node.gpu_count) * offer.node.count for offer in offers)
    if demand.gpus > gpus:
        message = f"The job needs {demand.gpus} GPUs, and {name} can give it {gpus} with their CPUs and memory."
        return error("slurm_too_many_gpus", message, "Ask for fewer.", line=job.line(*GPU_OPTIONS))
    tasks = counted(max(demand.tasks, demand.min_nodes), "task")
    message = f"Slurm finds no way to lay out {tasks} with their CPUs, memory and GPUs on the nodes of {name}."
    return error("slurm_no_layout", message, PLAIN_FORM, line=job.line("ntasks", "nodes"))
