"""Which idle nodes slurmctld chooses: the lowest weight first, then the closest fit among neighbours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from planner.sizing.findings import warning
from planner.sizing.slurm.demand import Demand
from planner.sizing.slurm.irregular import erratic
from planner.sizing.slurm.job import MAX_JOB_NODES, Stop
from planner.sizing.slurm.model import NodeGroup
from planner.sizing.slurm.offers import Offer, offer_of, threads, usable_memory

_TIE = "a choice among unlike nodes of one weight"
Stock = list[tuple[Offer | None, int]]  # each group's offer and its number of nodes, in Slurm's order
Run = list[tuple[Offer, int]]  # neighbouring groups of one rank


def name_order(node: NodeGroup) -> list[str]:
    """Slurm keeps its nodes in the natural order of their names."""
    prefix = node.hostlist.replace("[", "")
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", prefix)]


def choose_nodes(demand: Demand, groups: Sequence[NodeGroup], eligible: set[NodeGroup], most: int) -> list[Offer]:
    """One offer per chosen node, cut down to what the job may take there. Empty if no choice works."""
    ordered = sorted(groups, key=name_order)

    def stock(first_try: bool) -> Stock:
        return [(offer_of(node, demand, first_try) if node in eligible else None, node.count) for node in ordered]

    capped = most
    if demand.tasks and (demand.old or not demand.tasks_per_node):
        capped = min(most, max(demand.tasks, demand.min_nodes))
    if demand.newest and capped == 1:
        return _first_node(demand, stock(True), stock(False))
    wanted = most if demand.max_nodes else demand.min_nodes
    chosen = _Choice(demand, capped, wanted).among(stock(True))
    remaining: Stock | None = stock(False)
    while not chosen and remaining:
        chosen = _Choice(demand, capped if demand.old else most, wanted).among(remaining)
        remaining = _without_smallest(remaining, demand.min_nodes)
        if chosen and stock(True) != stock(False):
            raise erratic(demand.job, "tasks that cannot stay with their share of --gpus", "gpus")
        if len(chosen) > 1 and not demand.old:
            raise erratic(demand.job, "a job that fits only on a second choice of nodes", "gpus", "nodes")
    places = {node.hostlist: place for place, node in enumerate(ordered)}
    return sorted(chosen, key=lambda offer: places[offer.node.hostlist])


def _first_node(demand: Demand, stock: Stock, second_try: Stock) -> list[Offer]:
    """For a job of one node, 26.05 looks no further than the first that could take any part of it."""
    offers = sorted((offer for offer, _ in stock if offer), key=lambda offer: offer.node.weight)
    chosen = _Choice(demand, 1, 1).among([(offer, 1) for offer in offers[:1]])
    if not chosen and any(_Choice(demand, 1, 1).among([group]) for group in second_try):
        raise erratic(demand.job, "--gpus on one node where a smaller node comes first", "gpus")
    memory = demand.gpus * demand.memory_per_gpu * demand.counts_memory
    if not chosen and any(one.node.gpu_count >= demand.gpus and usable_memory(one.node) < memory for one in offers):
        raise erratic(demand.job, "--gpus with more memory than the node has, which it may even grant", "gpus")
    return chosen


def _without_smallest(stock: Stock, keep: int) -> Stock | None:
    sizes = [offer.size for offer, count in stock if offer and count]
    spare = sum(count for offer, count in stock if offer) - keep
    if spare <= 0 or min(sizes) == max(sizes):
        return None
    left: Stock = []
    for offer, count in stock:
        dropped = min(count, spare) if offer and offer.size == min(sizes) else 0
        spare -= dropped
        left += [(None, dropped)] * bool(dropped) + [(offer, count - dropped)] * (count > dropped)
    return left


def _rank(offer: Offer) -> tuple[int, int]:
    return offer.node.weight, -offer.preference


def _runs(stock: Stock) -> list[Run]:
    runs: list[Run] = [[]]
    for offer, count in stock:
        if runs[-1] and (offer is None or _rank(offer) != _rank(runs[-1][0][0])):
            runs.append([])
        if offer:
            runs[-1].append((offer, count))
    return [run for run in runs if run]


@dataclass
class _Choice:
    """One attempt, and what the job still lacks as it goes."""

    demand: Demand
    most: int
    wanted: int

    def __post_init__(self) -> None:
        demand = self.demand
        self.chosen: list[Offer] = []
        self.goal = demand.min_nodes if demand.gpus else self.wanted
        self.cpus, self.gpus = demand.total_cpus, demand.gpus
        per_node = demand.gpus_per_node or demand.job.gpus_per_task * demand.tasks_per_node
        self.gpu_floor = demand.cpus_per_gpu * (per_node or (0 if demand.job.gpus_per_task else 1))
        job_gpus = demand.gpus or demand.gpus_per_node * demand.min_nodes
        self.budget = max(demand.total_cpus, self.gpu_floor * self.goal, demand.cpus_per_gpu * job_gpus)
        self.tasks = self.budget
        if demand.cpus_per_task > 1:
            self.tasks = demand.tasks_per_node * self.most or self.budget // demand.cpus_per_task

    def among(self, stock: Stock) -> list[Offer]:
        runs = _runs(stock)
        while runs and not self._over():
            run = self._best(runs)
            runs.remove(run)
            self._take_from(run)
        enough = len(self.chosen) >= self.demand.min_nodes and self.cpus <= 0 and self.gpus <= 0
        return self.chosen if enough else []

    def _over(self) -> bool:
        return len(self.chosen) >= self.most or (len(self.chosen) >= self.goal and self.cpus <= 0 and self.gpus <= 0)

    def _best(self, runs: list[Run]) -> Run:
        """Of the lowest rank, the smallest run that is enough. A later, larger one displaces it even if it is not."""
        lowest = min(_rank(run[0][0]) for run in runs)
        first, *others = [run for run in runs if _rank(run[0][0]) == lowest]
        best = first
        for run in others:
            (enough, cpus), (best_enough, best_cpus) = self._fit(run), self._fit(best)
            if self.demand.newest and best_enough and not enough and cpus > best_cpus:
                raise erratic(self.demand.job, _TIE, "nodes")
            if (not best_enough or cpus < best_cpus) if enough else cpus > best_cpus:
                best = run
        if self.demand.newest and self.demand.job.wants_gpus and best is not first:
            raise erratic(self.demand.job, _TIE, "nodes")
        return best

    def _fit(self, run: Run) -> tuple[bool, int]:
        cpus = sum(offer.cpus * count for offer, count in run)
        gpus = sum(offer.gpus * count for offer, count in run)
        nodes = self.goal - len(self.chosen) - (self.wanted - self.demand.min_nodes)
        enough = cpus >= self.cpus and gpus >= self.gpus and sum(count for _, count in run) >= nodes
        return enough, cpus

    def _take_from(self, run: Run) -> None:
        if self.goal - len(self.chosen) <= 1:
            enough = [offer for offer, _ in run if offer.cpus >= self.cpus and offer.gpus >= self.gpus]
            if enough:
                run = [(min(enough, key=lambda offer: offer.cpus), 1)]
                if self.demand.newest and self.demand.job.wants_gpus and run[0][0] is not enough[0]:
                    raise erratic(self.demand.job, _TIE, "nodes")
        for offer, count in run:
            for _ in range(count):
                too_small = len(self.chosen) == self.most - 1 and offer.cpus < self.cpus
                if self._over() or too_small or not self._take(offer):
                    break

    def _take(self, offer: Offer) -> bool:
        demand = self.demand
        others = max(demand.min_nodes - len(self.chosen) - 1, 0)
        allowed = self.budget - others * threads(offer.node)
        cpus, ceiling, gpus, tasks = offer.cpus, offer.ceiling, offer.gpus, offer.tasks
        if cpus > allowed and not demand.whole_node:
            cpus = max(allowed, demand.node_cpus, offer.gpu_cpus or self.gpu_floor)
            ceiling = min(cpus, ceiling) if demand.old else cpus
        per_gpu = demand.job.cpus_per_gpu
        if demand.gpus and demand.old and per_gpu:
            gpus = min(gpus, cpus // per_gpu)
            cpus = gpus * per_gpu or cpus
        elif demand.gpus and not demand.old:
            cpus, gpus, tasks = self._tasks_and_gpus(offer, cpus, others)
            ceiling = cpus
        if not cpus:
            return False
        if len(self.chosen) == MAX_JOB_NODES:
            message = f"The job needs over {MAX_JOB_NODES:,} nodes, which is more than Nodefit lays out."
            raise Stop(warning("slurm_job_too_large", message, "Check a smaller job of the same shape."))
        self.cpus -= cpus
        self.budget -= cpus
        self.gpus -= gpus
        self.chosen.append(replace(offer, ceiling=ceiling, tasks=tasks, gpus=offer.gpus if demand.old else gpus))
        return True

    def _tasks_and_gpus(self, offer: Offer, cpus: int, others: int) -> tuple[int, int, int]:
        """Since 23.02, a node takes no more of a job's GPUs than remain, or than its tasks use."""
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
        self.tasks = max(others, self.tasks - tasks) if spare >= 0 else -1
        if job.cpus_per_gpu:
            gpus = min(gpus, cpus // job.cpus_per_gpu)
            if needed < gpus * job.cpus_per_gpu < cpus:
                cpus = gpus * job.cpus_per_gpu
        if not tied:
            gpus = max(min(gpus, self.gpus) if self.gpus > 0 else gpus, demand.gpus_per_node, 1)
        return cpus, gpus, tasks
