"""The TRES that a job counts for: as it asks, which sbatch checks, and as it is placed, which the scheduler checks."""

import re
from collections import Counter
from collections.abc import Mapping

from planner.sizing.slurm.cluster.behaviours import REQUEST_COUNTS_DEFAULT_GPU_MEMORY
from planner.sizing.slurm.cluster.model import Partition
from planner.sizing.slurm.cluster.snapshot import items
from planner.sizing.slurm.placing.capacity import usable_memory
from planner.sizing.slurm.placing.node_sets import name_order
from planner.sizing.slurm.request.demand import Demand
from planner.sizing.slurm.request.job import Shares

Charge = Mapping[str, int]
GPU = "gres/gpu"
MIB_IN = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2, "p": 1024**3}
_WEIGHT = re.compile(r"([^=]+)=(\d{0,9}\.?\d{1,9})([kmgtp]?)", re.ASCII)


def requested(demand: Demand, partition: Partition, settings: Mapping[str, str]) -> Charge:
    """With no memory asked for or given by default, Slurm counts that of the partition's first node."""
    job, nodes = demand.job, demand.sent_nodes
    gpus = demand.gpus or demand.gpus_per_node * nodes
    first = min(partition.groups, key=name_order, default=None)
    each_node = demand.memory_per_node or (usable_memory(first) if first else 0)
    by_default = demand.has(REQUEST_COUNTS_DEFAULT_GPU_MEMORY) and not job.names_memory
    each_gpu = demand.memory_per_gpu if by_default else job.memory_per_gpu or 0
    memory = each_gpu * gpus or demand.memory_per_cpu * demand.total_cpus or each_node * nodes
    charge = {"cpu": demand.total_cpus, "mem": memory, "node": nodes, GPU: gpus}
    return _billed(charge | ({f"{GPU}:{job.gpu_type.lower()}": gpus} if job.gpu_type else {}), partition, settings)


def allocated(demand: Demand, shares: Shares, partition: Partition, settings: Mapping[str, str]) -> Charge:
    """GPUs count towards a limit on their type only if the job names it, or takes whole nodes."""
    charge: Counter[str] = Counter()
    for held, nodes in shares:
        charge.update({"cpu": held.charged_cpus * nodes, "mem": held.memory * nodes, "node": nodes})
        charge[GPU] += held.gpus * nodes
        if held.node.gpu_type and (demand.job.gpu_type or demand.whole_node):
            charge[f"{GPU}:{held.node.gpu_type.lower()}"] += held.gpus * nodes
    return _billed(charge, partition, settings)


def _billed(charge: Charge, partition: Partition, settings: Mapping[str, str]) -> Charge:
    weights = filter(None, map(_WEIGHT.fullmatch, items(partition.lowered, "TRESBillingWeights")))
    parts = [charge.get(found[1], 0) * float(found[2]) / MIB_IN[found[3]] for found in weights]
    total = max if "max_tres" in items(settings, "PriorityFlags") else sum
    return {**charge, "billing": int(total(parts)) if parts else charge["cpu"]}
