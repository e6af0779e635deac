"""How copies of a job share a node, and what they leave. Of a job's nodes, this is about the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from planner.sizing.cost import NO_NODES, Usage
from planner.sizing.hardware import Hardware
from planner.sizing.idle import Idle, Total
from planner.sizing.picture import Bar, Step, bar
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU, noun
from planner.sizing.slurm.cluster.model import NodeGroup, SlurmCluster
from planner.sizing.slurm.partition.rules import default_memory_per_gpu
from planner.sizing.slurm.placing.capacity import usable_memory
from planner.sizing.slurm.request.job import Held, Job, Outcome
from planner.sizing.wording import counted, listed


@dataclass(frozen=True, slots=True)
class Devices:
    """A node's accelerators. Slurm hands out only those that have a GRES."""

    resource: str
    count: int
    has_gres: bool


@dataclass(frozen=True)
class Sharing:
    job: Job
    held: Held
    nodes: int
    exclusive: bool
    counts_memory: bool
    hardware: Hardware | None
    devices: Devices | None
    used: int  # devices that the job asks for; all that it holds if it names no number
    limits: dict[str, int]  # copies that each resource allows

    @property
    def node(self) -> NodeGroup:
        return self.held.node

    @property
    def per_node(self) -> int:
        return 1 if self.exclusive else max(1, min(self.limits.values()))

    @property
    def limiting(self) -> list[str]:
        return [resource for resource, copies in self.limits.items() if copies <= self.per_node]

    @property
    def memory(self) -> int:
        """MiB that one copy holds or, where memory is not scheduled, says that it needs."""
        job, held = self.job, self.held
        asked = job.memory or (job.memory_per_cpu or 0) * held.cpus or (job.memory_per_gpu or 0) * held.gpus
        return held.memory or asked

    @property
    def idle(self) -> int:
        """Accelerators left unused on a node filled with this job: the stranded ones."""
        return max(0, self.devices.count - self.used * self.per_node) if self.devices else 0

    @property
    def idle_on_its_nodes(self) -> Idle:
        if self.devices is None:
            return Idle()
        return Idle.on(self.nodes, self.devices.resource, self.devices.count, self.used * self.nodes, self.idle)

    @property
    def stranded(self) -> dict[str, int]:
        left = {CPU: (self.node.cpus - self.held.cpus * self.per_node) * MILLI}
        if self.memory:
            left[MEMORY] = max(0, usable_memory(self.node) - self.memory * self.per_node) * MIB
        return left | ({self.devices.resource: self.idle} if self.devices else {})

    @property
    def usage(self) -> Usage:
        """A job's share of a node's cost is its share of the accelerators, else of CPUs or memory."""
        share = max(Fraction(self.held.cpus, self.node.cpus), Fraction(self.held.memory, usable_memory(self.node)))
        if self.devices and self.used:
            share = Fraction(self.used, self.devices.count)
        return Usage(self.nodes, share * self.nodes, max(Fraction(0), 1 - share * self.per_node) * self.nodes)


def devices_of(node: NodeGroup, hardware: Hardware | None) -> Devices | None:
    if node.gpu_count:
        return Devices(NVIDIA_GPU, node.gpu_count, True)
    device = hardware.accelerator if hardware else None
    return Devices(device.resource, device.count, False) if device and device.resource and device.count else None


def sharing_of(
    cluster: SlurmCluster, job: Job, outcome: Outcome, hardware: Hardware | None, used: int | None = None
) -> Sharing:
    """For a job that starts. `used` is how many devices without a GRES it means to use, if that is known."""
    held, node, partition = outcome.held[0], outcome.held[0].node, outcome.partition
    assert partition is not None
    limits = {NVIDIA_GPU: node.gpu_count // held.gpus} if held.gpus else {}
    limits[CPU] = node.cpus // held.cpus
    if held.memory:
        # Even a job with its own --mem starts only where DefMemPerGPU is still free.
        needed = max(held.memory, held.gpus * (job.memory_per_gpu or default_memory_per_gpu(cluster, partition)))
        limits[MEMORY] = (usable_memory(node) - needed) // held.memory + 1
    devices, exclusive = devices_of(node, hardware), job.exclusive or partition.exclusive
    if used is None and devices:
        used = _asked_gpus(job, len(outcome.held)) if exclusive else held.gpus
        used = min(used, devices.count) or (devices.count if exclusive or not devices.has_gres else 0)
    nodes, counts_memory = len(outcome.held), cluster.memory_scheduling
    return Sharing(job, held, nodes, exclusive, counts_memory, hardware, devices, used or 0, limits)


def _asked_gpus(job: Job, nodes: int) -> int:
    tasks = job.tasks_per_node or -(-job.tasks // nodes) or 1
    return job.gres_gpus or job.gpus_per_node or -(-job.gpus // nodes) or job.gpus_per_task * tasks


def sharing_text(sharing: Sharing, shared: bool = False) -> str:
    """ "4 jobs per node, no GPU idle." Other work may be on nodes that are `shared`."""
    parts = [f"{counted(sharing.per_node, 'job')} per node"]
    if sharing.nodes > 1:
        parts.append(f"{sharing.nodes} nodes each")
    if sharing.devices and (sharing.devices.has_gres or sharing.per_node == 1):
        parts.append(sharing.idle_on_its_nodes.text(shared))
    return f"{', '.join(parts)}."


def total_of(jobs: Sequence[tuple[str, Sharing]]) -> Total:
    """Each with its instance type. The components of one job are taken not to share a node."""
    usage: dict[str, Usage] = {}
    for name, sharing in jobs:
        usage[name] = usage.get(name, NO_NODES) + sharing.usage
    idle = [sharing.idle_on_its_nodes for _, sharing in jobs]
    return Total(usage, sum(each.idle for each in idle), sum(each.stranded for each in idle))


def picture(sharing: Sharing) -> tuple[Bar, ...]:
    """The node filled with this job."""
    filled = Held(sharing.node, sharing.held.cpus, sharing.memory, sharing.used)
    return node_bars(filled, sharing.hardware, sharing.per_node)


def node_bars(wanted: Held, hardware: Hardware | None, copies: int = 0) -> tuple[Bar, ...]:
    """With no `copies`, one job that is too big against the node."""
    node, bars = wanted.node, []
    devices = devices_of(node, hardware) if copies else Devices(NVIDIA_GPU, node.gpu_count, True)
    usable = usable_memory(node)
    withheld = max(hardware.memory_mib if hardware else 0, node.real_memory) - usable
    rows = [(devices.resource, 1, devices.count, wanted.gpus, 0)] if devices else []
    rows += [(CPU, MILLI, node.cpus, wanted.cpus, 0), (MEMORY, MIB, usable, wanted.memory, withheld)]
    for resource, unit, room, asked, system in rows:
        each, together = min(asked, room), asked * max(copies, 1)
        inside = min(max(copies, 1), room // each) if each else 0
        left, over = room - each * inside, max(0, together - room)
        is_waste = bool(copies) and (asked > 0 or resource != MEMORY)  # memory that nobody counts is simply there
        if over and left:  # unscheduled: the copies together run past the node
            each, inside, left = room, 1, 0
        if room or asked:
            amounts = {"system": system, "job": each, "over": over, "stranded" if is_waste else "free": left}
            bars.append(bar(resource, copies=inside, **{kind: size * unit for kind, size in amounts.items()}))
    return tuple(bars)


def explanation(sharing: Sharing) -> tuple[Step, ...]:
    node, held, job, steps = sharing.node, sharing.held, sharing.job, []
    if sharing.hardware:
        steps.append(Step("Advertised memory", f"{sharing.hardware.memory_mib} MiB", sharing.hardware.name))
    steps.append(Step("RealMemory", f"{node.real_memory} MiB", "What Slurm is told; by default 95% of advertised."))
    if node.mem_spec_limit:
        steps.append(Step("MemSpecLimit", f"− {node.mem_spec_limit} MiB", "Kept for the system."))
    gres = counted(node.gpu_count, f"{node.gpu_type} GPU".strip()) if node.gpu_count else "no GRES"
    steps.append(Step("Node", f"{node.cpus} CPUs, {gres}"))
    whole = "The whole node: the job or its partition is exclusive." if sharing.exclusive else ""
    if held.gpus:
        steps.append(Step("GPUs held", str(held.gpus), whole))
    steps.append(Step("CPUs held", str(held.cpus), whole or _cpu_note(job)))
    steps.append(Step("Memory held", f"{held.memory} MiB" if held.memory else "untracked", _memory_note(sharing)))
    allowed = [f"{copies} by {noun(resource)}" for resource, copies in sharing.limits.items()]
    steps.append(Step("Jobs per node", str(sharing.per_node), whole or f"The least of {listed(allowed)}."))
    return tuple(steps)


def _cpu_note(job: Job) -> str:
    if job.cpus_per_gpu:
        return f"{job.cpus_per_gpu} for each GPU."
    if job.cpus_per_task:
        return f"{job.cpus_per_task} for each task."
    return "One for each task, unless the partition has DefCpuPerGPU."


def _memory_note(sharing: Sharing) -> str:
    job = sharing.job
    if not sharing.counts_memory:
        return "Memory scheduling is off."
    if job.memory_per_cpu or job.memory_per_gpu:
        return f"{job.memory_per_cpu or job.memory_per_gpu} MiB for each {'CPU' if job.memory_per_cpu else 'GPU'}."
    if job.memory:
        return "As --mem says."
    return "All of it." if sharing.held.memory == usable_memory(sharing.node) else "The partition's default."
