"""Each queue's quota, use and what it can borrow, for a cluster's page."""

from collections.abc import Iterator
from dataclasses import dataclass

from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.kueue.cohorts import Cohorts, Member
from planner.sizing.quantities import quantity
from planner.sizing.resources import is_accelerator

MOST_QUEUES = 200


@dataclass(frozen=True, slots=True)
class QuotaUse:
    flavor: str
    resource: str
    quota: str
    used: str | None  # null where it is not known
    can_borrow: str  # beyond its own quota and what it has borrowed already, now


@dataclass(frozen=True, slots=True)
class QueueUse:
    """A ClusterQueue."""

    name: str
    cohort: str | None
    inactive: str | None  # why it admits nothing
    local_queues: tuple[str, ...]  # as a plan's `queue` takes them
    pending: int
    quotas: tuple[QuotaUse, ...]


def queue_uses(policies: Policies) -> Iterator[QueueUse]:
    cohorts = policies.kueue
    for name, spec in sorted(cohorts.specs.items())[:MOST_QUEUES]:
        local = sorted(each.reference for each in policies.local_queues if each.cluster_queue == name)
        pending = max(spec.pending, len(cohorts.pending.get(name, ())))
        quotas = _quotas(cohorts.queues[name], cohorts, spec.used is not None or bool(policies.queued_jobs))
        yield QueueUse(name, spec.parent or None, cohorts.stoppage(name) or None, tuple(local), pending, tuple(quotas))


def _quotas(queue: Member, cohorts: Cohorts, is_use_known: bool) -> Iterator[QuotaUse]:
    for slot in sorted(queue.shares, key=lambda each: (each.flavor, not is_accelerator(each.resource))):
        own, used = queue.quota[slot], cohorts.usage.of(queue, slot)
        spare = 0 if queue.root.parent else max(0, cohorts.usage.available(queue, slot) - max(0, own - used))
        amounts = [quantity(slot.resource, value) for value in (own, used, spare)]
        yield QuotaUse(slot.flavor, slot.resource, amounts[0], amounts[1] if is_use_known else None, amounts[2])
