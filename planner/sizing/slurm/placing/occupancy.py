"""Whether a job that would start on the idle cluster starts now, given what scontrol showed of each node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from planner.sizing.findings import info, warning
from planner.sizing.slurm.cluster.behaviours import TASKS_STAY_WITH_GPUS
from planner.sizing.slurm.cluster.hosts import hostlist
from planner.sizing.slurm.cluster.snapshot import Stretch, items
from planner.sizing.slurm.placing.capacity import offer_of, threads, usable_memory
from planner.sizing.slurm.placing.node_sets import NodeSet, cpus_to_a_slot
from planner.sizing.slurm.placing.placement import place
from planner.sizing.slurm.placing.shares import takes_all_memory
from planner.sizing.slurm.placing.stock import Stock, oversubscription
from planner.sizing.slurm.request.irregular import erratic
from planner.sizing.slurm.request.job import Held, Outcome, Stop, time_text
from planner.sizing.slurm.request.obstacles import Obstacle, may_differ, may_wait
from planner.sizing.wording import counted, listed, quoted

_QUEUE = "Jobs that wait in the queue are not known, and may go first."
_THEN = "When the cluster's state was taken,"
_TOLD = 3  # causes in one message
TOO_FEW_IN_SERVICE = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions"


@dataclass(frozen=True, slots=True)
class SlurmPlacement:
    """When the cluster's state was taken. The state is null where it is not known whether the job waits."""

    state: Literal["starts_now", "waits", "never"] | None
    nodes_ready: int  # of the job's nodes, those that its shares could have at once
    reason: str | None = None  # what squeue would show of a job that is pending
    tasks_now: int | None = None  # of an array, the most that start at once


@dataclass(frozen=True)
class Occupancy:
    stock: Stock
    idle: Outcome
    limit: int  # of nodes

    @cached_property
    def _free(self) -> list[NodeSet]:
        return self.stock.now(hopeful=False)

    def _place(self, node_sets: Sequence[NodeSet]) -> Outcome | None:
        return place(self.stock.demand, self.stock.partition, node_sets, self.limit, self.stock.topology)

    @cached_property
    def _attempt(self) -> Outcome | Stop | None:
        try:
            return self._place(self._free)
        except Stop as stop:
            return stop

    @property
    def now(self) -> Outcome | None:
        return self._attempt if isinstance(self._attempt, Outcome) else None

    @cached_property
    def in_service(self) -> Outcome | None:
        """Once the running jobs have ended, without the nodes that are down, drained or reserved."""
        if any(map(self.stock.is_withheld, self.stock.stretches)):
            with suppress(Stop):
                return self._place(self.stock.in_service())
        return self.idle

    @cached_property
    def _able(self) -> list[NodeSet]:
        rooms = {id(node_set.room): node_set.room for node_set in self._free}
        able = {key for key, room in rooms.items() if offer_of(room, self.stock.demand, first_try=False)}
        return [node_set for node_set in self._free if id(node_set.room) in able]

    @property
    def shareable(self) -> int:
        """Of the nodes that it gets now, the most that could be ones on which other jobs run."""
        named_idle = sum(node_set.count for node_set in self._able if node_set.required and not node_set.busy)
        busy = sum(node_set.count for node_set in self._able if node_set.busy)
        return min(busy, len(self.now.held) - named_idle) if self.now else 0

    @cached_property
    def nodes_ready(self) -> int:
        if self.now:
            return len(self.now.held)
        held, named = self.idle.held[-1], len(self.stock.demand.required) >= len(self.idle.held)
        ready = sum(each.count for each in self._able if self._copies(each, held) and (each.required or not named))
        return min(ready, len(self.idle.held))

    @property
    def copies_now(self) -> int:
        assert self.now
        own = [node_set for node_set in self._able if node_set.required or not self.stock.demand.required]
        return sum(node_set.count * self._copies(node_set, self.now.held[0]) for node_set in own) // len(self.now.held)

    def _copies(self, node_set: NodeSet, held: Held) -> int:
        demand, room = self.stock.demand, node_set.room
        if demand.whole_node:
            return 1
        cpus, memory = room.cpus * cpus_to_a_slot(node_set.group, demand.job), usable_memory(room)
        each_memory = memory if takes_all_memory(demand) else held.memory
        pairs = ((cpus, held.cpus), (memory, each_memory), (room.gpu_count, held.gpus))
        return min(free // each for free, each in pairs if each)

    def obstacle(self) -> Obstacle:
        """What the nodes have to say: that there is room, or why the job waits."""
        job, needed = self.stock.demand.job, counted(len(self.idle.held), "node")
        if self.now and self.now.leaves > job.switches > 0 and self.stock.topology and self.stock.topology.switches:
            return _may_wait(f"The nodes with room lie under {self.now.leaves} switches, more than --switches.")
        magnets = (each.name for each in self.stock.booking.in_doubt.values() if "MAGNETIC" in each.flags)
        if job.nodelist and self.in_service and (magnet := next(magnets, "")):
            return _may_wait(f"The reservation {magnet} may draw it in, away from the nodes that it names.")
        if self._has_small_block(self._able):
            if self._has_small_block(self.stock.in_service()) and not self._has_small_block(self.stock.idle):
                what = "a job with no --nodes beside a block with too few nodes in service, where it may wait for ever"
                return Obstacle("nodes", "unknown", erratic(job, what, "ntasks", "gpus").findings[0])
            return _may_wait("Without --nodes, Slurm may try only a block that has too few nodes with room.")
        if self.now:
            return Obstacle("nodes", "clear", info("slurm_room_now", f"{_THEN} it had room to start the job.", _QUEUE))
        if isinstance(self._attempt, Stop):
            return _may_wait(
                f"On the nodes as they are, it is not known where it goes. {self._attempt.findings[0].message}"
            )
        if doubts := self._doubts():
            return _may_wait(f"It is not known whether the job has room now: {doubts}.")
        if not self.in_service:
            return self._withheld()
        if self._needs_reserved_nodes():
            return _may_wait(f"It may have to wait for more than the running jobs: {self._in_doubt}.")
        message = f"{_THEN} {self.nodes_ready} of the {needed} that the job needs had room."
        if self.nodes_ready == len(self.idle.held):
            message = f"{_THEN} the nodes with room did not lie together as the job needs."
        message += "".join(f" {cause}." for cause, _ in self._causes[:1])
        if leeway := list(self._leeway()):
            return _may_wait(f"{message} With {listed(leeway)}, it may start all the same.")
        finding = warning("slurm_waits", message, "Wait, ask for less, or add nodes.")
        return Obstacle("nodes", "waits", finding, "Resources", "Waits for busy nodes.")

    def _has_small_block(self, node_sets: Sequence[NodeSet]) -> bool:
        """The block is chosen for the least nodes that the job names, and no second one is tried."""
        topology, nodes = self.stock.topology, len(self.now.held) if self.now else 0
        if not (topology and topology.blocks) or nodes <= self.stock.demand.min_nodes:
            return False
        in_block = Counter[int]()
        for node_set in node_sets:
            in_block[node_set.leaf] += node_set.count
        return min(in_block.values()) < nodes

    def _doubts(self) -> str:
        """Empty unless the job could start if they all went its way."""
        with suppress(Stop):
            if not self._in_doubt or not self._place(self.stock.now(hopeful=True)):
                return ""
        return self._in_doubt

    def doubt_of_amounts(self) -> Iterator[Obstacle]:
        """For a job that has room, and that would get other amounts on other nodes."""
        if self._in_doubt:
            yield may_differ(f"It has room, and may be given other nodes than it seems: {self._in_doubt}.")
        demand, now = self.stock.demand, self.now
        is_mixed = len({(node_set.group.cpus, node_set.group.gpu_count) for node_set in self._able}) > 1
        is_part_used = any(each.use.memory and each.use.cpus < each.group.cpus for each in self.stock.stretches)
        if takes_all_memory(demand) and not demand.whole_node and is_mixed and is_part_used:
            yield may_differ(
                "It takes all of a node's memory, and nodes that are partly in use sway which kind it gets."
            )
        is_rounded_on_some = len({demand.node_cpus % threads(node_set.group) for node_set in self._able}) > 1
        if is_rounded_on_some and not demand.whole_node and any(node_set.busy for node_set in self._able):
            yield may_differ("Only some of its nodes have two threads a core, and those in use sway which it gets.")
        by_gpu = demand.job.gpus and demand.cpus_per_gpu and demand.has(TASKS_STAY_WITH_GPUS)
        if by_gpu and now and len(now.held) > 1 and any(own.gpus < own.node.gpu_count for own, _ in now.shares):
            yield may_differ(
                "Slurm follows no dependable rule for spreading --gpus with CPUs per GPU over these nodes."
            )

    @cached_property
    def _in_doubt(self) -> str:
        names: dict[str, list[str]] = {}
        for stretch in self.stock.stretches:
            if not self.stock.is_withheld(stretch) and (doubt := self.stock.doubt(stretch)):
                names.setdefault(doubt, []).extend(stretch.names)
        return "; ".join(f"{doubt} on {_hosts(own)}" for doubt, own in list(names.items())[:_TOLD])

    def _needs_reserved_nodes(self) -> bool:
        """Of a reservation that may or may not let the job have them."""
        if doubted := self.stock.booking.in_doubt:
            with suppress(Stop):
                return not self._place(self.stock.in_service(without=doubted))
        return bool(doubted)

    def _leeway(self) -> Iterator[str]:
        """Settings under which a job can start on nodes that are full."""
        settings, (mode, depth) = self.stock.snapshot.settings, oversubscription(self.stock.partition)
        if items(settings, "PreemptType") and settings.get("preemptmode", "off") != "off":
            yield f"PreemptType={settings['preempttype']} and PreemptMode={settings['preemptmode'].upper()}"
        if depth > 1 and (mode == "force" or self.stock.demand.job.oversubscribe):
            yield f"OverSubscribe={mode.upper()}:{depth}"

    @cached_property
    def _causes(self) -> list[tuple[str, str]]:
        """Why nodes that would suit the job are out of its reach, each with what to do."""
        names: dict[tuple[str, str], list[str]] = {}
        demand = self.stock.demand
        for stretch in self.stock.stretches:
            is_wanted = stretch.names[0] in demand.required or len(demand.required) < len(self.idle.held)
            if is_wanted and self.stock.is_withheld(stretch) and offer_of(stretch.group, demand, first_try=False):
                for name in stretch.names:
                    names.setdefault(self._cause(stretch, name), []).append(name)
        return [(f"{_hosts(own)} {'is' if len(own) == 1 else 'are'} {why}", fix) for (why, fix), own in names.items()]

    def _cause(self, stretch: Stretch, name: str) -> tuple[str, str]:
        state = self.stock.snapshot.state
        if reservation := self.stock.booking.kept_from.get(name):
            if reservation.is_active or state.now is None:
                return f"reserved for {reservation.name} until {reservation.end:%Y-%m-%d %H:%M}", "Wait until then."
            left = int((reservation.start - state.now).total_seconds()) // 60
            fix = f"A job that ends by then may go first: {time_text(left)} were left. Lower --time, or wait."
            return f"reserved for {reservation.name} from {reservation.start:%Y-%m-%d %H:%M}", fix
        if not stretch.use.is_out:
            return "reserved", "Add the output of `scontrol show reservation` to learn until when."
        word = "drained" if self.stock.snapshot.nodes[self.stock.snapshot.places[name]].is_drained else "down"
        reason = f" ({quoted(state.reasons[name])[1:-1]})" if name in state.reasons else ""
        return f"{word}{reason}", "Ask for fewer nodes, or ask an admin when they return."

    def _withheld(self) -> Obstacle:
        causes = self._causes[:_TOLD] or [("Nodes that suit it are down, drained or reserved", "Ask an admin.")]
        told = "; ".join(cause for cause, _ in causes)
        message = f"The job cannot start without nodes that take no jobs: {told}."
        line = self.stock.demand.job.line("nodelist", "nodes", "time")
        finding = warning("slurm_nodes_unavailable", message, causes[0][1], line=line)
        return Obstacle("nodes", "waits", finding, self._reason_when_withheld(), f"Waits: {causes[0][0]}.")

    def _reason_when_withheld(self) -> str:
        stock, demand = self.stock, self.stock.demand
        if any(map(stock.is_withheld, stock.required)):
            return "ReqNodeNotAvail"
        working = (each for each in stock.snapshot.stretches(stock.partition) if not each.use.is_out)
        if sum(len(each.names) for each in working) < demand.min_nodes:
            return TOO_FEW_IN_SERVICE
        others = (each for each in stock.stretches if not stock.is_withheld(each))
        is_busy = any(each.use.cpus >= (1 if demand.whole_node else each.group.cpus) for each in others)
        return "Resources" if is_busy else "ReqNodeNotAvail"


def _may_wait(message: str) -> Obstacle:
    lacks_use = "GPUs are in use" in message
    return may_wait(message, "Give the output of `scontrol -d show nodes`." if lacks_use else "Try sbatch --test-only.")


def _hosts(names: list[str]) -> str:
    return quoted(hostlist(names))[1:-1]
