"""A manifest's pod on a node that does not exist yet, where much can only be assumed."""

import difflib
from dataclasses import replace

from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster import kubelet
from planner.sizing.kubernetes.cluster.devices import neuron_count_allowed
from planner.sizing.kubernetes.cluster.estimate import Target, estimate
from planner.sizing.kubernetes.cluster.pod_resources import is_hugepages
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.filters.selectors import requirement_text
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.model import NodeOffer, NodeTemplate
from planner.sizing.quantities import MIB, TIB, quantity
from planner.sizing.resources import (
    CPU,
    EFA,
    HUGEPAGES,
    MEMORY,
    NEURON_CORE,
    NEURON_NAMES,
    NVIDIA_GPU,
    PODS,
    STORAGE,
    Resources,
    is_accelerator,
)
from planner.sizing.wording import listed

# The largest EBS volume, which no accelerator type's instance store exceeds, and the largest store, d3en.12xlarge's.
_LARGEST_VOLUME, _LARGEST_STORE = 64 * TIB, 336 * 10**12
_SHOWN_LABELS = 6
_TYPO_LIKENESS = 0.88  # difflib's ratio: nvidia.com/gpus is past it, nvidia.com/gpu.shared is not


def on_new_node(workload: Workload, name: str, site: Site) -> NodeOffer:
    requests, hardware, setup = workload.pod.requests, sized_hardware(site.catalogue, name), site.setup
    pages = sum(value for resource, value in requests.items() if is_hugepages(resource))
    needs_more = setup.hugepages is None and kubelet.efa_hugepages(hardware) < pages < hardware.memory_mib * MIB
    node_setup = replace(setup, hugepages=pages) if needs_more else setup
    target = estimate(hardware, name, node_setup, bool(pages or requests.get(EFA)), device_of(requests))
    unknown = [resource for resource, value in requests.items() if value > 0 and _is_unknowable(resource)]
    barrier = type_labels.mismatch(workload.pod, hardware, name)
    findings = [_unknown_resource(workload, resource, name) for resource in unknown if not is_hugepages(resource)]
    if pages and (setup.hugepages is None or any(map(is_hugepages, unknown))):
        findings.append(_hugepages(workload, hardware, name))
    if barrier:
        message = f"A node of {name} does not match {requirement_text(barrier)}, so the pod stays Pending."
        fix = "Change the selector, or choose another type."
        findings.append(error("selector_mismatch", message, fix, line=workload.selector_line))
    else:
        findings += assumed_labels(workload, hardware, name)
    if no_disk := _beyond_any_disk(workload, hardware):
        findings = [no_disk, *(each for each in findings if each.code != "storage_assumed")]
    barred = bool(barrier or no_disk) or not neuron_count_allowed(hardware, requests)
    plenty = {resource: requests[resource] * max(1, target.node.allocatable[PODS]) for resource in unknown}
    template = NodeTemplate.of(granting(target, plenty), hardware, site.catalogue, setup.karpenter)
    decided = all(resource == STORAGE or is_hugepages(resource) for resource in unknown)
    return NodeOffer(template, tuple(findings), barred, decided)


def likely_meant(resource: str) -> str | None:
    """The device name that `resource` is a slip for."""
    names = (NVIDIA_GPU, EFA, *NEURON_NAMES)
    if resource in names or is_accelerator(resource):
        return None
    return next(iter(difflib.get_close_matches(resource.lower(), names, 1, _TYPO_LIKENESS)), None)


def _is_unknowable(resource: str) -> bool:
    is_known = resource in (CPU, MEMORY, EFA, HUGEPAGES) or is_accelerator(resource)
    is_refused = "/" not in resource and resource != STORAGE and not is_hugepages(resource)
    return not (is_known or is_refused or likely_meant(resource))


def device_of(requests: Resources) -> str | None:
    """The accelerator resource that a node for this pod is set up for."""
    return next((resource for resource in accelerators(requests) if resource != NEURON_CORE), None)


def _beyond_any_disk(workload: Workload, hardware: Hardware) -> Finding | None:
    asked = workload.pod.requests.get(STORAGE, 0)
    if asked <= (_LARGEST_VOLUME if hardware.accelerator else _LARGEST_STORE):
        return None
    message = f"No {hardware.name} node has {quantity(STORAGE, asked)} of {STORAGE}: an EBS volume holds 64Ti at most."
    fix = "Check the unit, or put the data on a volume claim."
    return error("storage_impossible", message, fix, line=workload.resources.line_of(STORAGE))


def granting(target: Target, plenty: Resources) -> Target:
    """The node, with these amounts for jobs."""
    if not plenty:
        return target
    return replace(
        target,
        room={**target.room, **plenty},
        safe_room={**target.safe_room, **plenty},
        best_room={**target.best_room, **plenty},
        launched_room=target.launched_room and {**target.launched_room, **plenty},
    )


def _unknown_resource(workload: Workload, resource: str, name: str) -> Finding:
    line, fix = workload.resources.line_of(resource), "Check against a cluster's own nodes to be sure."
    if resource == STORAGE:
        asked = quantity(resource, workload.pod.requests[resource])
        message = f"The node's disk is not known. Assumed: it has {asked} of {resource} for each pod."
        return info("storage_assumed", message, fix, line=line)
    message = f"A node of {name} has {resource} only if a device plugin offers it. Without one the pod stays Pending."
    return warning("resource_unknown", message, fix, line=line)


def _hugepages(workload: Workload, hardware: Hardware, name: str) -> Finding:
    usual = kubelet.efa_hugepages(hardware)
    seen = f"Some set up for EFA have {quantity(HUGEPAGES, usual)}; others have none." if usual else "Most have none."
    resource = next(each for each, value in workload.pod.requests.items() if value and is_hugepages(each))
    asked = workload.pod.requests
    is_usual = asked.get(EFA) and resource == HUGEPAGES and asked[resource] <= usual  # as in AWS's own example
    return (info if is_usual else warning)(
        "hugepages_assumed",
        f"Whether a node of {name} has these huge pages depends on its set-up. {seen} Assumed: it has enough.",
        "Check against a cluster's own nodes, or remove the request: without the pages the pod never starts.",
        line=workload.resources.line_of(resource),
    )


def assumed_labels(workload: Workload, hardware: Hardware, name: str) -> list[Finding]:
    texts = [requirement_text(each) for each in type_labels.assumed(workload.pod, hardware, name)]
    if not texts:
        return []
    shown = texts if len(texts) <= _SHOWN_LABELS else [*texts[:_SHOWN_LABELS], f"{len(texts) - _SHOWN_LABELS} more"]
    message = f"Assumed: a new node has no taints, and its labels match {listed(shown)}."
    return [info("labels_assumed", message, "Check that the node pool sets them.", line=workload.selector_line)]
