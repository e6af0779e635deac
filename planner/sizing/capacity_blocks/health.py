"""Whether a capacity block can take nodes now, and whether a job fits in one NVLink domain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from planner.sizing.capacity_blocks.blocks import Block, CapacityReservation
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.wording import counted, listed

Health = Literal["healthy", "busy", "degraded", "impaired", "unknown", "upcoming", "ended", "rejected"]

UPCOMING_STATES = ("scheduled", "payment-pending", "assessing", "delayed", "pending")
ENDED_STATES = ("expired", "cancelled", "cancelling", "failed", "payment-failed", "unsupported", "unavailable")
ENDING_SOON = timedelta(hours=24)
_MAY_SPLIT = "In a cluster that also has smaller blocks, Slurm may split the job when that block is busy."
_MISMATCHES = tuple(f"reservation_{what}_mismatch" for what in ("type", "kind", "zone", "platform"))
_USABLE = ("healthy", "busy", "degraded")


@dataclass(frozen=True)
class DomainFit:
    """Whether a job of `nodes` nodes fits in the healthy instances of one UltraServer."""

    nodes: int
    fits_one_domain: bool | None
    capacity_block_id: str | None  # the smallest that has room
    most_healthy: int  # instances in the largest usable domain


def _moment(value: datetime) -> str:
    return f"{value:%Y-%m-%d %H:%M} UTC"


def _ended(reservation: CapacityReservation, now: datetime) -> bool:
    return reservation.state in ENDED_STATES or bool(reservation.end and reservation.end <= now)


def _upcoming(reservation: CapacityReservation, now: datetime) -> bool:
    waiting = reservation.state in UPCOMING_STATES or bool(reservation.start and reservation.start > now)
    return waiting and not _ended(reservation, now)


def _unlaunchable(block: Block) -> list[str]:
    return [one.capacity_reservation_id for one in block.reservations if one.launch_status == "unlaunchable"]


def marked(block: Block, findings: Iterable[Finding]) -> Block:
    """With what its findings say of whether it is the right one."""
    return replace(block, mismatched=any(each.code in _MISMATCHES for each in findings))


def health(block: Block, now: datetime) -> Health:
    state = _condition(block, now)
    is_refused = block.mismatched or has_invalid_size(block)
    return "rejected" if is_refused and state not in ("ended", "impaired") else state


def _condition(block: Block, now: datetime) -> Health:
    if any(_ended(one, now) for one in block.reservations):
        return "ended"
    if block.interconnect == "impaired":
        return "impaired"
    if any(_upcoming(one, now) for one in block.reservations):
        return "upcoming"
    if _unlaunchable(block):
        return "impaired"
    if block.unavailable:
        return "degraded"
    if block.interconnect not in ("ok", "") or (block.allowed_sizes and block.healthy is None):
        return "unknown"
    return "busy" if block.in_use else "healthy"


def block_findings(block: Block, now: datetime, needed: int | None = None) -> list[Finding]:
    """`needed` is how many of its instances must work; by default, all."""
    state = _condition(block, now)
    findings = [finding for one in block.reservations for finding in _window(block, one, now)]
    if state == "ended":
        return findings
    findings += _status(block, needed)
    if state != "upcoming":
        findings += _in_service(block)
    return findings


def _window(block: Block, reservation: CapacityReservation, now: datetime) -> Iterator[Finding]:
    label, start, end = f"Reservation {reservation.capacity_reservation_id}", reservation.start, reservation.end
    if block.capacity_block_id:
        label += f" of capacity block {block.capacity_block_id}"
    if _ended(reservation, now):
        cause = f"ended on {_moment(end)}" if end and end <= now else f"is {reservation.state}"
        yield error("capacity_block_ended", f"{label} {cause}.", "Buy a new one, and name its reservation id.")
    elif _upcoming(reservation, now):
        message = f"{label} is not active yet ({reservation.state or 'scheduled'}), so its health cannot be checked."
        if start:
            message += f" It {'starts' if start > now else 'was due to start'} on {_moment(start)}."
        yield warning(
            "capacity_block_not_active", message, "No node launches before then. Check again with fresh data."
        )
    elif end and end - now < ENDING_SOON:
        message = f"{label} ends on {_moment(end)}, and a block's instances are terminated shortly before."
        yield warning("capacity_block_ending", message, "Save your work, or extend it.")


def _status(block: Block, needed: int | None) -> Iterator[Finding]:
    if block.interconnect == "impaired":
        message = f"{block.label} has an impaired accelerator interconnect."
        yield error("interconnect_impaired", message, "Use another block, and report this one to AWS Support.")
    if not block.unavailable:
        return
    healthy = block.healthy
    message = f"{block.label} has {counted(block.unavailable, 'unavailable instance')}, after failed status checks."
    if healthy is not None:
        message += f" {healthy} of {block.size} are healthy."
    if needed is not None and healthy is not None and needed <= healthy:
        fix = f"That is enough for {counted(needed, 'node')}, though ParallelCluster's validator wants them all."
        yield warning("instances_unavailable", message, fix)
    else:
        yield error("instances_unavailable", message, "Plan for fewer nodes, or ask AWS Support to replace them.")


def _in_service(block: Block) -> Iterator[Finding]:
    if unlaunchable := _unlaunchable(block):
        message = f"{block.label}: EC2 marks {listed(unlaunchable)} as unlaunchable."
        yield error("reservation_unlaunchable", message, "Use another block, or ask AWS Support.")
    if block.allowed_sizes and block.healthy is None:
        message = f"{block.label} has no status with a TotalCapacity, so its size and health cannot be checked."
        fix = "Refresh the catalogue, or paste the output of `aws ec2 describe-capacity-block-status`."
        yield warning("block_status_missing", message, fix)
    elif block.interconnect not in ("ok", "impaired", ""):
        message = f"{block.label} has the interconnect status {block.interconnect}, so its health is not known."
        yield warning("interconnect_unknown", message, "Check again later. ParallelCluster accepts only ok.")
    elif block.status and not block.interconnect:
        yield info("interconnect_not_given", f"{block.label} has no InterconnectStatus. It is taken to be ok.")
    if block.in_use:
        message = f"{block.label} is busy: {counted(block.in_use, 'instance')} in use. That is no fault."
        fix = "ParallelCluster's validator calls an UltraServer in use unhealthy." if block.allowed_sizes else ""
        yield info("capacity_block_busy", message, fix)
    yield from _disagreements(block)


def _disagreements(block: Block) -> Iterator[Finding]:
    shares = {share.capacity_reservation_id: share.total for share in block.shares}
    for one in block.reservations:
        total = shares.get(one.capacity_reservation_id)
        if total is not None and one.size is not None and total != one.size:
            message = (
                f"Reservation {one.capacity_reservation_id} is for {counted(one.size, 'instance')}, but the status "
                f"of capacity block {block.capacity_block_id} gives it {total}."
            )
            yield warning(
                "block_records_disagree", message, "Fetch both again. The status is used for the block's size."
            )


def has_invalid_size(block: Block) -> bool:
    """Only a status is sure to count the whole block."""
    return bool(block.allowed_sizes) and block.healthy is not None and block.size not in block.allowed_sizes


def size_findings(blocks: Sequence[Block]) -> Iterator[Finding]:
    if offenders := [block for block in blocks if has_invalid_size(block)]:
        sizes = "; ".join(
            f"{b.capacity_block_id} (size: {b.size}, allowed: {list(b.allowed_sizes)})" for b in offenders
        )
        reservations = [one for block in offenders for one in block.capacity_reservation_ids]
        fix = "Use blocks of an allowed size" + (f" instead of {listed(reservations)}." if reservations else ".")
        yield error("block_size_invalid", f"The following capacity blocks have invalid block sizes: {sizes}.", fix)


def domains(blocks: Sequence[Block], now: datetime) -> list[Block]:
    """The UltraServers that belong in topology.conf."""
    sized = (block for block in blocks if block.size in block.allowed_sizes)
    return [block for block in sized if health(block, now) not in ("ended", "rejected")]


def domain_fit(blocks: Sequence[Block], nodes: int, now: datetime) -> tuple[DomainFit, Finding]:
    ultraservers = [block for block in blocks if block.allowed_sizes]
    usable = [block for block in ultraservers if health(block, now) in _USABLE]
    largest = max(usable, key=lambda block: block.healthy or 0, default=None)
    most = (largest.healthy or 0) if largest else 0
    job = f"A job of {counted(nodes, 'node')}"
    if roomy := [block for block in usable if (block.healthy or 0) >= nodes]:
        best = min(roomy, key=lambda block: block.healthy or 0)
        message = f"{job} fits in one NVLink domain. {best.label} has {counted(best.healthy or 0, 'healthy instance')}."
        mixed = any((block.size or 0) < nodes for block in ultraservers if health(block, now) != "rejected")
        fix = _MAY_SPLIT if mixed else ""
        return DomainFit(nodes, True, best.capacity_block_id, most), info("job_in_one_domain", message, fix)
    undecided = [block for block in ultraservers if health(block, now) in ("upcoming", "unknown")]
    if hopeful := [block for block in undecided if block.size is None or block.size - block.unavailable >= nodes]:
        message = f"{job} may fit in one NVLink domain. {hopeful[0].label} could hold it, but its health is not known."
        finding = warning("job_domain_unknown", message, "Check again with its status.")
        return DomainFit(nodes, None, None, most), finding
    if not ultraservers:
        message = f"{job} has no NVLink domain to fit in: none of these blocks is a known UltraServer."
        return DomainFit(nodes, None, None, 0), info("job_without_domain", message)
    room = f"{largest.label} has the most healthy instances, {most}." if largest else "No block is usable."
    fewer = f"Use at most {counted(most, 'node')}, or accept slower links between domains."
    fix = fewer if most else "Use another block."
    finding = error("job_spans_domains", f"{job} does not fit in one NVLink domain. {room}", fix)
    return DomainFit(nodes, False, None, most), finding
