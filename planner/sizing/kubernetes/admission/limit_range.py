"""LimitRange, as the API server applies it to each pod: defaults first, then bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, error, info
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.kubernetes.admission.stages import Admitted, Allowance
from planner.sizing.kubernetes.admission.validation import refusals
from planner.sizing.kubernetes.cluster.doubts import unread_gate
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.pod_resources import (
    PodResources,
    ResourceBlock,
    Thousandths,
    effective_requests,
    pod_level_defaults,
    pod_totals,
    written,
)
from planner.sizing.kubernetes.cluster.policies import Bounds, LimitRange
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.quantities import MILLI
from planner.sizing.wording import listed, quoted

_MOST_FINDINGS = 10


def limit_range(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    policies = snapshot.policies
    if unread := [each for each in policies.unread_of("LimitRange") if roles[0].is_in(each.namespace)]:
        return [Admitted(each, {"quota": unread_gate(unread)}) for each in roles]
    ranges = sorted((each for each in policies.limit_ranges if roles[0].is_in(each.namespace)), key=lambda r: r.name)
    return [_within(each, ranges) if ranges and each.complete else Admitted(each) for each in roles]


def _within(workload: Workload, ranges: Sequence[LimitRange]) -> Admitted:
    stated = workload.resources
    resources, added = _with_defaults(stated, ranges)
    own, invalid = refusals(stated), refusals(resources)
    # A template is validated as it stands, and a pod only once it has its defaults.
    mended = [each for each in own if each not in invalid] if workload.kind == "Pod" else []
    workload = replace(
        workload,
        resources=resources,
        pod=replace(workload.pod, requests=effective_requests(resources)),
        findings=tuple(each for each in workload.findings if each not in mended),
    )
    names = f"the LimitRange {listed(quoted(each.name) for each in ranges)}"
    notes = [info("limit_range_defaults", f"From {names} it gets {listed(added)}.", line=stated.line)] if added else []
    caused = [] if len(own) > len(mended) else [_caused(each, names) for each in invalid]
    faults = [*caused, *(found for each in ranges for found in _out_of_bounds(resources, each))][:_MOST_FINDINGS]
    if faults:
        gate = Gate(
            "fails", first_sentence(faults[0]), (*faults, *notes), lead="Refused by its namespace's LimitRange."
        )
        return Admitted(replace(workload, refused_by_policy=True), {"quota": gate}, Allowance(0, 0))
    return Admitted(workload, {"quota": Gate("passes", f"It is within {names}.", tuple(notes))})


def _caused(refusal: Finding, names: str) -> Finding:
    message = f"With the defaults of {names}, the pod is not valid. {refusal.message}"
    return error("limit_range_refuses", message, "State both the request and the limit.", line=refusal.line)


def _with_defaults(pod: PodResources, ranges: Sequence[LimitRange]) -> tuple[PodResources, list[str]]:
    """Limits stand in for requests, and the pod's own figures are filled in, before any LimitRange is met."""
    limits: dict[str, int] = {}
    requests: dict[str, int] = {}
    for bounds in (bounds for each in reversed(ranges) for bounds in each.bounds):  # so that the first range wins
        limits |= bounds.default_limits
        requests |= bounds.default_requests
    added = {
        f"a {side} of {written(name, value)} for {name}": None
        for block in pod.containers
        for side, defaults, own in (("request", requests, block.defaulted), ("limit", limits, block.limits))
        for name, value in defaults.items()
        if name not in own
    }
    if not added:
        return pod, []
    containers = (
        replace(each, requests={**requests, **each.defaulted}, limits={**limits, **each.limits})
        for each in pod.containers
    )
    own_requests, own_limits = pod_level_defaults(pod)
    pod_level = pod.pod_level and replace(pod.pod_level, requests=own_requests, limits=own_limits)
    return replace(pod, containers=tuple(containers), pod_level=pod_level, is_defaulted=True), list(added)


def _out_of_bounds(pod: PodResources, within: LimitRange) -> Iterator[Finding]:
    whole = ResourceBlock("pod", *pod_totals(pod), line=pod.line)
    for bounds in within.bounds:
        for block in pod.containers if bounds.of == "Container" else (whole,):
            requests = block.requests if block is whole else block.defaulted
            for name, fault, fix in _breaches(requests, block.limits, bounds):
                message = f"{block.title} {fault}, under the LimitRange {quoted(within.name)}."
                yield error("limit_range_refuses", message, fix, line=block.line_of(name))


def _breaches(requests: Thousandths, limits: Thousandths, bounds: Bounds) -> Iterator[tuple[str, str, str]]:
    sides = (("request", requests), ("limit", limits))
    for name, least in bounds.least.items():
        rule = f"the minimum is {written(name, least)}"
        if name not in requests:
            yield name, f"has no {name} request, and {rule}", "Add one."
        elif low := next(((side, own[name]) for side, own in sides if own.get(name, least) < least), None):
            yield name, f"has a {name} {low[0]} of {written(name, low[1])}, and {rule}", "Raise it."
    for name, most in bounds.most.items():
        rule = f"the maximum is {written(name, most)}"
        if name not in limits:
            yield name, f"has no {name} limit, and {rule}", "Add one."
        elif high := next(((side, own[name]) for side, own in sides if own.get(name, most) > most), None):
            yield name, f"has a {name} {high[0]} of {written(name, high[1])}, and {rule}", "Lower it."
    for name, ratio in bounds.ratio.items():
        rule = f"its limit may be at most {ratio / MILLI:g} times its request"
        if not requests.get(name) or not limits.get(name):
            yield name, f"lacks a {name} request or limit, and {rule}", "State both."
        elif limits[name] / requests[name] * MILLI > ratio:  # in floats, as the API server has it
            yield name, f"has too high a {name} limit: {rule}", "Lower the limit, or raise the request."
