"""The nodes that reservations keep a job to, and keep it from. From job_test_resv in Slurm's source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from planner.sizing.findings import error, info, warning
from planner.sizing.slurm.accounting.identity import Identity
from planner.sizing.slurm.cluster.hosts import names_in
from planner.sizing.slurm.cluster.state import Reservation, SlurmState
from planner.sizing.slurm.request.job import Job, Stop
from planner.sizing.slurm.request.obstacles import Obstacle
from planner.sizing.wording import listed, quoted

A_YEAR = 365 * 24 * 60  # minutes: what Slurm takes a job with no time limit to last
_UNFOLLOWED_FLAGS = ("FLEX", "ANY_NODES")
_LISTED = 8
_NOT_CHECKED = "Its reservation was not checked."


@dataclass(frozen=True)
class Booking:
    within: frozenset[str] | None = None  # the nodes of the job's own reservation
    kept_from: Mapping[str, Reservation] = field(default_factory=dict)  # by node
    in_doubt: Mapping[str, Reservation] = field(default_factory=dict)  # by node: those that may or may not be kept
    obstacles: tuple[Obstacle, ...] = ()


def named_reservation(state: SlurmState, job: Job) -> Reservation | None:
    return next((each for each in state.reservations or () if each.name == job.reservation), None)


def booking_of(state: SlurmState, job: Job, who: Identity, minutes: int) -> Booking:
    """`minutes` is the longest that the job may run."""
    own = named_reservation(state, job)
    kept: dict[str, Reservation] = {}
    in_doubt: dict[str, Reservation] = {}
    for other in state.reservations or ():
        outranked = own and ("MAINT" in own.flags or ("OVERLAP" in own.flags and "MAINT" not in other.flags))
        meets = _meets(other, state, minutes)
        is_drawn_in = "MAGNETIC" in other.flags and not own and _admits(other, who) is not False
        if other is own or outranked or (meets is False and not is_drawn_in):  # it draws a job in however far off it is
            continue
        is_certain = meets and other.whole_nodes and not is_drawn_in
        (kept if is_certain else in_doubt).update(dict.fromkeys(names_in(other.nodes), other))
    if not job.reservation:
        return Booking(None, kept, in_doubt)
    within = frozenset(names_in(own.nodes)) if own and not set(own.flags) & set(_UNFOLLOWED_FLAGS) else None
    return Booking(within, kept, in_doubt, _own_obstacles(state, job, who, own))


def _meets(reservation: Reservation, state: SlurmState, minutes: int) -> bool | None:
    """Whether it overlaps the job's time. None where the controller's clock is not known."""
    if reservation.is_active or state.now is None:
        return reservation.is_active or None
    return reservation.start - state.now < timedelta(minutes=min(minutes, A_YEAR)) and reservation.end > state.now


def _admits(reservation: Reservation, who: Identity) -> bool | None:
    verdicts = [
        _listed(reservation.users, [who.user]),
        _listed(reservation.accounts, who.accounts),
        _listed(reservation.qos, [who.qos_name]),
        _listed(reservation.allowed_partitions, [who.partition]),
        _listed(reservation.groups, [""] if who.groups is None else list(who.groups)),
    ]
    if verdicts[1] is False and not who.is_tree_known and not who.above:
        verdicts[1] = None if reservation.accounts[0][0] != "-" else False  # it may be a child of one of those
    return False if False in verdicts else None if None in verdicts else True


def _listed(entries: tuple[str, ...], names: list[str]) -> bool | None:
    if not entries or not any(names):
        return None if entries else True
    allowed = {entry for entry in entries if entry[0] != "-"}
    return not any(f"-{name}" in entries for name in names) and (not allowed or bool(allowed & set(names)))


def _own_obstacles(state: SlurmState, job: Job, who: Identity, own: Reservation | None) -> tuple[Obstacle, ...]:
    line, name = job.line("reservation"), quoted(job.reservation)
    if state.reservations is None:
        message, fix = f"Nothing is known of the reservation {name}.", "Add the output of `scontrol show reservation`."
        return (Obstacle("nodes", "unknown", warning("slurm_reservation_unchecked", message, fix, line=line)),)
    if own is None:
        others = [each.name for each in state.reservations if _admits(each, who) is not False][:_LISTED]
        fix = f"Use {listed(others, 'or')}, or remove the option." if others else "Remove the option."
        message = f"sbatch refuses this: there is no reservation {name}."
        raise Stop(error("slurm_reservation_invalid", message, fix, line=line))
    lists = {"user": own.users, "account": own.accounts, "group": own.groups, "QOS": own.qos}
    lists["partition"] = own.allowed_partitions
    whom = listed([f"the {kind} {name}" for kind, names in lists.items() for name in names][:_LISTED])
    admits, found = _admits(own, who), []
    if admits is False:
        message = f"sbatch refuses this: the reservation {name} is for {whom}."
        raise Stop(error("slurm_reservation_invalid", message, "Remove the option, or ask to be added.", line=line))
    if admits is None:
        message = f"The reservation {name} is for {whom}, which was not checked."
        finding = info("slurm_access_unchecked", message, "Give user, with sacctmgr's and `id`'s output.", line=line)
        found.append(Obstacle("accepted", "unchecked", finding, lead=_NOT_CHECKED))
    unfollowed = [f"Flags={flag}" for flag in own.flags if flag in _UNFOLLOWED_FLAGS]
    unfollowed += ["only some cores"] * (not own.whole_nodes)
    if unfollowed:
        message = f"The reservation {name} has {listed(unfollowed)}, which Nodefit does not follow."
        finding = warning("slurm_setting_unmodelled", message, "Try the job there with sbatch --test-only.", line=line)
        found.append(Obstacle("nodes", "unknown", finding))
    elif not own.is_active:
        message = f"The reservation {name} starts on {own.start:%Y-%m-%d at %H:%M}."
        finding = warning("slurm_reservation_waits", message, "Wait, or remove the option.", line=line)
        found.append(Obstacle("nodes", "waits", finding, "Reservation", "Waits for its reservation to start."))
    return tuple(found)
