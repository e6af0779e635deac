from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from planner.services.access import Caller
from planner.services.clusters.given import slurm_cluster
from planner.services.plans.job_answer import SlurmJobAnswer, stopped
from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.model import Node
from planner.sizing.slurm.demand import Demand, demand_of
from planner.sizing.slurm.job import RELEASES, Held, Job, Outcome, Stop, each_node
from planner.sizing.slurm.lots import idle_lots
from planner.sizing.slurm.model import NodeGroup, Partition, SlurmCluster
from planner.sizing.slurm.node_choice import choose
from planner.sizing.slurm.obstacles import Submission
from planner.sizing.slurm.occupancy import Occupancy, SlurmPlacement
from planner.sizing.slurm.offers import Offer
from planner.sizing.slurm.partition_rules import (
    limit_breaches,
    node_limit,
    require_known_gres,
    require_small_array,
    size_breach,
    with_defaults,
)
from planner.sizing.slurm.reservations import Booking
from planner.sizing.slurm.shares import dealt
from planner.sizing.slurm.sharing import Sharing, sharing_text
from planner.sizing.slurm.site import Site, observed_site
from planner.sizing.slurm.snapshot import SlurmSnapshot
from planner.sizing.slurm.standing import placement_of
from planner.sizing.slurm.stock import Stock
from planner.sizing.slurm.unmodelled import limiting_settings, unmodelled_finding

Members = Mapping[str, Sequence[Node]]


def no_answer(catalogue: Catalogue, fits: bool | None, findings: Iterable[Finding]) -> SlurmJobAnswer:
    return stopped(catalogue, fits, findings).answer


def saved_site(reference: str, caller: Caller, memory_scheduling: bool | None) -> Site:
    return observed_site(*slurm_cluster(reference, caller), memory_scheduling)


def summary(sharing: Sharing) -> str:
    return f"Fits. {sharing_text(sharing)}"


def choose_nodes(demand: Demand, groups: Sequence[NodeGroup], eligible: set[NodeGroup], most: int) -> list[Offer]:
    lots = [lot for lot in idle_lots(groups, demand.job) if lot.group in eligible]
    return [offer for lot, offer in choose(demand, lots, most) for _ in range(lot.count)]


def deal(demand: Demand, offers: Sequence[Offer]) -> tuple[Held, ...]:
    return each_node(dealt(demand, [(offer, len(list(alike))) for offer, alike in groupby(offers)]))


def require_modelled(cluster: SlurmCluster, partition: Partition, job: Job) -> None:
    require_known_gres(cluster, job)
    if settings := limiting_settings(SlurmSnapshot(SlurmCluster((partition,), settings=cluster.settings))):
        raise Stop(unmodelled_finding(list(settings)))


def in_partition(demand: Demand, cluster: SlurmCluster, partition: Partition) -> Demand:
    require_small_array(cluster, demand.job)
    time = demand.job.least_minutes or demand.job.minutes
    if found := [*filter(None, [size_breach(demand, partition)]), *limit_breaches(demand, partition, time)]:
        raise Stop(*found)
    return with_defaults(demand, cluster, partition)


def occupancy(job: Job, outcome: Outcome, members: Members) -> tuple[SlurmPlacement, Finding]:
    partition = outcome.partition
    assert partition is not None
    cluster = SlurmCluster((partition,), memory_scheduling=any(held.memory for held, _ in outcome.shares))
    snapshot = SlurmSnapshot(cluster, tuple(node for nodes in members.values() for node in nodes))
    demand = with_defaults(demand_of(job, RELEASES[-1]), cluster, partition)
    here = Occupancy(Stock(snapshot, demand, partition, Booking(), ""), outcome, node_limit(partition))
    obstacle = here.obstacle()
    placement = placement_of(Submission(outcome, (obstacle,), here.nodes_ready), job, True)
    assert placement is not None
    return placement, obstacle.finding
