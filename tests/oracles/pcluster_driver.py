"""Runs in ParallelCluster's environment. AWS is replaced by a mock that knows only instance types and subnets."""

import copy
import json
import logging
import re
import sys
from unittest import mock

from marshmallow import ValidationError, fields, validate
from pcluster.aws.aws_api import AWSApi
from pcluster.aws.aws_resources import InstanceTypeInfo
from pcluster.config.common import Resource
from pcluster.schemas.cluster_schema import ClusterSchema, OneOrManyCustomActionField, SlurmQueueSchema
from pcluster.schemas.common_schema import ALLOWED_VALUES, is_cidr_or_prefix_list
from pcluster.utils import yaml_load
from pcluster.validators.common import FailureLevel, ValidatorContext
from slurm_plugin.fleet_manager import FleetManagerFactory

# The validators that bear on sizing and launching. The others are about images, storage, IAM and the like.
SIZING_VALIDATORS = (
    *("Instances", "Efa", "CustomSlurm", "SchedulableMemory", "ComputeResourceSize", "Name", "DuplicateName"),
    *("MaxCount", "QueueSubnets", "SingleInstanceTypeSubnet", "MultiAzPlacementGroup", "CapacityType"),
    *("InstanceArchitectureCompatibility", "HeadNodeMemorySize", "PlacementGroupNaming"),
)
TYPES = {"String": "text", "Integer": "whole", "Float": "number", "Boolean": "flag", "Dict": "mapping", "Raw": "any"}
EC2_CAPACITY_TYPES = {"ONDEMAND": "on-demand", "SPOT": "spot", "CAPACITY_BLOCK": "capacity-block"}


def launch(case):
    """The daemon's request. Its fleet config is made from the queue as the real schema completes it."""
    schema = SlurmQueueSchema()
    queue = schema.dump(schema.load(case["queue"]))
    [resource] = queue["ComputeResources"]
    fleet = {"CapacityType": EC2_CAPACITY_TYPES[queue["CapacityType"]], "Api": "run-instances"}
    if resource.get("Instances"):
        fleet |= {"Api": "create-fleet", "Instances": resource["Instances"], "Networking": queue["Networking"]}
        fleet |= {"AllocationStrategy": queue.get("AllocationStrategy"), "MaxPrice": resource.get("SpotPrice")}
    names = queue["Name"], resource["Name"]
    manager = FleetManagerFactory.get_manager(
        "cluster", "us-east-1", None, {names[0]: {names[1]: fleet}}, *names, case["all_or_nothing"], {}, {}
    )
    return manager._evaluate_launch_params(case["count"])


def figures(name):
    info = AWSApi.instance().ec2.get_instance_type_info(name)
    return [info.vcpus_count(), info.cores_count(), info.ec2memory_size_in_mib(), info.gpu_count()]


def refusals(config):
    """The names of the sizing validators that give an error, or "schema"."""
    try:
        cluster = ClusterSchema(cluster_name="cluster").load(config)
    except ValidationError:
        return ["schema"]
    refused = set()
    for resource in _tree(cluster):
        resource._validators.clear()
        resource._register_validators(ValidatorContext())
        for validator, arguments in resource._validators:
            if validator.__name__.startswith(SIZING_VALIDATORS):
                failures = validator().execute(**arguments)
                refused |= {validator.__name__ for failure in failures if failure.level == FailureLevel.ERROR}
    return sorted(refused)


def loads(text):
    """Whether the schema takes a config's text."""
    try:
        ClusterSchema(cluster_name="cluster").load(yaml_load(text))
    except Exception:  # some misshapen sections crash it
        return False
    return True


def schema(_):
    """By section, what each key takes."""
    sections = {}
    _section(ClusterSchema(cluster_name="cluster"), sections)
    return sections


def _section(real, sections):
    name = type(real).__name__.partition("Schema")[0]
    keys = {each.data_key: _field(each, sections) for each in real.fields.values()}
    try:
        real.load({}, many=False)
    except TypeError as error:  # the schema lets a key be absent that the class behind it needs
        for attribute in re.findall(r"'(\w+)'", str(error)):
            keys[real.fields[attribute].data_key]["required"] = True
    except ValidationError:
        pass
    while sections.setdefault(name, keys) != keys:  # two classes are named ImdsSchema
        name = f"Other{name}"
    return name


def _field(real, sections):
    found = {"required": True} if real.required else {}
    if isinstance(real, fields.Nested):
        kind = "action" if isinstance(real, OneOrManyCustomActionField) else "section"
        inner = {"type": kind, "name": _section(real.schema, sections)}
        found |= {"type": "list", "of": inner} if real.many else inner
    elif isinstance(real, fields.List):
        found |= {"type": "list", "of": _field(real.inner, sections)}
    else:
        found["type"] = TYPES[type(real).__name__]
    for rule in (inner for each in real.validators for inner in getattr(each, "validators", [each])):
        if isinstance(rule, validate.OneOf):
            found["choices"] = list(rule.choices)
        elif isinstance(rule, validate.Regexp):
            found["pattern"] = rule.regex.pattern
        elif rule is is_cidr_or_prefix_list:
            found["pattern"] = f"{ALLOWED_VALUES['cidr']}|{ALLOWED_VALUES['prefix-list']}"
        else:
            equal = getattr(rule, "equal", None)
            bounds = {"least": equal or rule.min, "most": equal or rule.max}
            found |= {key: value for key, value in bounds.items() if value is not None}
    return found


def _tree(resource: Resource):
    yield resource
    for nested in resource._nested_resources():
        yield from _tree(nested)


def _aws(records):
    aws = mock.MagicMock()
    aws.ec2.get_instance_type_info = lambda name: InstanceTypeInfo(copy.deepcopy(records[name]))
    aws.ec2.get_supported_architectures = lambda name: InstanceTypeInfo(records[name]).supported_architecture()
    aws.ec2.get_subnet_avail_zone = lambda subnet: f"zone-of-{subnet}"
    aws.ec2.get_subnets_az_mapping = lambda subnets: {subnet: f"zone-of-{subnet}" for subnet in subnets}
    aws.ec2.get_instance_type_and_reservation_type_from_capacity_reservation.return_value = (None, None)
    return aws


if __name__ == "__main__":
    logging.disable()
    request = json.load(sys.stdin)
    task = {"launch": launch, "figures": figures, "refusals": refusals, "schema": schema, "loads": loads}[
        request["task"]
    ]
    with mock.patch.object(AWSApi, "instance", return_value=_aws(request["instance_types"])):
        json.dump([task(case) for case in request["cases"]], sys.stdout)
