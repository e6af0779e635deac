"""What a Pod's status, its events and Kueue's Workload say of why it is stuck."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from planner.formats.placeholders import unmask
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.lifecycle import Stuck
from planner.sizing.kubernetes.verdict.stuck import HELD_BY_KUEUE, PULL_REASONS

MAX_MESSAGE = 1500  # characters; the scheduler cuts its own at 1,024 in an event
_KUEUE_GATE = "kueue.x-k8s.io/admission"
_STARTING = ("", "ContainerCreating", "PodInitializing")
_DISRUPTIONS = ("PreemptionByScheduler", "EvictionByEvictionAPI", "DeletionByTaintManager")


def _at(value: Any, *path: str) -> Any:
    """A status is only ever explained, so a part that is misshapen is passed over."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any, *path: str) -> str:
    found = _at(value, *path)
    text = unmask(found)[:MAX_MESSAGE] if isinstance(found, str) else ""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _each(value: Any, *path: str) -> list[Any]:
    found = _at(value, *path)
    return found if isinstance(found, list) else []


def _condition(found: Map, kind: str, state: str) -> Any:
    conditions = _each(found, "status", "conditions")
    return next((each for each in conditions if _at(each, "type") == kind and str(_at(each, "status")) == state), None)


def status_of(found: Map) -> Stuck | None:
    if found["kind"] != "Pod" or not (phase := _text(found, "status", "phase")):
        return None
    node, nominated = _text(found, "spec", "nodeName"), _text(found, "status", "nominatedNodeName")
    base = Stuck(phase, node=node, nominated=nominated, line=line_of(found, "status"))
    if reason := _text(found, "status", "reason"):
        return replace(base, reason=reason, message=_text(found, "status", "message"))
    if _at(disrupted := _condition(found, "DisruptionTarget", "True"), "reason") in _DISRUPTIONS:
        return replace(base, reason="Evicted", message=_text(disrupted, "message"))
    if any(_at(each, "name") == _KUEUE_GATE for each in _each(found, "spec", "schedulingGates")):
        return replace(base, reason=HELD_BY_KUEUE)
    if not node and (waiting := _condition(found, "PodScheduled", "False")):
        return replace(base, reason=_text(waiting, "reason"), message=_text(waiting, "message"))
    faults = list(_of_containers(found, base)) if phase != "Succeeded" else []
    return min(faults, key=lambda each: (each.reason != "OOMKilled", each.reason in _STARTING), default=base)


def _of_containers(found: Map, base: Stuck) -> Iterator[Stuck]:
    """One that was killed for its memory and has started again is still at fault."""
    for each in (*_each(found, "status", "initContainerStatuses"), *_each(found, "status", "containerStatuses")):
        for state in (("state", "waiting"), ("state", "terminated"), ("lastState", "terminated")):
            reason = _text(each, *state, "reason")
            if reason == "OOMKilled" or (reason not in ("", "Completed") and state[0] == "state"):
                said = _text(each, *state, "message") if state[1] == "waiting" else ""  # the other is its own output
                yield replace(base, reason=reason, message=said, container=_text(each, "name"))


def reported_beside(kind: str, name: str, own: Stuck | None, reports: Sequence[Map]) -> Stuck | None:
    """`reports` are the file's events and Kueue's Workloads, which say more than a status."""
    for each in reports:
        owners = [*_each(each, "metadata", "ownerReferences"), _at(each, "involvedObject")]
        if not any((_at(owner, "kind"), _at(owner, "name")) == (kind, name) for owner in owners):
            continue
        reason, message = _text(each, "reason"), _text(each, "message")
        if each["kind"] == "Workload":
            if held := _condition(each, "QuotaReserved", "False"):
                own = Stuck("Suspended", HELD_BY_KUEUE, _text(held, "message"), line=line_of(each, "status"))
        elif own and own.reason in PULL_REASONS and message.startswith("Failed to pull"):
            own = replace(own, message=message)
        elif own and own.node and own.phase == "Pending" and own.reason in _STARTING:
            is_fault = (
                reason.startswith("Failed") and reason != "FailedScheduling" and "Multi-Attach" not in own.message
            )
            own = replace(own, message=message) if is_fault else own
    return own
