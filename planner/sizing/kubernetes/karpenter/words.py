"""Why Karpenter launches nothing, and what would teach it."""

from dataclasses import dataclass

from planner.sizing.findings import Finding, error
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.devices import advertised
from planner.sizing.kubernetes.cluster.model import Requirement
from planner.sizing.kubernetes.filters.selectors import requirement_text
from planner.sizing.kubernetes.karpenter.capacity import PoolNodes
from planner.sizing.quantities import GIB, quantity
from planner.sizing.resources import EFA, NEURON, NEURON_DEVICE, STORAGE, is_accelerator


@dataclass(frozen=True, slots=True)
class PoolObstacle:
    code: str
    cause: str  # the end of a sentence
    fix: str
    is_certain: bool = True

    def finding(self, subject: str, line: int | None) -> Finding:
        return error(self.code, f"{subject} launches no node for it: {self.cause}.", self.fix, line=line)


# core: operator/options/options.go, where ignore-dra-requests is true by default
IGNORES_CLAIMS = PoolObstacle(
    "karpenter_ignores_claims",
    "by default Karpenter passes over a pod with a resource claim",
    "Keep such nodes in a node group, or set ignoreDRARequests to false in a release that allocates devices.",
)


def unknown_label(label: Requirement) -> PoolObstacle:
    cause = f"it does not know the label {requirement_text(label)}"
    fix = "Add it to the NodePool's template.metadata.labels, or select by Karpenter's own, such as instance-gpu-name."
    return PoolObstacle("karpenter_label_unknown", cause, fix)


def unknown_resource(name: str, hardware: Hardware, nodes: PoolNodes) -> PoolObstacle:
    if (name == EFA or is_accelerator(name)) and name not in advertised(hardware, name):
        return PoolObstacle(
            "pool_types_too_small", f"no type that it allows has {name}", "Let the pool launch a type that has it."
        )
    fix = "Add a NodeOverlay with that capacity, and turn on Karpenter's NodeOverlay feature gate."
    if name == NEURON_DEVICE:
        fix = f"Ask for {NEURON} instead."
    elif name == EFA:
        fix = "Add efa-only networkInterfaces to the node class, or leave the list out."
    elif nodes.pool.is_auto_mode:
        fix = "Remove the request, or run the pod on a node group."
    return PoolObstacle("karpenter_resource_unknown", f"it does not know that {hardware.name} has {name}", fix)


def small_disk(asked: int, nodes: PoolNodes) -> PoolObstacle | None:
    if nodes.disk is None or asked <= nodes.disk:
        return None
    disk = "its disk" if nodes.node_class.disk else "the default disk"
    left = quantity(STORAGE, nodes.disk // GIB * GIB or nodes.disk)
    cause = f"{disk} leaves {left} of {STORAGE}, and the pod asks for {quantity(STORAGE, asked)}"
    is_auto = nodes.pool.is_auto_mode
    field = "NodeClass's ephemeralStorage.size" if is_auto else "EC2NodeClass's blockDeviceMappings volumeSize"
    fix = f"Raise the {field}." + ("" if nodes.has_class else " If it is larger already, give the node class too.")
    return PoolObstacle("karpenter_disk_small", cause, fix, nodes.has_class or not nodes.pool.name)
