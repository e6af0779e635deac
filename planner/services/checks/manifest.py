"""What will this manifest get, and will it start?"""

from typing import Any, Literal

from pydantic import Field

from planner.catalogue.store import for_cluster
from planner.formats.manifests.correcting import MAX_CHARACTERS, correction
from planner.formats.manifests.reader import Manifest, read_manifest
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion, total_answer
from planner.services.clusters.given import given_kubernetes
from planner.services.llm.finder import Finder
from planner.services.plans.kubernetes import PlacementAnswer
from planner.services.plans.pod_answer import PodAnswer, Quantities, judged_fields
from planner.services.questions import Part
from planner.sizing import gates as gate_rules
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.checking import whole_file
from planner.sizing.kubernetes.checking.total import total_of
from planner.sizing.kubernetes.checking.workloads import (
    check_workloads,
    cost_and_findings,
    request_steps,
    suggesting_types,
)
from planner.sizing.kubernetes.cluster.pod_resources import effective_limits
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.verdict.gates import Assessment
from planner.sizing.kubernetes.verdict.model import Diagnosis, Judged
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.observation import NODES_TWICE, of_pasted
from planner.sizing.quantities import quantities


class WorkloadPlacement(PlacementAnswer):
    """What a cluster does with one workload's pods."""


class NewNodeAnswer(Part):
    instance_type: str
    source: Literal["observed", "estimated"] = Field(description="Observed, where the cluster has one of the type.")
    fits: bool
    pods_per_node: int
    allocatable: Quantities


class KubernetesWorkload(PodAnswer):
    """One role of one object in a manifest."""

    name: str = Field(description="The object's name.")
    kind: str = Field(description="The object's kind, such as PyTorchJob.")
    role: str = Field(description="Such as Worker; empty where the object has one pod template.")
    line: int = Field(description="Where it stands in the text.")
    refused: bool = Field(description="Whether the API server refuses its pods.")
    short: tuple[str, ...] = Field(description="Resources that keep a pod off a node that it may use.")
    placement: WorkloadPlacement | None = Field(description="What the cluster does with its pods.")
    new_node: NewNodeAnswer | None = Field(description="What a new node would do, where no current one fits.")
    pending: Diagnosis | None = Field(None, description="Why it is stuck, for a pod that is given with its status.")


def check_manifest(question: CheckQuestion, caller: Caller) -> Checked[KubernetesWorkload]:
    given = given_kubernetes(question.cluster, question.inventory, question.region, caller)
    manifest = read_manifest(question.text, question.variables, question.namespace, question.beside, question.configs)
    own = manifest.cluster
    catalogue = given.catalogue if given.snapshot.nodes else for_cluster(question.region, own.snapshot.region)
    site = Site.of(
        catalogue,
        question.node_setup(),
        whole_file.with_file(given.snapshot, own.snapshot),
        question.instance_type,
        caller.signed_in,
        Finder(caller, question.models),
    )
    if question.instance_type and not _has_type(site, question.instance_type):
        sized_hardware(catalogue, question.instance_type)  # a wrong name is bad input, even where it goes unused

    def recheck(text: str) -> tuple[Manifest, list[Judged]]:
        corrected = read_manifest(text, question.variables, question.namespace, question.beside, question.configs)
        return corrected, check_workloads(corrected.workloads, site).judged

    assessment = check_workloads(manifest.workloads, site)
    fixed, reasons = correction(manifest, assessment.judged, recheck)
    gaps = whole_file.file_findings(manifest.findings, len(manifest.objects), assessment.judged)
    findings = [*gaps, *reasons, *([NODES_TWICE] if given.snapshot.nodes and own.snapshot.nodes else ())]
    findings += [whole_file.too_long_to_correct(MAX_CHARACTERS)] if len(manifest.text) > MAX_CHARACTERS else []
    gates = whole_file.file_gates(assessment.judged, gaps)
    return Checked(
        gate_rules.fits(gates),
        tuple(_answer(each, catalogue, bool(question.region)) for each in suggesting_types(assessment.judged, site)),
        tuple(findings),
        fixed.replace("\n", "\r\n") if fixed and "\r\n" in question.text else fixed,
        manifest.variables,
        gates=gates,
        catalogue=catalogue.status,
        cluster=given.observed_for(each.instance_type for each in assessment.judged if each.lacks_room)
        or (of_pasted(own.findings) if own.snapshot.nodes else None),
        **_in_all(assessment, gates, bool(gaps), catalogue),
    )


def _has_type(site: Site, name: str) -> bool:
    return ec2_name(name) in map(ec2_name, {node.instance_type for node in site.snapshot.nodes})


def _in_all(assessment: Assessment, gates: gate_rules.Gates, has_gaps: bool, catalogue: Catalogue) -> dict[str, Any]:
    total = total_of(assessment.new_nodes)
    return {
        "headline": whole_file.manifest_headline(gates, assessment.judged, total),
        "total": total_answer(total, assessment.complete and not has_gaps, catalogue),
    }


def _answer(judged: Judged, catalogue: Catalogue, names_region: bool) -> KubernetesWorkload:
    workload, verdict, placement = judged.workload, judged.shown, judged.placement
    fields, (cost, findings) = judged_fields(judged), cost_and_findings(judged, catalogue, names_region)
    if verdict:
        fields |= {"explanation": (*verdict.target.steps, *request_steps(workload)), "cost": cost}
    shown = None if judged.refused else placement
    return KubernetesWorkload(
        **fields,
        name=workload.name,
        kind=workload.kind,
        role=workload.role,
        line=workload.line,
        refused=judged.refused or workload.refused_by_policy,
        limits=quantities(effective_limits(workload.resources)),
        short=judged.short,
        placement=WorkloadPlacement.of(shown) if shown else None,
        new_node=_new_node(judged.new_node) if judged.new_node else None,
        pending=judged.diagnosis,
        findings=findings,
    )


def _new_node(verdict: Verdict) -> NewNodeAnswer:
    node = verdict.target.node
    return NewNodeAnswer(
        instance_type=node.instance_type,
        source=node.source,
        fits=verdict.fits,
        pods_per_node=verdict.per_node,
        allocatable=quantities(node.allocatable),
    )
