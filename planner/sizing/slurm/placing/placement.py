"""The placement stage: what one release of slurmctld gives a job of some nodes, or why it cannot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, error
from planner.sizing.slurm.cluster.behaviours import TASKS_PER_NODE_ARE_EXACT
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.slurm.cluster.state import Topology
from planner.sizing.slurm.placing.node_choice import choose
from planner.sizing.slurm.placing.node_sets import NodeSet, cpus_to_a_slot, groups_of
from planner.sizing.slurm.placing.shares import dealt
from planner.sizing.slurm.placing.shortfalls import refusal
from planner.sizing.slurm.placing.topology import nodes_of, segment_fault, segment_size
from planner.sizing.slurm.request import irregular
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import Held, Outcome, Stop, each_node
from planner.sizing.wording import counted, listed


def place(
    demand: Demand, partition: Partition, node_sets: Sequence[NodeSet], limit: int, topology: Topology | None = None
) -> Outcome | None:
    """On `limit` nodes at most. None if these nodes cannot hold it."""
    most = min(demand.max_nodes or limit, limit)
    # It sets CPUs aside for the one task only, and then has too few for those per node.
    starved = demand.has(TASKS_PER_NODE_ARE_EXACT) and demand.tasks == 1 < demand.tasks_per_node
    possible = demand.min_nodes <= most and not (starved and not demand.whole_node and not demand.cpus_per_gpu)
    chosen = choose(demand, node_sets, most, topology) if possible else []
    irregular.require_regular_nodes(demand, nodes_of(chosen))
    irregular.require_regular_offers(demand, (offer for _, offer in chosen))
    groups = {id(node_set.room): node_set.group for node_set, _ in chosen}
    in_rooms = dealt(demand, [(offer, node_set.count) for node_set, offer in chosen]) if chosen else ()
    held = each_node(tuple((_on_whole_node(demand, own, groups[id(own.node)]), count) for own, count in in_rooms))
    if not held:
        return None
    irregular.require_regular_shares(demand, held)
    shared = nodes_of(entry for entry in chosen if entry[0].busy)
    return Outcome(True, held, partition, shared_nodes=shared, leaves=len({node_set.leaf for node_set, _ in chosen}))


def _on_whole_node(demand: Demand, held: Held, group: NodeGroup) -> Held:
    slot = cpus_to_a_slot(group, demand.job)
    charged = held.charged_cpus * (slot if demand.by_core or demand.whole_node else 1)
    return Held(group, held.cpus * slot, held.memory, held.gpus, charged)


def place_on_idle(
    demand: Demand, partition: Partition, node_sets: Sequence[NodeSet], limit: int, topology: Topology | None = None
) -> Outcome:
    """The same, except that it raises Stop with the cause."""
    eligible = groups_of(node_sets)
    irregular.require_plain_cpus(demand.job, eligible)
    irregular.require_regular_options(demand, eligible)
    if topology and demand.job.max_nodes > demand.job.min_nodes:
        raise irregular.erratic(demand.job, "a range of nodes under switches or blocks", "nodes")
    if outcome := place(demand, partition, node_sets, limit, topology):
        return outcome
    if topology and place(demand, partition, node_sets, limit):
        raise Stop(_topology_finding(demand, topology))
    raise _shortfall(demand, partition, node_sets, min(demand.max_nodes or limit, limit))


def _shortfall(demand: Demand, partition: Partition, node_sets: Sequence[NodeSet], most: int) -> Stop:
    job, counts = demand.job, Counter[NodeGroup]()
    narrowing = [name for name in ("nodelist", "exclude", "reservation") if getattr(job, name)]
    is_all_named = len(demand.required) >= most
    for node_set in node_sets:
        counts[node_set.room] += node_set.count if node_set.required or not is_all_named else 0
    named = sum(node_set.count for node_set in node_sets if node_set.required)
    if narrowing and (counts.total() < demand.min_nodes or named < len(demand.required)):
        narrowing += ["constraint"] * bool(job.constraint)
        message = (
            f"The job needs {counted(demand.min_nodes, 'node')}, and {listed(f'--{name}' for name in narrowing)} "
            f"{'leave' if len(narrowing) > 1 else 'leaves'} it {counts.total()} of {partition.name}"
            f"{', without some that it names' if counts.total() >= demand.min_nodes else ''}."
        )
        return Stop(error("slurm_too_many_nodes", message, "Allow it more nodes.", line=job.line(*narrowing)))
    rooms = tuple(room if room.count == n else replace(room, count=n) for room, n in counts.items() if n)
    return refusal(demand, replace(partition, groups=rooms) if rooms else partition, rooms, most)


def _topology_finding(demand: Demand, topology: Topology) -> Finding:
    job, size = demand.job, segment_size(demand)
    if not topology.blocks:
        message = "The job's nodes must lie under one switch, and none has enough that suit it (topology/tree)."
        fix = "Ask for fewer nodes, or have an admin join the switches under a common one."
    elif fault := segment_fault(topology, demand):
        message, fix = f"The job cannot be split into segments: {fault}.", "Change --segment, or remove it."
    else:
        whole = f"Each segment of {counted(size, 'node')}" if size < demand.min_nodes else "The job"
        sizes = listed(topology.block_sizes, "or")
        message = f"{whole} must lie in as few blocks of {sizes} nodes as its size allows, and none suit it."
        fix = "Give --nodes, and a --segment that divides them, so that it may use several blocks."
    return error("slurm_topology_unfit", message, fix, line=job.line("segment", "nodelist", "nodes"))
