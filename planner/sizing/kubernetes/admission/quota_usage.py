"""What a pod counts for under a ResourceQuota, and which scopes it is in."""

from collections.abc import Iterator

from planner.sizing.kubernetes.cluster.model import Requirement
from planner.sizing.kubernetes.cluster.pod_resources import (
    PodResources,
    is_extended,
    is_hugepages,
    pod_level_defaults,
    pod_totals,
)
from planner.sizing.kubernetes.cluster.policies import Policies, ResourceQuota
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.filters.selectors import holds
from planner.sizing.quantities import MILLI
from planner.sizing.resources import CPU, MEMORY, PODS, STORAGE, plus

_MUST_BE_STATED = (CPU, MEMORY)
_LIMITED = (CPU, MEMORY, STORAGE)  # the only limits that a quota counts


def pod_usage(pod: PodResources) -> dict[str, int]:
    """In thousandths, under every name that a quota may have for each resource."""
    requests, limits = pod_totals(pod)
    usage = {PODS: MILLI, "count/pods": MILLI}
    for name, value in plus(requests, pod.overhead).items():
        usage |= dict.fromkeys((f"requests.{name}", *(() if is_extended(name) else (name,))), value)
    for name in limits.keys() & _LIMITED:
        usage[f"limits.{name}"] = limits[name] + pod.overhead.get(name, 0) if limits[name] else 0
    return usage


def object_keys(workload: Workload, quota: ResourceQuota) -> list[str]:
    """Such as count/jobs.batch."""
    name = f"count/{workload.kind.lower()}s."
    return [] if quota.scopes else [key for key in quota.hard if key.startswith(name)]


def resource_of(key: str) -> str:
    return key.removeprefix("requests.").removeprefix("limits.")


def ignored_keys(quota: ResourceQuota, usage: dict[str, int]) -> list[str]:
    """Those that name a device of the pod in a form that the API server takes, and does not enforce."""
    devices = (key for key in quota.hard if key not in usage and f"requests.{resource_of(key)}" in usage)
    return [key for key in devices if is_extended(resource_of(key)) or is_hugepages(resource_of(key))]


def unstated(pod: PodResources, quota: ResourceQuota) -> Iterator[tuple[str, int | None]]:
    """The keys that some container lacks, with its line. A pod with figures of its own need state none."""
    if pod.pod_level and pod.pod_level.defaulted:
        return
    for key in quota.hard:
        if (name := resource_of(key)) in _MUST_BE_STATED:
            is_limit = key.startswith("limits.")
            lacking = (each for each in pod.containers if name not in (each.limits if is_limit else each.defaulted))
            if block := next(lacking, None):
                yield key, block.line


def is_in_scope(workload: Workload, quota: ResourceQuota, policies: Policies) -> bool:
    return all(_meets(workload, each, policies) for each in quota.scopes)


def priority_class(workload: Workload, policies: Policies) -> str:
    return workload.admission.priority_class or next((each.name for each in policies.priorities if each.is_default), "")


def _meets(workload: Workload, scope: Requirement, policies: Policies) -> bool:
    admission = workload.admission
    if scope.key == "PriorityClass":
        return holds(scope, priority_class(workload, policies) or None)
    is_best_effort = _is_best_effort(workload.resources)
    return {
        "Terminating": admission.has_deadline,
        "NotTerminating": not admission.has_deadline,
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "CrossNamespacePodAffinity": admission.crosses_namespaces,
    }.get(scope.key, False)


def _is_best_effort(pod: PodResources) -> bool:
    own = pod_level_defaults(pod)
    sides = own if any(own) else [side for each in pod.containers for side in (each.requests, each.limits)]
    return not any(side.get(name) for side in sides for name in _MUST_BE_STATED)
