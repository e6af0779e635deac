"""From a workload's runs to what it should ask for. docs/usage.md gives the reason for each figure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from planner.sizing.quantities import GIB, MIB, MILLI
from planner.sizing.usage.model import Amounts, Platform, Run
from planner.sizing.usage.workloads import hours_seen, is_enough, launches

PERCENTILE = 0.95
CPU_MARGIN: dict[Platform, float] = {"kubernetes": 0.2, "slurm": 0.5}  # Slurm has only a run's mean
CPU_STEP: dict[Platform, int] = {"kubernetes": 100, "slurm": MILLI}
CPU_BOUND = 0.9  # of its ceiling, from which a run might have used more
MEMORY_MARGIN = 0.2
SHORT_HISTORY_MARGIN = 0.3  # until there are both a day and, of a job, SETTLED_RUNS
SETTLED_HOURS, SETTLED_RUNS = 24, 10
OUT_OF_MEMORY_MARGIN = 0.5  # over what the run was killed at: its true need was never seen
GPU_MEMORY_MARGIN = 0.2
SMALLEST_GPU = 14 * GIB  # a T4 holds this, so it is safe to assume of a GPU that is not known


@dataclass(frozen=True, slots=True)
class Recommendation:
    """Where a resource was measured too little, `amounts` keeps the latest request and its flag is false."""

    amounts: Amounts
    sizes_cpu: bool
    sizes_memory: bool
    sizes_gpus: bool
    cpu_percentile: int | None
    cpu_peak: int
    is_cpu_bound: bool
    memory_margin: float
    killed_at: int | None  # the most memory with which a run ran out
    gpu_memory: int | None  # the peak of one of the GPUs that it keeps


def percentile(weighed: Iterable[tuple[float, float]], share: float = PERCENTILE) -> float:
    """The least of the values at or below which that share of the weight lies."""
    pairs = sorted(weighed)
    left = share * sum(weight for _, weight in pairs)
    for value, weight in pairs:
        if (left := left - weight) <= 0:
            return value
    return pairs[-1][0]


def peaks(runs: Sequence[Run], gpu_size: int | None) -> Amounts:
    return Amounts(
        max((run.cpu_peak for run in runs if run.cpu_peak is not None), default=None),
        max((run.memory for run in runs if run.memory is not None), default=None),
        max((_gpus_needed(run, gpu_size) for run in runs if run.gpus), default=None) if runs[-1].accelerators else 0,
    )


def _gpus_needed(run: Run, gpu_size: int | None) -> int:
    assert run.gpus
    return min(run.accelerators, max(run.gpus.working, math.ceil((run.gpus.memory or 0) / (gpu_size or SMALLEST_GPU))))


def recommend(runs: Sequence[Run], platform: Platform, gpu_size: int | None) -> Recommendation | None:
    """None for too little history. `gpu_size` is the memory of one of the GPUs that it ran on."""
    latest, peak = runs[-1], peaks(runs, gpu_size)
    with_cpu, with_gpus = [run for run in runs if run.cpu is not None], [run for run in runs if run.gpus]
    with_memory = [run for run in runs if run.memory is not None or run.out_of_memory]
    sizes_cpu, sizes_gpus = is_enough(with_cpu), is_enough(with_gpus)
    killed_at = max((run.memory_ceiling or run.memory or 0 for run in runs if run.out_of_memory), default=0)
    sizes_memory = is_enough(with_memory) and (bool(killed_at) or not any(run.memory_is_partial for run in runs))
    if not (sizes_cpu or sizes_memory or sizes_gpus):
        return None

    gpus = max(1, peak.accelerators or 0) if sizes_gpus else latest.accelerators
    gpu_memory = max((run.gpus.memory or 0 for run in with_gpus if run.gpus), default=0)
    cpu, usual, is_bound = latest.requested.cpu, None, False
    if sizes_cpu:
        usual = round(percentile((run.cpu or 0, run.hours) for run in with_cpu))
        is_bound = bool(latest.cpu_ceiling and usual >= CPU_BOUND * latest.cpu_ceiling)
        cpu = _cpu(usual, gpus, latest, platform)
    margin = MEMORY_MARGIN if _is_settled(with_memory) else SHORT_HISTORY_MARGIN
    memory = _memory(peak.memory or 0, margin, killed_at) if sizes_memory else latest.requested.memory
    return Recommendation(
        Amounts(cpu, memory, gpus),
        sizes_cpu,
        sizes_memory,
        sizes_gpus,
        usual,
        _rounded_up(peak.cpu or 0, CPU_STEP[platform]),
        is_bound,
        margin,
        killed_at or None,
        gpu_memory // gpus if sizes_gpus and gpu_memory else None,
    )


def _is_settled(runs: Sequence[Run]) -> bool:
    return hours_seen(runs) >= SETTLED_HOURS and (runs[-1].is_server or launches(runs) >= SETTLED_RUNS)


def _cpu(usual: int, gpus: int, latest: Run, platform: Platform) -> int:
    """At least a CPU for each GPU and each task, and no more than it was allowed: more may not be used."""
    wanted = _rounded_up(usual * (1 + CPU_MARGIN[platform]), CPU_STEP[platform])
    wanted = max(wanted, MILLI * max(gpus, latest.tasks))
    return min(wanted, latest.cpu_ceiling or wanted)


def _memory(peak: int, margin: float, killed_at: int) -> int:
    wanted = max(1, peak * (1 + margin), killed_at * (1 + OUT_OF_MEMORY_MARGIN))
    return _rounded_up(wanted, GIB if wanted > 8 * GIB else 256 * MIB)


def _rounded_up(amount: float, step: int) -> int:
    return math.ceil(round(amount / step, 9)) * step
