"""A manifest's workload with its verdict, on an estimated node or on a cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from planner.sizing.findings import Finding, has_error
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.devices import device_findings
from planner.sizing.kubernetes.placement import Placement
from planner.sizing.kubernetes.verdict import Verdict
from planner.sizing.kubernetes.verdict_findings import leftover_findings, verdict_findings
from planner.sizing.kubernetes.workload import Workload, accelerators


@dataclass(frozen=True, slots=True)
class Judged:
    workload: Workload
    findings: tuple[Finding, ...] = ()  # beyond the workload's own, and without advice
    verdict: Verdict | None = None
    placement: Placement | None = None
    new_node: Verdict | None = None  # where no current node fits
    decided: bool = True
    rides_along: bool = False  # a launcher or head, judged on the type of its job's workers

    @property
    def refused(self) -> bool:
        return has_error(self.workload.findings)

    @property
    def fits(self) -> bool | None:
        if self.refused or has_error(self.findings):
            return False
        return True if self.decided and self.verdict else None


def node_findings(workload: Workload, verdict: Verdict, hardware: Hardware | None) -> list[Finding]:
    """What a plan would say of this pod on this node, beside the lines that it is about."""
    lines, requests = workload.resources.line_of, workload.pod.requests
    device_line = lines(next(iter(accelerators(requests)), ""))
    general = verdict_findings(verdict)
    shorts = [lines(short.resource) for short in verdict.shortfalls]  # their findings come first, in this order
    found = [replace(each, line=line or workload.line) for each, line in zip(general, shorts, strict=False)]
    found += general[len(shorts) :]
    if hardware:
        found += _at(device_findings(hardware, requests, verdict.target.node.source == "observed"), device_line)
    if device_line:
        found += _at(leftover_findings(verdict), device_line)
    return [replace(each, actions=()) for each in found]  # those set a plan's fields, which a file does not have


def _at(findings: Iterable[Finding], line: int | None) -> list[Finding]:
    return [replace(finding, line=line) for finding in findings]
