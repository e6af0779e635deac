"""What keeps a compute resource's nodes from launching, or from launching as its author expects."""

from collections.abc import Collection, Iterator
from decimal import Decimal

from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.fleet.grid import LaunchGrid
from planner.sizing.fleet.launch import MAX_BATCH, PRIORITY_STRATEGY, SUITED_STRATEGIES, Launch
from planner.sizing.wording import counted, listed, quoted

LEAST_SPOT_PRICE = Decimal("0.001")  # US dollars; EC2's API reference: MaxPrice must be more than this
MAX_NAMED = 20  # pairs that one message names; the grid marks them all


def launch_findings(launch: Launch, grid: LaunchGrid, catalogue: Catalogue, zones: Collection[str]) -> list[Finding]:
    """`zones` are the ids of all those in the region."""
    return [
        *(finding for check in _CHECKS for finding in check(launch)),
        *_usage_classes(launch, catalogue),
        *_zones(launch, grid),
        *_offerings(launch, grid),
        *_spot_price(launch, grid),
        *_zone_ids(launch, grid, catalogue.status.region, zones),
    ]


def _some(pairs: list[str], last: str = "and") -> str:
    rest = [f"{len(pairs) - MAX_NAMED} more"] if len(pairs) > MAX_NAMED else []
    return listed([*pairs[:MAX_NAMED], *rest], last)


def _subnets(launch: Launch) -> Iterator[Finding]:
    queue = launch.queue
    line = queue.line("SubnetIds", "Networking")
    if not queue.subnet_ids:
        message = "Networking.SubnetIds is missing or empty, so there is nowhere to launch."
        yield error(
            "subnets_missing", message, "Add Networking.SubnetIds to the queue, with at least one subnet.", line=line
        )
    elif len(queue.subnet_ids) > 1 and not launch.resource.flexible:
        message = f"InstanceType launches into one subnet, but the queue has {len(queue.subnet_ids)}."
        yield error("subnets_need_instances", message, "Write the type under Instances, or keep one subnet.", line=line)


def _strategy(launch: Launch) -> Iterator[Finding]:
    given, capacity_type = launch.queue.allocation_strategy, launch.queue.capacity_type
    suited, line = SUITED_STRATEGIES[capacity_type], launch.queue.line("AllocationStrategy")
    if given and not launch.resource.flexible:
        message = f"AllocationStrategy {given} has no effect on a compute resource with InstanceType."
        yield info("strategy_unused", message, "Write the types under Instances to use it.", line=line)
    elif given and given not in suited:
        sent = f"{launch.strategy} instead" if launch.strategy else "no strategy"
        message = (
            f"AllocationStrategy {given} does not suit {capacity_type} capacity. The request shown has {sent}, "
            "and no priorities."
        )
        fix = f"Use {listed(suited, 'or')}." if suited else "Remove AllocationStrategy."
        yield error("strategy_unsuited", message, fix, line=line)
    elif launch.prioritized and capacity_type == "spot":
        message = "With spot capacity, EC2 looks for spare capacity first and follows the priorities as best it can."
        yield info("priority_best_effort", message, line=line)


def _single_zone(launch: Launch) -> Iterator[Finding]:
    if not launch.queue.single_zone:
        return
    line = launch.queue.line("SingleAvailabilityZone", "Networking")
    if not launch.prioritized:
        used = launch.strategy or ("a capacity block" if launch.resource.flexible else "RunInstances")
        pairs = listed((f"{strategy} ({kind})" for kind, strategy in PRIORITY_STRATEGY.items()), "or")
        message = f"SingleAvailabilityZone is ignored with {used}."
        yield warning("single_zone_ignored", message, f"It needs Instances and the strategy {pairs}.", line=line)
    message = (
        "SingleAvailabilityZone was proposed for ParallelCluster but is not in 3.16, which refuses the key. "
        "It holds only if you send the request yourself."
    )
    yield warning("single_zone_not_in_parallelcluster", message, "In a cluster config, use one subnet.", line=line)


def _all_or_nothing(launch: Launch) -> Iterator[Finding]:
    if launch.batch == 1 or not launch.subnet_ids:
        return
    if launch.wants_all and launch.minimum is None:
        message = (
            "EC2 takes no minimum for several types in several subnets, so an all-or-nothing launch may start "
            f"only some of the {launch.batch} nodes."
        )
        fix = "Use one instance type or one subnet."
        yield warning("partial_launch_possible", message, fix, line=launch.resource.types_line)
    elif launch.static and launch.scaling_strategy == "all-or-nothing":
        yield info("static_launch_best_effort", "Static nodes launch as capacity allows, never all-or-nothing.")


def _count(launch: Launch) -> Iterator[Finding]:
    most = launch.resource.max_count
    if launch.count > max(1, most):
        message = f"{launch.count} nodes are asked for, but MaxCount lets ParallelCluster run only {most}."
        yield warning("count_above_max", message, "Raise MaxCount.", line=launch.resource.line("MaxCount"))
    if launch.count > MAX_BATCH:
        calls = -(-launch.count // MAX_BATCH)
        message = f"ParallelCluster asks for at most {MAX_BATCH} nodes at once, so this is the first of {calls} calls."
        yield warning("launch_in_batches", message, "Each call succeeds or fails by itself.")


def _reservation(launch: Launch) -> Iterator[Finding]:
    resource, is_block = launch.resource, launch.queue.capacity_type == "capacity-block"
    if is_block and not resource.capacity_reservation_id:
        message = "A capacity block needs the id of its reservation."
        fix = "Set CapacityReservationTarget.CapacityReservationId to the cr-… id."
        yield error("reservation_id_missing", message, fix, line=resource.line("CapacityReservationTarget"))
    if resource.flexible and (is_block or resource.capacity_reservation_id):
        message = "ParallelCluster launches into a reservation only with one type, written as InstanceType."
        yield error(
            "reservation_needs_one_type", message, "Replace Instances by InstanceType.", line=resource.types_line
        )
    if is_block and not resource.min_count == resource.max_count > 0:
        message = f"A capacity block needs MinCount = MaxCount > 0, not {resource.min_count} and {resource.max_count}."
        fix = "Set both to the number of reserved instances."
        yield error("capacity_block_counts", message, fix, line=resource.line("MinCount", "MaxCount"))


def _placement(launch: Launch) -> Iterator[Finding]:
    resource, group = launch.resource, launch.resource.placement_group
    line = resource.line("Networking", "Efa")
    if group.used and len(resource.instance_types) > 1:
        message = "A placement group with several instance types often runs out of capacity."
        yield warning("placement_group_several_types", message, "Use one type per compute resource.", line=line)
    if launch.queue.capacity_type == "capacity-block":
        if group.used:
            message = "A placement group can keep nodes out of a capacity block that still has room."
            yield warning("placement_group_with_block", message, "Remove the placement group.", line=line)
    elif resource.efa and not group.used and len(launch.queue.subnet_ids) < 2:
        fix = "Set Networking.PlacementGroup.Enabled to true, unless a reservation brings its own group."
        if group.enabled is None:
            message = "With EFA, ParallelCluster requires Networking.PlacementGroup.Enabled to be set, true or false."
            yield warning("placement_group_unset", message, fix, line=line)
        else:
            yield warning("placement_group_off", "EFA is slower without a placement group.", fix, line=line)


def _usage_classes(launch: Launch, catalogue: Catalogue) -> Iterator[Finding]:
    kind, hardware = launch.queue.capacity_type, (catalogue.types[name] for name in launch.resource.instance_types)
    if unsupported := [one for one in hardware if one.usage_classes and kind not in one.usage_classes]:
        names = listed(f"{one.name} (only {listed(one.usage_classes, 'or')})" for one in unsupported)
        message = f"EC2 sells no {kind} capacity of {names}."
        yield error(
            "capacity_type_unsupported", message, "Change CapacityType or the type.", line=launch.resource.types_line
        )


def _zones(launch: Launch, grid: LaunchGrid) -> Iterator[Finding]:
    line = launch.queue.line("SubnetIds", "Networking")
    zones: dict[str, list[str]] = {}
    for subnet in grid.subnets:  # a subnet of unknown zone has one to itself, as ParallelCluster requires
        zones.setdefault(subnet.zone or subnet.subnet_id, []).append(subnet.subnet_id)
    if shared := [f"{listed(map(quoted, ids))} are in {zone}" for zone, ids in zones.items() if len(ids) > 1]:
        message = f"Each subnet of a queue must be in a zone of its own, but {'; '.join(shared)}."
        yield error("subnets_share_zone", message, "Keep one subnet per zone.", line=line)
    if len(zones) < 2:
        return
    fix = "Give the queue one subnet. ParallelCluster refuses more."
    if launch.resource.efa:
        yield warning(
            "efa_across_zones", f"EFA does not work across zones, and the subnets span {len(zones)}.", fix, line=line
        )
    if launch.resource.placement_group.used:
        message = f"A placement group lies in one zone, and the subnets span {len(zones)}."
        yield warning("placement_group_across_zones", message, fix, line=line)


def _offerings(launch: Launch, grid: LaunchGrid) -> Iterator[Finding]:
    """A type that the whole region lacks already has the catalogue's warning."""
    zones = {subnet.subnet_id: subnet.zone_id for subnet in grid.subnets if subnet.zone_id}
    pairs, line = grid.pairs, launch.resource.types_line
    absent = [
        f"{name} in {cell.subnet_id} ({zones[cell.subnet_id]})"
        for name, cell in pairs
        if cell.offered is False and cell.subnet_id in zones
    ]
    if absent and len(absent) == len(pairs):
        message = f"No node can launch: EC2 does not offer {_some(absent, 'or')}."
        yield error("nothing_offered", message, "Use a subnet in a zone that has the type.", line=line)
    elif absent:
        left = sum(cell.offered is not False for _, cell in pairs)
        message = f"EC2 does not offer {_some(absent, 'or')}. That leaves {counted(left, 'pair')}."
        yield warning("pair_not_offered", message, "Choose subnets in zones that have the types.", line=line)


def _spot_price(launch: Launch, grid: LaunchGrid) -> Iterator[Finding]:
    most, line = launch.resource.spot_price, launch.resource.line("SpotPrice")
    if not most:
        return
    if launch.queue.capacity_type != "spot":
        message = f"SpotPrice is ignored with {launch.queue.capacity_type} capacity."
        yield info("spot_price_ignored", message, "Set CapacityType to SPOT, or remove it.", line=line)
        return
    if most <= LEAST_SPOT_PRICE:
        message = f"EC2 refuses a maximum price of ${most:f}."
        yield error(
            "spot_price_invalid", message, f"Give more than {LEAST_SPOT_PRICE}, or remove SpotPrice.", line=line
        )
    elif dear := [f"{name} in {c.subnet_id} (${c.price:.4f})" for name, c in grid.pairs if c.price and c.price > most]:
        message = (
            f"SpotPrice, ${most:f}, is below the last known price of {_some(dear)}. No node launches at a higher price."
        )
        yield warning("spot_price_too_low", message, "Raise it, or remove it to pay the going price.", line=line)
    if not launch.resource.flexible:
        message = "With RunInstances, the spot market and SpotPrice are in the launch template, not in the request."
        yield info("spot_price_in_template", message, line=line)


def _zone_ids(launch: Launch, grid: LaunchGrid, region: str, zones: Collection[str]) -> Iterator[Finding]:
    subnets, line = grid.subnets, launch.queue.line("SubnetIds", "Networking")
    if unknown := [quoted(subnet.subnet_id) for subnet in subnets if not subnet.zone_id]:
        message = f"No zone id is known for {listed(unknown)}, so what EC2 offers there is not checked."
        if any(subnet.zone_name and not subnet.zone_id for subnet in subnets):
            message += " A zone's name means a different zone in each account."
        example = min(zones, default="use1-az1")
        fix = f"Map each subnet to a zone id such as {example}, or sign in to use those of the last refresh."
        yield info("subnet_zone_unknown", message, fix, line=line)
    if foreign := [quoted(one.zone_id) for one in subnets if one.zone_id and zones and one.zone_id not in zones]:
        message = f"{region} has no zone {listed(foreign, 'or')}."
        fix = f"Choose the right region, or one of {listed(sorted(zones), 'or')}."
        yield warning("zone_not_in_region", message, fix, line=line)


_CHECKS = (_subnets, _strategy, _single_zone, _all_or_nothing, _count, _reservation, _placement)
