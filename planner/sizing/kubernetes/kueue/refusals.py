"""What keeps a job out of Kueue whatever its quota: its webhook, resource claims, and a topology with no nodes."""

from collections.abc import Sequence

from planner.sizing.findings import error
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.cluster.doubts import unknown_gate
from planner.sizing.kubernetes.cluster.policies import ClusterQueue
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.kueue.words import never
from planner.sizing.resources import EFA, NVIDIA_GPU, is_accelerator

_MAP_IT = "Map its DeviceClass in Kueue's deviceClassMappings and give the queue that quota, or use no queue."
_READY_ONLY = "a flavor with a topology counts only nodes that are Ready"


def webhook_gate(job: Workload) -> Gate | None:
    if not (refusal := job.lifecycle.queue_refusal):
        return None
    found = error("operator_refuses", f"Kueue's webhook refuses it: {refusal[0]}.", refusal[1], line=job.line or None)
    return Gate("fails", found.message, (found,), lead=found.message)


def claims_gate(roles: Sequence[Workload], spec: ClusterQueue) -> Gate | None:
    """kueue 0.19, pkg/dra/claims.go. The mappings are in its own settings, but a mapped class needs a quota."""
    if not (role := next((each for each in roles if each.claims_devices), None)):
        return None
    if any(each.name for each in role.pod.claims):
        return never(
            "kueue_never_admits", "it names a ResourceClaim, and Kueue takes only templates", "Use a template.", role
        )
    covered = {name for group in spec.groups for name in group.resources}
    plain = {
        name
        for name in covered
        if name in ("cpu", "memory", "pods", "ephemeral-storage", EFA) or name.startswith("hugepages-")
    }
    others = {name for name in covered - plain if not is_accelerator(name) or (role.pod.claims and name == NVIDIA_GPU)}
    if not others:
        cause = f"the device class of its resource claim is not mapped to any quota of {spec.name}"
        return never("kueue_never_admits", cause, _MAP_IT, role)
    effect = "it admits a resource claim only where its settings map the device class to a quota"
    return unknown_gate([Doubt("Kueue's deviceClassMappings", effect, role.lifecycle.claim_line)])


def topology_gate(role: Workload, has_nodes: bool) -> Gate:
    """For a job that needs new nodes. kueue 0.19, pkg/cache/scheduler/tas_nodes_cache.go."""
    fix = "Keep enough nodes running, or add a ProvisioningRequest admission check."
    if has_nodes:
        return never("kueue_never_admits", f"{_READY_ONLY}, these do not hold it, and no pod asks for more", fix, role)
    effect = f"{_READY_ONLY}, so a NodePool at zero never starts it. Give the cluster's nodes"
    gate = unknown_gate([Doubt("Kueue's topology on nodes that were not given", effect, role.admission.queue_line)])
    return Gate("unknown", f"In Kueue, {effect}.", gate.findings)
