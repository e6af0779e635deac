"""Why a pod, or a job that Kueue holds, is stuck. What the cluster reports comes before what the engine works out."""

import re
from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, Severity, info
from planner.sizing.gates import Gate, GateName, GateState
from planner.sizing.kubernetes.cluster.lifecycle import Stuck
from planner.sizing.kubernetes.cluster.pod_resources import whole
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.verdict.model import Diagnosis, Judged
from planner.sizing.kubernetes.verdict.scheduler_words import causes_in
from planner.sizing.quantities import MIB, quantity
from planner.sizing.resources import MEMORY
from planner.sizing.wording import listed, quoted

HELD_BY_KUEUE = "HeldByKueue"
MORE_MEMORY_PERCENT = 150  # a killed container's peak is not known, so this is a first try
PULL_REASONS = ("ImagePullBackOff", "ErrImagePull", "InvalidImageName", "ErrImageNeverPull")
_OUTLOOK = {True: "Waiting will help.", False: "Waiting will not help.", None: "Waiting may not help."}
_STATES: dict[bool | None, GateState] = {True: "waits", False: "fails", None: "unknown"}
# In the words of containerd and of registries: the cause, whether a retry helps, and what to change.
_PULL_FAULTS = (
    ("no space left", "the node's disk is full", False, "Give the node a larger disk, or use a smaller image."),
    ("no match for platform", "it is not built for the node's architecture", False, "Build it for that architecture."),
    ("toomanyrequests|429 Too Many", "the registry limits the rate of pulls", True, "Sign in to it, or use a mirror."),
    (
        "(?i)unauthorized|denied|403 Forbidden|no basic auth",
        "the registry refuses access",
        False,
        "Check its name, and the node's role or imagePullSecrets.",
    ),
    (
        "(?i)not ?found|manifest unknown",
        "the registry has no such name or tag",
        False,
        "Correct the image's name or tag.",
    ),
    (
        "timeout|no such host|connection refused",
        "the node cannot reach the registry",
        None,
        "Check the node's route to it: a NAT gateway, or VPC endpoints.",
    ),
)
_EVICTIONS = (
    ("(?i)emptydir", "it wrote more to an emptyDir than its sizeLimit", "Raise the sizeLimit, or use a volume claim."),
    (
        "ephemeral",
        "it, or its node, ran out of disk",
        "Request the ephemeral-storage that it writes, or use a volume claim.",
    ),
    ("memory", "its node ran out of memory", "Request as much memory as it uses: pods above their request go first."),
    ("(?i)preempt", "a pod of higher priority took its place", "Give it a higher priority class, or submit it again."),
)


@dataclass(frozen=True, slots=True)
class _Why:
    code: str
    cause: str  # a sentence without its subject, the pod
    helps: bool | None
    change: str
    notes: tuple[Finding, ...] = ()
    brief: str = ""  # for the headline, where the cause is long


def with_status(judged: Judged) -> Judged:
    workload, status = judged.workload, judged.workload.lifecycle.status
    if status is None:
        return judged
    gate: GateName = "quota" if status.reason == HELD_BY_KUEUE else "nodes"
    subject, own = f"{workload.kind} {workload.name}", judged.gates[gate]
    if (why := _why(status, judged)) is None:
        lead = f"{subject} is not stuck: it {'has succeeded' if status.phase == 'Succeeded' else 'runs'}."
        return judged.with_gates({**judged.gates, "nodes": Gate("passes", lead, lead=lead)})
    cause, severity = f"{subject} {why.cause}.", _severity(why.helps)
    said = f" Kubernetes says: {status.message}" if status.message else ""
    found = Finding(severity, why.code, f"{cause}{said}", why.change, status.line)
    kept = own.findings if not status.node and own.state == _STATES[why.helps] else ()
    told = Gate(
        _STATES[why.helps],
        cause,
        (found, *why.notes, *kept),
        lead=f"{subject} {why.brief or why.cause}. {_OUTLOOK[why.helps]}",
    )
    # It exists, so it has got past whatever comes before its gate.
    passed = Gate("passes", "It exists, so it was let in.")
    gates = {
        name: passed if name in ("accepted", "quota") and each.state in ("fails", "unknown", "waits") else each
        for name, each in judged.gates.items()
    }
    if gate == "quota" and gates["nodes"].state == "unknown":
        gates["nodes"] = Gate("unchecked", "It has no pods yet, and no nodes were given.")
    diagnosis = Diagnosis(workload.name, status.phase, status.reason, cause, why.helps, why.change)
    return replace(judged.with_gates({**gates, gate: told}), diagnosis=diagnosis)


def _severity(helps: bool | None) -> Severity:
    return "error" if helps is False else "warning"


def _why(status: Stuck, judged: Judged) -> _Why | None:
    reason = status.reason
    if reason == "OOMKilled":
        return _out_of_memory(status, judged)
    if reason in PULL_REASONS:
        matching = (each[1:] for each in _PULL_FAULTS if re.search(each[0], status.message))
        cause, helps, change = next(
            matching, ("", False, "Check the image's name and tag, and the node's access to it.")
        )
        return _Why(
            "pod_image_pull", f"has its node, but its image cannot be pulled{': ' * bool(cause)}{cause}", helps, change
        )
    if reason == "Evicted":
        cause, change = next((e[1:] for e in _EVICTIONS if re.search(e[0], status.message)), ("", "Submit it again."))
        return _Why("pod_evicted", f"was evicted{': ' * bool(cause)}{cause}", False, change)
    if reason == HELD_BY_KUEUE:
        return _held(status, judged)
    if reason == "SchedulingGated":
        return _Why(
            "pod_pending", "is Pending behind a scheduling gate", None, "Ask whichever controller set the gate."
        )
    if status.phase == "Pending" and not status.node:
        return _unscheduled(status, judged)
    if "Multi-Attach" in status.message:
        cause = "cannot start: its ReadWriteOnce volume is attached to another node"
        return _Why("pod_not_running", cause, None, "Stop the pod that has the volume, or run both on one node.")
    if status.phase == "Pending" and reason in ("", "ContainerCreating", "PodInitializing"):
        helps = None if status.message else True
        return _Why(
            "pod_not_running", "has its node, and is starting", helps, "A large image can take many minutes to pull."
        )
    if reason or status.phase not in ("Running", "Succeeded"):
        helps = False if status.phase == "Failed" else None
        cause = f"got its node, and stopped with {quoted(reason or status.phase)}"
        return _Why("pod_not_running", cause, helps, "That is not for want of room. Read `kubectl logs --previous`.")
    return None


def _memory_limit(workload: Workload, container: str) -> int | None:
    own = (each for each in workload.resources.blocks if each.name == container or each.kind == "pod")
    return next((whole(MEMORY, each.limits[MEMORY]) for each in own if each.limits.get(MEMORY)), None)


def _out_of_memory(status: Stuck, judged: Judged) -> _Why:
    cause, measure = (
        f"ran out of memory in its container {quoted(status.container)}",
        "`nodefit usage` sizes it from a run.",
    )
    if (limit := _memory_limit(judged.workload, status.container)) is None:
        change = f"It has no memory limit, so its node ran out. Request the memory that it uses. {measure}"
        return _Why("pod_out_of_memory", cause, False, change)
    more = -(-limit * MORE_MEMORY_PERCENT // 100 // MIB) * MIB
    change = f"Raise its memory request and limit, to {quantity(MEMORY, more)} as a first try."
    if judged.verdict and (room := judged.verdict.target.room.get(MEMORY, 0)) < more:
        change += f" Its node has only {quantity(MEMORY, room // MIB * MIB)}, so that needs a larger type."
    if judged.workload.shared_memory.backing == "memory":
        change += " What it writes to /dev/shm counts too."
    return _Why(
        "pod_out_of_memory", f"{cause}, at its limit of {quantity(MEMORY, limit)}", False, f"{change} {measure}"
    )


def _differs(what: str, status: Stuck) -> tuple[Finding, ...]:
    message = f"By the cluster that was given, {what}, which is not what its own status says."
    return (
        info(
            "status_differs",
            message,
            "One of the two is older, or a rule is not shown. The status counts.",
            line=status.line,
        ),
    )


def _held(status: Stuck, judged: Judged) -> _Why:
    gate, queue = judged.gates["quota"], judged.workload.admission.queue
    cause = f"is held by Kueue{f' in the queue {quoted(queue)}' if queue else ''}"
    change = next((each.fix for each in gate.findings if each.severity != "info"), "")
    if re.search("maximum capacity|doesn't exist|is inactive|unavailable in ClusterQueue|not mapped", status.message):
        notes = _differs("Kueue could admit it", status) if gate.state in ("passes", "waits") else ()
        change = change if gate.state == "fails" else "Ask for less, use another queue, or have this one mended."
        return _Why("pod_pending", f"{cause}, which can never admit it as it is", False, change, notes)
    if gate.state in ("waits", "fails"):
        return _Why("pod_pending", f"{cause}. {gate.reason.rstrip('.')}", gate.state == "waits", change)
    notes = _differs("Kueue would admit it now", status) if gate.state == "passes" else ()
    if "insufficient unused quota" in status.message:
        return _Why("pod_pending", f"{cause}: other jobs have its quota", True, "Wait, or ask for less.", notes)
    return _Why("pod_pending", cause, None, "Give Kueue's objects as inventory, or run `nodefit why`.", notes)


def _unscheduled(status: Stuck, judged: Judged) -> _Why:
    if status.nominated:
        cause = f"is Pending until the pods that it evicts from {quoted(status.nominated)} have stopped"
        return _Why("pod_pending", cause, True, "Wait for their grace period to end.")
    gate, causes = judged.gates["nodes"], causes_in(status.message)
    helps = {"waits": True, "fails": False}.get(gate.state)
    if not causes:
        if helps is not None:
            return _Why(
                "pod_pending", f"is Pending. {(gate.lead or gate.reason).rstrip('.')}", helps, "See the other findings."
            )
        change = "If that lasts, check that its scheduler runs, and that its resource claims' templates exist."
        return _Why("pod_pending", "is Pending, and no scheduler has judged it yet", None, change)
    notes = _differs("it has room now", status) if gate.state == "passes" and judged.placement else ()
    change = causes[0].change
    if any(each.is_final for each in causes):
        helps = False
    elif helps is None and not judged.placement:
        change += " Give the cluster, or run `nodefit why`, to learn whether waiting helps."
    whole_cause, brief = (f"is Pending: {listed(each.text for each in some)}" for some in (causes, causes[:2]))
    return _Why("pod_pending", whole_cause, helps, change, notes, brief)
