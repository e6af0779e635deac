"""Jobs that start, but not as their authors meant. One function per trap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from planner.sizing.findings import Action, Finding, info, warning
from planner.sizing.resources import CPU, MEMORY, noun
from planner.sizing.slurm.placing.capacity import threads, usable_memory
from planner.sizing.slurm.request.job import GPU_OPTIONS, MEMORY_OPTIONS, Held, Job, Options, memory_text
from planner.sizing.slurm.verdict.sharing import Sharing
from planner.sizing.wording import counted, listed

NEAR_PERCENT = 90  # a job that would do with this much of its memory was probably sized from the advertised figure
_PLAN_FIELDS = {CPU: "vcpu", MEMORY: "memory"}


@dataclass(frozen=True)
class Advice:
    finding: Finding
    options: Options = field(default_factory=dict)  # the correction, where it is safe to make


def traps(sharing: Sharing, held: Sequence[Held]) -> list[Advice]:
    found = [advice for trap in _TRAPS for advice in trap(sharing)]
    if not any(advice.finding.code == "slurm_takes_all_memory" for advice in found):
        found += _idle_devices(sharing)
    return [*found, *_spread(sharing.job, held)]


def nearly_enough_memory(job: Job, wanted: Held | None) -> Options:
    """For a job that is refused for little more than the node has, such as --mem=16G on 16 GiB."""
    most = usable_memory(wanted.node) if wanted else 0
    return {"mem": memory_text(most)} if job.memory and most < job.memory and _is_near(most, job.memory) else {}


def _is_near(less: int, more: int) -> bool:
    return less * 100 >= more * NEAR_PERCENT


def _all_memory(sharing: Sharing) -> Iterator[Advice]:
    job, held, node = sharing.job, sharing.held, sharing.node
    others = min(copies for resource, copies in sharing.limits.items() if resource != MEMORY)
    unsized = not (job.memory or job.memory_per_cpu or job.memory_per_gpu)
    if held.memory < usable_memory(node) or not unsized or sharing.exclusive or others == 1:
        return
    share = held.memory * held.gpus // node.gpu_count if held.gpus else held.memory * held.cpus // node.cpus
    cause = "--mem=0 means" if job.memory == 0 else "With no --mem, a job holds"
    lost = f" That leaves {counted(sharing.idle, 'GPU')} stranded." if held.gpus else ""
    message = f"{cause} all of a node's memory, {held.memory} MiB, so no other job can start there.{lost}"
    fix = f"Use --mem={memory_text(share)}, its share."
    finding = warning("slurm_takes_all_memory", message, fix, line=job.line("mem", *GPU_OPTIONS))
    yield Advice(finding, {"mem": memory_text(share)} if held.gpus and job.memory is None else {})


def _few_cpus(sharing: Sharing) -> Iterator[Advice]:
    job, held, node = sharing.job, sharing.held, sharing.node
    if job.cpus_per_task or job.cpus_per_gpu or job.min_cpus or sharing.exclusive or not held.gpus:
        return
    share = node.cpus * held.gpus // node.gpu_count
    tasks = job.tasks_per_node or -(-job.tasks // sharing.nodes) or job.tasks_per_gpu * held.gpus
    tasks = tasks or (held.gpus // job.gpus_per_task if job.gpus_per_task else 1)
    if held.cpus > max(held.gpus, threads(node)) or share // tasks <= threads(node):
        return
    message = f"The job gets {counted(held.cpus, 'CPU')} for {counted(held.gpus, 'GPU')}. Its share is {share}."
    options: Options = {"cpus-per-task": str(share // tasks)}
    if job.gpus_per_task and not (job.tasks or job.tasks_per_node):  # --cpus-per-task alone would lose the tasks
        options["ntasks-per-node"] = str(tasks)
    fix = f"Add --cpus-per-task={share // tasks}."
    yield Advice(warning("slurm_few_cpus", message, fix, line=job.line(*GPU_OPTIONS)), options)


def _no_gpu(sharing: Sharing) -> Iterator[Advice]:
    job, count = sharing.job, sharing.node.gpu_count
    if job.wants_gpus or not count:
        return
    if sharing.exclusive:
        message = f"The job asks for no GPU. It holds {counted(count, 'GPU')} only because it has the whole node."
        fix = f"Add --gpus-per-node={count}, so that it can never start on a node without them."
        yield Advice(info("slurm_gpus_by_exclusive", message, fix, line=job.line("exclusive")))
    else:
        message = f"The job holds none of the node's {counted(count, 'GPU')}, so Slurm gives them to other jobs."
        fix = "If it uses them, add --gpus-per-node or --exclusive."
        yield Advice(warning("slurm_no_gpu_held", message, fix))


def _shared_devices(sharing: Sharing) -> Iterator[Advice]:
    devices = sharing.devices
    if not devices or devices.has_gres or sharing.exclusive or sharing.held.cpus == sharing.node.cpus:
        return
    if sharing.held.memory == usable_memory(sharing.node):
        return
    message = f"Slurm has no GRES for the node's {noun(devices.resource)}s, so jobs that share it fight over them."
    action = Action("Take whole nodes", {"exclusive": True})
    yield Advice(warning("slurm_devices_shared", message, "Add --exclusive.", action), {"exclusive": ""})


def _unscheduled_memory(sharing: Sharing) -> Iterator[Advice]:
    room, each, copies = usable_memory(sharing.node), sharing.memory, sharing.per_node
    if sharing.counts_memory or each * copies <= room:
        return
    message = (
        f"Memory is not scheduled, so Slurm starts up to {counted(copies, 'job')} of {each} MiB "
        f"on a node of {room} MiB, which can run out of memory."
    )
    fix = "Turn on EnableMemoryBasedScheduling, or ask for CPUs in proportion to memory."
    action = Action("Turn memory scheduling on", {"memory_scheduling": True})
    yield Advice(warning("slurm_memory_unscheduled", message, fix, action, line=sharing.job.line(*MEMORY_OPTIONS)))


def _just_over_a_share(sharing: Sharing) -> Iterator[Advice]:
    job, room, copies = sharing.job, usable_memory(sharing.node), sharing.per_node
    less = room // (copies + 1)
    is_cause = sharing.limiting == [MEMORY] and not sharing.exclusive
    by_cpus = not sharing.held.gpus and copies >= sharing.limits[CPU] // 2 > 1
    if not (job.memory and is_cause and less < job.memory and _is_near(less, job.memory)) or by_cpus:
        return
    message = f"Slurm has {room} MiB to give, so a node holds {counted(copies, 'job')} of {job.memory} MiB."
    fix = f"With --mem={memory_text(less)}, it holds {copies + 1}."
    action = Action(f"Use {less} MiB", {"memory": f"{less}Mi"})
    finding = warning("slurm_memory_just_over", message, fix, action, line=job.line("mem"))
    yield Advice(finding, {"mem": memory_text(less)})


def _idle_devices(sharing: Sharing) -> Iterator[Advice]:
    devices, job = sharing.devices, sharing.job
    if not devices or not sharing.used or not sharing.idle:
        return
    name = noun(devices.resource)
    message = f"A node filled with this job leaves {sharing.idle} of its {counted(devices.count, name)} stranded"
    count, action = devices.count, None
    if sharing.exclusive:
        message, fix = f"{message}, because the job has the node to itself.", "Use them all, or a smaller type."
    elif sharing.idle >= sharing.used:
        short = listed(noun(resource) for resource in sharing.limiting)
        message, fix = f"{message}, for lack of {short}.", f"Ask for {sharing.used}/{count} of the node's {short}."
        fields = [_PLAN_FIELDS[resource] for resource in sharing.limiting if resource in _PLAN_FIELDS]
        action = Action(f"Use its share of {short}", dict.fromkeys(fields))
    else:
        count = max(size for size in range(1, sharing.used) if devices.count % size == 0)
        message += "."
        fix = f"Smaller jobs can use the rest; or ask for a number that divides {devices.count}."
    action = action or Action(f"Use {counted(count, name)}", {"accelerators": count})
    yield Advice(warning("slurm_devices_idle", message, fix, action, line=job.line("exclusive", *GPU_OPTIONS)))


def _spread(job: Job, held: Sequence[Held]) -> Iterator[Advice]:
    if len(held) < job.min_nodes:
        message = f"sbatch cuts --nodes from {job.min_nodes} to {len(held)}, because each node needs a task."
        fix = "Replace --ntasks with --ntasks-per-node."
        yield Advice(warning("slurm_nodes_cut", message, fix, line=job.line("ntasks")))
    counts = sorted({own.gpus for own in held}, reverse=True)
    would_fit = len(held) > max(job.min_nodes, 1) and 0 < job.gpus <= held[0].node.gpu_count
    if job.wants_gpus and (len(counts) > 1 or would_fit):
        message = f"The GPUs are spread over {len(held)} nodes, with {listed(counts, 'or')} on each."
        if would_fit:
            message += " One node has enough GPUs, but not the CPUs or memory to go with them."
        fix = "Most launchers expect the same number everywhere: use --nodes and --gpus-per-node."
        yield Advice(warning("slurm_gpus_spread", message, fix, line=job.line(*GPU_OPTIONS)))


_TRAPS = (_all_memory, _few_cpus, _no_gpu, _shared_devices, _unscheduled_memory, _just_over_a_share)
