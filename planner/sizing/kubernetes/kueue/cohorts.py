"""Queues and cohorts as a tree, and the quota that each has, keeps, lends and uses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from planner.sizing.kubernetes.cluster.policies import Cohort, Policies, QueuedJob, Share

MAX_DEPTH = 32  # of cohorts. A deeper tree is taken for a cycle
_NO_SHARE = Share()
_T = TypeVar("_T")


class Slot(NamedTuple):
    flavor: str
    resource: str


def slots(amounts: Mapping[str, Mapping[str, _T]]) -> dict[Slot, _T]:
    return {Slot(flavor, name): value for flavor, own in amounts.items() for name, value in own.items()}


@dataclass(eq=False)
class Member:
    """A queue or a cohort."""

    name: str
    shares: Mapping[Slot, Share] = field(default_factory=dict)
    parent: "Member | None" = None
    height: int = 0  # 0 for a queue
    quota: Counter[Slot] = field(default_factory=Counter)  # its own, and all that its members lend it

    def share(self, slot: Slot) -> Share:
        return self.shares.get(slot, _NO_SHARE)

    def kept(self, slot: Slot) -> int:
        """What it never lends."""
        limit = self.share(slot).lending_limit
        return 0 if limit is None else max(0, self.quota[slot] - limit)

    def ancestors(self) -> Iterator["Member"]:
        member = self.parent
        for _ in range(MAX_DEPTH):
            if member is None:
                return
            yield member
            member = member.parent

    @property
    def root(self) -> "Member":
        return [self, *self.ancestors()][-1]


class CohortUsage:
    """What each member uses. A fork leaves its parent as it is."""

    def __init__(self, parent: "CohortUsage | None" = None) -> None:
        self._parent = parent
        self._used: dict[tuple[Member, Slot], int] = {}
        self.evicted: frozenset[int] = parent.evicted if parent else frozenset()  # the ids of those workloads

    def of(self, member: Member, slot: Slot) -> int:
        if (member, slot) in self._used:
            return self._used[member, slot]
        return self._parent.of(member, slot) if self._parent else 0

    def add(self, queue: Member, amounts: Mapping[Slot, int], sign: int = 1) -> None:
        """What goes beyond a member's kept quota counts in its cohort."""
        for slot, amount in amounts.items():
            change = amount * sign
            for member in (queue, *queue.ancestors()):
                before, kept = self.of(member, slot), member.kept(slot)
                self._used[member, slot] = before + change
                change = max(0, before + change - kept) - max(0, before - kept)

    def unused_kept(self, member: Member, slot: Slot) -> int:
        return max(0, member.kept(slot) - self.of(member, slot))

    def available(self, member: Member, slot: Slot) -> int:
        unused = member.quota[slot] - self.of(member, slot)
        if member.parent is None:
            return unused
        reachable = self.unused_kept(member, slot) + self.available(member.parent, slot)
        limit = member.share(slot).borrowing_limit
        return reachable if limit is None else min(reachable, unused + limit)

    def borrows(self, member: Member, slot: Slot, more: int = 0) -> bool:
        return self.of(member, slot) + more > member.quota[slot]

    def borrowing_height(self, queue: Member, slot: Slot, amount: int) -> tuple[int, bool]:
        """How far up the tree the amount must reach, and whether there is a cohort above that."""
        for member in (queue, *queue.ancestors()):
            if not self.borrows(member, slot, amount):
                return member.height, member.parent is not None
            amount -= self.unused_kept(member, slot)
        return queue.root.height, False


class Cohorts:
    """Kueue's objects, by name. A stopped or broken queue still lends."""

    def __init__(self, policies: Policies) -> None:
        self.flavors = {each.name: each for each in policies.flavors}
        self.specs = {each.name: each for each in policies.cluster_queues}
        self.local = {(each.namespace, each.name): each for each in policies.local_queues}
        self._cohorts = {each.name: _member(each) for each in policies.cohorts}
        self.queues = {name: _member(spec) for name, spec in self.specs.items()}
        for each in policies.cohorts:
            self._cohorts[each.name].parent = self._cohort(each.parent)
        for name, spec in self.specs.items():
            self.queues[name].parent = self._cohort(spec.parent)
        self._add_up()
        self.admitted: dict[str, list[QueuedJob]] = defaultdict(list)
        self.pending: dict[str, list[QueuedJob]] = defaultdict(list)  # first in line first
        for job in sorted(policies.queued_jobs, key=lambda each: (-each.priority, each.since)):
            local = self.local.get((job.namespace, job.queue))
            if job.admitted_to:
                self.admitted[job.admitted_to].append(job)
            elif local and not local.is_stopped:
                self.pending[local.cluster_queue].append(job)
        self.usage = CohortUsage()
        for name, queue in self.queues.items():
            summed = sum((Counter(slots(job.used)) for job in self.admitted.get(name, ())), Counter[Slot]())
            self.usage.add(queue, summed | Counter(slots(self.specs[name].used or {})))  # either list may be partial
        self._knows_flavors = any(each.listed for each in policies.flavors)
        self._active: dict[Member, list[Member]] = defaultdict(list)  # the queues under each root
        for name, queue in self.queues.items():
            if not self.stoppage(name):
                self._active[queue.root].append(queue)

    def rivals(self, queue: Member) -> list[Member]:
        """The other queues of its tree. Kueue's scheduler does not see an inactive one, so never preempts in it."""
        return [each for each in self._active[queue.root] if each is not queue]

    def stoppage(self, name: str) -> str:
        """Why the queue admits nothing, as the end of a sentence. One missing flavor disables all of it."""
        spec = self.specs[name]
        if spec.is_stopped:
            return "is stopped"
        missing = [flavor for group in spec.groups for flavor in group.flavors if flavor not in self.flavors]
        if missing and (spec.inactive == "FlavorNotFound" or self._knows_flavors):
            return f"is inactive, since its flavor {missing[0]} does not exist"
        if self.queues[name].root.parent:
            return "is in a cycle of cohorts"
        return f"is inactive ({spec.inactive})" if spec.inactive else ""

    def _cohort(self, name: str) -> Member | None:
        return self._cohorts.setdefault(name, Member(name)) if name else None

    def _add_up(self) -> None:
        members = [*self.queues.values(), *self._cohorts.values()]
        for member in sorted(members, key=lambda each: -len(list(each.ancestors()))):
            if member.parent and not member.root.parent:
                member.parent.height = max(member.parent.height, member.height + 1)
                member.parent.quota.update({slot: value - member.kept(slot) for slot, value in member.quota.items()})


def _member(spec: Cohort) -> Member:
    shares = {slot: share for group in spec.groups for slot, share in slots(group.flavors).items()}
    return Member(spec.name, shares, quota=Counter({slot: share.nominal for slot, share in shares.items()}))
