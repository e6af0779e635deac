"""What one release of slurmctld does with a job on an idle cluster."""

from dataclasses import replace

from planner.sizing.findings import has_error
from planner.sizing.slurm import irregular
from planner.sizing.slurm.demand import Demand, demand_of
from planner.sizing.slurm.features import meets_constraint, require_features
from planner.sizing.slurm.job import Held, Job, Outcome, Release, Stop
from planner.sizing.slurm.model import Partition, SlurmCluster
from planner.sizing.slurm.node_choice import choose_nodes
from planner.sizing.slurm.offers import is_big_enough
from planner.sizing.slurm.partition_rules import in_partition, node_limit, partitions_of, require_modelled
from planner.sizing.slurm.shares import deal
from planner.sizing.slurm.shortfalls import refusal


def allocate(cluster: SlurmCluster, job: Job, release: Release) -> Outcome:
    """Of several partitions, the limits of each must hold, and the job starts in the first that can run it."""
    partition, demands = None, []
    try:
        demand = demand_of(job, release)
        for partition in partitions_of(cluster, job):
            require_modelled(cluster, partition, job)
            demands.append((partition, in_partition(demand, cluster, partition)))
        require_features(cluster, demands[0][0], job)
    except Stop as stop:
        return _stopped(stop, partition)
    if release == "22.05" and any(_tried_whole(*pair) for pair in demands):
        demands = [(partition, replace(demand, whole_node=True)) for partition, demand in demands]
    refusals = []
    for place, (partition, demand) in enumerate(demands):
        try:
            held = _place(demand, partition)
            irregular.require_own_defaults([demand for _, demand in demands], place, held)
            return Outcome(True, held, partition)
        except Stop as stop:
            refusals.append(_stopped(stop, partition))
            if refusals[-1].starts is None:
                return refusals[-1]
    return refusals[0]


def _stopped(stop: Stop, partition: Partition | None) -> Outcome:
    return Outcome(False if has_error(stop.findings) else None, (), partition, stop.findings, stop.wanted)


def _tried_whole(partition: Partition, demand: Demand) -> bool:
    """In 22.05, a job that was so much as tried in an exclusive partition stays exclusive."""
    return demand.whole_node and any(
        is_big_enough(node, demand) and meets_constraint(node, demand.job) for node in partition.groups
    )


def _place(demand: Demand, partition: Partition) -> tuple[Held, ...]:
    eligible = {node for node in partition.groups if meets_constraint(node, demand.job)}
    irregular.require_plain_cpus(demand.job, eligible)
    irregular.require_regular_options(demand, eligible)
    most = min(demand.max_nodes or node_limit(partition), node_limit(partition))
    # 26.05 sets CPUs aside for the one task only, and then has too few for those per node.
    starved = demand.newest and demand.tasks == 1 < demand.tasks_per_node
    possible = demand.min_nodes <= most and not (starved and not demand.whole_node and not demand.cpus_per_gpu)
    offers = choose_nodes(demand, partition.groups, eligible, most) if possible else []
    irregular.require_regular_nodes(demand, len(offers))
    held = deal(demand, offers) if offers else ()
    if not held:
        raise refusal(demand, partition, eligible, most)
    irregular.require_regular_shares(demand, held)
    return held
