"""Runs that were measured. Amounts are millicores, bytes and devices, for one pod or one Slurm node."""

from dataclasses import dataclass
from typing import Literal

from planner.sizing.findings import Finding

HOUR = 3600  # seconds
Platform = Literal["kubernetes", "slurm"]


@dataclass(frozen=True, slots=True)
class Amounts:
    """None is not known."""

    cpu: int | None = None
    memory: int | None = None
    accelerators: int | None = None

    def with_beside(self, beside: "Amounts") -> "Amounts":
        """A container's amounts as its whole pod's."""
        cpu, memory = (
            own and own + (more or 0) for own, more in ((self.cpu, beside.cpu), (self.memory, beside.memory))
        )
        return Amounts(cpu, memory, self.accelerators)


@dataclass(frozen=True, slots=True)
class GpuUse:
    busy: float  # the share of the time in which a kernel ran, over all that were held; from Slurm, at most this
    working: int  # how many did any work or held any data; from Slurm, at least so many
    memory: int | None = None  # of those together, each at its peak


@dataclass(frozen=True, slots=True)
class Where:
    """What a run's record says of its node."""

    instance_type: str = ""
    node: str = ""
    partition: str = ""
    gpu_model: str = ""  # as the driver or gres.conf names it
    vcpus: int = 0
    mig_profile: str = ""  # such as "mig-1g.10gb"


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One Slurm job or array task, or the container that holds a pod's accelerators."""

    name: str
    owner: str = ""  # a user or a namespace
    launch: str  # the same for the pods that ran together
    hours: float
    start: float | None = None  # seconds since 1970, like the next
    end: float | None = None
    nodes: int = 1
    tasks: int = 1  # on each node
    requested: Amounts
    cpu: int | None = None  # Prometheus' 95th percentile, or Slurm's mean
    cpu_peak: int | None = None
    cpu_ceiling: int | None = None  # past which it is slowed
    memory: int | None = None  # its peak
    memory_is_partial: bool = False  # it is one task's, and there may have been more tasks
    memory_ceiling: int | None = None  # past which it is killed
    out_of_memory: bool = False
    gpus: GpuUse | None = None
    where: Where = Where()
    is_server: bool = False  # it runs until someone deletes it
    container: str = ""
    image: str = ""
    beside: Amounts = Amounts()  # what the pod's other containers request
    used_beside: Amounts = Amounts()

    @property
    def accelerators(self) -> int:
        return self.requested.accelerators or 0


@dataclass(frozen=True, slots=True)
class Measured:
    """All that one text holds."""

    platform: Platform
    runs: tuple[Run, ...]
    findings: tuple[Finding, ...] = ()

    @property
    def hours(self) -> float | None:
        """From the first start to the last end."""
        starts, ends = [run.start for run in self.runs if run.start], [run.end for run in self.runs if run.end]
        return max(0, max(ends) - min(starts)) / HOUR if starts and ends else None
