"""Which request launches a compute resource's nodes, and in which order are types and subnets tried?"""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from planner.catalogue.store import current
from planner.formats.cluster_config.reader import read_compute_resource
from planner.services.access import Caller
from planner.services.gates import GateAnswers, gate_answers
from planner.services.questions import Answer, AnyCase, Copies, Name, Part, Question
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.catalogue_notes import catalogue_findings
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, distinct, has_error
from planner.sizing.fleet.checks import launch_findings
from planner.sizing.fleet.grid import LaunchGrid, LaunchSubnet, launch_grid
from planner.sizing.fleet.launch import (
    DEFAULT_CLUSTER_NAME,
    Launch,
    Operation,
    default_count,
    launch_request,
    order_text,
)
from planner.sizing.slurm.parallelcluster.config import (
    CapacityType,
    ClusterConfig,
    ComputeResource,
    Queue,
    ReadConfig,
    ScalingStrategy,
)
from planner.sizing.slurm.parallelcluster.config_checks import resource_findings
from planner.sizing.slurm.parallelcluster.config_region import lacking_findings, without_milder
from planner.sizing.slurm.parallelcluster.config_standing import config_gates

MAX_SUBNET_ZONES = 1000
_ZONE_ID = re.compile(r"[a-z0-9-]+-az\d+")


def _pairs(value: object) -> object:
    """A form or a flag gives the map as text: "subnet-1=use1-az1, subnet-2=use1-az2"."""
    if not isinstance(value, str):
        return value
    words = [word for word in re.split(r"""[\s,;=:"'{}]+""", value) if word]
    if len(words) % 2:
        raise ValueError("must pair each subnet with a zone, such as subnet-0abc=use1-az4")
    return dict(zip(words[::2], words[1::2], strict=True))


def _name_or_queue(value: object) -> object:
    if not isinstance(value, str | dict):
        raise ValueError("must be the queue's name, or a mapping of its keys")
    return value


class LaunchFields(Question):
    count: Copies | None = Field(None, description="Nodes to launch at once. By default, all the dynamic ones.")
    scaling_strategy: Annotated[ScalingStrategy, AnyCase] | None = Field(
        None, description="Scheduling.ScalingStrategy. ParallelCluster's default is all-or-nothing."
    )
    cluster_name: Annotated[str, Field(pattern=r"^[a-zA-Z][a-zA-Z0-9-]{0,59}$")] = Field(
        DEFAULT_CLUSTER_NAME, description="The first part of the launch template's name."
    )
    subnet_zones: Annotated[dict[Name, Name], Field(max_length=MAX_SUBNET_ZONES), BeforeValidator(_pairs)] = Field(
        {}, description="Subnet id to zone id or name. For signed-in callers, a refresh supplies the rest."
    )
    region: Name | None = Field(None, description="The region whose catalogue, subnets and reservations are used.")


class ResourceFields(Question):
    compute_resource: dict[str, Any] = Field(
        description="As in a ParallelCluster config. It may also hold its queue's CapacityType, AllocationStrategy, "
        "Networking and JobExclusiveAllocation."
    )
    queue: Annotated[dict[str, Any] | str, BeforeValidator(_name_or_queue)] | None = Field(
        None, description="The queue's name, or the queue as in a config."
    )


class FleetQuestion(LaunchFields, ResourceFields):
    """The EC2 request that ParallelCluster sends for a compute resource. Nothing is launched."""


class LaunchPlan(Part):
    operation: Operation = Field(description="The EC2 call.")
    request: dict[str, Any] = Field(description="Its parameters, for boto3 or `aws ec2 … --cli-input-json`.")
    capacity_type: CapacityType = Field(description="In EC2's spelling.")
    allocation_strategy: str | None = Field(description="The strategy in the request.")
    count: int = Field(description="Instances that the call asks for.")
    all_or_nothing: bool = Field(description="Whether the call launches all of them or none.")
    order: str = Field(description="How EC2 chooses, in words.")
    grid: LaunchGrid = Field(description="Instance types by subnets.")

    @property
    def request_json(self) -> str:
        return json.dumps(self.request, indent=2)


class FleetAnswer(Answer, LaunchPlan):
    fits: bool = Field(description="False if the nodes cannot launch as written. Spare capacity is never known.")
    summary: str = Field(description="The verdict in one sentence.")
    catalogue: CatalogueStatus
    gates: GateAnswers = {}


@dataclass(frozen=True)
class Launcher:
    """Plans launches for one question."""

    question: LaunchFields
    caller: Caller
    catalogue: Catalogue

    def plan(self, config: ClusterConfig, queue: Queue, resource: ComputeResource) -> tuple[LaunchPlan, list[Finding]]:
        question = self.question
        scaling = question.scaling_strategy or config.scaling_strategy
        launch = Launch(queue, resource, question.count or default_count(resource), scaling, question.cluster_name)
        subnets = tuple(self._subnet(subnet_id) for subnet_id in launch.subnet_ids)
        grid = launch_grid(launch, subnets, self.catalogue)
        plan = LaunchPlan(
            operation=launch.operation,
            request=launch_request(launch),
            capacity_type=queue.capacity_type,
            allocation_strategy=launch.strategy or None,
            count=launch.batch,
            all_or_nothing=launch.minimum == launch.batch,
            order=order_text(launch),
            grid=grid,
        )
        return plan, launch_findings(launch, grid, self.catalogue, self._region_zones)

    def lacking(self, config: ClusterConfig, resource: ComputeResource) -> list[Finding]:
        return lacking_findings(config, resource, self.catalogue, bool(self.question.region))

    @cached_property
    def _region_zones(self) -> set[str]:
        return {zone for zones in self.catalogue.zones.values() for zone in zones}

    def _subnet(self, subnet_id: str) -> LaunchSubnet:
        if zone := self.question.subnet_zones.get(subnet_id, "").lower():
            if _ZONE_ID.fullmatch(zone):
                return LaunchSubnet(subnet_id, zone_id=zone)
            return LaunchSubnet(subnet_id, self.catalogue.zone_ids.get(zone), zone)
        if self.caller.signed_in and (cached := self.catalogue.subnets.get(subnet_id)):
            return LaunchSubnet(subnet_id, cached.zone_id or None, cached.zone_name or None)
        return LaunchSubnet(subnet_id)


def plan_fleet(question: FleetQuestion, caller: Caller) -> FleetAnswer:
    """Plan the launch of a compute resource's nodes."""
    catalogue = current(question.region)
    read = read_compute_resource(question.compute_resource, question.queue)
    return fleet_answer(read, 0, Launcher(question, caller, catalogue))


def fleet_answer(read: ReadConfig, index: int, launcher: Launcher) -> FleetAnswer:
    """The launch of one of a config's compute resources."""
    queue, resource = read.config.resources[index]
    noted, catalogue = read.resource_findings[index], launcher.catalogue
    hardware = [catalogue.hardware(name, "compute_resource") for name in resource.instance_types]
    if resource.incomplete or not hardware:
        gap = next((f"{one.message} Fill it in." for one in noted if one.code == "config_value_needed"), "")
        raise BadInput(gap or "Add InstanceType: a launch plan needs it.", "compute_resource")
    plan, own = launcher.plan(read.config, queue, resource)
    doubts = [found for one in hardware for found in catalogue_findings(catalogue, one)]
    lacking = launcher.lacking(replace(read.config, whole=False), resource)
    doubts = [*without_milder(doubts, lacking), *lacking]
    written = [*read.findings, *noted, *resource_findings(queue, resource)]
    findings, gates = distinct([*own, *written, *doubts]), gate_answers(config_gates(written, [*own, *doubts]))
    fits = not has_error(findings)
    summary = plan.order if fits else f"Will not launch as written. {findings[0].message}"
    return FleetAnswer(
        **dict(plan), fits=fits, summary=summary, catalogue=catalogue.status, findings=findings, gates=gates
    )
