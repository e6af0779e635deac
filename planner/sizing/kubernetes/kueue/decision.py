"""What Kueue does with a new workload in an active queue: admits it, keeps it waiting, or never admits it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from planner.sizing.effort import Effort
from planner.sizing.kubernetes.cluster.policies import ClusterQueue, PodSet, QueuedJob
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.kueue.cohorts import Member, Slot
from planner.sizing.kubernetes.kueue.flavors import Assigner, Assignment, without
from planner.sizing.kubernetes.kueue.preemption import Victim


@dataclass(frozen=True, slots=True)
class EarlierJob:
    """An earlier job of the file. With nothing `wanted`, it is pending."""

    queue: str
    priority: int
    wanted: Counter[Slot] = field(default_factory=Counter)
    victims: Sequence[Victim] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    now: Assignment
    empty: Assignment  # once every other workload has ended
    ahead: int = 0  # pending workloads that StrictFIFO puts first
    reserved_by: str = ""  # another queue, whose blocked first workload holds the cohort's quota back

    @property
    def admitted(self) -> bool:
        return self.now.admits and not self.ahead and not self.reserved_by


def takes_namespace(spec: ClusterQueue, namespace: str, snapshot: Snapshot) -> bool | None:
    return spec.namespaces is not None and snapshot.selects_namespace(spec.namespaces, namespace)


class Queueing:
    def __init__(
        self, snapshot: Snapshot, name: str, priority: int, claims: Sequence[EarlierJob], effort: Effort
    ) -> None:
        self._snapshot, self._priority, self._effort = snapshot, priority, effort
        self.cohorts = cohorts = snapshot.policies.kueue
        self.spec, self.queue = cohorts.specs[name], cohorts.queues[name]
        self.usage = without(cohorts.usage, [each for claim in claims for each in claim.victims])
        for claim in claims:
            self.usage.add(cohorts.queues[claim.queue], claim.wanted)
        self._now, self._empty = (Assigner(cohorts, usage, name, priority, effort) for usage in (self.usage, None))
        self._ahead = self._in_line(claims) if self.spec.is_strict else 0
        self._heads = self._blocked_heads()

    def decide(self, pod_sets: Sequence[PodSet]) -> Decision:
        decision = Decision(self._now.assign(pod_sets), self._empty.assign(pod_sets), self._ahead)
        return replace(decision, reserved_by=self._reserved_by(decision.now)) if decision.admitted else decision

    def _pending(self, spec: ClusterQueue) -> list[QueuedJob]:
        jobs = self.cohorts.pending.get(spec.name, ())
        return [each for each in jobs if takes_namespace(spec, each.namespace, self._snapshot) is not False]

    def _in_line(self, claims: Sequence[EarlierJob]) -> int:
        """With no list of workloads, every pending one may be ahead."""
        own = [each.priority for each in claims if each.queue == self.spec.name and not each.wanted]
        ahead = sum(each >= self._priority for each in (*own, *(job.priority for job in self._pending(self.spec))))
        return ahead + (0 if self._snapshot.policies.queued_jobs else self.spec.pending)

    def _blocked_heads(self) -> list[tuple[ClusterQueue, QueuedJob, Assignment]]:
        """The first workloads of other StrictFIFO queues that are due quota which they cannot take back."""
        heads = []
        for member in self.cohorts.rivals(self.queue):
            spec = self.cohorts.specs[member.name]
            if spec.is_strict and spec.reclaims != "Any":
                for job in self._pending(spec)[:1]:
                    assigner = Assigner(self.cohorts, self.usage, spec.name, job.priority, self._effort)
                    nominated = assigner.assign(job.pod_sets)
                    heads += [(spec, job, nominated)] if nominated.is_whole and not nominated.admits else []
        return heads

    def _reserved_by(self, ours: Assignment) -> str:
        usage = without(self.usage, ours.victims)
        for spec, job, theirs in self._heads:
            if (theirs.height, -job.priority) <= (ours.height, -self._priority):
                member = self.cohorts.queues[spec.name]
                usage.add(member, {slot: self._reserve(member, slot, theirs) for slot in theirs.wanted})
                if any(amount > max(0, usage.available(self.queue, slot)) for slot, amount in ours.wanted.items()):
                    return spec.name
        return ""

    def _reserve(self, member: Member, slot: Slot, head: Assignment) -> int:
        share, wanted = member.share(slot), head.wanted[slot]
        if head.height and share.borrowing_limit is None:
            return wanted
        most = share.nominal + (share.borrowing_limit or 0 if head.height else 0)
        return max(0, min(wanted, most - self.usage.of(member, slot)))
