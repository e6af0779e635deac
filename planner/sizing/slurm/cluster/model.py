"""A Slurm cluster, as slurm.conf describes it. Memory is in MiB."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class NodeGroup:
    """Identical nodes: one NodeName line."""

    hostlist: str
    count: int
    cpus: int
    real_memory: int
    gpu_count: int = 0
    gpu_type: str = ""  # empty when the GRES has no type
    features: tuple[str, ...] = ()
    weight: int = 1
    instance_types: tuple[str, ...] = ()  # what the nodes may really be; empty when unknown
    sockets: int = 0  # 0 when the line leaves it out, as ParallelCluster does
    cores_per_socket: int = 0
    threads_per_core: int = 0
    mem_spec_limit: int = 0
    unmodelled: tuple[str, ...] = ()  # settings that change allocations and that the rules do not follow


@dataclass(frozen=True)
class Partition:
    name: str
    groups: tuple[NodeGroup, ...]
    default: bool = False
    exclusive: bool = False  # OverSubscribe=EXCLUSIVE
    settings: tuple[tuple[str, str], ...] = ()  # other keys as written: DefCpuPerGPU, MaxNodes, MaxTime, ...

    @cached_property
    def lowered(self) -> dict[str, str]:
        return lowered(self.settings)


@dataclass(frozen=True)
class SlurmCluster:
    partitions: tuple[Partition, ...]
    memory_scheduling: bool = False  # CR_CPU_Memory rather than CR_CPU
    settings: tuple[tuple[str, str], ...] = ()  # cluster-wide keys as written: DefMemPerCPU, ...

    @cached_property
    def lowered(self) -> dict[str, str]:
        return lowered(self.settings)


def lowered(settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {key.lower(): value.strip().lower() for key, value in settings}


@dataclass(frozen=True, slots=True)
class SlurmNode:
    """One node as scontrol showed it."""

    name: str
    instance_type: str  # empty unless it can be of only one
    cpus: int
    memory: int
    gpus: int
    usable_cpus: int  # less those that are kept for the system, like the next
    usable_memory: int
    used_cpus: int = 0
    used_memory: int = 0
    used_gpus: int | None = 0  # None where the output does not say
    is_down: bool = False
    is_drained: bool = False

    @property
    def is_out(self) -> bool:
        return self.is_down or self.is_drained
