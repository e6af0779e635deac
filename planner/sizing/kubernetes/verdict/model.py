"""A workload with its verdict, on an estimated node or on a cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from planner.sizing import gates as gate_rules
from planner.sizing.cost import NO_NODES, Usage
from planner.sizing.findings import Finding, has_error
from planner.sizing.gates import Gates
from planner.sizing.kubernetes.admission.stages import Allowance
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.placing.placement import Placement
from planner.sizing.kubernetes.supply.model import KarpenterChoice
from planner.sizing.kubernetes.verdict.node_fit import Verdict, packing_text


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """Why a pod that exists is stuck. It has the fields of a pending Slurm job."""

    job_id: str  # its name
    state: str
    reason: str  # in Kubernetes' own word
    cause: str
    waiting_helps: bool | None  # None where that depends on something that was not given
    change: str


@dataclass(frozen=True, slots=True)
class Judged:
    workload: Workload
    findings: tuple[Finding, ...] = ()  # beyond the workload's own, and without advice
    verdict: Verdict | None = None
    placement: Placement | None = None
    new_node: Verdict | None = None  # where no current node fits
    rides_along: bool = False  # a launcher or head, judged on the type of its job's workers
    gates: Gates = field(default_factory=dict)
    shared: bool = False  # other work may be on its nodes
    allowance: Allowance | None = None
    launch: KarpenterChoice | None = None
    diagnosis: Diagnosis | None = None

    def with_gates(self, gates: Gates) -> "Judged":
        """An error says that something never starts, so at a gate with no verdict it is only a warning."""
        settled = {
            name: replace(gate, findings=tuple(map(_doubted, gate.findings))) if gate.state == "unknown" else gate
            for name, gate in gates.items()
        }
        findings = tuple(
            each for gate in settled.values() for each in gate.findings if each not in self.workload.findings
        )
        return replace(self, gates=settled, findings=findings)

    def with_node_findings(self, findings: Iterable[Finding]) -> "Judged":
        gate = self.gates["nodes"]
        told = {(each.code, each.message) for each in gate.findings}
        added = (each for each in findings if (each.code, each.message) not in told)
        return self.with_gates({**self.gates, "nodes": replace(gate, findings=(*gate.findings, *added))})

    @property
    def refused(self) -> bool:
        return has_error(self.workload.findings)

    @property
    def fits(self) -> bool | None:
        return gate_rules.fits(self.gates)

    @property
    def lacks_room(self) -> bool:
        """Whether a cluster's current nodes leave some of its pods waiting."""
        return bool(self.placement and self.placement.state != "starts_now")

    @property
    def shown(self) -> Verdict | None:
        """The verdict whose figures an answer gives: a new node's, where only that takes a pod."""
        is_better = self.new_node and self.new_node.fits and not (self.verdict and self.verdict.fits)
        return self.new_node if is_better else self.verdict

    @property
    def instance_type(self) -> str | None:
        return self.shown.target.node.instance_type if self.shown else None

    @property
    def usage(self) -> Usage:
        """A pod that is never created takes no node."""
        is_created = self.workload.replicas and self.gates["accepted"].state != "fails"
        return self.shown.usage if self.shown and is_created else NO_NODES

    @property
    def short(self) -> tuple[str, ...]:
        """Resources that keep a pod off a node that it may use."""
        if self.placement:
            return self.placement.short if self.lacks_room else ()
        return tuple(sorted(each.resource for each in self.verdict.shortfalls)) if self.verdict else ()

    @property
    def headline(self) -> str:
        has_detail = self.shown and self.shown.fits and not (self.rides_along or self.workload.lifecycle.status)
        return gate_rules.headline(
            self.gates, packing_text(self.shown, self.shared) if self.shown and has_detail else ""
        )


def _doubted(finding: Finding) -> Finding:
    return replace(finding, severity="warning") if finding.severity == "error" else finding
