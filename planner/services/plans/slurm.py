"""What sbatch header should this job have, and what will it get?"""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from planner.catalogue.store import current
from planner.services.access import ANONYMOUS, Caller
from planner.services.parallelcluster.clusters import cluster_of_resource
from planner.services.plans.job_answer import SlurmJobAnswer, given_site, judge, stopped, with_model_gate
from planner.services.plans.node_settings import ThreadsPerCore
from planner.services.plans.question import CommandLine
from planner.services.questions import AMOUNT_SCHEMA, Bytes, Copies, Devices, Millicores, Name, Question, Reference
from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, has_error
from planner.sizing.fixes import Attempt, Attempted, Changes, with_proven_fixes
from planner.sizing.hardware import canonical_name, ec2_name
from planner.sizing.observation import Observation
from planner.sizing.ranking import Needs, on_slurm
from planner.sizing.slurm.features import least_of_alike, own_feature
from planner.sizing.slurm.header import JobNeeds, Recommended, recommend, script_text
from planner.sizing.slurm.job import Release
from planner.sizing.slurm.model import NodeGroup, Partition
from planner.sizing.slurm.notes import header_notes
from planner.sizing.slurm.partition_rules import minutes
from planner.sizing.slurm.releases import releases_for
from planner.sizing.slurm.site import Site, assumed_memory_scheduling, assumed_site, hardware_of
from planner.sizing.slurm.submit import submit
from planner.sizing.suggestions import other_types
from planner.sizing.wording import listed, quoted

_NAMES_OFFERED = 12
_SITE_FIELDS = ("instance_type", "cluster", "partition", "memory_scheduling", "threads_per_core", "user")
MAX_CANDIDATES = 200  # groups of nodes that are tried; a ParallelCluster has at most 100


def _minutes(value: object) -> int:
    found = minutes(str(value).strip())
    if found is None:
        raise ValueError(f"must be minutes, hours:minutes:seconds or days-hours, such as 04:00:00, not {quoted(value)}")
    return found


Minutes = Annotated[int, BeforeValidator(_minutes), AMOUNT_SCHEMA]


class SlurmJobQuestion(Question):
    """Name the nodes by `instance_type`, `compute_resource`, `cluster` or `inventory`. Amounts are for each node."""

    instance_type: Name | None = Field(None, description="With `cluster`, which of its nodes to use.")
    compute_resource: dict[str, Any] | None = Field(None, description="As in a ParallelCluster config.")
    queue: dict[str, Any] | Name | None = Field(None, description="The compute resource's queue, or its name.")
    cluster: Reference | None = Field(None, description="A saved Slurm cluster's name or id. Needs a login.")
    partition: Name | None = Field(None, description="By default, the default one or the first that suits.")
    accelerators: Devices | None = Field(None, description="GPUs or Neuron devices. By default, all of a node's.")
    nodes: Copies = Field(1, description="Nodes of one job.")
    vcpu: Millicores | None = Field(None, description="Slurm CPUs. By default, the job's share.")
    memory: Bytes | None = Field(None, description="A bare number is GiB. By default, the job's share.")
    exclusive: bool | None = Field(None, description="Take whole nodes. By default, where accelerators have no GRES.")
    memory_scheduling: bool | None = Field(None, description="CR_CPU_Memory. By default off, or as the cluster has it.")
    region: Name | None = Field(None, description="For prices.")
    threads_per_core: ThreadsPerCore = None
    inventory: str | None = Field(
        None, description="Instead of a saved cluster: scontrol's and sacctmgr's output, or a ParallelCluster config."
    )
    user: Name | None = Field(None, description="Who submits, for the limits of accounts and QOS.")
    account: Name | None = Field(None, description="By default, the user's default account.")
    qos: Name | None = Field(None, description="By default, the account's default QOS.")
    time: Minutes | None = Field(None, description="A time limit as sbatch takes it, such as 04:00:00 or 2-0.")
    command: CommandLine | None = Field(None, description="A shell command line, started by srun torchrun.")


def plan_slurm_job(question: SlurmJobQuestion, caller: Caller = ANONYMOUS) -> SlurmJobAnswer:
    """Recommend an sbatch header, and say what Slurm will give it."""
    catalogue = current(question.region)
    site, cluster = _site(question, caller, catalogue)

    def attempt(changes: Changes) -> Attempted:
        try:
            changed = question.changed(changes)
            there = _site(changed, caller, catalogue)[0] if changes.keys() & _SITE_FIELDS else site
            after = _answer(changed, there, cluster, catalogue)
        except BadInput:
            return Attempted(False)
        return Attempted(after.fits, after.findings)

    answer = _answer(question, site, cluster, catalogue, attempt)
    return answer.model_copy(update={"findings": with_proven_fixes(answer.findings, attempt)})


def _answer(
    question: SlurmJobQuestion,
    site: Site,
    cluster: Observation | None,
    catalogue: Catalogue,
    attempt: Attempt | None = None,
) -> SlurmJobAnswer:
    releases = releases_for(site.snapshot.state.version or None)
    recommended = _recommended(question, site, catalogue, releases)
    notes = cluster.findings if cluster else ()
    if recommended.findings:
        others = _other_types(question, site, catalogue, recommended.findings, attempt)
        refused = stopped(catalogue, False, [*recommended.findings, *others, *site.findings, *notes]).answer
        return refused.model_copy(update={"instance_type": site.assumed_type or None, "cluster": cluster})
    judged, command = judge(catalogue, site, recommended.job, releases, recommended.used), ""
    if question.command:
        from planner.formats.submit.sbatch import launch_lines  # loads a shell's grammar

        hardware = judged.sharing.hardware if judged.sharing else None
        command, told = launch_lines(question.command, question.nodes, recommended.used, hardware)
        judged, notes = with_model_gate(judged, script_text(recommended.job, command), {}), (*told, *notes)
    answer = judged.answer
    others = _other_types(question, site, catalogue, answer.findings, attempt)
    advice = header_notes(judged.sharing, answer.partition_defaults, question.exclusive is not None)
    is_unbuilt = bool(answer.fits) and has_error(site.findings)  # ParallelCluster would not build these nodes
    answer = judged.with_findings([*others, *answer.findings, *advice, *notes], is_unbuilt).answer
    return answer.model_copy(update={"script": script_text(recommended.job, command), "cluster": cluster})


def _site(question: SlurmJobQuestion, caller: Caller, catalogue: Catalogue) -> tuple[Site, Observation | None]:
    scheduling = question.memory_scheduling
    if question.compute_resource is not None:
        if question.cluster or question.inventory or question.instance_type:
            raise BadInput(
                "Give compute_resource without instance_type, cluster or inventory.", "compute_resource", "conflict"
            )
        queue = question.queue or question.partition
        cluster, found = cluster_of_resource(catalogue, question.compute_resource, queue, bool(scheduling))
        errors = [replace(finding, line=None) for finding in found if finding.severity == "error"]
        return Site(cluster, (*errors, *assumed_memory_scheduling(scheduling))), None
    if question.queue is not None:
        raise BadInput("queue goes with compute_resource. Otherwise, give partition.", "queue", "conflict")
    given = given_site(question.cluster, question.inventory, caller, catalogue, scheduling, question.user)
    if given.site and given.site.cluster.partitions:
        return given.site, given.observation
    if not question.instance_type:
        raise BadInput("Give instance_type, compute_resource, cluster or inventory.", "instance_type", "required")
    name = canonical_name(question.instance_type)
    site = assumed_site(
        sized_hardware(catalogue, name), name, scheduling, question.partition or "queue", question.threads_per_core
    )
    known, user = (given.site.known, given.site.user) if given.site else (None, "")
    return replace(site, sees_account=caller.signed_in, known=known, user=user), None


def _recommended(
    question: SlurmJobQuestion, site: Site, catalogue: Catalogue, releases: tuple[Release, ...]
) -> Recommended:
    """For the first nodes that can run the job: the default partition's, then the lowest weight's."""
    needs = JobNeeds(question.accelerators, question.vcpu, question.memory, question.nodes, question.exclusive)
    candidates = _candidates(question, site)
    tried = []
    for partition, node in candidates:
        recommended = recommend(needs, node, hardware_of(catalogue, node))
        is_named = question.partition or question.cluster or question.queue or (site.known and not site.assumed_type)
        job = replace(recommended.job, partitions=(partition.name,) if is_named else ())
        job = replace(job, account=question.account or "", qos=question.qos or "", minutes=question.time or 0)
        tried.append(replace(recommended, job=replace(job, constraint=own_feature(partition, node))))
        if len(candidates) == 1:
            return tried[-1]
        if not recommended.findings and submit(tried[-1].job, site.snapshot, releases[-1:], site.user).outcome.starts:
            return tried[-1]
    sizes = [(node.gpu_count, node.cpus) for _, node in candidates]
    return tried[sizes.index(max(sizes))]


def _candidates(question: SlurmJobQuestion, site: Site) -> list[tuple[Partition, NodeGroup]]:
    partitions = sorted(site.cluster.partitions, key=lambda partition: not partition.default)
    if question.partition:
        if "," in question.partition:
            raise BadInput("Name one partition.", "partition")
        names = [partition.name for partition in partitions]
        partitions = [partition for partition in partitions if partition.name == question.partition]
        if not partitions:
            message = (
                f"There is no partition {quoted(question.partition)}. Choose {listed(names[:_NAMES_OFFERED], 'or')}."
            )
            raise BadInput(message, "partition", "unknown_partition")
    pairs = [(one, node) for one in partitions for node in sorted(least_of_alike(one), key=lambda node: node.weight)]
    wanted = ec2_name(question.instance_type or "")
    found = [(one, node) for one, node in pairs if not wanted or wanted in map(ec2_name, node.instance_types)]
    if not found:
        types = sorted({name for _, node in pairs for name in node.instance_types})[:_NAMES_OFFERED]
        hint = f"Choose {listed(types, 'or')}, or leave it out." if types else "Leave the instance type out."
        raise BadInput(f"There are no {wanted} nodes there. {hint}", "instance_type", "type_not_in_cluster")
    return found[:MAX_CANDIDATES]


def _other_types(
    question: SlurmJobQuestion, site: Site, catalogue: Catalogue, findings: tuple[Finding, ...], attempt: Attempt | None
) -> list[Finding]:
    """Only where the user is free to choose a type: a cluster or a compute resource has its own."""
    if not (attempt and site.assumed_type and has_error(findings)):
        return []
    count = question.accelerators
    if count is None:
        count = min(1, catalogue.hardware(site.assumed_type).accelerator_count)
    needs = Needs(count, cpu=question.vcpu, memory=question.memory, replicas=question.nodes)
    return other_types(catalogue, site.assumed_type, needs, on_slurm, attempt)
