"""The tolerations that a planned pod carries."""

from collections.abc import Iterable

from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import Taint, Toleration

# Taints that mark a node as sick or leaving. Tolerating them would send work to such a node.
_CONDITION_PREFIXES = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
    "sagemaker.amazonaws.com/node-health-status",
)


def usual_tolerations(hardware: Hardware) -> tuple[Toleration, ...]:
    """Accelerator pools are usually tainted with their resource's name, which MIG and core requests do not match."""
    resource = hardware.accelerator.resource if hardware.accelerator else None
    return (Toleration(resource, "Exists", effect="NoSchedule"),) if resource else ()


def pool_tolerations(taints: Iterable[Taint]) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
        for taint in taints
        if taint.effect != "PreferNoSchedule" and not taint.key.startswith(_CONDITION_PREFIXES)
    )
