"""What stands between a job and its start, and what becomes of a job that is submitted."""

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from planner.sizing.findings import Action, Finding, info, warning
from planner.sizing.gates import GateName
from planner.sizing.slurm.request.job import Options, Outcome

# Worst first. A job that "stops" is refused or waits for ever, and which is not known.
# One that "may_differ" has room, but may get other amounts than those worked out.
Fate = Literal["refused", "never", "stops", "unknown", "waits", "may_wait", "may_differ", "unchecked", "clear"]
FATES: tuple[Fate, ...] = get_args(Fate)
FAILING: tuple[Fate, ...] = ("refused", "never", "stops")


@dataclass(frozen=True, slots=True)
class Excess:
    """By how much a job misses a limit."""

    limit: str  # in words, to tell it from the others
    measure: str
    tres: str
    asked: int
    room: int
    minutes: int  # the longest time limit that would keep within it, where time counts

    def scaled(self, count: int) -> int:
        """Down to keep within a maximum, or up to reach a minimum."""
        total = count * self.room
        return total // self.asked if self.room < self.asked else -(-total // max(self.asked, 1))


@dataclass(frozen=True, slots=True)
class Obstacle:
    """One that is "clear" only has something to tell."""

    gate: GateName
    fate: Fate
    finding: Finding
    reason: str = ""  # the word that squeue would show
    lead: str = ""  # for the headline: why it waits, or what was not checked
    excess: Excess | None = None

    @property
    def outlasts_jobs(self) -> bool:
        """Whether it is a wait that the end of no job ends."""
        return self.finding.code in ("slurm_partition_down", "slurm_nodes_unavailable")

    def with_fix(self, fix: str, *actions: Action) -> "Obstacle":
        return replace(self, finding=replace(self.finding, fix=fix, actions=actions))


def may_wait(message: str, fix: str) -> Obstacle:
    return Obstacle("nodes", "may_wait", warning("slurm_may_wait", message, fix), lead="May wait for busy nodes.")


def may_differ(message: str) -> Obstacle:
    finding = info("slurm_nodes_uncertain", message, "On other nodes, it may get other amounts than those shown.")
    return Obstacle("nodes", "may_differ", finding, lead="Has room now, but on which nodes is not known.")


@dataclass(frozen=True)
class Submission:
    """`outcome` is the allocation that the job gets now or, if it must wait, on the idle cluster."""

    outcome: Outcome
    obstacles: tuple[Obstacle, ...] = ()  # in the order that Slurm meets them
    nodes_ready: int | None = None  # of the job's nodes, those with room now; None where their use is not known
    tasks_now: int | None = None  # of an array that starts now
    options: Options = field(default_factory=dict)  # a form of the job on which every release agrees
    may_have_limits: bool = True  # of an account or QOS, which count the user's jobs together

    @property
    def fate(self) -> Fate:
        return min((each.fate for each in self.obstacles), key=FATES.index, default="clear")

    @property
    def starts_now(self) -> bool:
        """As far as was checked."""
        return self.fate in ("clear", "unchecked")

    def stopping(self) -> "Submission":
        """Of a job that fails, where it is not known whether sbatch refuses it."""
        obstacles = (replace(each, fate="stops") if each.fate in FAILING else each for each in self.obstacles)
        return replace(self, obstacles=tuple(obstacles))

    @property
    def reason(self) -> str:
        return next((each.reason for each in self.obstacles if each.reason), "")
