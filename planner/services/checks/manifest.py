"""What will this manifest get, and will it start?"""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from planner.formats.manifests.reader import Manifest, read_manifest
from planner.services.access import Caller
from planner.services.catalogue.prices import priced
from planner.services.checks.corrected import MAX_CHARACTERS, correction
from planner.services.checks.question import Checked, CheckQuestion, total_answer
from planner.services.clusters.given import given_cluster
from planner.services.plans.kubernetes import PlacementAnswer
from planner.services.plans.pod_answer import PodAnswer, Quantities, judged_fields, usage_of
from planner.services.questions import Part
from planner.sizing import gates as gate_rules
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import catalogue_findings, sized_hardware
from planner.sizing.findings import Finding, worst_first
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes import whole_file
from planner.sizing.kubernetes.advice import advice
from planner.sizing.kubernetes.assess import Assessment
from planner.sizing.kubernetes.checked import check_workloads, request_steps, suggesting_types
from planner.sizing.kubernetes.judged import Judged
from planner.sizing.kubernetes.pod_resources import effective_limits
from planner.sizing.kubernetes.site import Site
from planner.sizing.kubernetes.total import total_of
from planner.sizing.kubernetes.verdict import Verdict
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


def check_manifest(question: CheckQuestion, caller: Caller, catalogue: Catalogue) -> Checked[KubernetesWorkload]:
    given = given_cluster(question.cluster, question.inventory, caller)
    manifest = read_manifest(question.text, question.variables, question.namespace, question.beside)
    own = manifest.cluster
    site = Site.of(
        catalogue,
        question.node_setup(),
        whole_file.with_file(given.snapshot, own.snapshot),
        question.instance_type,
        caller.signed_in,
    )
    if question.instance_type and not _has_type(site, question.instance_type):
        sized_hardware(catalogue, question.instance_type)  # a wrong name is bad input, even where it goes unused

    def recheck(text: str) -> tuple[Manifest, list[Judged]]:
        corrected = read_manifest(text, question.variables, question.namespace, question.beside)
        return corrected, _assessed(corrected, site).judged

    assessment = _assessed(manifest, site)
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
        cluster=given.observation or (of_pasted(own.findings) if own.snapshot.nodes else None),
        **_in_all(assessment, gates, bool(gaps), catalogue),
    )


def _assessed(manifest: Manifest, site: Site) -> Assessment:
    assessment = check_workloads(manifest.workloads, site)
    if not any(each.programs for each in manifest.workloads):
        return assessment
    from planner.services.plans.gpu_memory import with_gpu_memory  # most files start without the models' rules

    return replace(assessment, judged=[with_gpu_memory(each, site) for each in assessment.judged])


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
    findings: list[Finding] = [*workload.findings, *judged.findings]
    if workload.complete:
        is_told = any(each.code == "processes_above_gpus" for each in findings)
        findings += (
            each for each in advice(workload, judged.verdict) if not is_told or each.code != "processes_mismatch"
        )
    fields = judged_fields(judged)
    if verdict:
        fields["explanation"] = (*verdict.target.steps, *request_steps(workload))
        name, is_created = verdict.target.node.instance_type, workload.replicas and not judged.refused
        if is_created and not judged.rides_along and (hardware := catalogue.types.get(ec2_name(name))):
            price = priced(catalogue, name, usage_of(judged))
            fields["cost"] = price.cost
            findings += [*(() if placement else catalogue_findings(catalogue, hardware)), *price.findings]
    if not names_region:  # a manifest does not say where it runs
        findings = [replace(each, severity="info") if each.code == "type_not_offered" else each for each in findings]
    shown = None if judged.refused else placement
    return KubernetesWorkload(
        **fields,
        name=workload.name,
        kind=workload.kind,
        role=workload.role,
        line=workload.line,
        refused=judged.refused or workload.refused_by_policy,
        limits=quantities(effective_limits(workload.resources)),
        short=_short(judged),
        placement=WorkloadPlacement.of(shown) if shown else None,
        new_node=_new_node(judged.new_node) if judged.new_node else None,
        findings=worst_first(
            replace(each, line=None) if each.line == 0 else each for each in findings
        ),  # of another file
    )


def _short(judged: Judged) -> tuple[str, ...]:
    if judged.placement:
        return judged.placement.short if judged.placement.state != "starts_now" else ()
    return tuple(sorted(each.resource for each in judged.verdict.shortfalls)) if judged.verdict else ()


def _new_node(verdict: Verdict) -> NewNodeAnswer:
    node = verdict.target.node
    return NewNodeAnswer(
        instance_type=node.instance_type,
        source=node.source,
        fits=verdict.fits,
        pods_per_node=verdict.per_node,
        allocatable=quantities(node.allocatable),
    )
