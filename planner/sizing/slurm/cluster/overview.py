"""A Slurm cluster's nodes, for its page and for the warnings that go with an answer."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from planner.sizing.findings import Finding, warning
from planner.sizing.hardware import Hardware, ec2_name
from planner.sizing.idle import PaidNode
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU
from planner.sizing.slurm.accounting.model import COUNT
from planner.sizing.slurm.cluster.hosts import names_in
from planner.sizing.slurm.cluster.model import SlurmNode
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.wording import named, quoted

MOST_ACCOUNTS = 200


def as_drawn(node: SlurmNode) -> Node:
    """The page draws both schedulers' nodes alike. GPUs whose use is not known are left out of the bars."""
    capacity = {CPU: node.cpus * MILLI, MEMORY: node.memory * MIB}
    allocatable = {CPU: node.usable_cpus * MILLI, MEMORY: node.usable_memory * MIB}
    running = {CPU: node.used_cpus * MILLI, MEMORY: node.used_memory * MIB}
    if node.gpus:
        capacity[NVIDIA_GPU] = node.gpus
        if node.used_gpus is not None:
            allocatable[NVIDIA_GPU], running[NVIDIA_GPU] = node.gpus, node.used_gpus
    ready, cordoned = not node.is_down, node.is_drained
    return Node(node.name, node.instance_type, allocatable, capacity, ready=ready, cordoned=cordoned, running=running)


def down_findings(snapshot: SlurmSnapshot, partitions: Container[str] | None = None) -> list[Finding]:
    """Of the nodes of those partitions, or of all."""
    out = [node.name for node in snapshot.nodes if node.is_out]
    if out and partitions is not None:
        groups = (group for each in snapshot.cluster.partitions if each.name in partitions for group in each.groups)
        own = {name for group in groups for name in names_in(group.hostlist)}
        out = [name for name in out if name in own]
    if not out:
        return []
    reasons = list(dict.fromkeys(quoted(why) for why in map(snapshot.state.reasons.get, out) if why))
    message = f"Down or drained: {named(out)}. Plans count these nodes, since Slurm queues jobs for them."
    message += f" Why: {named(reasons)}." if reasons else ""
    return [warning("slurm_nodes_down", message, "`sinfo -R` shows each node's reason.")]


def paid_slurm_nodes(snapshot: SlurmSnapshot, types: Mapping[str, Hardware]) -> Iterator[PaidNode]:
    """A cloud node that is powered down has no instance. One that hides its use counts only while it runs nothing."""
    for node in snapshot.nodes:
        hardware = types.get(ec2_name(node.instance_type))
        count = node.gpus or (hardware.accelerator_count if hardware else 0)
        if count and "POWERED_DOWN" not in snapshot.state.flags.get(node.name, ()):
            is_told = node.gpus and node.used_gpus is not None
            used = Fraction(node.used_gpus or 0, count) if is_told else Fraction(bool(node.used_cpus))
            yield PaidNode(node.instance_type, count, used)


@dataclass(frozen=True, slots=True)
class AccountUse:
    """What the running jobs of its own users hold, without those of the accounts below it."""

    account: str
    jobs: int
    gpus: int
    cpus: int
    memory_mib: int


def use_by_account(snapshot: SlurmSnapshot) -> list[AccountUse] | None:
    """Most GPUs first. None without the output of `scontrol show assoc_mgr`."""
    associations = snapshot.state.accounting.associations if snapshot.state.accounting else ()
    if all(each.used is None for each in associations):
        return None
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for each in associations:
        if each.user and each.used:
            sums[each.account].update({**each.used.get("GrpTRES", {}), **each.used.get("GrpJobs", {})})
    uses = [AccountUse(name, own[COUNT], own["gres/gpu"], own["cpu"], own["mem"]) for name, own in sums.items() if own]
    return sorted(uses, key=lambda use: (-use.gpus, -use.cpus, use.account))[:MOST_ACCOUNTS]
