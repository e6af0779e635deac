"""Which runs are of one workload, and whether there are enough of them to go by."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from planner.sizing.usage.model import HOUR, Platform, Run

LEAST_RUN_HOURS = 5 / 60  # a shorter run may have ended before it got to work
LEAST_RUNS = 3
LEAST_JOB_HOURS = 48  # that make up for fewer runs
LEAST_SERVER_HOURS = 6
# What Slurm calls a job that was given no name, and what people call an interactive one.
NAMELESS = frozenset(("sbatch", "wrap", "interactive", "bash", "sh", "zsh", "python", "python3", "srun", "salloc"))
_STAMP = r"20\d\d-?[01]\d-?[0-3]\d(?:[-_Tt]?\d\d(?:[-:]?\d\d){1,2})?|\d{8,13}"  # a date, or seconds since 1970
_GENERATED = r"[bcdfghjklmnpqrstvwxz2456789]{5}"  # generateName's letters, from apimachinery's rand.String
_RUN_SUFFIX: dict[Platform, re.Pattern[str]] = {
    "slurm": re.compile(rf"(?<=.)[-_.](?:{_STAMP})$", re.ASCII),
    # No two jobs of a namespace can have one name, so people number them.
    "kubernetes": re.compile(rf"(?<=.)(?:-(?:{_STAMP}|{_GENERATED}|\d{{1,4}})|-)$", re.ASCII),
}


def workload_name(name: str, platform: Platform, is_server: bool = False) -> str:
    """Without the ending that tells one run from the next."""
    return name if is_server else _RUN_SUFFIX[platform].sub("", name)


def grouped(runs: Iterable[Run], platform: Platform) -> list[tuple[str, list[Run]]]:
    """Each workload's name and its runs, the latest last. On other accelerators, a job is another workload."""
    groups: dict[tuple[str, str, str, int, str], list[Run]] = defaultdict(list)
    for run in runs:
        name = workload_name(run.name, platform, run.is_server)
        groups[name, run.owner, run.container, run.accelerators, run.where.mig_profile].append(run)
    return [(key[0], sorted(own, key=lambda run: run.start or 0)) for key, own in groups.items()]


def launches(runs: Iterable[Run]) -> int:
    """The pods of one job count once, and a run that never got to work does not count."""
    return len({run.launch for run in runs if run.hours >= LEAST_RUN_HOURS or run.out_of_memory})


def hours_seen(runs: Sequence[Run]) -> float:
    """For how long the workload ran: copies that ran side by side count once."""
    in_all = sum(run.hours for run in runs)
    spans = sorted((run.start, run.end) for run in runs if run.start and run.end)
    covered = reached = 0.0
    for start, end in spans:
        covered, reached = covered + max(0, end - max(start, reached)), max(reached, end)
    return min(in_all, covered / HOUR) if len(spans) == len(runs) else in_all


def is_enough(runs: Sequence[Run]) -> bool:
    if runs and runs[-1].is_server:
        return hours_seen(runs) >= LEAST_SERVER_HOURS
    return launches(runs) >= LEAST_RUNS or hours_seen(runs) >= LEAST_JOB_HOURS


def most_at_once(runs: Sequence[Run]) -> int:
    """Pods, or Slurm nodes."""
    spans = [run for run in runs if run.start and run.end]
    changes = sorted([*((run.start, run.nodes) for run in spans), *((run.end, -run.nodes) for run in spans)])
    return max([*accumulate(change for _, change in changes), *(run.nodes for run in runs)])
