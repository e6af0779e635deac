"""What a pod's selectors say about instance types, and which of them an estimated node can answer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from planner.sizing.hardware import Accelerator, Hardware
from planner.sizing.kubernetes.cluster.estimate import ARCHITECTURES
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, TYPE_LABELS, Pod, Requirement, Selector
from planner.sizing.kubernetes.filters.selectors import unmet
from planner.sizing.resources import NVIDIA_GPU

_PREFIXES = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-")  # Karpenter, and EKS Auto Mode
_GPU_PRODUCT, _GPU_COUNT = "nvidia.com/gpu.product", "nvidia.com/gpu.count"  # GPU Feature Discovery's
_FAMILY_LABELS = (
    _GPU_PRODUCT,
    *(prefix + name for prefix in _PREFIXES for name in ("family", "gpu-name", "accelerator-name")),
)
_DEVICE_FACTS = [f"{kind}-{fact}" for kind in ("gpu", "accelerator") for fact in ("name", "manufacturer", "count")]
_FACTS = ("family", "size", "cpu", "memory", "category", "generation", "gpu-memory", *_DEVICE_FACTS)
TYPE_KEYS = frozenset(prefix + name for prefix in _PREFIXES for name in _FACTS)  # a type that has no value has no label
_SCHEME = re.compile(r"([a-z]+)(?:-\d+tb)?(\d+)")  # of a type's name, as Karpenter splits it
_GIGABYTES = re.compile(r"(\d{1,4})GB")


def requirements(pod: Pod) -> Iterator[Requirement]:
    for key, value in pod.node_selector.items():
        yield Requirement(key, "In", (value,))
    for term in pod.affinity or ():
        yield from term


def alternatives(pod: Pod) -> list[Selector]:
    """Each of its terms that can match, with its node selector. A node must meet any one."""
    selected = [Requirement(key, "In", (value,)) for key, value in pod.node_selector.items()]
    return [(*selected, *term) for term in (((),) if pod.affinity is None else filter(None, pod.affinity))]


def named_values(pod: Pod, *keys: str) -> list[str]:
    """Those that it selects for any of these labels, each once."""
    named = (each.values for each in requirements(pod) if each.key in keys and each.operator == "In")
    return list(dict.fromkeys(chain.from_iterable(named)))


def named_types(pod: Pod) -> list[str]:
    return named_values(pod, *TYPE_LABELS)


def names_family(pod: Pod) -> bool:
    return any(each.key in _FAMILY_LABELS and each.operator == "In" for each in requirements(pod))


@lru_cache(maxsize=2048)
def certain_labels(hardware: Hardware, name: str) -> Mapping[str, str]:
    """Those that the kubelet sets on every node of a type."""
    labels = dict.fromkeys(TYPE_LABELS, name)
    for prefix in ("kubernetes.io/", "beta.kubernetes.io/"):
        labels[f"{prefix}os"] = "linux"
        if hardware.architecture in ARCHITECTURES:
            labels[f"{prefix}arch"] = ARCHITECTURES[hardware.architecture]
    return labels


@lru_cache(maxsize=2048)
def known_labels(hardware: Hardware, name: str) -> Mapping[str, str]:
    """With those whose value follows from the type, on a node that has them."""
    facts: dict[str, object] = {"family": hardware.family, "size": hardware.name.partition(".")[2]}
    facts |= {"cpu": hardware.vcpus, "memory": hardware.memory_mib}
    if parts := _SCHEME.match(hardware.name):
        facts |= {"category": parts[1], "generation": parts[2]}
    if (device := hardware.accelerator) and device.kind in ("gpu", "neuron", "inference"):
        kind = "gpu" if device.kind == "gpu" or device.listed_as_gpu else "accelerator"
        facts |= {f"{kind}-name": device.model, f"{kind}-manufacturer": device.maker}
        facts |= {f"{kind}-count": 0 if device.fraction else device.count}
        facts |= {"gpu-memory": device.memory_mib} if kind == "gpu" else {}
    labels = {
        prefix + key: str(value).lower().replace(" ", "-") for prefix in _PREFIXES for key, value in facts.items()
    }
    return {**labels, **certain_labels(hardware, name)}


def _discovered_labels(pod: Pod, hardware: Hardware) -> dict[str, str]:
    """A product's exact name varies with its board and driver, so any that names the type's GPU is taken to be it."""
    device = hardware.accelerator
    if not device or device.resource != NVIDIA_GPU:
        return {}
    named = (value for each in requirements(pod) if each.key == _GPU_PRODUCT for value in each.values)
    product = next((value for value in named if _is_product_of(value, device)), device.model)
    return {_GPU_PRODUCT: product, _GPU_COUNT: str(device.count)}


def _is_product_of(product: str, device: Accelerator) -> bool:
    """Such as NVIDIA-A100-SXM4-40GB or Tesla-T4. A MIG suffix has sizes of its own."""
    words = product.upper().partition("-MIG-")[0].split("-")
    sizes = (int(size[1]) * 1024 for word in words if (size := _GIGABYTES.fullmatch(word)))
    is_sized = all(0.8 < size / (device.memory_mib or size) < 1.25 for size in sizes)
    return words[0] in ("NVIDIA", "TESLA") and set(device.model.upper().split()) <= set(words) and is_sized


def selects_only(pod: Pod, name: str) -> bool:
    """Whether it selects this type and nothing else, as a plan's pod does."""
    return pod.affinity is None and pod.node_selector == {INSTANCE_TYPE_LABEL: name}


def mismatch(pod: Pod, hardware: Hardware, name: str) -> Requirement | None:
    """A requirement that no node of this type can meet. Labels that we cannot know are taken to match."""
    if selects_only(pod, name):
        return None
    labels, certain = known_labels(hardware, name), certain_labels(hardware, name)
    always = Requirement(INSTANCE_TYPE_LABEL, "Exists")
    if any(each.key in (_GPU_PRODUCT, _GPU_COUNT) for each in requirements(pod)):
        labels = {**labels, **_discovered_labels(pod, hardware)}

    def follows(key: str) -> bool:
        return key in labels or key in TYPE_KEYS or key in (_GPU_PRODUCT, _GPU_COUNT)

    def knowable(each: Requirement) -> Requirement:
        return each if (each.key in certain if each.operator == "DoesNotExist" else follows(each.key)) else always

    selector = {key: value for key, value in pod.node_selector.items() if follows(key)}
    affinity = None if pod.affinity is None else tuple(tuple(map(knowable, term)) for term in pod.affinity)
    return unmet(replace(pod, node_selector=selector, affinity=affinity), name, labels)


def assumed(pod: Pod, hardware: Hardware, name: str) -> list[Requirement]:
    """The requirements that only the real node's labels can settle."""
    if selects_only(pod, name):
        return []
    certain = certain_labels(hardware, name)
    return list(dict.fromkeys(each for each in requirements(pod) if each.key not in certain))


def restricted(pod: Pod, requirement: Requirement) -> Pod:
    """The pod, held to nodes that also meet `requirement`."""
    if pod.affinity is None:
        return replace(pod, affinity=((requirement,),))
    return replace(pod, affinity=tuple((*term, requirement) if term else term for term in pod.affinity))
