"""What sbatch header should this job have, and what will it get?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from planner.catalogue.store import current
from planner.formats.launches import script_programs
from planner.formats.submit.sbatch import launch_lines
from planner.formats.submit.start import hosted
from planner.services.access import ANONYMOUS, Caller
from planner.services.clusters.given import GivenSlurm, given_slurm
from planner.services.llm.finder import Finder
from planner.services.parallelcluster.clusters import cluster_of_resource
from planner.services.plans.job_answer import SlurmJobAnswer, job_answer
from planner.services.plans.node_settings import ThreadsPerCore
from planner.services.plans.question import CommandLine
from planner.services.questions import (
    AMOUNT_SCHEMA,
    Bytes,
    Copies,
    Devices,
    Millicores,
    Name,
    Question,
    Reference,
    VllmVersion,
)
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, has_error, worst_first
from planner.sizing.fixes import Attempt, Attempted, Changes, with_proven_fixes
from planner.sizing.hardware import canonical_name
from planner.sizing.llm.model import FindModel
from planner.sizing.ranking import Needs, on_slurm
from planner.sizing.slurm.cluster.releases import releases_for
from planner.sizing.slurm.cluster.site import SlurmSite, assumed_memory_scheduling, assumed_site
from planner.sizing.slurm.partition.rules import minutes
from planner.sizing.slurm.planning.candidates import candidate_nodes, first_that_runs
from planner.sizing.slurm.planning.header import JobNeeds, partition_defaults, script_text
from planner.sizing.slurm.request.job import Job
from planner.sizing.slurm.verdict.judging import JudgedJob, judge_job, stopped_job
from planner.sizing.slurm.verdict.notes import header_notes
from planner.sizing.suggestions import other_types
from planner.sizing.wording import quoted

if TYPE_CHECKING:
    from planner.sizing.llm.hosting import Hosting

_SITE_FIELDS = ("instance_type", "cluster", "partition", "memory_scheduling", "threads_per_core", "user")


def _minutes(value: object) -> int:
    found = minutes(str(value).strip())
    if found is None:
        raise ValueError(f"must be minutes, hours:minutes:seconds or days-hours, such as 04:00:00, not {quoted(value)}")
    return found


Minutes = Annotated[int, BeforeValidator(_minutes), AMOUNT_SCHEMA]


class SlurmJobQuestion(Question):
    """Name the nodes by `instance_type`, `compute_resource`, `cluster` or `inventory`. Amounts are for each node."""

    instance_type: Name | None = Field(
        None, title="Instance type", description="With `cluster`, which of its nodes to use."
    )
    compute_resource: dict[str, Any] | None = Field(None, description="As in a ParallelCluster config.")
    queue: dict[str, Any] | Name | None = Field(
        None, title="Kueue queue", description="The compute resource's queue, or its name."
    )
    cluster: Reference | None = Field(
        None, title="Saved cluster", description="A saved Slurm cluster's name or id. Needs a login."
    )
    partition: Name | None = Field(
        None, title="Partition", description="By default, the default one or the first that suits."
    )
    accelerators: Devices | None = Field(
        None, title="Accelerators", description="GPUs or Neuron devices. By default, all of a node's."
    )
    nodes: Copies = Field(1, title="Nodes", description="Nodes of one job.")
    vcpu: Millicores | None = Field(None, title="vCPUs", description="Slurm CPUs. By default, the job's share.")
    memory: Bytes | None = Field(
        None, title="Memory, GiB", description="A bare number is GiB. By default, the job's share."
    )
    exclusive: bool | None = Field(
        None, title="Whole nodes", description="Take whole nodes. By default, where accelerators have no GRES."
    )
    memory_scheduling: bool | None = Field(
        None, title="Memory scheduling", description="CR_CPU_Memory. By default off, or as the cluster has it."
    )
    region: Name | None = Field(None, title="Region", description="For prices.")
    threads_per_core: ThreadsPerCore = Field(None, title="Threads a core")
    inventory: str | None = Field(
        None, description="Instead of a saved cluster: scontrol's and sacctmgr's output, or a ParallelCluster config."
    )
    user: Name | None = Field(None, title="User", description="Who submits, for the limits of accounts and QOS.")
    account: Name | None = Field(None, title="Account", description="By default, the user's default account.")
    qos: Name | None = Field(None, title="QOS", description="By default, the account's default QOS.")
    time: Minutes | None = Field(
        None, title="Time limit", description="A time limit as sbatch takes it, such as 04:00:00 or 2-0."
    )
    command: CommandLine | None = Field(
        None, title="Command", description="A shell command line, started by srun torchrun."
    )
    vllm_version: VllmVersion | None = Field(
        None, title="vLLM release", description="That the nodes have, which decides how a server joins them."
    )


def plan_slurm_job(question: SlurmJobQuestion, caller: Caller = ANONYMOUS) -> SlurmJobAnswer:
    """Recommend an sbatch header, and say what Slurm will give it."""
    given, find = _given(question, caller), Finder(caller)

    def attempt(changes: Changes) -> Attempted:
        try:
            changed = question.changed(changes)
            after, _ = _planned(changed, _given(changed, caller) if changes.keys() & _SITE_FIELDS else given, find)
        except BadInput:
            return Attempted(False)
        return Attempted(after.fits, after.findings)

    judged, script = _planned(question, given, find, attempt)
    cluster = given.observed_for(judged.waits_in)
    findings = worst_first((*with_proven_fixes(judged.findings, attempt), *(cluster.findings if cluster else ())))
    return job_answer(replace(judged, findings=findings), given.catalogue, script=script, cluster=cluster)


def _planned(
    question: SlurmJobQuestion, given: GivenSlurm, find: FindModel, attempt: Attempt | None = None
) -> tuple[JudgedJob, str | None]:
    """With its script."""
    site, catalogue = given.site, given.catalogue
    assert site
    releases = releases_for(site.snapshot.state.version or None)
    needs = JobNeeds(question.accelerators, question.vcpu, question.memory, question.nodes, question.exclusive)
    is_named = question.partition or question.cluster or question.queue or (site.known and not site.assumed_type)
    own = Job(account=question.account or "", qos=question.qos or "", minutes=question.time or 0)
    candidates = candidate_nodes(site, question.partition, question.instance_type)
    recommended = first_that_runs(needs, own, candidates, bool(is_named), site, catalogue, releases)
    if recommended.findings:
        others = _other_types(question, site, catalogue, recommended.findings, attempt)
        refused = stopped_job(False, [*recommended.findings, *others, *site.findings])
        return replace(refused, instance_type=site.assumed_type or None), None
    judged = judge_job(catalogue, site, recommended.job, releases, recommended.used)
    script = script_text(recommended.job, "")
    of_command: Sequence[Finding] = ()
    if question.command:
        hardware = judged.sharing.hardware if judged.sharing else None
        hosting = _hosting(question.command, question.vllm_version, find)
        command, of_command = launch_lines(question.command, question.nodes, recommended.used, hardware, hosting)
        script = script_text(recommended.job, command)
        judged = judged.running(script_programs(script, {}), find, catalogue)
    others = _other_types(question, site, catalogue, judged.findings, attempt)
    partition = judged.submitted.outcome.partition if judged.submitted else None
    advice = header_notes(
        judged.sharing, partition_defaults(partition) if partition else None, question.exclusive is not None
    )
    is_unbuilt = bool(judged.fits) and has_error(site.findings)  # ParallelCluster would not build these nodes
    return judged.with_findings([*others, *judged.findings, *advice, *of_command], is_unbuilt), script


def _hosting(command: str, release: str | None, find: FindModel) -> "Hosting | None":
    if not (own := hosted(command, script_programs(f"# vllm_version: {release}\n{command}", {}))):
        return None
    from planner.sizing.llm.hosting import hosting_of  # a plain plan starts without these rules

    return hosting_of(own, find)


def _given(question: SlurmJobQuestion, caller: Caller) -> GivenSlurm:
    """Always with a site."""
    scheduling = question.memory_scheduling
    if question.compute_resource is not None:
        if question.cluster or question.inventory or question.instance_type:
            raise BadInput(
                "Give compute_resource without instance_type, cluster or inventory.", "compute_resource", "conflict"
            )
        catalogue, queue = current(question.region), question.queue or question.partition
        cluster, found = cluster_of_resource(catalogue, question.compute_resource, queue, bool(scheduling))
        errors = [replace(finding, line=None) for finding in found if finding.severity == "error"]
        return GivenSlurm(catalogue, SlurmSite(cluster, (*errors, *assumed_memory_scheduling(scheduling))))
    if question.queue is not None:
        raise BadInput("queue goes with compute_resource. Otherwise, give partition.", "queue", "conflict")
    given = given_slurm(question.cluster, question.inventory, question.region, caller, scheduling, question.user)
    if given.site and given.site.cluster.partitions:
        return given
    if not question.instance_type:
        raise BadInput("Give instance_type, compute_resource, cluster or inventory.", "instance_type", "required")
    name, partition = canonical_name(question.instance_type), question.partition or "queue"
    site = assumed_site(sized_hardware(given.catalogue, name), name, scheduling, partition, question.threads_per_core)
    known, user = (given.site.known, given.site.user) if given.site else (None, "")
    return GivenSlurm(given.catalogue, replace(site, sees_account=caller.signed_in, known=known, user=user))


def _other_types(
    question: SlurmJobQuestion,
    site: SlurmSite,
    catalogue: Catalogue,
    findings: tuple[Finding, ...],
    attempt: Attempt | None,
) -> list[Finding]:
    """Only where the user is free to choose a type: a cluster or a compute resource has its own."""
    if not (attempt and site.assumed_type and has_error(findings)):
        return []
    count = question.accelerators
    if count is None:
        count = min(1, catalogue.hardware(site.assumed_type).accelerator_count)
    needs = Needs(count, cpu=question.vcpu, memory=question.memory, replicas=question.nodes)
    return other_types(catalogue, site.assumed_type, needs, on_slurm, attempt)
