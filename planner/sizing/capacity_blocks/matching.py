"""Whether what users configured agrees with each reservation."""

from collections.abc import Iterator, Sequence

from planner.sizing.capacity_blocks.blocks import Block
from planner.sizing.findings import Finding, error, warning
from planner.sizing.fleet.grid import LaunchSubnet
from planner.sizing.slurm.parallelcluster.config import Queue
from planner.sizing.wording import counted, listed, quoted


def type_findings(block: Block, instance_types: Sequence[str]) -> Iterator[Finding]:
    reserved = list(dict.fromkeys(one.instance_type for one in block.reservations if one.instance_type))
    if instance_types and not set(reserved) <= set(instance_types):
        message = f"{block.label} is for {listed(reserved)}, not {listed(instance_types, 'or')}."
        yield error("reservation_type_mismatch", message, "Use the reserved type, or name another reservation.")


def count_findings(label: str, reserved: int | None, nodes: int) -> Iterator[Finding]:
    if reserved is not None and nodes > reserved:
        message = f"{label} reserves {counted(reserved, 'instance')}, but {nodes} nodes are configured for it."
        yield error("reservation_too_small", message, f"Lower MaxCount to {reserved} in all.")
    elif reserved is not None and nodes < reserved:
        message = f"{label} reserves {counted(reserved, 'instance')}, but only {nodes} can be used by these nodes."
        yield warning("reservation_underused", message, f"Raise MaxCount to {reserved}, unless others use the rest.")


def queue_findings(block: Block, queue: Queue, subnet: LaunchSubnet | None, system: str) -> Iterator[Finding]:
    """`system` is the config's Image.Os."""
    if not block.reservations:
        return
    reservation, wants_block = block.reservations[0], queue.capacity_type == "capacity-block"
    if reservation.reservation_type and reservation.is_block != wants_block:
        kind, right = ("a", "CAPACITY_BLOCK") if reservation.is_block else ("no", "ONDEMAND")
        message = f"{block.label} is {kind} capacity block, but the queue asks for {queue.capacity_type} capacity."
        yield error("reservation_kind_mismatch", message, f"Set CapacityType to {right}.")
    zones = [(reservation.zone_id, subnet.zone_id), (reservation.zone_name, subnet.zone_name)] if subnet else []
    reserved, used = next((pair for pair in zones if all(pair)), ("", ""))
    if subnet and reserved != used:
        message = f"{block.label} is in {reserved}, but {quoted(subnet.subnet_id)} is in {used}."
        yield error("reservation_zone_mismatch", message, f"Use a subnet in {reserved}.")
    platform = "Red Hat Enterprise Linux" if system.startswith("rhel") else "Linux/UNIX"
    if system and reservation.platform and reservation.platform != platform:
        message = f"{block.label} is for {reservation.platform}, but {quoted(system)} needs {platform}."
        yield error("reservation_platform_mismatch", message, "Change Image.Os, or name another reservation.")
