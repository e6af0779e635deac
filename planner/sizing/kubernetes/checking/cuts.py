"""How far a correction may lower a workload's requests, and the reason that it gives for each changed value."""

from dataclasses import dataclass, field

from planner.sizing.findings import Finding, info
from planner.sizing.kubernetes.checking.corrections import breaks_job, fitting_caps, unstranding_caps
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.resources import Resources
from planner.sizing.wording import listed


@dataclass(frozen=True, slots=True)
class Cut:
    caps: Resources = field(default_factory=dict)
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Changed:
    resource: str
    sides: tuple[str, ...]  # "request", "limit" or both
    before: str | None  # as written
    after: str
    is_lower: bool
    line: int | None


def cut_for(workload: Workload, verdict: Verdict | None) -> Cut:
    """The figures of its finding about size, or else of the one about stranding."""
    if verdict is None or not workload.complete:
        return Cut()
    node = verdict.target.node
    if not verdict.shortfalls:
        return Cut(unstranding_caps(workload, verdict), "with more, the node's other accelerators are stranded")
    caps = fitting_caps(verdict)
    if any(breaks_job(workload, name, most) for name, most in caps.items()):
        return Cut()
    return Cut(caps, f"{node.instance_type or node.name} has no more for the pod")


def reason_for(change: Changed, cut: Cut, was_misspelt: bool) -> Finding:
    if change.is_lower:
        reason = cut.reason if change.resource in cut.caps else "an alias ties it to another value that changes"
    elif was_misspelt:
        reason = "that is how Kubernetes spells what was meant"
    else:
        reason = (
            "the API server wants whole devices and pages, each with an equal limit, and no limit below its request"
        )
    was = f"from {change.before} " if change.before else ""
    message = f"The correction sets the {change.resource} {listed(change.sides)} {was}to {change.after}: {reason}."
    fix = "Check that the job can do with that." if change.is_lower else ""
    return info("value_corrected", message, fix, line=change.line)
