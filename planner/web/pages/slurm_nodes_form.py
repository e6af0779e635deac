"""The Slurm nodes page's form, as a compute resource and its queue. The services judge every value."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import yaml

from planner.sizing.errors import BadInput, Problem
from planner.sizing.wording import quoted
from planner.web.forms import YES

EXAMPLE = {
    "instance_types": "g6.12xlarge, g6e.12xlarge",
    "queue": "serve",
    "name": "gpu",
    "min_count": "1",
    "max_count": "9",
    "subnets": "subnet-0aaa1111=use1-az4\nsubnet-0bbb2222=use1-az6\nsubnet-0ccc3333=use1-az5",
    "allocation_strategy": "prioritized",
    "region": "us-east-1",
}
LAUNCH_FIELDS = ("count", "spot_price", "scaling_strategy", "single_zone", "run_instances", "capacity_reservation_id")
NODE_FIELDS = (
    *("schedulable_memory", "memory_ratio", "static_priority", "dynamic_priority", "gdr", "exclusive"),
    *("node_settings", "queue_settings"),
)
_PASSED_ON = ("count", "nodes", "memory_ratio", "memory_scheduling", "region", "scaling_strategy")
_NUMBERS = {
    "min_count": "MinCount",
    "max_count": "MaxCount",
    "spot_price": "SpotPrice",
    "schedulable_memory": "SchedulableMemory",
    "static_priority": "StaticNodePriority",
    "dynamic_priority": "DynamicNodePriority",
}
# How the config's reader, which judges the form, speaks of each field.
_CALLED = _NUMBERS | {
    "allocation_strategy": "AllocationStrategy",
    "capacity_type": "CapacityType",
    "capacity_reservation_id": "CapacityReservationId",
    "subnets": "SubnetIds|^subnet_zones",
    "instance_types": "Instances|InstanceType|instance type",
}
_SETTING = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
RESOURCE_LABELS = {  # the first tab's fields
    "instance_types": "Instance types",
    "queue": "Queue",
    "name": "Compute resource",
    "min_count": "MinCount",
    "max_count": "MaxCount",
    "efa": "EFA",
    "placement_group": "Placement group",
    "multithreading_off": "Multithreading off",
    "memory_scheduling": "Schedule memory",
    "subnets": "Subnets",
    "capacity_type": "Capacity",
    "region": "Region",
    "allocation_strategy": "Allocation strategy",
    "count": "Nodes at once",
    "spot_price": "SpotPrice, $/h",
    "scaling_strategy": "Scaling strategy",
    "single_zone": "Keep each launch in one zone",
    "run_instances": "Write one type as InstanceType",
    "capacity_reservation_id": "Reservation id",
    "nodes": "Job size, in nodes",
    "schedulable_memory": "SchedulableMemory, MiB",
    "memory_ratio": "Memory ratio",
    "static_priority": "Static weight",
    "dynamic_priority": "Dynamic weight",
    "gdr": "GdrSupport",
    "exclusive": "Exclusive jobs",
    "node_settings": "Custom node settings",
    "queue_settings": "Custom queue settings",
}
LABELS = RESOURCE_LABELS | {
    "text": "The config",
    "subnet_zones": "Zones of its subnets",
    "config_region": "Region",
    "config_statuses": "EC2's records for this config",
    "config_nodes": "Job size, in nodes",
    "statuses": "AWS CLI JSON",
    "capacity_reservation_ids": "Only these reservations",
    "instance_type": "Expected type",
    "blocks_nodes": "Job size, in nodes",
}


def question_values(form: Mapping[str, Any]) -> dict[str, Any]:
    """The body that `plans/slurm-nodes/` takes for this form."""
    fields = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
    subnets = [entry.partition("=") for entry in _words(re.sub(r" ?= ?", "=", fields.get("subnets", "")))]
    values = {
        "compute_resource": _resource(fields),
        "queue": _queue(fields, [subnet_id for subnet_id, _, _ in subnets]),
        "subnet_zones": {subnet_id: zone for subnet_id, _, zone in subnets if zone},
    }
    return _given(values | {name: fields.get(name) for name in _PASSED_ON})


def queue_yaml(values: Mapping[str, Any]) -> str:
    """The entry of SlurmQueues that those values stand for."""
    queue = {**values.get("queue", {}), "ComputeResources": [values.get("compute_resource", {})]}
    return yaml.safe_dump([queue], sort_keys=False)


def at_its_field(problem: Problem) -> Problem:
    """The service names only the compute resource or its queue."""
    if (
        not (problem.field or "").startswith(("compute_resource", "queue", "subnet_zones"))
        or problem.field == "queue_settings"
    ):
        return problem
    for name, key in _CALLED.items():
        if re.search(key, problem.message):
            return replace(
                problem, field=name, message=re.sub(rf"^\S*(?:{key})\S*(?= must| is)", name, problem.message)
            )
    return problem


def _resource(fields: Mapping[str, str]) -> dict[str, Any]:
    types = _words(fields.get("instance_types", ""))
    if not types:
        raise BadInput("Name at least one instance type, such as g5.12xlarge.", "instance_types")
    reservation_id = fields.get("capacity_reservation_id")
    single = len(types) == 1 and (reservation_id or _on(fields, "run_instances"))
    return {
        "Name": fields.get("name"),
        **({"InstanceType": types[0]} if single else {"Instances": [{"InstanceType": name} for name in types]}),
        **{key: _number(fields.get(name, "")) for name, key in _NUMBERS.items()},
        "DisableSimultaneousMultithreading": _on(fields, "multithreading_off"),
        "Efa": {"Enabled": _on(fields, "efa"), "GdrSupport": _on(fields, "gdr")},
        "CapacityReservationTarget": {"CapacityReservationId": reservation_id},
        "CustomSlurmSettings": _settings(fields, "node_settings"),
    }


def _queue(fields: Mapping[str, str], subnet_ids: list[str]) -> dict[str, Any]:
    explicit = _on(fields, "efa") or _on(fields, "placement_group")  # with EFA, even "off" must be written
    return {
        "Name": fields.get("queue"),
        "CapacityType": fields.get("capacity_type"),
        "AllocationStrategy": fields.get("allocation_strategy"),
        "JobExclusiveAllocation": _on(fields, "exclusive"),
        "Networking": {
            "SubnetIds": subnet_ids,
            "PlacementGroup": {"Enabled": bool(_on(fields, "placement_group")) if explicit else None},
            "SingleAvailabilityZone": _on(fields, "single_zone"),
        },
        "CustomSlurmSettings": _settings(fields, "queue_settings"),
    }


def _on(fields: Mapping[str, str], name: str) -> bool | None:
    return fields.get(name, "").lower() in YES or None


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _number(text: str) -> int | float | str:
    """As YAML should show it. Anything else is left for the service to refuse."""
    if re.fullmatch(r"\d{1,12}", text, re.ASCII):
        return int(text)
    return float(text) if re.fullmatch(r"\d{0,6}\.\d{1,4}", text, re.ASCII) else text


def _settings(fields: Mapping[str, str], name: str) -> dict[str, int | float | str]:
    settings = {}
    for word in _SETTING.findall(fields.get(name, "")):
        key, _, value = word.partition("=")
        if not key or not value:
            raise BadInput(f"Write custom settings as Key=Value, with spaces between them, not {quoted(word)}.", name)
        settings[key] = _number(value) if value.isdigit() else value
    return settings


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without blanks, nor sections that held only blanks."""
    kept = {key: _given(value) if isinstance(value, dict) else value for key, value in values.items()}
    return {key: value for key, value in kept.items() if value not in (None, "", [], {})}
