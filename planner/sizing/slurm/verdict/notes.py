"""What there is to say of a Slurm job beside its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.resources import noun
from planner.sizing.slurm.accounting.identity import enforced
from planner.sizing.slurm.cluster.site import SlurmSite
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot
from planner.sizing.slurm.planning.header import PartitionDefaults
from planner.sizing.slurm.request.demand import demand_of
from planner.sizing.slurm.request.job import Job, Outcome, Release, Stop
from planner.sizing.slurm.request.unmodelled import limiting_settings
from planner.sizing.slurm.verdict.sharing import Sharing
from planner.sizing.wording import counted, listed, quoted


def priced_type(site: SlurmSite, outcome: Outcome, sharing: Sharing) -> tuple[str | None, Finding | None]:
    """The first node's type; and why there is no cost, unless all the nodes are of it."""
    own = sharing.node.instance_types
    name = site.assumed_type or (own[0] if len(own) == 1 and sharing.hardware else None)
    types = sorted({one for held, _ in outcome.shares for one in held.node.instance_types or ("an unknown type",)})
    if name is None or len(types) > 1:
        message = f"No cost is given: the job's nodes may be {listed(map(quoted, types[:6]), 'or')}."
        return name, info("slurm_cost_unknown", message)
    return name, None


def header_notes(sharing: Sharing | None, defaults: PartitionDefaults | None, exclusive_given: bool) -> list[Finding]:
    if sharing is None or sharing.devices is None:
        return []
    if not sharing.devices.has_gres and sharing.job.exclusive and not exclusive_given:
        name = noun(sharing.devices.resource)
        message = (
            f"The header takes whole nodes: Slurm has no GRES for {name}s, so jobs that share would fight over them."
        )
        return [info("slurm_exclusive_recommended", message)]
    if defaults is None or sharing.exclusive:
        return []
    message = "A job that asks only for GPUs gets one CPU and, with memory scheduling, all of a node's memory."
    settings = f"DefCpuPerGPU={defaults.def_cpu_per_gpu} and DefMemPerGPU={defaults.def_mem_per_gpu}"
    return [info("slurm_partition_defaults", message, f"On the partition, {settings} give it its share.")]


def array_notes(job: Job, sharing: Sharing | None, tasks_now: int | None = None) -> list[Finding]:
    if not job.array_size or sharing is None:
        return []
    tasks = counted(job.array_size, "job")
    message = (
        f"This is an array of {tasks}. Each gets the allocation shown, and a node runs {sharing.per_node} at once."
    )
    if 0 < job.array_throttle < job.array_size:
        message += f" Its % lets {job.array_throttle} run together; the others wait with JobArrayTaskLimit."
    message += f" Up to {tasks_now} can start now." if tasks_now else ""
    return [info("sbatch_array", message, line=job.line("array"))]


def without_nodes(job: Job, releases: Sequence[Release]) -> list[Finding]:
    """Options that every release refuses together need no nodes to be judged."""
    refusals = []
    for release in releases:
        try:
            demand_of(job, release)
        except Stop as stop:
            refusals.append(stop.findings)
    message = "The script does not say what nodes it runs on."
    missing = warning("sbatch_nodes_unknown", message, "Give an instance type, a saved cluster or an inventory.")
    return [*(refusals[0] if len(refusals) == len(releases) else ()), missing]


def question_notes(has_inventory: bool, has_type_and_cluster: bool, assumed_release: str) -> list[Finding]:
    unused = ["the node list"] * has_inventory + ["the instance type"] * has_type_and_cluster
    message = f"A script is checked on a Slurm cluster or else on an instance type, so {listed(unused)} was not used."
    findings = [info("sbatch_field_unused", message)] if unused else []
    if assumed_release:
        message = f"Assumed: Slurm {assumed_release}, this server's default."
        findings.append(info("slurm_version_assumed", message, "Set slurm_version if yours is another."))
    return findings


def with_actions_for(finding: Finding, fields: Sequence[str]) -> Finding:
    """Of the actions, which set a plan's fields, keep those that set only these."""
    return replace(finding, actions=tuple(one for one in finding.actions if one.set.keys() <= set(fields)))


def limits_of_verdicts(snapshot: SlurmSnapshot) -> list[Finding]:
    """For whoever saves a cluster: the settings that cost jobs their verdict, and the output that was not given."""
    state, found = snapshot.state, []
    if settings := [f"{setting} ({whom})" for setting, whom in limiting_settings(snapshot).items()]:
        message = f"These settings are not followed, and cost some jobs their verdict: {listed(settings[:12])}."
        fix = "Add `scontrol show topology`." if "Topology" in message else "Other jobs still get one."
        found.append(warning("slurm_verdicts_limited", message, fix))
    if not snapshot.nodes:
        return found
    lacking = ["scontrol show config"] * (not state.config_known)
    lacking += ["scontrol show reservation"] * (state.reservations is None)
    if enforced(snapshot) or any("qos" in one.lowered for one in snapshot.cluster.partitions):
        lacking += state.missing_accounting
    if lacking:
        message = f"Verdicts leave out what these would show: {listed(f'`{command}`' for command in lacking)}."
        found.append(info("slurm_output_missing", message, "Add their output, or use `nodefit cluster push --live`."))
    return found
