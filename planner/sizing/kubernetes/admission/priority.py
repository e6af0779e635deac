"""The API server's Priority plugin: a pod gets its class's value, or is refused for naming one that does not exist."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import error, info
from planner.sizing.kubernetes.admission.quota_usage import priority_class
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.policies import Priority
from planner.sizing.kubernetes.cluster.policy import can_be_looked_up
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.wording import choices, quoted

# Every cluster has these. kubernetes: pkg/apis/scheduling/types.go
_BUILT_IN = {
    name: Priority(name=name, value=value, of_pods=True)
    for name, value in (("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000))
}


def priority(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    return [Admitted(_ranked(each, snapshot) if each.complete else each) for each in roles]


def _ranked(role: Workload, snapshot: Snapshot) -> Workload:
    policies, line = snapshot.policies, role.lifecycle.priority_line
    if not (name := priority_class(role, policies)):
        return replace(role, pod=replace(role.pod, priority=0, preempts=True)) if snapshot.running else role
    classes = {each.name: each for each in policies.priorities if each.of_pods}
    found = classes.get(name) or _BUILT_IN.get(name)
    is_whole = "PriorityClass" in snapshot.listed_kinds or any(e.listed and e.line is None for e in classes.values())
    if (
        found is None
        and is_whole
        and can_be_looked_up(name)
        and not policies.unread_of("PriorityClass")
        and not role.lifecycle.status
    ):
        message = f"The cluster has no priority class {quoted(name)}, so the API server refuses its pods."
        fix = choices(name, classes.keys() - _BUILT_IN.keys(), "Create the class, or leave priorityClassName out.")
        return replace(role, findings=(*role.findings, error("priority_class_refused", message, fix, line=line)))
    if found:
        role = replace(role, pod=replace(role.pod, priority=found.value, preempts=bool(found.preempts)))
    knows_others = snapshot.running and None not in snapshot.running.priorities
    if (
        found and found.preempts is not None and (knows_others or not snapshot.nodes)
    ) or not role.admission.priority_class:
        return role
    exists = "" if found else f"the priority class {quoted(name)} exists, and "
    fix = "Give the cluster's priority classes and pods, or push it again."
    note = info("priority_assumed", f"Assumed: {exists}the pod evicts no other.", fix, line=line)
    doubt = Doubt("preemption with priorities that are not known", "the pod may evict running pods", line, "servers")
    return replace(role, findings=(*role.findings, note), doubts=(*role.doubts, doubt))
