"""A workload that already runs. Pods that are as the manifest has them stay, and only the rest are admitted."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.lifecycle import OwnPods, controller_id
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.filters.selectors import selectors_rule_out, selects
from planner.sizing.kubernetes.filters.taints import taints_rule_out
from planner.sizing.kubernetes.inventory.problems import node_states
from planner.sizing.quantities import quantity
from planner.sizing.resources import CPU, MEMORY, NVIDIA_GPU, noun

_OWNER_OF = {"Deployment": "ReplicaSet", "Pod": ""}  # the kind of the object that owns its pods, if not its own
_INJECTED = frozenset(("security.istio.io/tlsMode", "linkerd.io/control-plane-ns"))  # labels that their injectors add
_CONTROLLERS = ("Pod", "Job", "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet")


def groups_of(role: Workload, snapshot: Snapshot) -> list[PodGroup]:
    """An operator's pods are known by the labels that it gives them, and so are those of an older saved cluster."""
    if not (snapshot.running and role.name):
        return []
    own, selector = controller_id(role.kind, role.name), role.lifecycle.selector

    def is_own(group: PodGroup) -> bool:
        if role.kind in _CONTROLLERS and not role.role:
            if group.controller:
                return group.controller == own
            if group.owner != _OWNER_OF.get(role.kind, role.kind):
                return False
        return bool(selector) and selects(selector, group.pod.labels)

    found = snapshot.running.by_namespace.get(role.pod.namespace, ())
    return [each for each in found if not each.terminating and is_own(each)]


def own_pods(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    return [Admitted(_beside_its_own(each, snapshot) if each.complete else each) for each in roles]


def _beside_its_own(role: Workload, snapshot: Snapshot) -> Workload:
    if role.lifecycle.status and role.lifecycle.status.node:
        return replace(role, replicas=0, own=OwnPods(count=1, kept=1))
    if not (groups := groups_of(role, snapshot)):
        return role
    count = sum(sum(each.nodes.values()) for each in groups)
    changes = [_change(role, each, snapshot) for each in groups]
    if not any(changes) and role.replicas:
        kept = min(count, role.replicas)
        return replace(role, replicas=role.replicas - kept, own=OwnPods(tuple(groups), count, kept))
    done = sum(sum(each.nodes.values()) for each, change in zip(groups, changes, strict=True) if not change)
    return replace(
        role,
        own=OwnPods(tuple(groups), count, change=next(filter(None, changes), "it is scaled to zero"), updated=done),
    )


def _change(role: Workload, group: PodGroup, snapshot: Snapshot) -> str:
    """How the manifest's pod differs in what scheduling reads. A new image or command does not show here."""
    new, old = role.pod, group.pod
    for name in sorted({*new.requests, *old.requests} - ({NVIDIA_GPU} if old.claims else set())):
        before, after = old.requests.get(name, 0), new.requests.get(name, 0)
        if before != after and not (name in (CPU, MEMORY) and before > after and has_mesh_proxy(group)):
            return f"its {noun(name)} request goes from {quantity(name, before)} to {quantity(name, after)}"
    for node in map(snapshot.nodes.__getitem__, group.nodes):
        if selectors_rule_out(new, node) or (taints_rule_out(new, node) and not node_states(node)):
            return "it may not use the nodes that they are on"
    if _rules(new) != _rules(old):
        return "its rules about neighbours differ"
    if old.priority is None:  # nor were its claims kept
        return ""
    if new.priority is not None and role.admission.priority_class and new.priority != old.priority:
        return "its priority differs"
    has_claims = {*new.volumes} <= {*old.volumes} and {e.template or e.name for e in new.claims} <= {
        e.template or e.name for e in old.claims
    }
    return "" if has_claims else "its claims differ"


def has_mesh_proxy(group: PodGroup) -> bool:
    """Its requests then include those of a sidecar that no manifest shows."""
    return not _INJECTED.isdisjoint(group.pod.labels)


def _rules(pod: Pod) -> object:
    """Without their selectors, into which each revision's own labels are merged."""
    return [
        [each.topology_key for each in terms] for terms in (pod.pod_affinity, pod.anti_affinity, pod.terms)
    ], pod.host_ports
