"""A Slurm cluster, and what runs on its nodes, from scontrol's output."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from planner.formats.scontrol.records import Record, Shown, node_states, read_records
from planner.formats.scontrol.settings import CLUSTER_KEYS, PARTITION_KEYS, settings_of
from planner.formats.scontrol.state import read_state
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.inventory.findings import named
from planner.sizing.kubernetes.model import Node
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU
from planner.sizing.slurm.hosts import hostlist
from planner.sizing.slurm.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.state import SlurmState
from planner.sizing.wording import quoted

MAX_MEMBERSHIPS = 1_000_000  # pairs of a node and one of its partitions
MAX_CPUS = 65_535  # of a node: Slurm holds the figure in 16 bits
MAX_GPUS = 1024
_GPU = re.compile(r"gpu(?::([^:]+))??(?::no_consume)?(?::(\d{1,9}))?", re.ASCII)
_BRACKETS = re.compile(r"\([^()]*\)")  # sockets, or the indexes in use
_GPUS_ALLOCATED = re.compile(r"gres/gpu=(\d{1,9})", re.ASCII)
_UNMODELLED = ("CoreSpecCount", "CPUSpecList", "RestrictedCoresPerGPU")
_DOWN = {"DOWN", "NOT_RESPONDING", "INVALID_REG", "INVAL"}
_DRAINED = {"DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING", "MAINT", "MAINTENANCE"}


@dataclass(frozen=True)
class Observed:
    cluster: SlurmCluster
    nodes: tuple[Node, ...]  # for drawing their use
    memory_known: bool  # whether the output tells if memory is scheduled
    findings: tuple[Finding, ...]
    state: SlurmState = field(default_factory=SlurmState)


def read_scontrol(text: str, types: Container[str]) -> Observed:
    """`types` holds EC2's instance type names, to tell them among features and partition names."""
    shown = read_records(text)
    records = [record for record in shown.nodes if "FUTURE" not in node_states(record)]
    _require_both(records, shown)
    shapes = {record.name: _shape(record, types) for record in records}
    members = _members(records)
    partitions = tuple(_partition(record, members[record.name], shapes) for record in shown.partitions)
    if not any(partition.groups for partition in partitions):
        message = "No node belongs to any of these partitions. Take both outputs from one cluster."
        raise BadInput(message, "text", "no_nodes")
    memory = _schedules_memory(shown)
    settings = settings_of(shown.config, CLUSTER_KEYS)
    nodes = tuple(_node(record, shapes[record.name]) for record in records)
    state = read_state(replace(shown, nodes=records), shapes)
    findings = tuple(_findings(shown, members, nodes, state))
    return Observed(SlurmCluster(partitions, bool(memory), settings), nodes, memory is not None, findings, state)


def read_without_nodes(text: str) -> SlurmState | None:
    """None unless the output has accounts or QOS, and no nodes or partitions."""
    if re.search(r"(?:Node|Partition)Name=|No nodes in the system", text):
        return None
    state = read_state(read_records(text), ())
    return state if state.accounting else None


def has_nodes(text: str) -> bool:
    return bool(re.search(r"\sCPUTot=\d", text) and "PartitionName=" in text)


def _require_both(nodes: list[Record], shown: Shown) -> None:
    if not nodes:
        message = (
            "There are no nodes. Add the output of `scontrol show nodes`. "
            "Slurm 22.05 hides powered-down cloud nodes unless PrivateData=cloud is set."
        )
        raise BadInput(message, "text", "no_nodes")
    if not shown.partitions:
        raise BadInput("Add the output of `scontrol show partition`.", "partitions", "required")


def _gpus(record: Record, key: str) -> list[tuple[str, int]]:
    entries = _BRACKETS.sub("", record.text(key).replace("(null)", "null")).split(",")
    matches = [_GPU.fullmatch(entry) for entry in entries]
    return [(found[1] or "", int(found[2] or 1)) for found in matches if found]


def _shape(record: Record, types: Container[str]) -> NodeGroup:
    """A group of this node alone, without its name, so that equal nodes compare equal."""
    cpus, gpus, features = record.number("CPUTot"), _gpus(record, "Gres"), record.items("AvailableFeatures")
    gpu_count, memory = sum(count for _, count in gpus), record.number("RealMemory")
    if not 0 < cpus <= MAX_CPUS or gpu_count > MAX_GPUS or memory <= record.number("MemSpecLimit", 0):
        raise record.invalid("has an impossible number of CPUs, GPUs or MiB of memory")
    layout = [record.number(key, 1) for key in ("Sockets", "CoresPerSocket", "ThreadsPerCore")]
    sockets, cores, threads = (0, 0, 0) if layout == [cpus, 1, 1] else layout  # what Slurm fills in for CPUs alone
    unmodelled = [f"{key}={record.text(key)}" for key in _UNMODELLED if record.text(key)]
    if len({model for model, _ in gpus}) > 1:
        unmodelled.append("Gres=" + ",".join(f"gpu:{model}:{count}" for model, count in gpus))
    return NodeGroup(
        "",
        1,
        cpus,
        memory,
        gpu_count,
        gpus[0][0] if gpus else "",
        features,
        record.number("Weight", 1),
        _instance_types(record, features, types),
        sockets,
        cores,
        threads,
        record.number("MemSpecLimit", 0),
        tuple(unmodelled),
    )


def _instance_types(record: Record, features: tuple[str, ...], types: Container[str]) -> tuple[str, ...]:
    """ParallelCluster makes the type a feature; HyperPod can name a partition after it."""
    for names in ((record.text("InstanceType"),), features, record.items("Partitions")):
        if found := tuple(name.lower() for name in names if ec2_name(name) in types):
            return found
    return ()


def _members(records: list[Record]) -> dict[str, list[str]]:
    """Each node lists its own partitions, so no host list needs expanding."""
    members: dict[str, list[str]] = defaultdict(list)
    memberships = 0
    for record in records:
        names = dict.fromkeys(record.items("Partitions"))
        if (memberships := memberships + len(names)) > MAX_MEMBERSHIPS:
            raise TooLarge(f"Partitions are limited to {MAX_MEMBERSHIPS:,} nodes between them.", "text")
        for name in names:
            members[name].append(record.name)
    return members


def _partition(record: Record, names: list[str], shapes: dict[str, NodeGroup]) -> Partition:
    alike: dict[NodeGroup, list[str]] = defaultdict(list)
    for name in names:
        alike[shapes[name]].append(name)
    # Slurm 26.05 prints Exclusive=NODE where earlier releases print OverSubscribe=EXCLUSIVE.
    exclusive = record.text("OverSubscribe") == "EXCLUSIVE" or record.text("Exclusive") == "NODE"
    return Partition(
        record.name,
        tuple(replace(shape, hostlist=hostlist(found), count=len(found)) for shape, found in alike.items()),
        record.text("Default") == "YES",
        exclusive,
        settings_of(record, PARTITION_KEYS),
    )


def _schedules_memory(shown: Shown) -> bool | None:
    if parameters := shown.config.text("SelectTypeParameters"):
        return "MEMORY" in parameters.upper()
    return True if any(record.number("AllocMem", 0) for record in shown.nodes) else None


def _node(record: Record, shape: NodeGroup) -> Node:
    capacity = {CPU: shape.cpus * MILLI, MEMORY: shape.real_memory * MIB}
    allocatable = {
        CPU: record.number("CPUEfctv", shape.cpus) * MILLI,
        MEMORY: (shape.real_memory - shape.mem_spec_limit) * MIB,
    }
    running = {CPU: record.number("CPUAlloc", 0) * MILLI, MEMORY: record.number("AllocMem", 0) * MIB}
    if shape.gpu_count:
        capacity[NVIDIA_GPU] = shape.gpu_count
        if (in_use := _gpus_in_use(record)) is not None:
            allocatable[NVIDIA_GPU], running[NVIDIA_GPU] = shape.gpu_count, in_use
    states = node_states(record)
    instance_type = shape.instance_types[0] if len(shape.instance_types) == 1 else ""
    return Node(
        record.name,
        instance_type,
        allocatable,
        capacity,
        # A cloud node does not respond while it boots for a job.
        ready=not states & (_DOWN - {"NOT_RESPONDING"} if "POWERING_UP" in states else _DOWN),
        cordoned=bool(states & _DRAINED),
        running=running,
    )


def _gpus_in_use(record: Record) -> int | None:
    """None on a busy node unless scontrol ran with -d, or the cluster accounts for GPUs."""
    if "GresUsed" in record.fields:
        return sum(count for _, count in _gpus(record, "GresUsed"))
    if found := _GPUS_ALLOCATED.search(record.text("AllocTRES")):
        return int(found[1])
    return 0 if "gres/gpu" in record.text("CfgTRES") or not record.number("CPUAlloc", 0) else None


def _findings(
    shown: Shown, members: dict[str, list[str]], nodes: tuple[Node, ...], state: SlurmState
) -> Iterator[Finding]:
    if short := [each.name for each in shown.partitions if each.number("TotalNodes", 0) > len(members[each.name])]:
        fix = "Give all of `scontrol show nodes`. Slurm 22.05 shows powered-down nodes only with PrivateData=cloud."
        yield warning("partition_nodes_missing", f"Some nodes of {named(short)} are not in the output.", fix)
    if out := [node.name for node in nodes if node.cordoned or not node.ready]:
        message = f"Down or drained: {named(out)}. Plans count these nodes, since Slurm queues jobs for them."
        reasons = list(dict.fromkeys(quoted(state.reasons[name]) for name in out if name in state.reasons))
        message += f" Why: {named(reasons)}." if reasons else ""
        yield warning("slurm_nodes_down", message, "`sinfo -R` shows each node's reason.")
    if hidden := [node.name for node in nodes if node.capacity.keys() - node.allocatable.keys()]:
        message = f"The output does not say how many GPUs are in use on {named(hidden)}."
        yield info("gpu_use_unknown", message, "Give the output of `scontrol -d show nodes`.")
