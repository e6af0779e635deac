"""One verdict for several releases of Slurm, and the plain form of a job on which they differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import warning
from planner.sizing.slurm.allocation import allocate
from planner.sizing.slurm.demand import PLAIN_FORM
from planner.sizing.slurm.features import own_feature
from planner.sizing.slurm.irregular import ERRATIC
from planner.sizing.slurm.job import CPU_OPTIONS, GPU_OPTIONS, RELEASES, Held, Job, Options, Outcome, Release
from planner.sizing.slurm.model import SlurmCluster
from planner.sizing.wording import counted, listed

_SHAPES_TOLD = 3  # of one release's nodes, in a message


def releases_for(version: str | None) -> tuple[Release, ...]:
    """The measured release of that number, or those on either side of it. All of them for no number."""
    if version is None:
        return RELEASES
    before = [release for release in RELEASES if release <= version][-1:]
    after = [release for release in RELEASES if release >= version][:1]
    return tuple(dict.fromkeys(before + after))


def predict(cluster: SlurmCluster, job: Job, releases: Sequence[Release] = RELEASES) -> tuple[Outcome, Options]:
    """What the releases agree on. Where they differ there is no verdict, but a finding and options that settle it."""
    outcomes = {release: allocate(cluster, job, release) for release in releases}
    unanimous = _agreed(list(outcomes.values()))
    if unanimous and unanimous.starts is not None:
        return unanimous, {}
    for outcome in outcomes.values():
        if outcome.starts is None and outcome.findings[0].code != ERRATIC:
            return outcome, {}
    options = _plain_options(cluster, job, list(outcomes.values()))
    fix = f"Every release reads this alike: {option_text(options)}." if options else PLAIN_FORM
    if unanimous:
        return replace(unanimous, findings=(replace(unanimous.findings[0], fix=fix),)), options
    message = f"Slurm's releases differ on this job. {_told(outcomes)}"
    line = next((f.line for o in outcomes.values() for f in o.findings), job.line("gpus", "ntasks", "nodes"))
    finding = warning("slurm_releases_differ", message, f"{fix} Or name your release in slurm_version.", line=line)
    return Outcome(None, partition=outcomes[releases[-1]].partition, findings=(finding,)), options


def option_text(options: Options) -> str:
    kept = " ".join(f"--{name}={value}".rstrip("=") for name, value in options.items() if value is not None)
    dropped = [f"--{name}" for name, value in options.items() if value is None]
    return f"{kept}, without {listed(dropped, 'or')}" if dropped else kept


def _shape(held: Held) -> tuple[object, ...]:
    return held.cpus, held.memory, held.gpus, held.node.instance_types, held.node.cpus


def _agreed(outcomes: list[Outcome]) -> Outcome | None:
    """The same shares in another order count as the same."""
    first, *others = outcomes
    shapes = Counter(map(_shape, first.held))
    same = all(other.starts == first.starts and Counter(map(_shape, other.held)) == shapes for other in others)
    return first if same else None


def _told(outcomes: dict[Release, Outcome]) -> str:
    by_result: dict[str, list[Release]] = {}
    several_types = len({held.node.instance_types for one in outcomes.values() for held in one.held}) > 1
    for release, outcome in outcomes.items():
        by_result.setdefault(_result(outcome, several_types), []).append(release)
    return " ".join(f"{listed(releases)}: {result}" for result, releases in by_result.items())


def _result(outcome: Outcome, with_types: bool) -> str:
    if not outcome.starts:
        cause = outcome.findings[0].message
        return cause if outcome.starts is None or cause.startswith("sbatch") else f"it does not start. {cause}"
    parts = []
    for held, count in Counter(outcome.held).most_common(_SHAPES_TOLD):
        amounts = [counted(held.cpus, "CPU"), *[counted(held.gpus, "GPU")] * bool(held.gpus)]
        amounts += [f"{held.memory} MiB"] * bool(held.memory)
        kind = f"{held.node.instance_types[0]} node" if with_types and held.node.instance_types else "node"
        parts.append(f"{counted(count, kind)} with {listed(amounts)}")
    return f"{', '.join(parts)}."


def _plain_options(cluster: SlurmCluster, job: Job, outcomes: list[Outcome]) -> Options:
    """The job's shape per node, never less than it asked for, if every release then starts it alike."""
    for outcome in sorted(outcomes, key=lambda outcome: bool(outcome.starts))[::-1]:  # the newest that starts it first
        first = outcome.held[0] if outcome.held else outcome.wanted
        if first and outcome.partition:
            nodes = len(outcome.held) or max(job.min_nodes, -(-job.gpus // max(first.node.gpu_count, 1)), 1)
            feature = "" if job.constraint else own_feature(outcome.partition, first.node)
            for constraint in dict.fromkeys(("", feature)):
                plain, options = _per_node(job, nodes, constraint)
                agreed = _agreed([allocate(cluster, plain, release) for release in RELEASES])
                if agreed and agreed.starts:
                    return options
    return {}


def _per_node(job: Job, nodes: int, constraint: str) -> tuple[Job, Options]:
    tasks = -(-job.tasks // nodes) or job.tasks_per_node
    gpus = max(job.gres_gpus, job.gpus_per_node, -(-job.gpus // nodes), job.gpus_per_task * max(tasks, 1))
    gpus = gpus or (-(-tasks // job.tasks_per_gpu) if job.tasks_per_gpu else 0)
    tasks = tasks or job.tasks_per_gpu * gpus or (gpus // job.gpus_per_task if job.gpus_per_task else 1)
    cpus = max(job.cpus_per_task, -(-max(job.min_cpus, job.cpus_per_gpu * gpus) // tasks))
    plain = replace(
        Job(nodes, nodes, tasks_per_node=tasks, gpus_per_node=gpus, cpus_per_task=cpus, gpu_type=job.gpu_type),
        memory=job.memory,
        memory_per_cpu=job.memory_per_cpu,
        memory_per_gpu=job.memory_per_gpu,
        exclusive=job.exclusive,
        constraint=constraint or job.constraint,
        partitions=job.partitions,
        newer_options=job.newer_options,
    )
    options: Options = {"nodes": str(nodes), "ntasks-per-node": str(tasks)}
    if gpus:
        options["gpus-per-node"] = f"{job.gpu_type}:{gpus}".lstrip(":")
    if cpus:
        options["cpus-per-task"] = str(cpus)
    if constraint:
        options["constraint"] = constraint
    replaced = (*GPU_OPTIONS, *CPU_OPTIONS, "oversubscribe", "ntasks-per-core")
    return plain, options | {name: None for name in replaced if name in job.lines and name not in options}
