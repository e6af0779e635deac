"""Which nodes slurmctld chooses: the lowest weight first, then the closest fit among neighbours."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

from planner.sizing.findings import warning
from planner.sizing.quota import most_that_pass
from planner.sizing.slurm.cluster.behaviours import (
    ONE_NODE_SHORTCUT,
    SECOND_CHOICE_IS_REGULAR,
    TASKS_ALWAYS_CAP_NODES,
    TASKS_STAY_WITH_GPUS,
)
from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.cluster.state import Topology
from planner.sizing.slurm.placing.capacity import NodeCapacity, offer_of, threads, usable_memory
from planner.sizing.slurm.placing.node_sets import NodeSet
from planner.sizing.slurm.placing.topology import Entry, Lack, cpus_of, gpus_of, has_required, in_order, nodes_of, rank
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.irregular import erratic
from planner.sizing.slurm.request.job import MAX_JOB_NODES, Stop

MAX_COMPARISONS = 200_000  # of one run of neighbours with another; past it, gaps between neighbours are passed over
Stock = list[Entry]  # each node set that has something to offer, in Slurm's order
Run = list[Entry]  # neighbouring node sets of one rank


def choose(demand: Demand, node_sets: Sequence[NodeSet], most: int, topology: Topology | None = None) -> Stock:
    """The chosen nodes in Slurm's order, each offer cut down to what the job may take. Empty if no choice works."""

    @cache
    def stock(first_try: bool) -> Stock:
        rooms: dict[int, NodeGroup] = {id(node_set.room): node_set.room for node_set in node_sets}
        offers = {key: offer_of(room, demand, first_try) for key, room in rooms.items()}
        return [(node_set, offer) for node_set in node_sets if (offer := offers[id(node_set.room)])]

    if sum(node_set.count for node_set, _ in stock(False) if node_set.required) < len(demand.required):
        return []
    capped, always_capped = most, demand.has(TASKS_ALWAYS_CAP_NODES)
    if demand.tasks and (always_capped or not demand.tasks_per_node):
        capped = min(most, max(demand.tasks, demand.min_nodes))
    if demand.has(ONE_NODE_SHORTCUT) and capped == 1 and not demand.required:
        return _first_node(demand, stock(True), stock(False))
    wanted = most if demand.max_nodes else demand.min_nodes
    chosen = _Choice(demand, capped, wanted).among(stock(True), topology)
    remaining: Stock | None = stock(False)
    while not chosen and remaining:
        chosen = _Choice(demand, capped if always_capped else most, wanted).among(remaining, topology)
        remaining = _without_smallest(remaining, demand.min_nodes)
        if chosen and stock(True) != stock(False):
            raise erratic(demand.job, "tasks that cannot stay with their share of --gpus", "gpus")
        if nodes_of(chosen) > 1 and not demand.has(SECOND_CHOICE_IS_REGULAR):
            raise erratic(demand.job, "a job that fits only on a second choice of nodes", "gpus", "nodes")
    return sorted(chosen, key=lambda entry: entry[0].first)


def _first_node(demand: Demand, stock: Stock, second_try: Stock) -> Stock:
    ordered = sorted(stock, key=lambda entry: entry[1].node.weight)
    chosen = _Choice(demand, 1, 1).among(ordered[:1])
    kinds = {id(offer): (node_set, offer) for node_set, offer in second_try}.values()
    if not chosen and any(_Choice(demand, 1, 1).among([entry]) for entry in kinds):
        raise erratic(demand.job, "--gpus on one node where a smaller node comes first", "gpus")
    memory, nodes = demand.gpus * demand.memory_per_gpu * demand.counts_memory, (offer.node for _, offer in stock)
    if not chosen and any(node.gpu_count >= demand.gpus and usable_memory(node) < memory for node in nodes):
        raise erratic(demand.job, "--gpus with more memory than the node has, which it may even grant", "gpus")
    return chosen


def _without_smallest(stock: Stock, keep: int) -> Stock | None:
    sizes = [offer.size for node_set, offer in stock if not node_set.required]
    spare = nodes_of(stock) - keep
    if spare <= 0 or not sizes or (smallest := min(sizes)) == max(sizes):
        return None
    left: Stock = []
    for node_set, offer in stock:
        dropped = min(node_set.count, spare) if offer.size == smallest and not node_set.required else 0
        spare -= dropped
        if node_set.count > dropped:
            left.append((node_set.after(dropped), offer))
    return left


@dataclass(frozen=True, eq=False)
class _Neighbours:
    entries: Run
    adjoins_required: bool = False

    @cached_property
    def sums(self) -> tuple[int, int, int]:
        return nodes_of(self.entries), cpus_of(self.entries), gpus_of(self.entries)

    @cached_property
    def rank(self) -> tuple[int, int]:
        return rank(self.entries[0][1])


def _neighbours(stock: Stock, picks: int) -> list[_Neighbours]:
    runs: list[Run] = []
    for node_set, offer in stock:
        last, last_offer = runs[-1][-1] if runs else (node_set, None)
        if not last_offer or not last.adjoins(node_set) or rank(offer) != rank(last_offer):
            runs.append([])
        runs[-1].append((node_set, offer))
    if len(runs) * min(len(runs), picks) > MAX_COMPARISONS:
        ranked = sorted(stock, key=lambda entry: rank(entry[1]))
        runs = [list(run) for _, run in groupby(ranked, key=lambda entry: rank(entry[1]))]
    return [_Neighbours(others, has_required(run)) for run in runs if (others := _from_required(run))]


def _from_required(run: Run) -> Run:
    """The other nodes of a run: up from its first required one, then down."""
    start = next((index for index, (node_set, _) in enumerate(run) if node_set.required), 0)
    return [entry for entry in (*run[start:], *reversed(run[:start])) if not entry[0].required]


@dataclass
class _Choice:
    """One attempt, and what the job still lacks as it goes."""

    demand: Demand
    most: int
    wanted: int

    def __post_init__(self) -> None:
        demand = self.demand
        self.chosen: Stock = []
        self.taken = 0
        self.goal = demand.min_nodes if demand.gpus else self.wanted
        self.cpus, self.gpus = demand.total_cpus, demand.gpus
        per_node = demand.gpus_per_node or demand.job.gpus_per_task * demand.tasks_per_node
        self.gpu_floor = demand.cpus_per_gpu * (per_node or (0 if demand.job.gpus_per_task else 1))
        job_gpus = demand.gpus or demand.gpus_per_node * demand.min_nodes
        self.budget = max(demand.total_cpus, self.gpu_floor * self.goal, demand.cpus_per_gpu * job_gpus)
        self.tasks = self.budget
        if demand.cpus_per_task > 1:
            self.tasks = demand.tasks_per_node * self.most or self.budget // demand.cpus_per_task

    def among(self, stock: Stock, topology: Topology | None = None) -> Stock:
        if topology:
            for entry in in_order(topology, self.demand, stock, self._lack):
                self._take(entry, minds_last=False)
                if self._over():
                    break
        else:
            self._among_neighbours(stock)
        has_named = nodes_of(entry for entry in self.chosen if entry[0].required) >= len(self.demand.required)
        enough = self.taken >= self.demand.min_nodes and self.cpus <= 0 and self.gpus <= 0
        in_segments = 0 < self.demand.job.segment < self.demand.min_nodes  # they are then chosen among the required
        return self.chosen if enough and (has_named or in_segments) else []

    def _among_neighbours(self, stock: Stock) -> None:
        for entry in stock:
            if entry[0].required:
                self._take(entry, minds_last=False)
        runs = _neighbours(stock, self.most if self.demand.gpus or self.demand.tasks else self.goal)
        while runs and not self._over():
            run = self._best(runs)
            runs.remove(run)
            self._take_from(run)

    def _lack(self) -> Lack:
        return Lack(self.goal - self.taken, self.demand.min_nodes - self.taken, self.cpus, self.gpus)

    def _over(self) -> bool:
        return self.taken >= self.most or (self.taken >= self.goal and self.cpus <= 0 and self.gpus <= 0)

    def _best(self, runs: list[_Neighbours]) -> _Neighbours:
        """Of the lowest rank, the smallest run that is enough. A later, larger one displaces it even if it is not."""
        best = runs[0]
        for run in runs[1:]:
            if run.rank < best.rank or (run.adjoins_required and not best.adjoins_required):
                best = run
            elif run.rank == best.rank:
                enough, best_enough, cpus, best_cpus = self._fits(run), self._fits(best), run.sums[1], best.sums[1]
                if (not best_enough or cpus < best_cpus) if enough else cpus > best_cpus:
                    best = run
        return best

    def _fits(self, run: _Neighbours) -> bool:
        nodes, cpus, gpus = run.sums
        needed = self.goal - self.taken - (self.wanted - self.demand.min_nodes)
        return cpus >= self.cpus and gpus >= self.gpus and nodes >= needed

    def _take_from(self, run: _Neighbours) -> None:
        entries = run.entries
        if self.goal - self.taken <= 1 and not run.adjoins_required:
            enough = [entry for entry in entries if entry[1].cpus >= self.cpus and entry[1].gpus >= self.gpus]
            if enough:
                node_set, offer = min(enough, key=lambda entry: entry[1].cpus)
                entries = [(replace(node_set, count=1), offer)]
        for entry in entries:
            self._take(entry, minds_last=True)

    def _take(self, entry: Entry, minds_last: bool) -> None:
        """Nodes that each give the same are taken in one step."""
        node_set, offer = entry
        while node_set.count and (share := self._share(offer, minds_last)):

            def repeats(count: int, share: NodeCapacity = share) -> bool:
                ahead = copy(self)
                ahead._charge(share, count)
                return ahead._share(offer, minds_last) == share

            count = 1 + (most_that_pass(min(node_set.count - 1, MAX_JOB_NODES), repeats) if repeats(1) else 0)
            self._charge(share, count)
            if self.taken > MAX_JOB_NODES:
                message = f"The job needs over {MAX_JOB_NODES:,} nodes, which is more than Nodefit lays out."
                raise Stop(warning("slurm_job_too_large", message, "Check a smaller job of the same shape."))
            own = share if self.demand.has(TASKS_STAY_WITH_GPUS) else replace(share, gpus=offer.gpus)
            self.chosen.append((replace(node_set, count=count), own))
            node_set = node_set.after(count)

    def _others(self, ahead: int = 0) -> int:
        """The nodes that the job needs after the next one."""
        return max(self.demand.min_nodes - self.taken - ahead - 1, 0)

    def _charge(self, share: NodeCapacity, count: int) -> None:
        if self.demand.gpus and self.demand.has(TASKS_STAY_WITH_GPUS):
            has_spare = self.tasks >= self._others()
            self.tasks = max(self._others(count - 1), self.tasks - share.tasks * count) if has_spare else -1
        self.cpus -= share.cpus * count
        self.budget -= share.cpus * count
        self.gpus -= share.gpus * count
        self.taken += count

    def _share(self, offer: NodeCapacity, minds_last: bool) -> NodeCapacity | None:
        """What the next node gives. The job's last node must give all that it lacks."""
        demand, others = self.demand, self._others()
        if self._over() or (minds_last and self.taken == self.most - 1 and offer.cpus < self.cpus):
            return None
        allowed, with_gpus = self.budget - others * threads(offer.node), demand.has(TASKS_STAY_WITH_GPUS)
        cpus, ceiling, gpus, tasks = offer.cpus, offer.ceiling, offer.gpus, offer.tasks
        if cpus > allowed and not demand.whole_node:
            cpus = max(allowed, demand.node_cpus, offer.gpu_cpus or self.gpu_floor)
            ceiling = cpus if with_gpus else min(cpus, ceiling)
        per_gpu = demand.job.cpus_per_gpu
        if demand.gpus and with_gpus:
            cpus, gpus, tasks = self._tasks_and_gpus(offer, cpus, others)
            ceiling = cpus
        elif demand.gpus and per_gpu:
            gpus = min(gpus, cpus // per_gpu)
            cpus = gpus * per_gpu or cpus
        return replace(offer, cpus=cpus, ceiling=ceiling, tasks=tasks, gpus=gpus) if cpus else None

    def _tasks_and_gpus(self, offer: NodeCapacity, cpus: int, others: int) -> tuple[int, int, int]:
        """A node takes no more of a job's GPUs than remain, or than its tasks use."""
        demand, job = self.demand, self.demand.job
        spare = self.tasks - others
        room = cpus // demand.cpus_per_task
        tasks = min(max(1, min(spare, room) if spare >= 0 else room), offer.tasks)
        gpus, tied = offer.gpus, bool(job.gpus_per_task or job.tasks_per_gpu)
        if tied and not demand.gpus_per_node and tasks < offer.tasks:
            gpus = min(gpus, tasks * job.gpus_per_task or tasks // job.tasks_per_gpu)
            tasks = gpus * job.tasks_per_gpu or tasks
        needed = max(tasks * demand.cpus_per_task, demand.node_cpus)
        if not tasks or cpus < needed:
            return 0, 0, 0
        if job.cpus_per_gpu:
            gpus = min(gpus, cpus // job.cpus_per_gpu)
            if needed < gpus * job.cpus_per_gpu < cpus:
                cpus = gpus * job.cpus_per_gpu
        if not tied:
            gpus = max(min(gpus, self.gpus) if self.gpus > 0 else gpus, demand.gpus_per_node, 1)
        return cpus, gpus, tasks
