"""A Slurm cluster, and what runs on its nodes, from scontrol's output."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from planner.formats.scontrol.records import Record, Shown, node_states, read_records
from planner.formats.scontrol.settings import CLUSTER_KEYS, PARTITION_KEYS, settings_of
from planner.formats.scontrol.state import has_other_topology, read_state
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import ec2_name
from planner.sizing.observation import MEMORY_ASSUMED
from planner.sizing.slurm.cluster.hosts import hostlist
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster, SlurmNode
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.wording import named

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
class SlurmReading:
    snapshot: SlurmSnapshot
    findings: tuple[Finding, ...] = ()  # with MEMORY_ASSUMED where nothing tells whether memory is scheduled


def read_scontrol(text: str, types: Container[str]) -> SlurmReading:
    """`types` holds EC2's instance type names, to tell them among features and partition names."""
    shown = read_records(text)
    records = [record for record in shown.nodes if "FUTURE" not in node_states(record)]
    if not records:
        raise no_nodes()
    if not shown.partitions:
        raise BadInput("Add the output of `scontrol show partition`.", "partitions", "required")
    shapes = {record.name: _shape(record, types) for record in records}
    members = _members(records)
    partitions = tuple(_partition(record, members[record.name], shapes) for record in shown.partitions)
    if not any(partition.groups for partition in partitions):
        message = "No node belongs to any of these partitions. Take both outputs from one cluster."
        raise BadInput(message, "text", "no_nodes")
    memory = _schedules_memory(shown)
    settings = settings_of(shown.config, CLUSTER_KEYS)
    if has_other_topology(shown.text) and "TopologyPlugin" not in dict(settings):  # topology.yaml leaves that flat
        settings += (("TopologyPlugin", "a ring or a torus"),)
    nodes = tuple(_node(record, shapes[record.name]) for record in records)
    state = read_state(replace(shown, nodes=records), shapes)
    findings = (*[MEMORY_ASSUMED] * (memory is None), *_findings(shown, members, nodes))
    return SlurmReading(SlurmSnapshot(SlurmCluster(partitions, bool(memory), settings), nodes, state), findings)


def read_without_nodes(text: str, known: SlurmSnapshot) -> SlurmReading | None:
    """Output with no nodes or partitions, such as accounts and QOS alone, on the nodes that are `known`."""
    if re.search(r"(?:Node|Partition)Name=|No nodes in the system", text):
        return None
    shown = read_records(text)
    state = read_state(shown, known.places if known.can_name_nodes else ())
    memory = _schedules_memory(shown)
    cluster = SlurmCluster(known.cluster.partitions, bool(memory), settings_of(shown.config, CLUSTER_KEYS))
    state = replace(state, flags=known.state.flags, reasons=known.state.reasons, owners=known.state.owners)
    return SlurmReading(SlurmSnapshot(cluster, known.nodes, state), (MEMORY_ASSUMED,) * (memory is None))


def has_nodes(text: str) -> bool:
    return bool(re.search(r"\sCPUTot=\d", text) and "PartitionName=" in text)


def no_nodes() -> BadInput:
    message = (
        "There are no nodes. Add the output of `scontrol show nodes`. "
        "Slurm 22.05 hides powered-down cloud nodes unless PrivateData=cloud is set."
    )
    return BadInput(message, "text", "no_nodes")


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


def _node(record: Record, shape: NodeGroup) -> SlurmNode:
    states = node_states(record)
    return SlurmNode(
        record.name,
        shape.instance_types[0] if len(shape.instance_types) == 1 else "",
        shape.cpus,
        shape.real_memory,
        shape.gpu_count,
        record.number("CPUEfctv", shape.cpus),
        shape.real_memory - shape.mem_spec_limit,
        record.number("CPUAlloc", 0),
        record.number("AllocMem", 0),
        _gpus_in_use(record) if shape.gpu_count else 0,
        # A cloud node does not respond while it boots for a job.
        is_down=bool(states & (_DOWN - {"NOT_RESPONDING"} if "POWERING_UP" in states else _DOWN)),
        is_drained=bool(states & _DRAINED),
    )


def _gpus_in_use(record: Record) -> int | None:
    """None on a busy node unless scontrol ran with -d, or the cluster accounts for GPUs."""
    if "GresUsed" in record.fields:
        return sum(count for _, count in _gpus(record, "GresUsed"))
    if found := _GPUS_ALLOCATED.search(record.text("AllocTRES")):
        return int(found[1])
    return 0 if "gres/gpu" in record.text("CfgTRES") or not record.number("CPUAlloc", 0) else None


def _findings(shown: Shown, members: dict[str, list[str]], nodes: tuple[SlurmNode, ...]) -> Iterator[Finding]:
    if short := [each.name for each in shown.partitions if each.number("TotalNodes", 0) > len(members[each.name])]:
        fix = "Give all of `scontrol show nodes`. Slurm 22.05 shows powered-down nodes only with PrivateData=cloud."
        yield warning("partition_nodes_missing", f"Some nodes of {named(short)} are not in the output.", fix)
    if hidden := [node.name for node in nodes if node.used_gpus is None]:
        message = f"The output does not say how many GPUs are in use on {named(hidden)}."
        yield info("gpu_use_unknown", message, "Give the output of `scontrol -d show nodes`.")
