"""Runs in ParallelCluster's environment. AWS is replaced by a mock that knows only instance types and subnets."""

import copy
import json
import logging
import sys
from unittest import mock

from marshmallow import ValidationError
from pcluster.aws.aws_api import AWSApi
from pcluster.aws.aws_resources import InstanceTypeInfo
from pcluster.config.common import Resource
from pcluster.schemas.cluster_schema import ClusterSchema, SlurmQueueSchema
from pcluster.validators.common import FailureLevel, ValidatorContext
from slurm_plugin.fleet_manager import FleetManagerFactory

# The validators that bear on sizing and launching. The others are about images, storage, IAM and the like.
SIZING_VALIDATORS = (
    *("Instances", "Efa", "CustomSlurm", "SchedulableMemory", "ComputeResourceSize", "Name", "DuplicateName"),
    *("MaxCount", "QueueSubnets", "SingleInstanceTypeSubnet", "MultiAzPlacementGroup", "CapacityType"),
    *("InstanceArchitectureCompatibility", "HeadNodeMemorySize", "PlacementGroupNaming"),
)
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
    task = {"launch": launch, "figures": figures, "refusals": refusals}[request["task"]]
    with mock.patch.object(AWSApi, "instance", return_value=_aws(request["instance_types"])):
        json.dump([task(case) for case in request["cases"]], sys.stdout)
