"""The node that ParallelCluster declares to Slurm for a compute resource. Memory is in MiB."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from planner.sizing.hardware import Hardware
from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.parallelcluster.config import ASSUMED_QUEUE_NAME, ComputeResource, last_value

DEFAULT_MEMORY_RATIO = Decimal("0.95")  # of EC2's figure; ParallelCluster's realmemory_to_ec2memory_ratio
NO_GPU_TYPE = "no_gpu_type"
MERGED_FEATURE_KEY = "Feature"  # only this spelling is merged with ParallelCluster's own features
_RESERVED_FEATURES = frozenset(("", "static", "dynamic", "gpu", "efa"))
_UNMODELLED_KEYS = ("corespeccount", "cpuspeclist", "restrictedcorespergpu")
_NUMBER = re.compile(r"\d{1,18}", re.ASCII)


@dataclass(frozen=True)
class TypeFigures:
    """An instance type as ParallelCluster reads it, with its fallbacks for what EC2 left out."""

    instance_type: str
    vcpus: int
    threads_per_core: int
    memory_mib: int
    gpu_count: int
    gpu_type: str


@dataclass(frozen=True)
class CpuLayout:
    """The CPUs of a node, as slurmctld completes them from a NodeName line."""

    cpus: int
    sockets: int = 0
    cores_per_socket: int = 0
    threads_per_core: int = 0


@dataclass(frozen=True)
class DeclaredNode:
    """Each `least_` is the first type with the least of that figure."""

    queue_name: str
    resource: ComputeResource
    hardware: tuple[Hardware, ...]
    figures: tuple[TypeFigures, ...]
    least_vcpus: TypeFigures
    least_threads: TypeFigures
    least_memory: TypeFigures
    least_gpus: TypeFigures
    memory_ratio: Decimal

    @property
    def declared_cpus(self) -> int:
        threads = self.least_threads.threads_per_core if self.resource.multithreading_off else 1
        return self.least_vcpus.vcpus // threads

    @property
    def declared_memory(self) -> int:
        if self.resource.schedulable_memory is not None:
            return self.resource.schedulable_memory
        return math.floor(self.least_memory.memory_mib * self.memory_ratio)

    @property
    def real_memory(self) -> int:
        """A custom RealMemory comes later on the line, so it wins."""
        return self.custom_number("RealMemory") or self.declared_memory

    @property
    def layout(self) -> CpuLayout:
        cpus = self.declared_cpus
        boards = self.custom_number("Boards") or 1
        sockets = self.custom_number("SocketsPerBoard") * boards or self.custom_number("Sockets")
        cores, threads = self.custom_number("CoresPerSocket"), self.custom_number("ThreadsPerCore")
        if not (sockets or cores or threads):
            return CpuLayout(cpus)
        cores, threads = cores or 1, threads or 1
        if not sockets:
            sockets = 1 if cpus % (cores * threads) else cpus // (cores * threads)
        products = (sockets, sockets * cores, sockets * cores * threads)
        return CpuLayout(cpus if cpus in products else products[-1], sockets, cores, threads)

    def custom_number(self, key: str) -> int:
        """0 when the setting is absent, or no number."""
        value = (last_value(self.resource.settings, key) or "").strip('"')
        return int(value) if _NUMBER.fullmatch(value) else 0


def type_figures(hardware: Hardware) -> TypeFigures:
    device = hardware.accelerator
    gpu_count, gpu_type = 0, NO_GPU_TYPE
    if device and device.kind == "gpu" and device.maker.upper() == "NVIDIA":
        gpu_count = 0 if device.fraction else device.count
        gpu_type = conf_word(device.model.replace(" ", "").lower()) or NO_GPU_TYPE
    threads = hardware.threads_per_core or (2 if hardware.architecture == "x86_64" else 1)
    return TypeFigures(hardware.name, hardware.vcpus or 1, threads, hardware.memory_mib or 1, gpu_count, gpu_type)


def node_of(
    queue_name: str,
    resource: ComputeResource,
    hardware: Sequence[Hardware],
    memory_ratio: Decimal = DEFAULT_MEMORY_RATIO,
) -> DeclaredNode:
    figures = tuple(type_figures(one) for one in hardware)
    return DeclaredNode(
        queue_name,
        resource,
        tuple(hardware),
        figures,
        least_vcpus=min(figures, key=lambda one: one.vcpus),
        least_threads=min(figures, key=lambda one: one.threads_per_core),
        least_memory=min(figures, key=lambda one: one.memory_mib),
        least_gpus=min(figures, key=lambda one: one.gpu_count),
        memory_ratio=memory_ratio,
    )


def conf_word(name: str) -> str:
    """A name as one word of a Slurm file. A name that this changes is invalid anyway, and has a finding."""
    return re.sub(r"[^A-Za-z0-9_.-]", "-", name)


def hostlist(queue_name: str, resource_name: str, count: int, static: bool = True) -> str:
    return f"{conf_word(queue_name)}-{'st' if static else 'dy'}-{conf_word(resource_name)}-[1-{count}]"


def node_ranges(node: DeclaredNode) -> list[NodeGroup]:
    """The static and the dynamic nodes, each with the features that ParallelCluster writes on its NodeName line."""
    resource, layout, gpus = node.resource, node.layout, node.least_gpus
    reserved = node.custom_number("MemSpecLimit")
    kinds = (
        ("static", resource.static_count, resource.static_priority),
        ("dynamic", resource.dynamic_count, resource.dynamic_priority),
    )
    return [
        NodeGroup(
            hostlist=hostlist(node.queue_name, resource.name, count, kind == "static"),
            count=count,
            cpus=layout.cpus,
            real_memory=node.real_memory,
            gpu_count=gpus.gpu_count,
            gpu_type=gpus.gpu_type if gpus.gpu_count else "",
            features=_features(node, kind),
            weight=weight,
            instance_types=tuple(one.name for one in node.hardware),
            sockets=layout.sockets,
            cores_per_socket=layout.cores_per_socket,
            threads_per_core=layout.threads_per_core,
            mem_spec_limit=reserved if reserved < node.real_memory else 0,  # as slurmctld resets it
            unmodelled=tuple(f"{s.key}={s.value}" for s in resource.settings if s.key.lower() in _UNMODELLED_KEYS),
        )
        for kind, count, weight in kinds
        if count
    ]


def _features(node: DeclaredNode, kind: str) -> tuple[str, ...]:
    custom = [setting.value for setting in node.resource.settings if setting.key == MERGED_FEATURE_KEY]
    features = {conf_word(name) for value in custom for name in value.strip('"').split(",")} - _RESERVED_FEATURES
    features |= {kind, conf_word(node.resource.name)}
    if len(node.figures) == 1:  # with several, nobody knows which type a node will be
        features.add(conf_word(node.figures[0].instance_type))
    if node.resource.efa:
        features.add("efa")
    if node.least_gpus.gpu_count:
        features.add("gpu")
    return tuple(sorted(features))


def replacing_features(resource: ComputeResource) -> tuple[str, ...] | None:
    """A `feature` in another case is not merged but appended, and so replaces the whole list."""
    value = last_value(tuple(s for s in resource.settings if s.key != MERGED_FEATURE_KEY), MERGED_FEATURE_KEY)
    return None if value is None else tuple(value.strip('"').split(","))


def node_groups(node: DeclaredNode) -> list[NodeGroup]:
    """What slurmctld makes of the compute resource's lines, custom settings included."""
    features = replacing_features(node.resource)
    return [replace(group, features=features) if features else group for group in node_ranges(node)]


def default_node_group(hardware: Hardware, count: int = 1) -> NodeGroup:
    """`count` (at least 1) dynamic nodes of one type, with every setting at ParallelCluster's default."""
    resource = ComputeResource(instance_types=(hardware.name,), max_count=count)
    return node_groups(node_of(ASSUMED_QUEUE_NAME, resource, [hardware]))[0]
