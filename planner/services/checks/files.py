"""What will this file get? Tells its format and hands it to that format's checker."""

import difflib
import re
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from planner.formats.cluster_config.reader import looks_like_cluster_config
from planner.formats.kubectl.describe_pod import described_pods, looks_like_described_pod
from planner.formats.sbatch.script import looks_like_sbatch
from planner.formats.scontrol.jobs import looks_like_shown_job
from planner.formats.usage_text import looks_like_usage
from planner.formats.yaml_text import MAX_CHARACTERS, limit_length
from planner.services.access import ANONYMOUS, Caller
from planner.services.checks.config import check_cluster_config
from planner.services.checks.manifest import KubernetesWorkload, check_manifest
from planner.services.checks.pending import check_pending
from planner.services.checks.question import Checked, CheckQuestion, TotalAnswer
from planner.services.checks.resizing import resized
from planner.services.checks.sbatch import check_sbatch
from planner.services.gates import GateAnswers, gate_answers
from planner.services.parallelcluster.resource_plans import ComputeResourcePlan
from planner.services.plans.job_answer import SlurmJobAnswer
from planner.services.questions import Answer
from planner.sizing.catalogue import CatalogueStatus
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, worst_first
from planner.sizing.observation import Observation

Format = Literal["kubernetes", "sbatch", "parallelcluster", "slurm_job"]
_CHECKERS = {
    "kubernetes": check_manifest,
    "sbatch": check_sbatch,
    "parallelcluster": check_cluster_config,
    "slurm_job": check_pending,
}
MAX_DIFF_LINES = 20_000  # comparing takes quadratic time at worst
DIFF_CONTEXT = 2
MAX_SCRIPT_LINES = 1_000_000
_SQUEUE = re.compile(r"\A(?:.{0,200}\n){0,5}?[ \t\ufeff]*JOBID[ |]+[A-Z_]+[ |]+[A-Z_]")
_HEAD = 2**16  # characters


class CheckAnswer(Answer):
    """`findings` holds the file's own and every workload's."""

    format: Format
    fits: bool | None
    summary: str
    workloads: tuple[KubernetesWorkload | SlurmJobAnswer | ComputeResourcePlan, ...]
    fixed_text: str | None = Field(description="The file with its corrections; null when there are none to make.")
    diff: str | None = Field(description="From the file to `fixed_text`, as a unified diff.")
    variables: tuple[str, ...] = Field(description="Placeholders that bear on the verdict, given or not.")
    slurm_conf: str | None = Field(description="For a ParallelCluster config, like the next two.")
    gres_conf: str | None
    topology_conf: str | None
    catalogue: CatalogueStatus
    gates: GateAnswers = {}
    total: TotalAnswer | None = Field(None, description="Null for a config, and for a script on a saved cluster.")
    cluster: Observation | None = Field(None, description="The cluster that it was checked on.")

    @property
    def is_one_verdict(self) -> bool:
        """Whether its only workload says all that its own headline does."""
        return len(self.workloads) == 1 and self.summary == self.workloads[0].summary

    @property
    def adds_up(self) -> bool:
        """Whether `total` says more than a lone workload's own figures."""
        return bool(self.total and self.total.nodes and (len(self.workloads) > 1 or self.cluster))

    @property
    def file_findings(self) -> tuple[Finding, ...]:
        """Those that belong to no one workload."""
        owned = {_identity(finding) for workload in self.workloads for finding in workload.findings}
        return tuple(finding for finding in self.findings if _identity(finding) not in owned)


def check(question: CheckQuestion, caller: Caller = ANONYMOUS) -> CheckAnswer:
    """Check a manifest, an sbatch script or a ParallelCluster config, or say why a pod or a Slurm job is stuck."""
    if question.cluster:
        caller.require_login("use a saved cluster")
    limit_length(question.beside or "", "Give fewer objects beside the file.", "beside")
    is_described = looks_like_described_pod(question.text)
    if is_described:
        question = question.model_copy(update={"text": described_pods(question.text)})
    kind = _format(question.text)
    checked: Checked[Any] = _CHECKERS[kind](question, caller)
    if question.usage:
        checked = resized(checked, kind, _CHECKERS[kind], question, caller)
    if is_described:  # it is no file to correct
        checked = replace(checked, fixed_text=None)
    cluster = checked.cluster
    findings = [*checked.findings, *(finding for workload in checked.workloads for finding in workload.findings)]
    findings += cluster.findings if cluster else ()
    return CheckAnswer(
        format=kind,
        fits=checked.fits,
        summary=checked.headline,
        gates=gate_answers(checked.gates),
        total=checked.total,
        cluster=cluster,
        workloads=checked.workloads,
        fixed_text=checked.fixed_text,
        diff=_diff(question.text, checked.fixed_text),
        variables=checked.variables,
        slurm_conf=getattr(checked, "slurm_conf", None),
        gres_conf=getattr(checked, "gres_conf", None),
        topology_conf=getattr(checked, "topology_conf", None),
        catalogue=checked.catalogue,
        findings=worst_first({_identity(finding): finding for finding in findings}.values()),
    )


def _identity(finding: Finding) -> tuple[str, str, int | None]:
    return finding.code, finding.message, finding.line


def _format(text: str) -> Format:
    kind = _guessed(text) if len(text) <= MAX_CHARACTERS else _of_long(text[:_HEAD])
    if kind == "sbatch" and text.count("\n") + text.count("\r") - text.count("\r\n") > MAX_SCRIPT_LINES:
        raise TooLarge(f"A script is limited to {MAX_SCRIPT_LINES:,} lines. Check only its first part.", "text")
    return kind


def _of_long(head: str) -> Format:
    """Guessing reads a text several times, so one too long for a manifest or a config is judged by its start."""
    if looks_like_shown_job(head):
        return "slurm_job"
    if looks_like_sbatch(head):
        return "sbatch"
    fix = "Check a part of it. A cluster's nodes and pods go in `inventory`, or in a saved cluster."
    raise TooLarge(f"A manifest or config is limited to {MAX_CHARACTERS // 2**20} MiB. {fix}", "text")


def _guessed(text: str) -> Format:
    if not text.strip("\ufeff \t\r\n"):
        raise BadInput("The text is empty. Paste a manifest, an sbatch script or a cluster config.", "text", "blank")
    if looks_like_shown_job(text):
        return "slurm_job"
    if looks_like_sbatch(text):
        return "sbatch"
    if _SQUEUE.search(text, 0, _HEAD):
        fix = "Paste the output of `scontrol show job JOBID`, or run `nodefit why JOBID` on a login node."
        raise BadInput(f"This is squeue's table, which does not show what a job asks for. {fix}", "text", "wrong_kind")
    if looks_like_usage(text[:_HEAD]):
        fix = "Give it to the Usage page or `nodefit usage`, or as `usage` beside the file to correct."
        raise BadInput(f"This is a record of what jobs used. {fix}", "text", "wrong_kind")
    return "parallelcluster" if looks_like_cluster_config(text) else "kubernetes"


def _diff(before: str, after: str | None) -> str | None:
    if after is None or before.count("\n") > MAX_DIFF_LINES:
        return None
    old, new = (text.lstrip("\ufeff").splitlines() for text in (before, after))
    return "\n".join(difflib.unified_diff(old, new, "yours", "corrected", n=DIFF_CONTEXT, lineterm="")) or None
