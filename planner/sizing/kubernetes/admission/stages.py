"""What a stage of admission takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from planner.sizing.findings import Action
from planner.sizing.gates import Gates
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.wording import counted


@dataclass(frozen=True, slots=True)
class Allowance:
    """What quotas let through of one role, while the job's other roles stay as they are."""

    now: int  # pods
    eventually: int  # pods, once other work has ended
    queue: str | None = None  # Kueue's LocalQueue
    cluster_queue: str | None = None
    flavors: Mapping[str, str] = field(default_factory=dict)  # by resource
    borrows: bool = False
    preempts: Mapping[str, int] = field(default_factory=dict)  # workloads, by namespace

    def within(self, other: "Allowance | None") -> "Allowance":
        if other is None:
            return self
        fewest = min(self.now, other.now), min(self.eventually, other.eventually)
        return replace(self if self.queue else other, now=fewest[0], eventually=fewest[1])


@dataclass(frozen=True, slots=True)
class Admitted:
    """One role. A stage may change it, as one that fills in defaults does."""

    workload: Workload
    gates: Gates = field(default_factory=dict)
    allowance: Allowance | None = None
    claims: tuple[object, ...] = ()  # put in the ledger for later jobs to meet, unless this one never runs


# A job's roles are admitted together.
Admit = Callable[[Sequence[Workload], Snapshot, Ledger], list[Admitted]]


def pod_counts(roles: Sequence[Workload]) -> list[int]:
    """A job that is scaled to zero is checked for its first pods."""
    counts = [each.replicas for each in roles]
    return counts if any(counts) else [1] * len(roles)


def fewer_pods(workload: Workload, count: int) -> list[Action]:
    return [Action(f"Run {counted(count, 'pod')}", {"replicas": count})] if workload.is_planned and count else []
