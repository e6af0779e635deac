"""One verdict for several releases of Slurm, and the plain form of a job on which they differ."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from planner.sizing.findings import Finding, warning
from planner.sizing.slurm.cluster.features import own_feature
from planner.sizing.slurm.request.demand import PLAIN_FORM
from planner.sizing.slurm.request.irregular import ERRATIC
from planner.sizing.slurm.request.job import (
    CPU_OPTIONS,
    GPU_OPTIONS,
    RELEASES,
    Held,
    Job,
    Options,
    Outcome,
    Release,
    option_text,
)
from planner.sizing.slurm.request.obstacles import FAILING, Obstacle, Submission, may_wait
from planner.sizing.wording import counted, listed

_SHAPES_TOLD = 3  # of one release's nodes, in a message
_NAME_IT = "name your release in slurm_version."
_SHAPE = (  # the fields of a job that its plain form replaces
    *("min_nodes", "max_nodes", "tasks", "tasks_per_node", "tasks_per_gpu", "tasks_per_core", "cpus_per_task"),
    *("cpus_per_gpu", "min_cpus", "gpus", "gpus_per_node", "gres_gpus", "gpus_per_task", "both_sharing_options"),
)
Kind = TypeVar("Kind")
OnRelease = Callable[[Job, Release], Submission]


def agreed(on_release: OnRelease, job: Job, releases: Sequence[Release]) -> Submission:
    """Where the releases differ there is no verdict, but a finding and options that settle it."""
    each = {release: on_release(job, release) for release in releases}
    outcomes = {release: one.outcome for release, one in each.items()}
    unanimous = _same(list(outcomes.values()))
    if unanimous and unanimous.starts is not None:
        return _with_same_fate(list(each.values()))
    for one in each.values():
        if one.outcome.starts is None and one.outcome.findings[0].code != ERRATIC:
            return one
    options = _plain_options(on_release, job, list(outcomes.values()))
    fix = f"Every release reads this alike: {option_text(options)}." if options else PLAIN_FORM
    if unanimous:
        return _without_verdict(each[releases[0]], replace(unanimous.findings[0], fix=fix), options)
    message = f"Slurm's releases differ on this job. {_told(outcomes)}"
    line = next((f.line for o in outcomes.values() for f in o.findings), job.line("gpus", "ntasks", "nodes"))
    finding = warning("slurm_releases_differ", message, f"{fix} Or {_NAME_IT}", line=line)
    return _without_verdict(each[releases[-1]], finding, options)


def _without_verdict(one: Submission, finding: Finding, options: Options) -> Submission:
    outcome = Outcome(None, partition=one.outcome.partition, findings=(finding,))
    return Submission(outcome, (Obstacle("nodes", "unknown", finding),), options=options)


def _with_same_fate(several: list[Submission]) -> Submission:
    """They agree on whether it fits, but may not on whether it is refused, or waits."""
    first = several[0]
    if len({one.fate for one in several}) == 1:
        return first
    if first.fate in FAILING:
        return first.stopping()
    doubt = may_wait("Slurm's releases differ on whether it waits.", _NAME_IT.capitalize())
    kept = [each for each in first.obstacles if each.fate == "unchecked"]
    return replace(first, obstacles=(doubt, *kept), tasks_now=None)


def _counted(outcome: Outcome, kind: Callable[[Held], Kind]) -> Counter[Kind]:
    counts: Counter[Kind] = Counter()
    for held, nodes in outcome.shares:
        counts[kind(held)] += nodes
    return counts


def _shape(held: Held) -> tuple[object, ...]:
    return held.cpus, held.memory, held.gpus, held.node.instance_types, held.node.cpus


def _same(outcomes: list[Outcome]) -> Outcome | None:
    """The same shares in another order count as the same."""
    first, *others = outcomes
    shapes = _counted(first, _shape)
    return first if all(one.starts == first.starts and _counted(one, _shape) == shapes for one in others) else None


def _told(outcomes: dict[Release, Outcome]) -> str:
    by_result: dict[str, list[Release]] = {}
    several_types = len({held.node.instance_types for one in outcomes.values() for held, _ in one.shares}) > 1
    for release, outcome in outcomes.items():
        by_result.setdefault(_result(outcome, several_types), []).append(release)
    return " ".join(f"{listed(releases)}: {result}" for result, releases in by_result.items())


def _result(outcome: Outcome, with_types: bool) -> str:
    if not outcome.starts:
        cause = outcome.findings[0].message
        return cause if outcome.starts is None or cause.startswith("sbatch") else f"it does not start. {cause}"
    parts = []
    for held, count in _counted(outcome, lambda held: held).most_common(_SHAPES_TOLD):
        amounts = [counted(held.cpus, "CPU"), *[counted(held.gpus, "GPU")] * bool(held.gpus)]
        amounts += [f"{held.memory} MiB"] * bool(held.memory)
        kind = f"{held.node.instance_types[0]} node" if with_types and held.node.instance_types else "node"
        parts.append(f"{counted(count, kind)} with {listed(amounts)}")
    return f"{', '.join(parts)}."


def _plain_options(on_release: OnRelease, job: Job, outcomes: list[Outcome]) -> Options:
    """The job's shape per node, never less than it asked for, if every release then starts it alike."""
    for outcome in sorted(outcomes, key=lambda outcome: bool(outcome.starts))[::-1]:  # the newest that starts it first
        first = outcome.held[0] if outcome.held else outcome.wanted
        if first and outcome.partition:
            nodes = len(outcome.held) or max(job.min_nodes, -(-job.gpus // max(first.node.gpu_count, 1)), 1)
            feature = "" if job.constraint else own_feature(outcome.partition, first.node)
            for constraint in dict.fromkeys(("", feature)):
                plain, options = _per_node(job, nodes, constraint)
                same = _same([on_release(plain, release).outcome for release in RELEASES])
                if same and same.starts:
                    return options
    return {}


def _per_node(job: Job, nodes: int, constraint: str) -> tuple[Job, Options]:
    tasks = -(-job.tasks // nodes) or job.tasks_per_node
    gpus = max(job.gres_gpus, job.gpus_per_node, -(-job.gpus // nodes), job.gpus_per_task * max(tasks, 1))
    gpus = gpus or (-(-tasks // job.tasks_per_gpu) if job.tasks_per_gpu else 0)
    tasks = tasks or job.tasks_per_gpu * gpus or (gpus // job.gpus_per_task if job.gpus_per_task else 1)
    cpus = max(job.cpus_per_task, -(-max(job.min_cpus, job.cpus_per_gpu * gpus) // tasks))
    shape = Job(nodes, nodes, tasks_per_node=tasks, gpus_per_node=gpus, cpus_per_task=cpus)
    plain = replace(job, **{name: getattr(shape, name) for name in _SHAPE}, constraint=constraint or job.constraint)
    options: Options = {"nodes": str(nodes), "ntasks-per-node": str(tasks)}
    if gpus:
        options["gpus-per-node"] = f"{job.gpu_type}:{gpus}".lstrip(":")
    if cpus:
        options["cpus-per-task"] = str(cpus)
    if constraint:
        options["constraint"] = constraint
    replaced = (*GPU_OPTIONS, *CPU_OPTIONS, "oversubscribe", "ntasks-per-core")
    return plain, options | {name: None for name in replaced if name in job.lines and name not in options}
