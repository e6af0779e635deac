"""The parts of a ParallelCluster config that bear on sizing and launching. Defaults are those of 3.16.1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from planner.sizing.findings import Finding

CapacityType = Literal["on-demand", "spot", "capacity-block"]  # EC2's spelling
ScalingStrategy = Literal["all-or-nothing", "greedy-all-or-nothing", "best-effort"]
CAPACITY_TYPES: dict[str, CapacityType] = {"ONDEMAND": "on-demand", "SPOT": "spot", "CAPACITY_BLOCK": "capacity-block"}
SCALING_STRATEGIES: tuple[ScalingStrategy, ...] = ("all-or-nothing", "greedy-all-or-nothing", "best-effort")

DEFAULT_MAX_COUNT = 10
DEFAULT_STATIC_PRIORITY = 1
DEFAULT_DYNAMIC_PRIORITY = 1000
ASSUMED_QUEUE_NAME = "queue"
ASSUMED_RESOURCE_NAME = "compute"


@dataclass(frozen=True)
class CustomSetting:
    """One entry of CustomSlurmSettings, which cannot break out of its place in slurm.conf."""

    key: str
    value: str
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class Located:
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # by key; "" is the section itself

    def line(self, *keys: str) -> int | None:
        """The line of the first of `keys` that was written, else the section's."""
        return next((self.lines[key] for key in (*keys, "") if key in self.lines), None)


@dataclass(frozen=True)
class PlacementGroup:
    enabled: bool | None = None
    named: bool = False

    @property
    def used(self) -> bool:
        return bool(self.enabled) or self.named


@dataclass(frozen=True)
class ComputeResource(Located):
    name: str = ASSUMED_RESOURCE_NAME
    instance_types: tuple[str, ...] = ()  # EC2's names, each once; none when only a reservation names the type
    flexible: bool = False  # written as Instances, which launches with CreateFleet
    min_count: int = 0
    max_count: int = DEFAULT_MAX_COUNT
    spot_price: Decimal | None = None
    efa: bool = False
    gdr: bool = False
    multithreading_off: bool = False
    schedulable_memory: int | None = None
    static_priority: int = DEFAULT_STATIC_PRIORITY
    dynamic_priority: int = DEFAULT_DYNAMIC_PRIORITY
    capacity_reservation_id: str = ""  # its own, else its queue's
    placement_group: PlacementGroup = PlacementGroup()  # its own, else its queue's
    settings: tuple[CustomSetting, ...] = ()
    incomplete: bool = False  # a placeholder stands where a value is needed

    @property
    def static_count(self) -> int:
        return max(0, self.min_count)

    @property
    def dynamic_count(self) -> int:
        return max(0, self.max_count - self.static_count)

    @property
    def types_line(self) -> int | None:
        return self.line("Instances", "InstanceType")


@dataclass(frozen=True)
class Queue(Located):
    name: str = ASSUMED_QUEUE_NAME
    resources: tuple[ComputeResource, ...] = ()
    capacity_type: CapacityType = "on-demand"
    allocation_strategy: str = ""
    subnet_ids: tuple[str, ...] = ()  # each once
    single_zone: bool = False  # Networking.SingleAvailabilityZone
    exclusive: bool = False
    settings: tuple[CustomSetting, ...] = ()


@dataclass(frozen=True)
class ClusterConfig(Located):
    queues: tuple[Queue, ...]
    whole: bool = False  # a complete file, rather than a queue or compute resource by itself
    memory_scheduling: bool = False
    states_memory_scheduling: bool = False
    scaling_strategy: ScalingStrategy = "all-or-nothing"
    settings: tuple[tuple[CustomSetting, ...], ...] = ()  # one tuple per line of slurm.conf
    include_file: bool = False
    region: str = ""
    os: str = ""
    head_node_type: str = ""
    other_types: tuple[tuple[str, int | None], ...] = ()  # of the head node and login nodes, each with its line

    @property
    def resources(self) -> list[tuple[Queue, ComputeResource]]:
        return [(queue, resource) for queue in self.queues for resource in queue.resources]


def last_value(settings: tuple[CustomSetting, ...], key: str) -> str | None:
    """Slurm reads keys in any case, and of a repeated one the last."""
    return next((setting.value for setting in reversed(settings) if setting.key.lower() == key.lower()), None)


@dataclass(frozen=True)
class ReadConfig:
    config: ClusterConfig
    findings: tuple[Finding, ...]  # about the file as a whole
    resource_findings: tuple[tuple[Finding, ...], ...]  # in the order of `config.resources`
    placeholders: tuple[str, ...] = ()
    of_schema: tuple[Finding, ...] = ()  # for a whole config's own verdict; they do not bear on a job
