"""Whether a job that would start on the idle cluster starts now, given what scontrol showed of each node."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from planner.sizing.findings import Finding, info, warning
from planner.sizing.kubernetes.model import Node
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU
from planner.sizing.slurm.features import meets_constraint
from planner.sizing.slurm.job import Held, Job, Outcome
from planner.sizing.slurm.model import NodeGroup
from planner.sizing.wording import counted

Members = Mapping[str, Sequence[Node]]  # the observed nodes of each group, by its host list
_QUEUE = "Jobs that wait in the queue are not known, and may go first."


@dataclass(frozen=True, slots=True)
class SlurmPlacement:
    """When the cluster was saved. The state is null where Slurm might start the job in another shape."""

    state: Literal["starts_now", "waits"] | None
    nodes_ready: int  # of the job's nodes, those that its shares could have at once


def _size(group: NodeGroup) -> tuple[object, ...]:
    return group.cpus, group.real_memory, group.mem_spec_limit, group.threads_per_core, group.gpu_count, group.gpu_type


def _takes(node: Node, held: Held) -> bool:
    free = node.free
    return free[CPU] >= held.cpus * MILLI and free[MEMORY] >= held.memory * MIB and free.get(NVIDIA_GPU, 0) >= held.gpus


def occupancy(job: Job, outcome: Outcome, members: Members) -> tuple[SlurmPlacement, Finding]:
    groups = [
        group for group in (outcome.partition.groups if outcome.partition else ()) if meets_constraint(group, job)
    ]
    nodes = [(group, node) for group in groups for node in members.get(group.hostlist, ())]
    usable = [(_size(group), node) for group, node in nodes if node.ready and not node.cordoned]
    ready, wanted = _matched(outcome.held, usable), len(outcome.held)
    if ready == wanted:
        message = "When the cluster was saved, it had room to start the job at once."
        return SlurmPlacement("starts_now", ready), info("slurm_room_now", message, _QUEUE)
    out = len(nodes) - len(usable)
    message = f"When the cluster was saved, {ready} of the {counted(wanted, 'node')} that the job needs had room."
    message += f" Down or drained: {out}." if out else ""
    if _must_wait(job, outcome.held, usable):
        return SlurmPlacement("waits", ready), warning("slurm_waits", message, "Wait, ask for less, or add nodes.")
    fix = "It waits, unless Slurm spreads it another way or on other nodes."
    return SlurmPlacement(None, ready), warning("slurm_may_wait", message, fix)


def _matched(shares: Sequence[Held], usable: list[tuple[tuple[object, ...], Node]]) -> int:
    """Each share takes a node of its own, the largest shares first."""
    left, matched = usable, 0
    for held, count in sorted(Counter(shares).items(), key=lambda pair: (-pair[0].gpus, -pair[0].cpus)):
        size = _size(held.node)
        able = [index for index, (kind, node) in enumerate(left) if kind == size and _takes(node, held)]
        taken = set(able[:count])
        left, matched = [pair for index, pair in enumerate(left) if index not in taken], matched + len(taken)
    return matched


def _must_wait(job: Job, shares: Sequence[Held], usable: list[tuple[tuple[object, ...], Node]]) -> bool:
    """Only if there is no other way to start it: every doubt counts as a way."""
    first = shares[0]
    with_cpu = [(size, node) for size, node in usable if node.free[CPU]]
    if len(job.partitions) > 1:
        return False
    if not with_cpu:
        return True
    gpus_hidden = any(first.gpus and NVIDIA_GPU not in node.allocatable for _, node in with_cpu)
    other_sizes = any(size != _size(first.node) for size, _ in with_cpu)
    one_shape = job.min_nodes == job.max_nodes and (job.max_nodes == 1 or not (job.gpus or job.tasks))
    return one_shape and not gpus_hidden and not other_sizes
