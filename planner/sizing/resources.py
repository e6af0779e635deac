"""Kubernetes resource names, and sums over maps of them."""

from collections.abc import Mapping
from functools import lru_cache

from planner.sizing.quantities import is_bytes, quantity
from planner.sizing.wording import counted

Resources = Mapping[str, int]  # resource name to millicores, bytes or devices

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
STORAGE = "ephemeral-storage"
HUGEPAGES = "hugepages-2Mi"
EFA = "vpc.amazonaws.com/efa"
NVIDIA_GPU = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"
AMD_GPU = "amd.com/gpu"
GAUDI = "habana.ai/gaudi"
NEURON = "aws.amazon.com/neuron"
NEURON_CORE = "aws.amazon.com/neuroncore"
NEURON_DEVICE = "aws.amazon.com/neurondevice"  # older device plugins, and the HyperPod CLI
NEURON_NAMES = (NEURON, NEURON_DEVICE, NEURON_CORE)  # three names for the same hardware

_ACCELERATOR_NOUNS = {
    NVIDIA_GPU: "GPU",
    AMD_GPU: "GPU",
    GAUDI: "Gaudi device",
    NEURON: "Neuron device",
    NEURON_DEVICE: "Neuron device",
    NEURON_CORE: "Neuron core",
}
_NOUNS = {**_ACCELERATOR_NOUNS, CPU: "CPU", MEMORY: "memory", PODS: "pod slot", EFA: "EFA device"}


@lru_cache(maxsize=1024)
def is_accelerator(resource: str) -> bool:
    return resource in _ACCELERATOR_NOUNS or resource.startswith(MIG_PREFIX)


def noun(resource: str) -> str:
    """What people call one unit of a resource."""
    return "MIG slice" if resource.startswith(MIG_PREFIX) else _NOUNS.get(resource, resource)


def described(resource: str, value: int) -> str:
    """An exact amount in words: "2 GPUs", "96Gi of memory"."""
    if resource == CPU:
        return f"{quantity(CPU, value)} CPU"
    if is_bytes(resource) or noun(resource) == resource:
        return f"{quantity(resource, value)} of {noun(resource)}"
    return counted(value, noun(resource))


def plus(left: Resources, right: Resources, times: int = 1) -> dict[str, int]:
    total = dict(left)
    for name, value in right.items():
        total[name] = total.get(name, 0) + value * times
    return total


def minus(left: Resources, right: Resources, times: int = 1) -> dict[str, int]:
    """What remains of `left`, never below 0."""
    return {name: max(0, value - right.get(name, 0) * times) for name, value in left.items()}
