"""What is wrong with a node: its state, and devices that it lacks for its type."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import Node, Taint
from planner.sizing.resources import (
    EFA,
    MIG_PREFIX,
    NEURON,
    NEURON_CORE,
    NEURON_DEVICE,
    NVIDIA_GPU,
    Resources,
    is_accelerator,
)

NodeState = Literal["cordoned", "not_ready", "unavailable"]
NodeProblemKind = Literal["cordoned", "not_ready", "unavailable", "missing", "short", "shared"]
SHARED_GPU = "nvidia.com/gpu.shared"  # time-sliced GPUs, under the device plugin's renameByDefault
HEALTH_LABEL = "sagemaker.amazonaws.com/node-health-status"  # HyperPod's; a taint has the same key

# Taints that controllers put on a node that is starting, failing or being removed. No job should tolerate them.
_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "ToBeDeletedByClusterAutoscaler",
    "aws-node-termination-handler/",
    HEALTH_LABEL,
)


@dataclass(frozen=True, slots=True)
class NodeProblem:
    """`resource`, `has` and `expected` are for missing, short and shared devices."""

    node: str
    instance_type: str
    kind: NodeProblemKind
    resource: str | None = None
    has: int | None = None
    expected: int | None = None


def is_device(resource: str) -> bool:
    return resource in (EFA, SHARED_GPU) or is_accelerator(resource)


def has_accelerators(resources: Resources) -> bool:
    return any(value and name != EFA and is_device(name) for name, value in resources.items())


def barring(node: Node) -> list[Taint]:
    return [taint for taint in node.taints if taint.effect != "PreferNoSchedule"]


def node_states(node: Node) -> list[NodeState]:
    """Why the node takes no ordinary job; empty when it does."""
    keys = [taint.key for taint in barring(node)]
    states: list[NodeState] = []
    if node.cordoned or _CORDON_TAINT in keys:
        states.append("cordoned")
    if not node.ready or not node.allocatable or any(key in _NOT_READY_TAINTS for key in keys):
        states.append("not_ready")
    unhealthy = node.labels.get(HEALTH_LABEL, "").startswith("Unschedulable")
    if not states and (unhealthy or any(key.startswith(_PASSING_TAINTS) for key in keys)):
        states.append("unavailable")
    return states


def most_of(nodes: Iterable[Node]) -> dict[str, int]:
    """Of each resource, the most that any of them has."""
    most: dict[str, int] = {}
    for node in nodes:
        for name, value in node.allocatable.items():
            if value > most.get(name, 0):
                most[name] = value
    return most


def expected_devices(hardware: Hardware | None, peers: Iterable[Node]) -> dict[str, int]:
    """What the catalogue says of a type; for one that it lacks, the most that any node of the type has."""
    most = {name: n for name, n in most_of(peers).items() if is_device(name) and not name.startswith(MIG_PREFIX)}
    if hardware is None:
        return {NEURON if name == NEURON_DEVICE else name: value for name, value in most.items()}
    expected, device = {}, hardware.accelerator
    if device and device.resource:
        expected[device.resource] = device.count
        expected[NEURON_CORE] = device.count * device.cores
    if device or EFA in most:  # many CPU types support EFA, and few of their nodes need it
        expected[EFA] = hardware.efa_interfaces
    return {name: value for name, value in expected.items() if value}


def device_problems(node: Node, expected: Resources) -> Iterator[NodeProblem]:
    registered = {name: value for name, value in node.capacity.items() if value and is_device(name)}
    for name in {**expected, **registered}:
        has, should = _advertised(node, name), expected.get(name) or registered[name]
        if name == NEURON_DEVICE and NEURON in expected:
            continue
        if name == NEURON_CORE and (has or not _advertised(node, NEURON)):
            continue  # the count follows the logical core setting, and a missing plugin is reported once
        if name == NVIDIA_GPU and _is_partitioned(node):
            continue
        if has < should or (has > should and name == NVIDIA_GPU):
            kind: NodeProblemKind = "shared" if has > should else "short" if has else "missing"
            yield NodeProblem(node.name, node.instance_type, kind, name, has, should)


def _advertised(node: Node, name: str) -> int:
    return node.allocatable.get(name) or (node.allocatable.get(NEURON_DEVICE, 0) if name == NEURON else 0)


def _is_partitioned(node: Node) -> bool:
    return any(value and name.startswith((MIG_PREFIX, SHARED_GPU)) for name, value in node.allocatable.items())
