"""A ParallelCluster config as sized nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import catalogue_findings
from planner.sizing.findings import Finding, distinct, error, info, warning
from planner.sizing.hardware import ec2_name
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, ComputeResource, Queue, ReadConfig
from planner.sizing.slurm.parallelcluster.config_checks import cluster_findings, head_node_findings, resource_findings
from planner.sizing.slurm.parallelcluster.node_checks import node_findings
from planner.sizing.slurm.parallelcluster.nodes import DEFAULT_MEMORY_RATIO, DeclaredNode, node_of
from planner.sizing.slurm.parallelcluster.partitions import QueueNodes, schedules_memory
from planner.sizing.wording import quoted

MAX_SUGGESTIONS = 20  # unknown types of one config for which near names are looked up, which is slow


@dataclass(frozen=True)
class SizedResource:
    queue: Queue
    resource: ComputeResource
    node: DeclaredNode | None  # None when its types or figures are not known; a finding says why
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class SizedConfig:
    config: ClusterConfig
    resources: tuple[SizedResource, ...]
    findings: tuple[Finding, ...]  # about the file as a whole

    @property
    def queues(self) -> QueueNodes:
        return [
            (queue, [sized.node for sized in self.resources if sized.queue is queue and sized.node])
            for queue in self.config.queues
        ]


MEMORY_SETTING_UNUSED = info(
    "memory_scheduling_unused",
    "The config sets memory scheduling itself, so the choice that came with the check was not used.",
    "To try the other, change EnableMemoryBasedScheduling.",
)


def with_memory_scheduling(read: ReadConfig, enabled: bool | None) -> ReadConfig:
    return read if enabled is None else replace(read, config=replace(read.config, memory_scheduling=enabled))


def require_types(catalogue: Catalogue, read: ReadConfig, field: str) -> None:
    """For a question about one compute resource, an unknown type is bad input, not a finding."""
    for _, resource in read.config.resources:
        for name in resource.instance_types:
            catalogue.hardware(name, field)


def size_config(
    catalogue: Catalogue,
    read: ReadConfig,
    memory_ratio: Decimal = DEFAULT_MEMORY_RATIO,
    reserved_types: Mapping[str, str] | None = None,
) -> SizedConfig:
    """`reserved_types`, by reservation id, serves compute resources that name only their reservation."""
    config, resources = read.config, []
    unknown, memory_scheduling = _unknown_types(catalogue, config), schedules_memory(config)
    for (queue, written), noted in zip(config.resources, read.resource_findings, strict=True):
        resource = _with_reserved_type(catalogue, written, reserved_types or {})
        findings, node = [*noted, *_unsized(resource, unknown)], None
        if not resource.incomplete:
            findings += resource_findings(queue, resource)
        if resource.instance_types and not resource.incomplete and unknown.keys().isdisjoint(resource.instance_types):
            types = [catalogue.types[name] for name in resource.instance_types]
            node = node_of(queue.name, resource, types, memory_ratio)
            findings += node_findings(node, queue, memory_scheduling)
            findings += [found for hardware in types for found in catalogue_findings(catalogue, hardware)]
        resources.append(SizedResource(queue, resource, node, distinct(findings)))
    findings = [*read.findings, *cluster_findings(config)]
    if head := catalogue.types.get(ec2_name(config.head_node_type)):
        findings += head_node_findings(config, head, (h for one in resources if one.node for h in one.node.hardware))
    return SizedConfig(config, tuple(resources), distinct(findings))


def _with_reserved_type(catalogue: Catalogue, resource: ComputeResource, types: Mapping[str, str]) -> ComputeResource:
    reserved = types.get(resource.capacity_reservation_id, "")
    if resource.instance_types or reserved not in catalogue.types:
        return resource
    return replace(resource, instance_types=(reserved,))


def _unknown_types(catalogue: Catalogue, config: ClusterConfig) -> dict[str, str]:
    """Each unknown name, with the message for it."""
    written = (name for _, resource in config.resources for name in resource.instance_types)
    plain = {name: f"There is no instance type {quoted(name)}." for name in written if name not in catalogue.types}
    return plain | {name: catalogue.unknown_type_message(name) for name in list(plain)[:MAX_SUGGESTIONS]}


def _unsized(resource: ComputeResource, unknown: Mapping[str, str]) -> list[Finding]:
    if not resource.instance_types and not resource.incomplete:
        message = f"The type is that of the reservation {quoted(resource.capacity_reservation_id)}, unknown here."
        return [warning("instance_type_in_reservation", message, "Add InstanceType.", line=resource.line())]
    fix = "Correct it. If the type is new, ask an admin to refresh the catalogue."
    return [
        error("instance_type_unknown", unknown[name], fix, line=resource.types_line)
        for name in resource.instance_types
        if name in unknown
    ]
