"""A job with one worker on each usable node of a type: its launcher's variables, and each worker's resources."""

from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, Taint
from planner.sizing.kubernetes.inventory.groups import OLD_INSTANCE_TYPE_LABEL, TypeGroup, least
from planner.sizing.kubernetes.inventory.problems import barring
from planner.sizing.kubernetes.planning.fabric import NO_FABRIC, Fabric, compute_domain_assumed, fabric_of, needs_claim
from planner.sizing.kubernetes.planning.job import EFA_HUGEPAGES
from planner.sizing.quantities import GIB, MIB, MILLI
from planner.sizing.resources import (
    AMD_GPU,
    CPU,
    EFA,
    GAUDI,
    HUGEPAGES,
    MEMORY,
    NEURON,
    NEURON_CORE,
    NEURON_DEVICE,
    NVIDIA_GPU,
    Resources,
    described,
    minus,
)
from planner.sizing.wording import counted, named

# The resource that a worker asks for, first match first, and the variable that counts it.
_VARIABLES = {
    NVIDIA_GPU: "GPU_PER_NODE",
    AMD_GPU: "GPU_PER_NODE",
    GAUDI: "GAUDI_PER_NODE",
    NEURON: "NEURON_PER_NODE",
    NEURON_DEVICE: "NEURON_PER_NODE",
    NEURON_CORE: "NEURON_CORE_PER_NODE",
}
WORKER_PERCENT = 90  # of the CPU and memory beside daemons: the rest is for MPI's launcher and small pods
_STEPS = {CPU: (MILLI, 100), MEMORY: (GIB, MIB)}  # round down to the first, or for a small node the second
MAX_TOLERATIONS = 200  # nodes with more different taints than this are not one pool
_COARSE_FROM = 8  # steps


@dataclass(frozen=True)
class OfferedJob:
    workers: int
    slots: int  # processes in each worker
    resources: Resources  # of each worker
    node_selector: dict[str, str]
    taints: tuple[Taint, ...]  # to tolerate, whatever their values
    fabric: Fabric = NO_FABRIC


def launcher_env(group: TypeGroup, workers: int) -> dict[str, str]:
    """Empty when the type has no usable node."""
    if not group.usable:
        return {}
    env: dict[str, str] = {}
    for resource, variable in {**_VARIABLES, EFA: "EFA_PER_NODE"}.items():
        if resource in group.per_node:
            env.setdefault(variable, str(group.per_node[resource]))
    return {**env, "NUM_WORKERS": str(workers), "NUM_NODES": str(workers)}


def plan_launch(group: TypeGroup, workers: int, assumed_daemons: Resources) -> OfferedJob | None:
    """None unless every usable node has whole accelerators. `assumed_daemons` is empty where they were observed."""
    device = next((name for name in _VARIABLES if name in group.per_node), None)
    taints = tuple(dict.fromkeys(Taint(each.key, each.effect) for node in group.usable for each in barring(node)))
    if device is None or len(taints) > MAX_TOLERATIONS:
        return None
    room = minus(least([node.room for node in group.usable]), assumed_daemons)
    resources = {name: _rounded(name, room.get(name, 0) * WORKER_PERCENT // 100) for name in (CPU, MEMORY)}
    resources |= {device: group.per_node[device], EFA: group.per_node.get(EFA, 0)}
    if resources[EFA] and resources[MEMORY]:
        resources[HUGEPAGES] = min(EFA_HUGEPAGES, room.get(HUGEPAGES, 0))
    return OfferedJob(
        workers,
        group.per_node.get(NEURON_CORE) or group.per_node[device],  # Neuron runs a process for each core
        {name: value for name, value in resources.items() if value},
        _selector(group),
        taints,
        replace(fabric_of(group.hardware, resources, workers), claims_gpus=needs_claim(group.usable, resources)),
    )


def launch_findings(group: TypeGroup, launch: OfferedJob, assumed_daemons: Resources) -> list[Finding]:
    daemons = "the observed daemons"
    if assumed_daemons:
        amounts = " and ".join(described(name, assumed_daemons.get(name, 0)) for name in (CPU, MEMORY))
        daemons = f"an assumed {amounts} for daemons"
    message = f"Each worker of the offered jobs asks for {WORKER_PERCENT}% of the CPU and memory left after {daemons}."
    findings = [info("worker_resources", message, "Put in your own image and command.")]
    findings += [compute_domain_assumed()] * launch.fabric.nvlink
    if launch.workers > len(group.usable):
        message = f"{counted(launch.workers, 'worker')} need as many usable nodes, and there are {len(group.usable)}."
        findings.append(warning("too_few_nodes", message, "Add nodes, or ask for fewer workers."))
    if reserved := sorted({taint.key for taint in launch.taints if taint.key not in launch.resources}):
        message = f"The offered jobs tolerate these taints of the nodes: {named(reserved)}."
        findings.append(info("taints_tolerated", message, "Check that those nodes are yours to use."))
    return findings


def _rounded(resource: str, value: int) -> int:
    coarse, fine = _STEPS[resource]
    return value - value % (coarse if value >= coarse * _COARSE_FROM else fine)


def _selector(group: TypeGroup) -> dict[str, str]:
    for label in (INSTANCE_TYPE_LABEL, OLD_INSTANCE_TYPE_LABEL):
        if all(node.labels.get(label) == group.instance_type for node in group.usable):
            return {label: group.instance_type}
    return {}
