"""Capacity reservations and capacity blocks, as EC2 describes them. Sizes are in instances."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from planner.sizing.facts import ULTRASERVER_SIZES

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


@dataclass(frozen=True)
class Block:
    """A capacity block with all that is known of it. An ordinary reservation is one with no id or status."""

    capacity_block_id: str
    capacity_reservation_ids: tuple[str, ...]
    status: CapacityBlockStatus | None
    reservations: tuple[CapacityReservation, ...]  # those of its reservations that were described
    assumed_type: str = ""  # a status does not say what its instances are
    mismatched: bool = False  # of another type, kind, zone or platform than what is to run in it

    @property
    def instance_type(self) -> str:
        return next((one.instance_type for one in self.reservations if one.instance_type), self.assumed_type)

    @property
    def shares(self) -> tuple[ReservationShare, ...]:
        return self.status.reservations if self.status else ()

    @property
    def interconnect(self) -> str:
        return self.status.interconnect if self.status else ""

    @property
    def allowed_sizes(self) -> tuple[int, ...]:
        """Empty unless it is an UltraServer."""
        return ultraserver_sizes(self.instance_type)

    @property
    def size(self) -> int | None:
        if self.status and self.status.total is not None:
            return self.status.total
        return _total(share.total for share in self.shares) or _total(one.size for one in self.reservations)

    @property
    def unavailable(self) -> int:
        return (self.status.unavailable or 0) if self.status else 0

    @property
    def healthy(self) -> int | None:
        """In use or not. None without a status."""
        return None if self.status is None or self.size is None else max(0, self.size - self.unavailable)

    @property
    def in_use(self) -> int:
        if self.shares:
            used = sum(share.in_use or 0 for share in self.shares)
        else:
            active = (one for one in self.reservations if one.state == "active")
            counts = ((one.total_instances or 0, one.available_instances) for one in active)
            used = sum(max(0, total - available) for total, available in counts if available is not None)
        return used if self.healthy is None else min(used, self.healthy)

    def reserved(self, capacity_reservation_id: str) -> int | None:
        """The size of one of its reservations."""
        sizes = [one.size for one in self.reservations if one.capacity_reservation_id == capacity_reservation_id]
        sizes += [share.total for share in self.shares if share.capacity_reservation_id == capacity_reservation_id]
        return next((size for size in sizes if size is not None), self.size)

    @property
    def label(self) -> str:
        """Both kinds of id, to open a sentence."""
        ids = self.capacity_reservation_ids
        reservations = f"reservation{'s' if len(ids) > 1 else ''} {', '.join(ids)}"
        if not self.capacity_block_id:
            return f"Capacity {reservations}"
        return f"Capacity block {self.capacity_block_id}" + (f" ({reservations})" if ids else "")


def ultraserver_sizes(instance_type: str) -> tuple[int, ...]:
    return ULTRASERVER_SIZES.get(instance_type.partition(".")[0], ())


def _total(parts: Iterable[int | None]) -> int | None:
    known = [part for part in parts if part is not None]
    return sum(known) if known else None


def blocks_of(reservations: Iterable[CapacityReservation], statuses: Iterable[CapacityBlockStatus]) -> list[Block]:
    """Joins the two through each status's whole list of reservations. Of a repeated record, the last counts."""
    described = {one.capacity_reservation_id: one for one in reservations}
    by_block = {status.capacity_block_id: status for status in statuses}
    members = {
        block_id: dict.fromkeys(share.capacity_reservation_id for share in status.reservations)
        for block_id, status in by_block.items()
    }
    placed = {reservation_id for ids in members.values() for reservation_id in ids}
    single = []
    for reservation_id, reservation in described.items():
        if reservation_id in placed:
            continue
        if reservation.capacity_block_id:
            members.setdefault(reservation.capacity_block_id, {})[reservation_id] = None
        else:
            single.append(Block("", (reservation_id,), None, (reservation,)))
    joined = [
        Block(block_id, tuple(ids), by_block.get(block_id), tuple(described[one] for one in ids if one in described))
        for block_id, ids in members.items()
    ]
    return joined + single
