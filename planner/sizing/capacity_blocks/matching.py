"""The reservation ids that users name, and whether what they configured agrees with each reservation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from planner.sizing.capacity_blocks.blocks import RESERVATION_PREFIX, Block
from planner.sizing.findings import Finding, error, warning
from planner.sizing.fleet.grid import LaunchSubnet
from planner.sizing.slurm.parallelcluster.config import Queue
from planner.sizing.wording import counted, listed, quoted

_LOOK_UP = "`aws ec2 describe-capacity-reservations` lists each CapacityReservationId with its CapacityBlockId."


@dataclass(frozen=True)
class BlockIndex:
    blocks: Sequence[Block] = ()

    @cached_property
    def by_reservation_id(self) -> dict[str, Block]:
        return {one: block for block in self.blocks for one in block.capacity_reservation_ids}

    @cached_property
    def by_block_id(self) -> dict[str, Block]:
        return {block.capacity_block_id: block for block in self.blocks if block.capacity_block_id}


def wrong_kind(index: BlockIndex, given: str) -> Finding | None:
    """Set when `given`, which matches no reservation, is not even a reservation's kind of id."""
    if block := index.by_block_id.get(given):
        message = f"{given} is a capacity block id. A capacity reservation id (cr-…) is needed."
        ids = block.capacity_reservation_ids
        return error("reservation_id_wrong_kind", message, f"Use {listed(ids, 'or')}." if ids else _LOOK_UP)
    if not given.startswith(RESERVATION_PREFIX):
        message = (
            f"{quoted(given)} is not a capacity reservation id. One that starts with cr- is needed, not a block id."
        )
        return error("reservation_id_wrong_kind", message, _LOOK_UP)
    return None


def unknown_reservation(given: str, source: str) -> Finding:
    message = f"There is no capacity reservation {quoted(given)} in {source}."
    fix = "Check the id and the region. A block that has not started has a reservation record, but no status."
    return error("reservation_unknown", message, fix)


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
        kind, right = (
            ("a capacity block", "CAPACITY_BLOCK") if reservation.is_block else ("no capacity block", "ONDEMAND")
        )
        message = f"{block.label} is {kind}, but the queue asks for {queue.capacity_type} capacity."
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
