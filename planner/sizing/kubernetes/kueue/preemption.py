"""Which admitted workloads a new one may evict, without fair sharing. The new one is younger than all of them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from planner.sizing.effort import Effort
from planner.sizing.kubernetes.cluster.policies import QueuedJob
from planner.sizing.kubernetes.kueue.cohorts import Cohorts, CohortUsage, Member, Slot

_STEPS_AN_EVICTION = 4


@dataclass(frozen=True, slots=True)
class Victim:
    job: QueuedJob
    queue: Member
    rank: int  # 0 where the new one's own quota is taken back, 1 for other queues otherwise, 2 for its own queue
    below: tuple[Member, ...] = ()  # its queue and cohorts, up to the one that both share
    while_borrowing: bool = True

    def holds(self, among: Collection[Slot]) -> dict[Slot, int]:
        return {slot: self.job.used.get(slot.flavor, {}).get(slot.resource, 0) for slot in among}


class Preemption:
    def __init__(self, cohorts: Cohorts, usage: CohortUsage, name: str, priority: int, effort: Effort) -> None:
        self._cohorts, self._usage, self._priority, self._effort = cohorts, usage, priority, effort
        self._spec, self._queue = cohorts.specs[name], cohorts.queues[name]
        self._ordered = cache(self._in_order)
        self._found = cache(self._search)

    def victims(self, wanted: Mapping[Slot, int], short: Collection[Slot]) -> list[Victim]:
        """Few enough that none could be spared. Empty if evicting all that may be evicted is not enough."""
        return self._found(tuple(wanted.items()), frozenset(short))

    def _search(self, amounts: tuple[tuple[Slot, int], ...], short: frozenset[Slot]) -> list[Victim]:
        wanted = dict(amounts)
        candidates, ranks = self._ordered(tuple(self._entitlement(wanted).items()), short)
        for borrowing in self._attempts(ranks, short):
            usage, chosen = CohortUsage(self._usage), []
            for each in candidates:
                self._effort.spend()
                if (each.while_borrowing or not borrowing) and self._all_borrow(each.below, usage, short):
                    usage.add(each.queue, each.holds(wanted), -1)
                    chosen.append(each)
                    self._effort.spend(_STEPS_AN_EVICTION)
                    if self._fits(wanted, usage, borrowing):
                        return self._sparing(chosen, wanted, usage, borrowing)
        return []

    def _in_order(
        self, entitlement: tuple[tuple[Member, bool], ...], short: frozenset[Slot]
    ) -> tuple[list[Victim], set[int]]:
        """With their ranks."""
        candidates = sorted(self._candidates(dict(entitlement), short), key=lambda each: each.job.since, reverse=True)
        candidates.sort(key=lambda each: (not each.job.is_evicted, each.rank, each.job.priority))
        self._effort.spend(len(candidates))
        return candidates, {each.rank for each in candidates}

    def _attempts(self, ranks: set[int], short: Collection[Slot]) -> tuple[bool, ...]:
        """Whether it may borrow, for each try."""
        queue = self._queue
        has_spare = all(self._usage.of(queue, slot) < queue.share(slot).nominal for slot in short)
        if ranks <= {2} or not (self._spec.preempts_to_borrow or has_spare):
            return (True,)
        return (True, False) if self._spec.preempts_to_borrow or 0 in ranks else (False, True)

    def _candidates(self, is_entitled: Mapping[Member, bool], short: Collection[Slot]) -> Iterator[Victim]:
        spec, own = self._spec, self._queue
        yield from (Victim(job, own, 2) for job in self._evictable(own, spec.preempts_own, short))
        if spec.reclaims == "Never":
            return
        for queue in self._cohorts.rivals(own):
            path = [queue, *queue.ancestors()]
            shared = next(index for index, member in enumerate(path) if member in is_entitled)
            entitled = is_entitled[path[shared]]
            if self._all_borrow(path[:shared], self._usage, short):
                for job in self._evictable(queue, spec.reclaims, short):
                    yield Victim(job, queue, int(not entitled), tuple(path[:shared]), entitled or self._outranks(job))

    def _entitlement(self, wanted: Mapping[Slot, int]) -> dict[Member, bool]:
        """For each cohort above, whether the workload is within the quota of the part of the tree below it."""
        usage, member, entitled, found = self._usage, self._queue, False, {}
        for cohort in self._queue.ancestors():
            entitled = entitled or not any(usage.borrows(member, slot, amount) for slot, amount in wanted.items())
            wanted = {slot: max(0, amount - usage.unused_kept(member, slot)) for slot, amount in wanted.items()}
            found[cohort], member = entitled, cohort
        return found

    def _evictable(self, queue: Member, policy: str, short: Collection[Slot]) -> Iterator[QueuedJob]:
        for job in () if policy == "Never" else self._cohorts.admitted.get(queue.name, ()):
            is_in_the_way = any(slot.resource in job.used.get(slot.flavor, ()) for slot in short)
            is_outranked = policy == "Any" or job.priority < self._priority
            if is_in_the_way and is_outranked and id(job) not in self._usage.evicted:
                yield job

    def _outranks(self, job: QueuedJob) -> bool:
        threshold = self._spec.borrowing_threshold
        is_low = job.priority < self._priority and (threshold is None or job.priority <= threshold)
        return self._spec.preempts_to_borrow and is_low

    @staticmethod
    def _all_borrow(members: Collection[Member], usage: CohortUsage, short: Collection[Slot]) -> bool:
        return all(any(usage.borrows(member, slot) for slot in short) for member in members)

    def _fits(self, wanted: Mapping[Slot, int], usage: CohortUsage, borrowing: bool) -> bool:
        return all(
            amount <= max(0, usage.available(self._queue, slot))
            and (borrowing or not usage.borrows(self._queue, slot, amount))
            for slot, amount in wanted.items()
        )

    def _sparing(
        self, chosen: list[Victim], wanted: Mapping[Slot, int], usage: CohortUsage, borrowing: bool
    ) -> list[Victim]:
        needed = [chosen[-1]]
        for each in reversed(chosen[:-1]):
            usage.add(each.queue, each.holds(wanted))
            if not self._fits(wanted, usage, borrowing):
                usage.add(each.queue, each.holds(wanted), -1)
                needed.append(each)
        return needed
