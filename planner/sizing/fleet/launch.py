"""The EC2 request with which ParallelCluster launches a compute resource's nodes."""

from dataclasses import dataclass
from typing import Any, Literal

from planner.sizing.slurm.parallelcluster.config import CapacityType, ComputeResource, Queue, ScalingStrategy
from planner.sizing.slurm.parallelcluster.nodes import conf_word
from planner.sizing.wording import counted

Operation = Literal["CreateFleet", "RunInstances"]

MAX_BATCH = 500  # instances in one call: aws-parallelcluster-node's launch_max_batch_size
DEFAULT_CLUSTER_NAME = "cluster"
DEFAULT_STRATEGY = "lowest-price"
SUITED_STRATEGIES: dict[CapacityType, tuple[str, ...]] = {
    "on-demand": (DEFAULT_STRATEGY, "prioritized"),
    "spot": (DEFAULT_STRATEGY, "capacity-optimized", "price-capacity-optimized", "capacity-optimized-prioritized"),
    "capacity-block": (),
}
PRIORITY_STRATEGY: dict[CapacityType, str] = {"on-demand": "prioritized", "spot": "capacity-optimized-prioritized"}
# EC2 also has "diversified", which ParallelCluster allows with no capacity type.
STRATEGIES = (*SUITED_STRATEGIES["spot"], "prioritized", "diversified")


@dataclass(frozen=True)
class Launch:
    """`count` nodes of one compute resource, asked for at once."""

    queue: Queue
    resource: ComputeResource
    count: int
    scaling_strategy: ScalingStrategy = "all-or-nothing"
    cluster_name: str = DEFAULT_CLUSTER_NAME

    @property
    def operation(self) -> Operation:
        return "CreateFleet" if self.resource.flexible else "RunInstances"

    @property
    def strategy(self) -> str:
        """What is sent. EC2 would refuse a strategy that does not suit, so the default replaces it."""
        suited = SUITED_STRATEGIES[self.queue.capacity_type]
        if not suited or not self.resource.flexible:
            return ""
        return self.queue.allocation_strategy if self.queue.allocation_strategy in suited else DEFAULT_STRATEGY

    @property
    def prioritized(self) -> bool:
        return self.strategy == PRIORITY_STRATEGY.get(self.queue.capacity_type)

    @property
    def subnet_ids(self) -> tuple[str, ...]:
        """RunInstances takes its one subnet from the launch template."""
        return self.queue.subnet_ids if self.resource.flexible else self.queue.subnet_ids[:1]

    @property
    def single_type(self) -> bool:
        return len(self.resource.instance_types) == 1

    @property
    def single_zone(self) -> bool:
        return len(self.subnet_ids) == 1 or (self.queue.single_zone and self.prioritized)

    @property
    def batch(self) -> int:
        return min(self.count, MAX_BATCH)

    @property
    def static(self) -> bool:
        """Where a compute resource has both kinds of node, the launch is that of dynamic ones."""
        return self.resource.static_count > 0 and not self.resource.dynamic_count

    @property
    def wants_all(self) -> bool:
        return self.scaling_strategy == "all-or-nothing" and not self.static

    @property
    def minimum(self) -> int | None:
        """The fewest instances that the call accepts. EC2 takes no minimum for several types in several zones."""
        if not (self.single_type or self.single_zone):
            return None
        return self.batch if self.wants_all else 1

    def priority(self, type_index: int, subnet_index: int) -> int | None:
        """0 is tried first, and the type outranks the subnet."""
        return type_index * len(self.subnet_ids) + subnet_index if self.prioritized else None


def default_count(resource: ComputeResource) -> int:
    """The largest call that the compute resource can cause."""
    return min(resource.dynamic_count or resource.static_count or 1, MAX_BATCH)


def launch_request(launch: Launch) -> dict[str, Any]:
    """The parameters of `launch.operation`."""
    names = (launch.cluster_name, launch.queue.name, launch.resource.name)
    template = {"LaunchTemplateName": conf_word("-".join(names)), "Version": "$Latest"}
    if launch.operation == "RunInstances":
        return {"LaunchTemplate": template, "MinCount": launch.minimum, "MaxCount": launch.batch}
    capacity_type = launch.queue.capacity_type
    return {
        "Type": "instant",
        "TargetCapacitySpecification": {
            "TotalTargetCapacity": launch.batch,
            "DefaultTargetCapacityType": capacity_type,
        },
        "SpotOptions" if capacity_type == "spot" else "OnDemandOptions": _options(launch),
        "LaunchTemplateConfigs": [{"LaunchTemplateSpecification": template, "Overrides": _overrides(launch)}],
    }


def _options(launch: Launch) -> dict[str, Any]:
    options: dict[str, Any] = {"SingleInstanceType": launch.single_type, "SingleAvailabilityZone": launch.single_zone}
    if launch.strategy:
        options["AllocationStrategy"] = launch.strategy
    if launch.minimum is not None:
        options["MinTargetCapacity"] = launch.minimum
    if launch.queue.capacity_type != "spot":
        options["CapacityReservationOptions"] = {"UsageStrategy": "use-capacity-reservations-first"}
    return options


def _overrides(launch: Launch) -> list[dict[str, Any]]:
    overrides = []
    for type_index, instance_type in enumerate(launch.resource.instance_types):
        for subnet_index, subnet_id in enumerate(launch.subnet_ids):
            override: dict[str, Any] = {"InstanceType": instance_type, "SubnetId": subnet_id}
            if launch.queue.capacity_type == "spot" and launch.resource.spot_price:
                override["MaxPrice"] = str(float(launch.resource.spot_price))  # as ParallelCluster spells it: "2.0"
            if (priority := launch.priority(type_index, subnet_index)) is not None:
                override["Priority"] = float(priority)
            overrides.append(override)
    return overrides


_ORDERS = {
    "lowest-price": "cheapest first",
    "prioritized": "in the order listed",
    "capacity-optimized": "most spare capacity first",
    "price-capacity-optimized": "the cheapest of those with most spare capacity",
    "capacity-optimized-prioritized": "most spare capacity first, then in the order listed",
}


def order_text(launch: Launch) -> str:
    pairs = len(launch.resource.instance_types) * len(launch.subnet_ids)
    sentence = f"{launch.operation} asks for {counted(launch.batch, f'{launch.queue.capacity_type} node')}"
    if pairs > 1:
        sentence += f" from {pairs} pairs of type and subnet"
        sentence += f", {_ORDERS[launch.strategy]}" if launch.strategy else ""
    if launch.single_zone and len(launch.subnet_ids) > 1:
        sentence += ", in one zone"
    if launch.batch > 1:
        sentence += ", and takes all or none" if launch.minimum == launch.batch else ", and takes what there is"
    return f"{sentence}."
