"""What the `nodes` gate adds for pods that evict others, replace their own, share a volume or are autoscaled."""

from collections.abc import Iterator
from dataclasses import replace

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import STARTS_NOW, Gate
from planner.sizing.kubernetes.admission.own_pods import has_mesh_proxy
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.placing.current_nodes import Standing
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.resources import noun
from planner.sizing.wording import counted, listed, quoted

_NAMESPACES_NAMED = 3
_MAKE_ROOM = "Set strategy.rollingUpdate.maxUnavailable to 1, use strategy.type Recreate, or add a node."
_FIXED_TEMPLATES = ("Pod", "Job")


def with_changes(gate: Gate, scheduled: Scheduled, standing: Standing) -> Gate:
    workload = scheduled.workload
    gate = _evicting(gate, workload, standing)
    gate = _replacing(gate, scheduled, standing)
    gate = _sharing_a_volume(gate, workload, standing)
    return _with(gate, *_growth(workload, standing))


def _with(gate: Gate, *findings: Finding) -> Gate:
    return replace(gate, findings=(*gate.findings, *findings))


def _evicting(gate: Gate, workload: Workload, standing: Standing) -> Gate:
    evicts, preempted = standing.placement.evicts, standing.preempted
    if not evicts:
        return gate
    line = workload.lifecycle.priority_line or workload.line or None
    parts = [f"{counted(each.pods, 'pod')} in {each.namespace}" for each in evicts[:_NAMESPACES_NAMED]]
    whose = listed([*parts, *["others"] * (len(evicts) > _NAMESPACES_NAMED)])
    held = sum(each.accelerators for each in evicts)
    message = f"To start {counted(preempted.pods, 'pod')}, the scheduler evicts {whose}, of lower priority"
    message += f", with {counted(held, 'accelerator')}." if held else "."
    if breaking := sum(each.breaks_budget for each in preempted.victims):
        message += f" That breaks the disruption budget of {counted(breaking, 'pod')}, which it does where it must."
    fix = "It starts once they have stopped. To wait instead, use a class with preemptionPolicy: Never."
    findings = [info("preempts_pods", message, fix, line=line)]
    if preempted.may_differ:
        message = (
            "The scheduler may choose other pods to evict: that hangs on their start times, and on its own timing."
        )
        findings.append(info("victims_may_differ", message, line=line))
    if gate.lead == STARTS_NOW:
        gate = replace(
            gate,
            reason="There is room once pods of lower priority are evicted.",
            lead=f"Starts now, by evicting {whose}.",
        )
    return _with(gate, *findings)


def _replacing(gate: Gate, scheduled: Scheduled, standing: Standing) -> Gate:
    workload, own = scheduled.workload, scheduled.workload.own
    line, pods = workload.line, counted(own.count, "pod")
    if not own.change:
        if not standing.can_update and not scheduled.is_launched:
            gate = _with(gate, _blocked(workload))
            gate = replace(gate, caveat="A rolling update has no room.") if own.kept else gate
        if not own.kept:
            return gate
        message = f"It already runs {pods} with these requests, which it does not need room for again."
        if any(map(has_mesh_proxy, own.groups)):
            message += " What they request beyond the manifest is taken for their service mesh's sidecar."
        if standing.can_update and workload.lifecycle.rolling and standing.placement.state == "starts_now":
            when = " once running jobs end" if standing.update_waits else ""
            message += f" A rolling update, such as to a new image, has room{when}."
        if own.kept == workload.replicas:
            gate = replace(gate, reason="Its pods have their nodes already.", lead="Already runs.")
        return _with(gate, info("replaces_own_pods", message, line=line))
    gate = _with(
        gate,
        info(
            "replaces_own_pods",
            f"It replaces its {pods} that already {'runs' if own.count == 1 else 'run'}: {own.change}.",
            line=line,
        ),
    )
    if workload.kind in _FIXED_TEMPLATES:
        message = (
            f"The API server does not change the pods of a {workload.kind} that exists. The verdict is for a new one."
        )
        fix = "Delete it first, or give this one another name."
        return replace(
            _with(gate, warning("rollout_blocked", message, fix, line=line)), caveat="Delete the running one first."
        )
    return _rolling(gate, scheduled, standing)


def _rolling(gate: Gate, scheduled: Scheduled, standing: Standing) -> Gate:
    workload, rolled = scheduled.workload, standing.rolled
    if rolled is None or rolled.now[0] >= workload.replicas:
        return gate
    (least, most), line = rolled.later, workload.line
    if scheduled.launch and scheduled.launch.gate.state == "passes" and not workload.own.lacks_quota:
        return gate if gate.state != "passes" else replace(gate, state="waits", lead="Its update waits for a new node.")
    fix = (
        "Raise its maxUnavailable, use strategy.type Recreate, or add a node."
        if workload.kind == "Deployment"
        else "Delete its old pods, or add a node."
    )
    lacking = "quota" if workload.own.lacks_quota else "room"
    if rolled.now[0] < rolled.now[1] or least < most:
        message = "How far its rolling update gets depends on which old pods its controller stops first."
        gate = _with(gate, warning("depends_on_order", message, fix, line=line))
    if gate.state == "fails" and not standing.would_fit:
        return gate
    if least >= workload.replicas:
        message = "Its rolling update has no room for new pods beside the old ones until running jobs end."
        found = warning("rollout_blocked", message, fix, line=line)
        return _with(
            replace(gate, state="waits", reason=message, lead="Its rolling update waits for running jobs."), found
        )
    if most >= workload.replicas:
        return Gate(
            "unknown", "Whether its rolling update has room depends on which old pods stop first.", gate.findings
        )
    message = f"Its rolling update hangs at {most} of {counted(workload.replicas, 'new pod')}: "
    message += f"the old ones that must stay leave no {lacking} for more."
    kept = (each for each in gate.findings if each.severity == "info" or each.code == "depends_on_order")
    return Gate("fails", message, (error("rollout_blocked", message, fix, line=line), *kept), lead=message)


def _blocked(workload: Workload) -> Finding:
    device = next(iter(accelerators(workload.pod.requests)), None)
    lacking = f"spare {noun(device)} where its pod may go" if device else "room for one more pod"
    lacking = "quota for one more pod" if workload.own.lacks_quota else lacking
    cause = f"it starts a new pod before it stops an old one, and there is no {lacking}"
    message = f"Its {'next' if workload.own.count else 'first'} rolling update will hang: {cause}."
    return warning("rollout_blocked", message, _MAKE_ROOM, line=workload.line)


def _sharing_a_volume(gate: Gate, workload: Workload, standing: Standing) -> Gate:
    if not (standing.may_stray and workload.pod.mounting):
        return gate
    claim = quoted(workload.pod.mounting.one_node[0])
    message = (
        f"The volume of the claim {claim} attaches to one node, and other pods mount it too. The scheduler ignores "
        "that, and a pod that it puts on another node stays in ContainerCreating."
    )
    fix = "Keep them on one node with a required pod affinity, or use a ReadWriteMany volume, such as EFS or FSx."
    is_settled = workload.own.kept == workload.replicas
    if is_settled and not workload.updates_by_surge:
        return gate
    fix = f"Use strategy.type Recreate, or its next update may hang. {fix}" if is_settled else fix
    gate = _with(gate, warning("volume_on_one_node", message, fix, line=workload.lifecycle.volume_line))
    if gate.state == "fails" or is_settled or (gate.state == "waits" and workload.replicas == 1):
        return gate
    return Gate(
        "unknown",
        f"Its pods start only if the scheduler picks the one node that has the volume of {claim}.",
        gate.findings,
    )


def _growth(workload: Workload, standing: Standing) -> Iterator[Finding]:
    scaling = workload.lifecycle.scaling
    if scaling and standing.grows_to:
        now, later = standing.grows_to
        message = f"It is judged at its {scaling.kind}'s minimum of {counted(workload.replicas, 'pod')}. "
        message += f"The current nodes hold {now} of its maximum of {scaling.most}"
        message += f", and {later} once running jobs end." if later > now else "."
        yield info(
            "autoscaled",
            message,
            "Beyond that it needs new nodes. Quotas may stop it sooner."
            if later < scaling.most
            else "Quotas may stop it sooner.",
            line=scaling.line,
        )


def with_claims(gate: Gate, scheduled: Scheduled) -> Gate:
    """A claim that is missing is the whole story. One that was not given leaves the headline in doubt."""
    own, workload = scheduled.of_claims, scheduled.workload
    if own is None or (workload.own.kept and workload.own.kept == workload.replicas):
        return gate
    if own.state == "fails":
        return own
    if gate.state == "passes":
        return replace(own, findings=(*gate.findings, *own.findings), caveat=f"{gate.caveat} {own.caveat}".strip())
    return replace(
        _with(gate, *own.findings), caveat=f"{gate.caveat} {own.caveat}".strip() if gate.state != "fails" else ""
    )
