"""What will sbatch do with this script?"""

from functools import cache

from planner.catalogue.configured import settings
from planner.formats.cluster_source import is_of_kubernetes
from planner.formats.launches import script_programs
from planner.formats.sbatch.correcting import corrected_script
from planner.formats.sbatch.script import Script, read_script
from planner.formats.scontrol.cluster import has_nodes
from planner.formats.trainers.configs import Configs
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion, total_answer
from planner.services.clusters.given import GivenSlurm, given_slurm
from planner.services.llm.finder import Finder
from planner.services.plans.job_answer import SlurmJobAnswer, job_answer
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.findings import worst_first
from planner.sizing.gates import file_headline, fits, worst_of
from planner.sizing.slurm.cluster.releases import releases_for
from planner.sizing.slurm.request.job import Release
from planner.sizing.slurm.verdict import notes
from planner.sizing.slurm.verdict.gates import script_gates
from planner.sizing.slurm.verdict.judging import JudgedJob
from planner.sizing.slurm.verdict.scripts import ScriptJudge, components_gates
from planner.sizing.slurm.verdict.sharing import total_of


def site_and_releases(question: CheckQuestion, caller: Caller) -> tuple[GivenSlurm, tuple[Release, ...], str]:
    """The cluster, from wherever it was given; its releases; and the server's default release, if that was used."""
    inventory, field = question.inventory, "inventory"
    if inventory and is_of_kubernetes(inventory):
        inventory = None  # it is for the manifests that are checked beside this file
    if not inventory and not question.cluster and has_nodes(question.text):
        inventory, field = question.text, "text"
    scheduling = question.memory_scheduling
    given = given_slurm(question.cluster, inventory, question.region, caller, scheduling, question.user, field)
    named = question.slurm_version or (given.site.snapshot.state.version if given.site else "")
    assumed = "" if named else settings().SLURM_VERSION
    return given, releases_for(named or assumed or None), assumed


def check_sbatch(question: CheckQuestion, caller: Caller) -> Checked[SlurmJobAnswer]:
    given, releases, assumed_release = site_and_releases(question, caller)
    catalogue, nodes = given.catalogue, (question.instance_type, question.memory_scheduling, question.threads_per_core)
    find = Finder(caller, question.models)
    rules = ScriptJudge(catalogue, given.site, releases, *nodes, caller.signed_in, find, [*CheckQuestion.model_fields])
    if question.instance_type and not rules.cluster:
        sized_hardware(catalogue, question.instance_type)

    @cache
    def read(text: str) -> Script:
        return read_script(text, question.variables, rules.moot_options)

    @cache
    def judge(text: str) -> list[JudgedJob]:
        parts = read(text).components
        programs = (
            script_programs(text, question.variables, Configs(question.configs))
            if text == question.text and len(parts) == 1
            else ()
        )
        return [rules.judge(each.job, each.findings, each.understood, programs) for each in parts]

    script, judged = read(question.text), judge(question.text)
    together = components_gates([each.job for each in script.components], judged)
    findings = [*script.header.findings, *(each for gate in together.values() for each in gate.findings)]
    is_unused = bool(question.inventory) and (given.site is None or bool(question.cluster))
    findings += notes.question_notes(is_unused, bool(question.instance_type and rules.cluster), assumed_release)
    gates = worst_of((script_gates(script.header.findings), together, *(one.gates for one in judged)))
    is_alone = len(judged) == 1 and judged[0].fits == fits(gates)
    fixed = corrected_script(script, read, lambda text: judge(text)[0])
    started = [(one.instance_type or "", one.sharing) for one in judged if one.sharing and one.fits]
    return Checked(
        fits(gates),
        tuple(job_answer(one, catalogue) for one in judged),
        worst_first(findings),
        None if fixed == question.text else fixed,
        tuple(dict.fromkeys(name for component in script.components for name in component.variables)),
        gates=gates,
        headline=judged[0].headline if is_alone else file_headline(gates, [one.gates for one in judged]),
        total=None if rules.cluster else total_answer(total_of(started), len(started) == len(judged), catalogue),
        catalogue=catalogue.status,
        cluster=given.observed_for(name for one in judged for name in one.waits_in),
    )
