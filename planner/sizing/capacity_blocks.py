"""Capacity reservations and capacity blocks, as EC2 describes them. Sizes are in instances."""

from dataclasses import dataclass
from datetime import datetime

RESERVATION_PREFIX = "cr-"  # what users name. A block's id is another thing, and opaque.


@dataclass(frozen=True)
class CapacityReservation:
    """One record of DescribeCapacityReservations. Text that EC2 left out is empty."""

    capacity_reservation_id: str
    capacity_block_id: str = ""
    reservation_type: str = ""  # "default" or "capacity-block"
    instance_type: str = ""
    platform: str = ""
    zone_name: str = ""
    zone_id: str = ""
    state: str = ""
    total_instances: int | None = None
    available_instances: int | None = None  # not launched yet
    requested_instances: int = 0  # until a block starts, its total is 0 and only a tag has its size
    start: datetime | None = None
    end: datetime | None = None
    launch_status: str = ""  # "launchable" or "unlaunchable"; UltraServers only

    @property
    def size(self) -> int | None:
        return max(self.total_instances or 0, self.requested_instances) or self.total_instances

    @property
    def is_block(self) -> bool:
        return self.reservation_type == "capacity-block" or bool(self.capacity_block_id)


@dataclass(frozen=True)
class ReservationShare:
    """One reservation's part of a block. EC2 calls `in_use` unavailable, though nothing is wrong with it."""

    capacity_reservation_id: str
    total: int | None = None
    available: int | None = None
    in_use: int | None = None


@dataclass(frozen=True)
class CapacityBlockStatus:
    """One record of DescribeCapacityBlockStatus."""

    capacity_block_id: str
    interconnect: str = ""  # "ok", "impaired" or "insufficient-data"
    total: int | None = None
    available: int | None = None
    unavailable: int | None = None  # failed a system status check
    reservations: tuple[ReservationShare, ...] = ()
