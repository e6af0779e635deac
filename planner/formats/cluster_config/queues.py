"""Queues and compute resources of a ParallelCluster config. The keys are those of 3.16.1's schema."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from planner.formats.cluster_config.values import Section
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, error, info
from planner.sizing.fleet.launch import STRATEGIES
from planner.sizing.hardware import ec2_name
from planner.sizing.slurm.parallelcluster.config import (
    ASSUMED_QUEUE_NAME,
    ASSUMED_RESOURCE_NAME,
    CAPACITY_TYPES,
    ComputeResource,
    PlacementGroup,
    Queue,
)
from planner.sizing.wording import listed, quoted

MAX_RESOURCES = 200  # in a config; ParallelCluster allows 50
MAX_TYPES = 100  # in a compute resource
MAX_SUBNETS = 32  # in a queue; ParallelCluster allows one per zone

_SHARED_KEYS = ("Name", "Networking", "CapacityReservationTarget", "CustomSlurmSettings", "HealthChecks", "Tags")
QUEUE_ONLY_KEYS = ("CapacityType", "AllocationStrategy", "JobExclusiveAllocation")
QUEUE_KEYS = (*_SHARED_KEYS, *QUEUE_ONLY_KEYS, "ComputeResources", "ComputeSettings", "CustomActions", "Iam", "Image")
RESOURCE_KEYS = (
    *_SHARED_KEYS,
    *("InstanceType", "Instances", "MinCount", "MaxCount", "SpotPrice", "Efa", "SchedulableMemory"),
    *("DisableSimultaneousMultithreading", "StaticNodePriority", "DynamicNodePriority", "LaunchTemplateOverrides"),
)
_NETWORKING_KEYS = (
    *("SubnetIds", "PlacementGroup", "SecurityGroups", "AdditionalSecurityGroups", "AssignPublicIp", "Proxy"),
    "SingleAvailabilityZone",  # not ParallelCluster's: the launch plan has a finding for it
)
_RESOURCE_HINTS = {
    **dict.fromkeys((*QUEUE_ONLY_KEYS, "SubnetIds", "SingleAvailabilityZone"), "Move it to the queue."),
    "MaxPrice": "Did you mean SpotPrice?",
}
_NUMBERS = {
    "MinCount": "min_count",
    "MaxCount": "max_count",
    "StaticNodePriority": "static_priority",
    "DynamicNodePriority": "dynamic_priority",
}


@dataclass(frozen=True)
class ReadQueue:
    """A queue, and for each of its compute resources what reading it and the queue turned up."""

    queue: Queue
    findings: tuple[tuple[Finding, ...], ...]


def read_queue(
    section: Section, resources: list[Section], noted: Sequence[Finding] = (), alone: bool = False
) -> ReadQueue:
    """`noted` is what is already known of the queue. With `alone`, a resource may hold its queue's keys."""
    reading = section.reading
    mark, gaps = len(reading.findings), reading.gaps
    networking = section.section("Networking").expect(_NETWORKING_KEYS)
    queue = Queue(
        name=_name(section, ASSUMED_QUEUE_NAME),
        capacity_type=CAPACITY_TYPES[section.choice("CapacityType", CAPACITY_TYPES) or "ONDEMAND"],
        allocation_strategy=section.choice("AllocationStrategy", STRATEGIES),
        subnet_ids=_subnets(networking),
        single_zone=bool(networking.flag("SingleAvailabilityZone")),
        exclusive=bool(section.flag("JobExclusiveAllocation")),
        settings=section.section("CustomSlurmSettings").slurm_settings(needed=False),
        lines=networking.lines() | section.lines(),
    )
    reservation_id, group = _reservation_id(section) or "", _placement_group(networking) or PlacementGroup()
    incomplete = reading.gaps > gaps
    inherited = ComputeResource(capacity_reservation_id=reservation_id, placement_group=group, incomplete=incomplete)
    shared = [*noted, *reading.findings[mark:]]
    reading.bound(len(shared) * len(resources))
    read, findings = [], []
    for resource in resources:
        start = len(reading.findings)
        read.append(_resource(resource, inherited, alone))
        findings.append((*shared, *reading.findings[start:]))
    return ReadQueue(replace(queue, resources=tuple(read)), tuple(findings))


def _resource(section: Section, inherited: ComputeResource, alone: bool) -> ComputeResource:
    gaps = section.reading.gaps
    section.expect((*RESOURCE_KEYS, *QUEUE_ONLY_KEYS, "ScalingStrategy") if alone else RESOURCE_KEYS, _RESOURCE_HINTS)
    efa = section.section("Efa").expect(("Enabled", "GdrSupport"))
    networking = None if alone else section.section("Networking").expect(["PlacementGroup"], _RESOURCE_HINTS)
    group = _placement_group(networking) if networking else None
    reservation_id = _reservation_id(section)
    types, flexible = _instance_types(section)
    resource = ComputeResource(
        name=_name(section, ASSUMED_RESOURCE_NAME),
        instance_types=types,
        flexible=flexible,
        spot_price=section.dollars("SpotPrice"),
        efa=bool(efa.flag("Enabled")),
        gdr=bool(efa.flag("GdrSupport")),
        multithreading_off=bool(section.flag("DisableSimultaneousMultithreading")),
        schedulable_memory=section.whole("SchedulableMemory"),
        capacity_reservation_id=inherited.capacity_reservation_id if reservation_id is None else reservation_id,
        placement_group=group or inherited.placement_group,
        settings=section.section("CustomSlurmSettings").slurm_settings(needed=True),
        lines=efa.lines() | section.lines(),
    )
    numbers = {name: number for key, name in _NUMBERS.items() if (number := section.whole(key)) is not None}
    incomplete = inherited.incomplete or section.reading.gaps > gaps
    if not (types or incomplete or resource.capacity_reservation_id):
        raise section.refusal("", "needs InstanceType or Instances, such as `Instances: [{InstanceType: g5.xlarge}]`")
    return replace(resource, incomplete=incomplete, **numbers)  # type: ignore[arg-type]


def _name(section: Section, assumed: str) -> str:
    name = section.text("Name", needed=False)
    if not name and section.data.get("Name") in (None, ""):
        kind = "queue" if assumed == ASSUMED_QUEUE_NAME else "compute resource"
        message = f"The {kind} has no Name, so {quoted(assumed)} stands in for it."
        section.reading.note(info("name_assumed", message, "Name it to get the real node names.", line=section.start))
    return name or assumed


def _instance_types(section: Section) -> tuple[tuple[str, ...], bool]:
    entries = section.entries("Instances", MAX_TYPES)
    single = section.text("InstanceType")
    if entries and single:
        raise section.refusal("", "has both InstanceType and Instances. Keep one")
    written = [(section, single)] if single else [_listed_type(section, entry) for entry in entries]
    for place, name in written:
        if name != ec2_name(name):
            place.note_spelling("InstanceType", name, ec2_name(name))
    names = Counter(ec2_name(name) for _, name in written if name)
    if repeated := [quoted(name) for name, times in names.items() if times > 1]:
        message = f"Instances lists {listed(repeated)} more than once."
        line = section.line("Instances")
        section.reading.note(error("instance_type_repeated", message, "List each once.", line=line))
    return tuple(names), bool(entries)


def _listed_type(section: Section, entry: object) -> tuple[Section, str]:
    if isinstance(entry, str):
        section.note_spelling("Instances", entry, "a mapping with the key InstanceType")
        entry = {"InstanceType": entry}
    place = section.entry("Instances", entry).expect(["InstanceType"])
    if place.data.get("InstanceType") is None or not place.scalar("InstanceType", place.data["InstanceType"]):
        raise place.refusal("", "has an entry with no InstanceType. Give it one")
    return place, place.text("InstanceType")


def _subnets(networking: Section) -> tuple[str, ...]:
    entries = networking.data.get("SubnetIds")
    if isinstance(entries, str):
        networking.note_spelling("SubnetIds", entries, "a list")
        data = {"SubnetIds": entries.split(",")[: MAX_SUBNETS + 1]}
        networking = Section(data, networking.path, networking.field, networking.reading, networking.start)
    subnets = Counter(networking.identifier("SubnetIds", one) for one in networking.entries("SubnetIds", MAX_SUBNETS))
    if repeated := [quoted(subnet) for subnet, times in subnets.items() if subnet and times > 1]:
        message = f"SubnetIds lists {listed(repeated)} more than once."
        networking.reading.note(error("subnet_repeated", message, "List each once.", line=networking.line("SubnetIds")))
    return tuple(subnet for subnet in subnets if subnet)


def _reservation_id(section: Section) -> str | None:
    """None without a target; empty for a resource group, whose members only AWS knows."""
    target = section.section("CapacityReservationTarget")
    target.expect(("CapacityReservationId", "CapacityReservationResourceGroupArn"))
    if (value := target.value("CapacityReservationId")) is not None:
        return target.identifier("CapacityReservationId", value)
    return "" if target.data else None


def _placement_group(networking: Section) -> PlacementGroup | None:
    group = networking.section("PlacementGroup").expect(("Enabled", "Name", "Id"))
    enabled, names = group.flag("Enabled"), [key for key in ("Name", "Id") if group.value(key)]
    if len(names) > 1 or (names and enabled is False):
        message = f"The placement group has both {names[0]} and {'Id' if len(names) > 1 else 'Enabled: false'}."
        group.reading.note(error("placement_group_contradicts", message, "Remove one of the two.", line=group.start))
    return PlacementGroup(enabled, bool(names)) if group.data else None


def merged(queue: Mapping[str, object], resource: Mapping[str, object], key: str) -> object:
    """A key of the queue that a lone compute resource may carry instead. Networking is merged key by key."""
    ours, theirs = resource.get(key), queue.get(key)
    if ours is None or theirs is None or ours == theirs:
        return theirs if ours is None else ours
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping) and key == "Networking":
        shared = {name: merged(theirs, ours, name) for name in ours if name in theirs and name != "PlacementGroup"}
        return {**theirs, **ours, **shared}
    raise BadInput(f"{key} differs between the queue and the compute resource. Give it once.", "queue")
