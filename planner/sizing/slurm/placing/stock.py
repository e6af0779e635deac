"""The nodes of a partition that one job may have: as they are when idle, and as they are now."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

from planner.sizing.slurm.cluster.features import meets_constraint
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot, Stretch, Use
from planner.sizing.slurm.cluster.state import Topology
from planner.sizing.slurm.partition.reservations import Booking
from planner.sizing.slurm.placing.node_sets import NO_LEAF, NodeSet, idle_node_sets, room_of
from planner.sizing.slurm.placing.shares import takes_all_memory
from planner.sizing.slurm.request.demand import Demand

ASLEEP = 2**33  # added to the weight of a node that is powered down, so that every other comes first
PASSING = ("COMPLETING", "POWERING_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED", "BLOCKED")  # states that soon end
_DEFAULT_DEPTH = 4  # of OverSubscribe=YES and FORCE, in slurm.conf(5)


def oversubscription(partition: Partition) -> tuple[str, int]:
    """Its mode, and how many jobs may share a core."""
    mode, _, depth = partition.lowered.get("oversubscribe", "no").partition(":")
    return mode, 1 if mode not in ("yes", "force") else int(depth[:9]) if depth.isdecimal() else _DEFAULT_DEPTH


@dataclass(frozen=True)
class Stock:
    snapshot: SlurmSnapshot
    demand: Demand
    partition: Partition
    booking: Booking
    user: str

    @cached_property
    def topology(self) -> Topology | None:
        """Blocks bind only a job that could be given a node of one."""
        known = self.snapshot.topology_of(self.partition)
        return None if known and known.blocks and all(each.leaf == NO_LEAF for each in self.stretches) else known

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Those that its options allow, split wherever a name matters."""
        demand, booking, excluded = self.demand, self.booking, frozenset(self.demand.job.exclude)
        meets = cache(lambda group: meets_constraint(group, demand.job))
        suited = [each for each in self.snapshot.stretches(self.partition) if meets(each.group)]
        if not (excluded or demand.job.nodelist or booking.within is not None or booking.kept_from or booking.in_doubt):
            return suited

        def standing(name: str) -> tuple[bool, ...]:
            is_chosen = name in (demand.among or (name,)) and (booking.within is None or name in booking.within)
            marks = (name in each for each in (demand.required, booking.kept_from, booking.in_doubt))
            return is_chosen and name not in excluded, *marks

        parts = ((each, key, tuple(names)) for each in suited for key, names in groupby(each.names, standing))
        return [replace(each, names=own, first=self.snapshot.places[own[0]]) for each, key, own in parts if key[0]]

    @property
    def required(self) -> list[Stretch]:
        return [each for each in self.stretches if each.names[0] in self.demand.required]

    @cached_property
    def idle(self) -> list[NodeSet]:
        job = self.demand.job
        if self.snapshot.nodes or job.nodelist or job.exclude or self.topology:
            return self._node_sets(lambda _: Use())
        return [each for each in idle_node_sets(self.partition.groups, job) if meets_constraint(each.group, job)]

    def is_withheld(self, stretch: Stretch) -> bool:
        """Whether it stays out of the job's reach even once its jobs have ended."""
        is_reserved = "RESERVED" in stretch.use.flags and self.snapshot.state.reservations is None
        is_own_repair = self.booking.within is not None and "MAINTENANCE" in stretch.use.flags
        return (stretch.use.is_out and not is_own_repair) or is_reserved or stretch.names[0] in self.booking.kept_from

    def in_service(self, without: Container[str] = ()) -> list[NodeSet]:
        return self._node_sets(lambda each: None if self.is_withheld(each) or each.names[0] in without else Use())

    def doubt(self, stretch: Stretch) -> str:
        """Why it is not known whether the job can have what seems free there."""
        use, job = stretch.use, self.demand.job
        if use.gpus is None and job.wants_gpus:
            return "the output does not say how many GPUs are in use"
        if reservation := self.booking.in_doubt.get(stretch.names[0]):
            effect = "draw it in" if "MAGNETIC" in reservation.flags else "keep it away"
            return f"the reservation {reservation.name} may {effect}"
        if "PLANNED" in use.flags:
            return "the scheduler plans a waiting job"
        if use.owner:
            return "" if self.user else f"only {use.owner} may add jobs"
        if use.cpus and (self._asks_to_oversubscribe or not self._shared_with_rivals.isdisjoint(stretch.names)):
            return "OverSubscribe may keep it apart from the jobs that run"
        own = self.partition.lowered
        shuns = job.shuns_others or own.get("exclusiveuser") == "yes" or own.get("exclusive") == "user"
        return "it may not join another user's jobs" if shuns and use.cpus else ""

    @cached_property
    def _asks_to_oversubscribe(self) -> bool:
        mode, depth = oversubscription(self.partition)
        return self.demand.job.oversubscribe and mode == "yes" and depth > 1

    @cached_property
    def _shared_with_rivals(self) -> frozenset[str]:
        """Jobs that may oversubscribe and jobs that may not stay off each other's nodes (cons_tres, job_test.c)."""
        is_forced = oversubscription(self.partition)[0] == "force"
        others = (one for one in self.snapshot.cluster.partitions if one.name != self.partition.name)
        modes = ((one, *oversubscription(one)) for one in others)
        rivals = (one for one, mode, depth in modes if depth > 1 or is_forced != (mode == "force"))
        return frozenset(name for one in rivals for name in self.snapshot.names_of(one))

    def now(self, hopeful: bool) -> list[NodeSet]:
        """With every doubt settled for the job if `hopeful`, or else against it."""
        needs_idle, needs_memory = self.demand.whole_node, takes_all_memory(self.demand)

        def use_of(stretch: Stretch) -> Use | None:
            use = stretch.use
            is_taken = (needs_idle and use.cpus) or (needs_memory and use.memory) or set(use.flags) & set(PASSING)
            is_anothers = use.owner and self.user and use.owner != self.user
            is_out = self.is_withheld(stretch) or is_taken or is_anothers or (not hopeful and self.doubt(stretch))
            return None if is_out else use

        return self._node_sets(use_of)

    def _node_sets(self, use_of: Callable[[Stretch], Use | None]) -> list[NodeSet]:
        rooms: dict[tuple[int, Use], NodeGroup] = {}  # one object for alike nodes, so that they are judged once
        found: list[NodeSet] = []
        for stretch in self.stretches:
            if (use := use_of(stretch)) is None:
                continue
            group, weight = stretch.group, ASLEEP * ("POWERED_DOWN" in use.flags)
            if (room := rooms.get((id(group), use))) is None:
                room = room_of(group, self.demand.job, use.cpus, use.memory, use.gpus or 0, weight)
                rooms[id(group), use] = room
            is_required = stretch.names[0] in self.demand.required
            new = NodeSet(group, room, len(stretch.names), stretch.first, stretch.leaf, is_required, bool(use.cpus))
            if found and _continues(found[-1], new):
                found[-1] = replace(found[-1], count=found[-1].count + new.count)
            else:
                found.append(new)
        return found


def _continues(last: NodeSet, new: NodeSet) -> bool:
    return last.room is new.room and last.adjoins(new) and (last.leaf, last.required) == (new.leaf, new.required)
