"""What MaxMemPerNode and MaxMemPerCPU do to a job, after _valid_pn_min_mem in slurmctld's job_mgr.c.

Under MaxMemPerCPU, Slurm recounts the CPUs of each task so that they just back the job's memory. That can raise them
beyond a node's, or lower them until a job that was too big fits.
"""

from planner.sizing.findings import Action, Finding, error
from planner.sizing.slurm.cluster.model import Partition, SlurmCluster, lowered
from planner.sizing.slurm.cluster.snapshot import NO_LIMIT
from planner.sizing.slurm.placing.capacity import usable_memory
from planner.sizing.slurm.placing.node_sets import cpus_to_a_slot
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import MEMORY_OPTIONS, Held, Outcome, memory_text

OVER_NODE_CAP = "MaxMemPerLimit"  # squeue's word


def is_memory_cap(setting: str) -> bool:
    return setting.lower().startswith("maxmem")


def settings_in_force(cluster: SlurmCluster, partition: Partition) -> list[tuple[str, str]]:
    """The cluster's and then the partition's, whose cap on memory of either kind replaces the cluster's."""
    has_own_cap = any(partition.lowered.get(key, "0") not in NO_LIMIT for key in ("maxmempercpu", "maxmempernode"))
    return [
        (key, value)
        for settings, is_capping in ((cluster.settings, not has_own_cap), (partition.settings, has_own_cap))
        for key, value in settings
        if is_capping or not is_memory_cap(key)
    ]


def node_cap_breach(demand: Demand, cluster: SlurmCluster, partition: Partition) -> Finding | None:
    """Only where the job's memory does not hang on its CPUs, its GPUs or the node that it gets."""
    job, value = demand.job, lowered(settings_in_force(cluster, partition)).get("maxmempernode", "")
    is_open = demand.memory_per_cpu or (job.memory is None and (demand.memory_per_gpu or job.delay))
    asked = demand.memory_per_node or min(map(usable_memory, partition.groups), default=0)
    if is_open or not value.isdecimal() or not 0 < (cap := int(value[:18])) < asked:
        return None
    message = f"The partition {partition.name} allows a job {cap} MiB on a node (MaxMemPerNode), and "
    if job.memory:
        message += f"the job asks for {asked} MiB."
    else:
        own = "--mem=0 counts as" if job.memory == 0 else "with no --mem the job counts as"
        message += f"{own} {f'the default, {asked} MiB' if demand.memory_per_node else 'a whole node'}."
    fix, action = f"Ask for --mem={memory_text(cap)} at most.", Action(f"Use {cap} MiB", {"memory": f"{cap}Mi"})
    return error("slurm_too_much_memory", message, fix, action, line=job.line(*MEMORY_OPTIONS))


def _node_memory(demand: Demand, partition: Partition) -> int:
    """A job that names no memory, or 0, counts a whole node's."""
    return demand.memory_per_node or max(map(usable_memory, partition.groups), default=0)


def memory_counted(demand: Demand, partition: Partition, held: Held) -> int:
    """The MiB that Slurm holds against MaxMemPerNode."""
    cpus = held.node.cpus if demand.whole_node else held.cpus
    return demand.memory_per_cpu * cpus or _node_memory(demand, partition)


def meets_cpu_cap(demand: Demand, partition: Partition, outcome: Outcome, cap: int) -> bool:
    """`outcome` is what the job would get without the cap."""
    if demand.memory_per_cpu:
        return demand.memory_per_cpu > cap and (not outcome.wanted or lacks_only_unasked_memory(demand, outcome))
    backing = -(-_node_memory(demand, partition) // cap)
    if backing <= demand.node_cpus:
        return False
    nodes = 1 if demand.tasks_per_node else demand.sent_nodes
    per_task = -(-backing * nodes // (demand.tasks_per_node or demand.tasks or nodes))
    is_lowered = per_task < demand.cpus_per_task
    if not outcome.held:
        return is_lowered and all(each.code in ("slurm_too_many_cpus", "slurm_no_layout") for each in outcome.findings)
    if not demand.whole_node or (is_lowered and len(outcome.held) > demand.min_nodes):
        return True
    tasks = demand.tasks_per_node or -(-demand.tasks // nodes)
    needed = max(backing, tasks * per_task)
    return any(needed > held.cpus // cpus_to_a_slot(held.node, demand.job) for held, _ in outcome.shares)


def lacks_only_unasked_memory(demand: Demand, outcome: Outcome) -> bool:
    """A job of whole nodes pays its memory per CPU for them all, so whatever recounts CPUs may make it fit."""
    codes = {each.code for each in outcome.findings}
    return bool(demand.whole_node and demand.memory_per_cpu) and codes == {"slurm_too_much_memory"}
