"""Kubernetes' AdmissionReview: a warning for whoever applies a job that will not run, or that strands accelerators."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from planner.catalogue import llms
from planner.formats.manifests.reader import read_manifest
from planner.services.access import Caller, LoginRequired
from planner.services.clusters.given import given_kubernetes
from planner.services.questions import Part, Question
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.checking.advice import advice
from planner.sizing.kubernetes.checking.workloads import check_workloads
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.kubernetes.verdict.model import Judged

LONGEST_WARNING = 256  # characters, past which the API server may cut one short
MOST_WARNINGS = 3
_STRANDING = ("accelerators_stranded", "accelerators_uneven")


class AdmissionRequest(BaseModel):
    model_config = ConfigDict(defer_build=True)

    uid: str = Field(max_length=253)
    namespace: str | None = None
    subResource: str | None = None
    object: dict[str, Any] | None = None
    oldObject: dict[str, Any] | None = None


class AdmissionQuestion(Question):
    """An AdmissionReview of admission.k8s.io/v1."""

    model_config = ConfigDict(extra="ignore")

    request: AdmissionRequest


class AdmissionResponse(Part):
    uid: str
    allowed: Literal[True] = True
    warnings: tuple[str, ...] = ()
    auditAnnotations: dict[str, str] = Field({}, description="`skipped` says why a job was not judged.")


class AdmissionAnswer(Part):
    apiVersion: Literal["admission.k8s.io/v1"] = "admission.k8s.io/v1"
    kind: Literal["AdmissionReview"] = "AdmissionReview"
    response: AdmissionResponse


def review(question: AdmissionQuestion, cluster: str | None, link: str, caller: Caller) -> AdmissionAnswer:
    """Always allows. A cluster that the caller may not read is answered for as one that does not exist."""
    request, warnings, skipped = question.request, list[str](), ""
    try:
        if _is_a_persons_change(request):
            warnings = [_worded(each, link) for each in _problems(request, cluster, caller)][:MOST_WARNINGS]
    except LoginRequired:
        skipped = "unknown_cluster"
    except BadInput as error:  # its message could quote the object
        skipped = error.problems[0].code
    notes = {"skipped": skipped} if skipped else {}
    return AdmissionAnswer(response=AdmissionResponse(uid=request.uid, warnings=warnings, auditAnnotations=notes))


def _is_a_persons_change(request: AdmissionRequest) -> bool:
    """Not what a controller makes of an object, nor a change to its labels or status."""
    metadata = (request.object or {}).get("metadata")
    if not request.object or not isinstance(metadata, dict) or request.subResource:
        return False
    owners = metadata.get("ownerReferences")
    if isinstance(owners, list) and any(isinstance(each, dict) and each.get("controller") for each in owners):
        return False
    return not metadata.get("deletionTimestamp") and request.object.get("spec") != (request.oldObject or {}).get("spec")


def _problems(request: AdmissionRequest, cluster: str | None, caller: Caller) -> Iterator[str]:
    found = request.object or {}
    metadata = {key: own for key, own in found["metadata"].items() if key != "managedFields"}
    text = json.dumps({**found, "metadata": metadata, "status": None})
    workloads = read_manifest(text, namespace=request.namespace).workloads
    if not any(accelerators(each.pod.requests) or each.pod.claims for each in workloads):
        return
    given = given_kubernetes(cluster, None, None, caller)
    site = Site.of(given.catalogue, NodeSetup(), given.snapshot, None, caller.signed_in, llms.known)
    for judged in check_workloads(workloads, site).judged:
        if judged.workload.replicas and (problem := _problem(judged)):
            yield f"{judged.workload.role}: {problem}" if len(workloads) > 1 else problem


def _problem(judged: Judged) -> str | None:
    if judged.fits is False:
        return judged.headline
    findings = (*judged.findings, *advice(judged.workload, judged.verdict)) if judged.fits else ()
    return next((each.message for each in findings if each.code in _STRANDING and each.severity == "warning"), None)


def _worded(problem: str, link: str) -> str:
    """The API server drops a warning that has a control character."""
    text = "".join(each if each.isprintable() else " " for each in problem)
    room = max(80, LONGEST_WARNING - len(f" See {link}"))
    return f"{textwrap.shorten(f'Nodefit: {text}', room, placeholder='...')} See {link}"
