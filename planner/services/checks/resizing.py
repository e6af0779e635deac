"""Corrects a file from what its runs used. The result is checked again, and offered only if it passes its gates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from planner.formats.manifests.edits import edited, same_but_for_resources
from planner.formats.manifests.reader import read_manifest
from planner.formats.manifests.resizing import resized_edits
from planner.formats.sbatch.edits import with_options
from planner.formats.sbatch.resizing import resized_options
from planner.formats.sbatch.script import read_script
from planner.formats.usage_text import read_usage
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion
from planner.services.usage import adviser_for
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.resources import is_accelerator
from planner.sizing.slurm.request.job import GPU_OPTIONS
from planner.sizing.usage import notes
from planner.sizing.usage.advice import Advice, Adviser
from planner.sizing.usage.model import Run
from planner.sizing.usage.workloads import grouped, workload_name

Checker = Callable[[CheckQuestion, Caller], Checked[Any]]
_PLATFORMS = {"sbatch": "slurm", "kubernetes": "kubernetes"}


@dataclass
class _Resizing:
    question: CheckQuestion
    adviser: Adviser
    applied: list[notes.Applied] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.groups = grouped(self.adviser.measured.runs, self.adviser.measured.platform)

    def advice_for(self, names: Sequence[str], owner: str | None, gpus: int, line: int | None) -> Advice | None:
        """Of several that have the name, the latest that held as many accelerators as the file asks for."""
        names = [self.question.usage_workload] if self.question.usage_workload else names
        named = [group for group in self.groups if group[0] in names]
        own = [(name, runs) for name, runs in named if not owner or runs[-1].owner in ("", owner)]
        if not own:
            self.findings.append(notes.no_runs(names[0], owner if named else None, [n for n, _ in self.groups], line))
            return None
        if len(owners := sorted({runs[-1].owner for _, runs in own})) > 1:
            self.findings.append(notes.several_owners(names[0], owners, self.adviser.measured.platform, line))
            return None
        name, runs = max(own, key=lambda group: _nearness(group[1], gpus))
        advice = self.adviser.advise(name, runs)
        self.findings += [replace(finding, line=line) for finding in advice.findings]
        if advice.own and gpus > runs[-1].accelerators:
            self.findings.append(notes.other_size(name, runs[-1].accelerators, gpus, line))
            return None
        return advice

    def script(self, text: str) -> str:
        script = read_script(text, self.question.variables)
        job, directives = script.components[0].job, script.components[0].directives
        if len(script.components) > 1:
            self.findings.append(notes.not_applied("It is a heterogeneous job.", "Correct each part by hand."))
            return text
        stated = [each for each in directives if each.name == "job-name"]
        names = [stated[-1].value or ""] if stated else self._unstated_names()
        line = stated[-1].line if stated else None
        gpus = job.gpus_per_node or job.gres_gpus or job.gpus // (job.min_nodes or 1)
        advice = self.advice_for([workload_name(name, "slurm") for name in names], self.question.user, gpus, line)
        if not advice or not advice.own:
            return text
        held = gpus or advice.runs[-1].accelerators
        options = resized_options(job, text, advice.own, held, job.min_nodes or advice.runs[-1].nodes)
        self.applied.append(notes.Applied(advice, line, held if options.keys().isdisjoint(GPU_OPTIONS) else 0))
        return with_options(script, options)

    def _unstated_names(self) -> list[str]:
        """Pasted text has no file's name, so it is taken for the record's job if that has only one."""
        if file_name := self.question.file_name:
            return [file_name, file_name.rpartition(".")[0] or file_name]
        names = list({name for name, _ in self.groups})
        return names if len(names) == 1 else [""]

    def manifest(self, text: str) -> str:
        arguments = self.question.variables, self.question.namespace, self.question.beside
        manifest, edits = read_manifest(text, *arguments), []
        for workload, source in zip(manifest.workloads, manifest.sources, strict=True):
            if gpus := sum(accelerators(workload.pod.requests).values()):
                names = [workload.name, workload_name(workload.name, "kubernetes")]
                owner = None if workload.namespace_assumed else workload.pod.namespace
                if (advice := self.advice_for(names, owner, gpus, workload.line)) and advice.own:
                    edits += (own := resized_edits(workload, source, advice.own))
                    is_cut = any(is_accelerator(each.resource) for each in own)
                    self.applied += [notes.Applied(advice, workload.line, 0 if is_cut else gpus)] * bool(own)
        resized = edited(manifest, edits)
        if not same_but_for_resources(manifest, read_manifest(resized, *arguments)):
            self.findings.append(
                notes.not_applied("An anchor shares its requests with other fields.", "Edit it by hand.")
            )
            self.applied = []
            return text
        return resized.replace("\n", "\r\n") if "\r\n" in text else resized


def _nearness(runs: Sequence[Run], gpus: int) -> tuple[bool, bool, float]:
    return runs[-1].accelerators == gpus, runs[-1].accelerators > gpus, runs[-1].start or 0


def resized(
    checked: Checked[Any], kind: str, checker: Checker, question: CheckQuestion, caller: Caller
) -> Checked[Any]:
    """The verdict stays that of the file as it was given."""
    try:
        measured = read_usage(question.usage or "")
    except BadInput as error:
        raise error.within("the record of use", "usage") from None
    if _PLATFORMS.get(kind) != measured.platform:
        wanted = "an sbatch script" if measured.platform == "slurm" else "a manifest"
        return replace(checked, findings=(*checked.findings, notes.other_kind(wanted)))
    adviser = adviser_for(measured, question.instance_type, question.cluster, question.region, caller)
    resizing, before = _Resizing(question, adviser), checked.fixed_text or question.text
    after = resizing.script(before) if kind == "sbatch" else resizing.manifest(before)
    if after != before:
        again = checker(question.model_copy(update={"text": after}), caller)
        ran_on = next((each.advice.on.name for each in resizing.applied if each.advice.on), None)
        if again.fits is None and ran_on and not (question.instance_type or question.cluster or question.inventory):
            again = checker(question.model_copy(update={"text": after, "instance_type": ran_on}), caller)
        if again.fits:
            checked = replace(checked, fixed_text=after)
            resizing.findings += [each.finding(again.headline) for each in resizing.applied]
        else:
            fix = "Name its instance type or its cluster." if again.fits is None else "Its plan offers other types."
            resizing.findings.append(notes.not_applied(f"With the new requests: {again.headline}", fix))
    return replace(checked, findings=(*checked.findings, *resizing.findings))
