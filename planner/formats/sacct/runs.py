"""Slurm's jobs as runs. sacct gives what a job held on its own line, and what it used on those of its steps.

The meanings are from slurmstepd's source: a task's figure is its highest sample, summed over its processes and its
GPUs. MaxRSS and TRESUsageInMax are those of a step's largest task, and TRESUsageInTot is the sum over its tasks.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from planner.formats.sacct.table import COMMAND, Row, moment, rows, seconds, size, tres
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, warning
from planner.sizing.quantities import MILLI
from planner.sizing.slurm.cluster.hosts import names_in
from planner.sizing.usage.model import HOUR, Amounts, GpuUse, Measured, Run, Where
from planner.sizing.wording import listed

MAX_JOBS = 500_000
_NEEDED = {
    "JobName": {"jobname"},
    "Elapsed": {"elapsed", "elapsedraw"},
    "AllocTRES": {"alloctres", "reqtres", "alloccpus", "ncpus"},
}
_ALONGSIDE = ("batch", "extern", "interactive")  # steps of one task a node that last as long as the job
_STEADY_SECONDS = 60  # a shorter step's CPU time says little of a rate
_MIG = re.compile(r"[1-7]g\.\d{1,3}gb")


@dataclass(frozen=True, slots=True)
class _Step:
    """`memory` and the GPU figures are for its fullest node."""

    is_alongside: bool
    seconds: float
    start: float | None
    nodes: int
    tasks: int  # on each node; 0 where that is not known
    cpu_seconds: float | None
    memory: int | None
    is_partial: bool
    gpu_percent: int | None
    gpu_percent_in_all: int | None
    gpu_memory: int | None
    out_of_memory: bool


@dataclass(slots=True)
class _Job:
    name: str
    user: str
    nodes: int
    requested: Amounts
    where: Where
    own: _Step  # its own line
    steps: dict[str, _Step] = field(default_factory=dict)


def read_sacct(text: str) -> Measured:
    jobs: dict[tuple[str, float | None], _Job] = {}  # a requeued job has one id and several starts
    latest: dict[str, _Job] = {}
    early: dict[str, dict[str, _Step]] = {}  # steps that come before their job, as they do once sorted
    columns: set[str] = set()
    for number, row in rows(text):
        if not columns >= row.keys():
            _require_columns(row)
            columns |= row.keys()
        key, _, step = (row.get("jobid") or row.get("jobidraw", "")).partition(".")
        key = f"{row.get('cluster', '')}:{key}"
        try:
            if step:
                (latest[key].steps if key in latest else early.setdefault(key, {}))[step] = _step(row, step)
            else:
                job = latest[key] = _job(row)
                job.steps, jobs[key, job.own.start] = early.pop(key, {}), job
        except ValueError as error:
            message = f"On line {number}, {error}. Give the output of `sacct -P` unchanged."
            raise BadInput(message, "text", "invalid_sacct") from None
        if len(jobs) > MAX_JOBS:
            raise TooLarge(f"sacct's output is limited to {MAX_JOBS:,} jobs. Ask it for fewer days.", "text")
    runs = tuple(_run(str(number), job) for number, job in enumerate(jobs.values()) if job.own.seconds)
    if not runs:
        raise BadInput(f"No job in it has run. Ask for more days, as in `{COMMAND}`.", "text", "no_runs")
    return Measured("slurm", runs, tuple(_missing(runs, columns)))


def _require_columns(row: Row) -> None:
    if lacking := [name for name, any_of in _NEEDED.items() if any_of.isdisjoint(row)]:
        raise BadInput(f"sacct's output lacks {listed(lacking)}. Run `{COMMAND}`.", "text", "invalid_sacct")


def _nodes(row: Row) -> int:
    return size(row.get("nnodes") or row.get("allocnodes") or tres(row.get("alloctres", "")).get("node", "")) or 1


def _job(row: Row) -> _Job:
    nodes = _nodes(row)
    stated = row.get("alloctres") or row.get("reqtres", ""), row.get("alloccpus") or row.get("ncpus", "")
    requested, model = _requested(*stated, row.get("reqmem", ""), nodes)
    part = re.search(r"\+\d+$", row.get("jobid", ""))  # of a heterogeneous job
    profile = _MIG.search(model)
    where = Where(
        node=next(names_in(row.get("nodelist", "")[:1000]), ""),
        partition=row.get("partition", ""),
        gpu_model=model,
        mig_profile=f"mig-{profile[0]}" if profile else "",
    )
    name = row["jobname"][:253] + (part[0] if part else "")
    return _Job(name, row.get("user", "")[:253], nodes, requested, where, _step(row, "batch"))


@lru_cache(maxsize=4096)
def _requested(allocated: str, cpu_count: str, asked_memory: str, nodes: int) -> tuple[Amounts, str]:
    """For each node, and the type of its GPUs. Before Slurm 21.08, ReqMem ends in n for a node or c for a CPU."""
    held = tres(allocated)
    typed = {name.partition(":")[2]: size(count) or 0 for name, count in held.items() if name.startswith("gres/gpu:")}
    cpus, gpus = size(held.get("cpu", cpu_count)), size(held.get("gres/gpu", "")) or sum(typed.values())
    times = {"n": nodes, "c": cpus or 1}.get(asked_memory[-1:], 1)
    memory = size(held.get("mem", ""), "M") or (size(asked_memory.rstrip("nc"), "M") or 0) * times
    cpu = math.ceil(cpus / nodes) * MILLI if cpus else None
    return Amounts(cpu, memory // nodes or None, math.ceil(gpus / nodes)), next(iter(typed), "")


def _step(row: Row, name: str) -> _Step:
    nodes, is_alongside = _nodes(row), name in _ALONGSIDE
    tasks = size(row.get("ntasks", "")) or nodes * is_alongside
    total, largest, mean = (tres(row.get(f"tresusagein{which}", "")) for which in ("tot", "max", "ave"))
    largest = {"mem": row["maxrss"], **largest} if row.get("maxrss") else largest

    def in_all(key: str) -> int | None:
        each = size(mean.get(key) or largest.get(key, ""))
        return size(total[key]) if key in total else each and each * (tasks or nodes)

    def on_a_node(key: str) -> int | None:
        summed, most = in_all(key), size(largest.get(key, ""))
        if summed is None or nodes == 1:
            return summed
        count = tasks or (math.ceil(summed / most) if most else nodes)
        return min(summed, most * math.ceil(count / nodes)) if most else summed // nodes

    cpu_times = [each for each in (seconds(row.get("totalcpu", "")), seconds(total.get("cpu", ""))) if each is not None]
    return _Step(
        is_alongside,
        (size(row["elapsedraw"]) if "elapsedraw" in row else seconds(row["elapsed"])) or 0,
        moment(row.get("start", "")),
        nodes,
        math.ceil(tasks / nodes),
        max(cpu_times, default=None),  # TotalCPU misses the processes that a signal ended
        on_a_node("mem"),
        not tasks and "mem" not in total and "mem" in largest,
        on_a_node("gres/gpuutil"),
        in_all("gres/gpuutil"),
        on_a_node("gres/gpumem"),
        row.get("state", "").startswith("OUT_OF_ME"),
    )


def _together(job: _Job, steps: Sequence[_Step], figure: Callable[[_Step], int | None]) -> int | None:
    """The most that steps which ran at one time add up to. Without their starts, their lengths tell if any did."""
    known = [(step, value) for step in steps if (value := figure(step)) is not None]
    if not known:
        return None
    always = sum(value for step, value in known if step.is_alongside)
    others = [(step, value) for step, value in known if not step.is_alongside]
    if all(step.start for step, _ in others):
        ends = [((step.start or 0) + max(1, step.seconds), -value) for step, value in others]
        changes = sorted([*((step.start or 0, value) for step, value in others), *ends])
        return always + max(accumulate(change for _, change in changes), default=0)
    overlap = sum(step.seconds for step, _ in others) > job.own.seconds + len(others)
    return always + (sum if overlap else max)([value for _, value in others])


def _run(launch: str, job: _Job) -> Run:
    own, requested = job.own, job.requested
    steps = list(job.steps.values()) or [own]
    memory = _together(job, steps, lambda step: step.memory) or None  # 0 is a step that no sample saw
    if memory and requested.memory:  # steps at one time may have been on different nodes
        memory = min(memory, max(requested.memory, *(step.memory or 0 for step in steps)))
    cpu_seconds = max(own.cpu_seconds or 0, sum(step.cpu_seconds or 0 for step in steps))
    rates = [(step.cpu_seconds or 0) / step.seconds / step.nodes for step in steps if step.seconds >= _STEADY_SECONDS]
    cpu = math.ceil(MILLI * max([cpu_seconds / own.seconds / job.nodes, *rates])) or None  # 0 until a job ends
    return Run(
        name=job.name,
        owner=job.user,
        launch=launch,
        hours=own.seconds / HOUR,
        start=own.start,
        end=own.start and own.start + own.seconds,
        nodes=job.nodes,
        tasks=max(1, *(step.tasks for step in steps)),
        requested=requested,
        cpu=cpu,
        cpu_peak=cpu,
        cpu_ceiling=requested.cpu,
        memory=memory,
        memory_is_partial=any(step.is_partial for step in steps),
        memory_ceiling=requested.memory,
        out_of_memory=any(step.out_of_memory for step in (own, *steps)),
        gpus=_gpus(job, steps),
        where=job.where,
    )


def _gpus(job: _Job, steps: Sequence[_Step]) -> GpuUse | None:
    """NVML measures no MIG slice, so Slurm's 0 for one means nothing."""
    held, percent = job.requested.accelerators, _together(job, steps, lambda step: step.gpu_percent)
    if not held or percent is None or job.where.mig_profile:
        return None
    memory = _together(job, steps, lambda step: step.gpu_memory)
    busy = sum((step.gpu_percent_in_all or 0) / 100 * step.seconds for step in steps) / job.own.seconds
    tasks = _together(job, steps, lambda step: max(1, step.tasks) if step.gpu_percent or step.gpu_memory else 0)
    # Without the memory figure, several GPUs that each did a little look like one that did it all.
    working = max(math.ceil(percent / 100), tasks or 0) if memory is not None or not percent else held
    return GpuUse(min(1, busy / held / job.nodes), min(held, working), memory)


def _missing(runs: Sequence[Run], columns: set[str]) -> Iterator[Finding]:
    def lacking(what: str, fix: str) -> Finding:
        return warning("usage_series_missing", f"sacct's output has {what}.", fix)

    again = f"Run `{COMMAND}`."
    if all(run.memory is None for run in runs):
        yield lacking("no memory figures", f"{again} It needs the steps, which -X leaves out, and JobAcctGatherType.")
    elif any(run.memory_is_partial for run in runs):
        yield lacking("MaxRSS, which is of one task, but no NTasks", again)
    if all(run.cpu is None for run in runs):
        yield lacking("no CPU times", again)
    if columns.isdisjoint(("alloctres", "reqtres")):
        yield lacking("no AllocTRES, so no job's GPUs are known", again)
    elif not any(run.accelerators for run in runs):
        yield lacking("no job with a GPU", "If jobs do hold GPUs, set AccountingStorageTRES=gres/gpu in slurm.conf.")
    elif not any(run.gpus for run in runs):
        setup = "Slurm measures them from 23.02, with AutoDetect=nvml in gres.conf. It measures no MIG slice."
        yield lacking("no GPU figures", setup if any(name.startswith("tresusagein") for name in columns) else again)
