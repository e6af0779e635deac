"""What will sbatch do with this script?"""

import re
from dataclasses import dataclass, replace

from planner.catalogue.configured import settings
from planner.formats.cluster_source import is_of_kubernetes
from planner.formats.sbatch.edits import repaired, with_options
from planner.formats.sbatch.script import Component, Script, read_script
from planner.formats.scontrol.cluster import has_nodes
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion, TotalAnswer, total_answer
from planner.services.plans.job_answer import (
    GivenSite,
    Judged,
    SlurmJobAnswer,
    given_site,
    judge,
    stopped,
    with_model_gate,
)
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.findings import has_error, worst_first
from planner.sizing.gates import file_headline, fits, worst_of
from planner.sizing.slurm import notes
from planner.sizing.slurm.job import Job, Options, Release
from planner.sizing.slurm.nearest import Nearest
from planner.sizing.slurm.partition_rules import has_access_lists, limits_time
from planner.sizing.slurm.releases import releases_for
from planner.sizing.slurm.sharing import total_of
from planner.sizing.slurm.site import Site, on_assumed_nodes, site_for_script
from planner.sizing.slurm.standing import script_gates
from planner.sizing.slurm.state import SlurmState

_TIME_OPTIONS = frozenset(("time", "time-min"))
_IDENTITY_OPTIONS = frozenset(("account", "qos"))
_COUNTING_OPTIONS = frozenset(("nodes", "gres", "gpus", "gpus-per-node", "ntasks", "ntasks-per-node", "array"))
# A script whose commands count its processes or nodes themselves would break on fewer.
_COUNTS_ITSELF = re.compile(
    r"(?im)^[^#\n]{0,999}?"
    r"(?:nproc|nnodes|(?:num|n)[_-]?(?:proc|gpu|node|mach)|gpus?[_-]per|world|parallel|devices|-np?\b)"
    r"[\w-]{0,40}[= \"']{1,3}\d"
)
MAX_ROUNDS = 3  # of corrections: settling a job's form can bring a trap to light


def site_and_releases(
    question: CheckQuestion, caller: Caller, catalogue: Catalogue
) -> tuple[GivenSite, tuple[Release, ...], str]:
    """The cluster, from wherever it was given; its releases; and the server's default release, if that was used."""
    inventory, field = question.inventory, "inventory"
    if inventory and is_of_kubernetes(inventory):
        inventory = None  # it is for the manifests that are checked beside this file
    if not inventory and not question.cluster and has_nodes(question.text):
        inventory, field = question.text, "text"
    given = given_site(question.cluster, inventory, caller, catalogue, question.memory_scheduling, question.user, field)
    named = question.slurm_version or (given.site.snapshot.state.version if given.site else "")
    assumed = "" if named else settings().SLURM_VERSION
    return given, releases_for(named or assumed or None), assumed


def check_sbatch(question: CheckQuestion, caller: Caller, catalogue: Catalogue) -> Checked[SlurmJobAnswer]:
    given, releases, assumed_release = site_and_releases(question, caller, catalogue)
    saved = given.site if given.site and given.site.cluster.partitions else None
    if question.instance_type and not saved:
        sized_hardware(catalogue, question.instance_type)
    checker = _Checker(question, catalogue, given.site, releases, caller.signed_in)
    script = checker.read(question.text)
    judged = [checker.judge(component, is_whole_script=len(script.components) == 1) for component in script.components]
    together = notes.components_gates(len(judged))
    findings = [*script.header.findings, *(each for gate in together.values() for each in gate.findings)]
    is_unused = bool(question.inventory) and (given.site is None or bool(question.cluster))
    findings += notes.question_notes(is_unused, bool(question.instance_type and saved), assumed_release)
    gates = worst_of((script_gates(script.header.findings), together, *(one.gates for one in judged)))
    is_alone = len(judged) == 1 and judged[0].answer.fits == fits(gates)
    return Checked(
        fits(gates),
        tuple(one.answer for one in judged),
        worst_first(findings),
        checker.fixed_text(script),
        tuple(dict.fromkeys(name for component in script.components for name in component.variables)),
        gates=gates,
        headline=judged[0].answer.summary if is_alone else file_headline(gates, [one.gates for one in judged]),
        total=None if saved else _total(judged, catalogue),
        cluster=given.observation,
    )


def _total(judged: list[Judged], catalogue: Catalogue) -> TotalAnswer:
    started = [(one.answer.instance_type or "", one.sharing) for one in judged if one.sharing and one.answer.fits]
    return total_answer(total_of(started), len(started) == len(judged), catalogue)


@dataclass(frozen=True)
class _Checker:
    question: CheckQuestion
    catalogue: Catalogue
    given: Site | None
    releases: tuple[Release, ...]
    sees_account: bool

    def read(self, text: str) -> Script:
        moot: set[str] = set() if self.saved else {"partition", "exclude"}
        state = self.given.snapshot.state if self.given else SlurmState()
        if not (state.accounting or state.reservations or (self.saved and limits_time(self.saved.cluster))):
            moot |= _TIME_OPTIONS
        if not (state.accounting or (self.saved and has_access_lists(self.saved.cluster))):
            moot |= _IDENTITY_OPTIONS
        return read_script(text, self.question.variables, frozenset(moot))

    @property
    def saved(self) -> Site | None:
        """The cluster that was given, if it has nodes."""
        return self.given if self.given and self.given.cluster.partitions else None

    def judge(self, component: Component, is_whole_script: bool = False) -> Judged:
        """A value that sbatch refuses is worked out as it was meant, and the job is still refused."""
        job, own = component.job, component.findings
        site = self._site(job) if component.understood else None
        if site is None:
            findings = [*own, *notes.without_nodes(job, self.releases)] if component.understood else own
            return stopped(self.catalogue, False if has_error(findings) else None, findings)
        job = on_assumed_nodes(job) if site.assumed_type else job
        judged = judge(self.catalogue, site, job, self.releases)
        fields = tuple(CheckQuestion.model_fields)
        found = [notes.with_actions_for(each, fields) for each in judged.answer.findings]
        told = (
            {each.finding.code for each in judged.submitted.obstacles if each.gate == "quota"}
            if judged.submitted
            else ()
        )
        own = [each for each in own if each not in found and not (told and each.code == "sbatch_accounting_unchecked")]
        array = notes.array_notes(job, judged.sharing, judged.submitted.tasks_now if judged.submitted else None)
        if is_whole_script:
            judged = with_model_gate(judged, self.question.text, self.question.variables)
        return judged.with_findings([*own, *found, *array], component.refused)

    def _site(self, job: Job) -> Site | None:
        if self.saved:
            return self.saved
        asked = self.question
        site = site_for_script(
            job, asked.instance_type, asked.memory_scheduling, self.catalogue, asked.threads_per_core
        )
        known, user = (self.given.known, self.given.user) if self.given else (None, "")
        return site and replace(site, sees_account=self.sees_account, known=known, user=user)

    def fixed_text(self, script: Script) -> str | None:
        """Beyond spelling, a correction is kept only if the job then starts."""
        text = repaired(script, with_ignored=False)
        if len(script.components) == 1:
            text = (script.header.ignored and self._improved(repaired(script))) or self._improved(text) or text
        return None if text == self.question.text else text

    def _improved(self, text: str) -> str | None:
        """The text with the options that its findings call for; None if it would be refused."""
        best = None
        for _ in range(MAX_ROUNDS):
            text = repaired(self.read(text), with_ignored=False)  # a line that was moved up is read for the first time
            script = self.read(text)
            if has_error(script.header.findings):
                break
            judged = self.judge(script.components[0])
            if judged.answer.fits or (best is None and judged.answer.fits is None):
                best = text
            corrections = judged.corrections or _within_limits(judged.offer, text)
            if not corrections:
                break
            text = with_options(script, corrections)
        return best


def _within_limits(offer: Nearest | None, text: str) -> Options:
    if offer is None:
        return {}
    breaks = _COUNTING_OPTIONS & offer.resized.keys() and _COUNTS_ITSELF.search(text)
    return offer.resized if offer.resized and not breaks else next(iter(offer.swaps), {})
