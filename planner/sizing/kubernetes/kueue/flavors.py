"""Gives each of a workload's resources a flavor, in the order and by the preferences of its queue."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from planner.sizing.effort import Effort
from planner.sizing.kubernetes.cluster.policies import Flavor, PodSet, ResourceGroup
from planner.sizing.kubernetes.filters.selectors import requirement_text, unmet
from planner.sizing.kubernetes.filters.taints import BARRING_EFFECTS, taint_text, untolerated
from planner.sizing.kubernetes.kueue.cohorts import Cohorts, CohortUsage, Slot, slots
from planner.sizing.kubernetes.kueue.preemption import Preemption, Victim
from planner.sizing.resources import PODS, Resources


class Mode(IntEnum):
    NO_FIT = 0
    NO_VICTIMS = 1
    PREEMPT = 2
    RECLAIM = 3
    FIT = 4


class FlavorFit(NamedTuple):
    mode: Mode
    height: int = 0  # of the borrowing; 0 within its own quota


@dataclass(frozen=True, slots=True)
class FlavorObstacle:
    """Too little of `slot`; or, with a `rule`, something else. A resource that the queue lacks has no flavor."""

    slot: Slot
    wanted: int = 0
    rule: str = ""


@dataclass(slots=True)
class Assignment:
    flavors: list[dict[str, str]] = field(default_factory=list)  # for each pod set, by resource
    wanted: Counter[Slot] = field(default_factory=Counter)
    short: set[Slot] = field(default_factory=set)  # where it must preempt
    height: int = 0
    is_whole: bool = True  # every resource has a flavor
    victims: list[Victim] = field(default_factory=list)
    obstacles: list[FlavorObstacle] = field(default_factory=list)

    @property
    def admits(self) -> bool:
        return self.is_whole and (not self.short or bool(self.victims))


class Assigner:
    """With `usage` None, the cohort is empty."""

    def __init__(self, cohorts: Cohorts, usage: CohortUsage | None, name: str, priority: int, effort: Effort) -> None:
        self._cohorts, self._usage = cohorts, usage or CohortUsage()
        self._spec, self._queue = cohorts.specs[name], cohorts.queues[name]
        self._preemption = Preemption(cohorts, self._usage, name, priority, effort)
        flavors = [cohorts.flavors.get(name) for group in self._spec.groups for name in group.flavors]
        self._all_have_topology = all(each and each.has_topology for each in flavors)
        self._outcome = cache(self._weigh)

    def assign(self, pod_sets: Sequence[PodSet]) -> Assignment:
        """A search that stopped at a flavor that then proves of no use goes on from the next."""
        passed: set[str] = set()
        first = result = self._once(pod_sets, passed)
        while result.is_whole and not result.admits:
            passed |= {slot.flavor for slot in result.short}
            result = self._once(pod_sets, passed)
        return result if result.admits else first

    def _once(self, pod_sets: Sequence[PodSet], passed: set[str]) -> Assignment:
        result = Assignment()
        for pod_set in pod_sets:
            self._place(pod_set, result, passed)
        if result.is_whole and result.short:
            result.victims = self._preemption.victims(result.wanted, result.short)
        return result

    def _place(self, pod_set: PodSet, result: Assignment, passed: set[str]) -> None:
        totals = {name: value * pod_set.count for name, value in pod_set.pod.requests.items()}
        covered = {name for group in self._spec.groups for name in group.resources}
        lacking = [
            FlavorObstacle(Slot("", name), value) for name, value in totals.items() if value and name not in covered
        ]
        result.obstacles += lacking
        result.is_whole &= not lacking
        result.flavors.append({})
        for group in self._spec.groups:
            if own := {
                name: value for name, value in (totals | {PODS: pod_set.count}).items() if name in group.resources
            }:
                flavor, outcomes = self._choose(pod_set, group, own, result, passed)
                result.is_whole &= bool(outcomes)
                for name, outcome in outcomes.items():
                    result.flavors[-1][name] = flavor
                    result.wanted[Slot(flavor, name)] += own[name]
                    result.short |= {Slot(flavor, name)} if outcome.mode < Mode.FIT else set()
                    result.height = max(result.height, outcome.height)

    def _choose(
        self, pod_set: PodSet, group: ResourceGroup, totals: Resources, result: Assignment, passed: set[str]
    ) -> tuple[str, Mapping[str, FlavorFit]]:
        best: tuple[FlavorFit, str, Mapping[str, FlavorFit]] = (FlavorFit(Mode.NO_FIT), "", {})
        obstacles = []
        for name in (each for each in group.flavors if each not in passed):
            if rule := self._bars(self._cohorts.flavors.get(name), pod_set):
                obstacles.append(FlavorObstacle(Slot(name, ""), rule=rule))
                continue
            wanted = {each: value + result.wanted[Slot(name, each)] for each, value in totals.items()}
            outcomes = {each: self._outcome(Slot(name, each), value) for each, value in wanted.items()}
            obstacles += [
                FlavorObstacle(Slot(name, each), wanted[each]) for each in wanted if outcomes[each].mode < Mode.FIT
            ]
            worst = min(outcomes.values(), key=self._merit)
            if self._ends_search(worst):
                best = (worst, name, outcomes)
                break
            if worst.mode and self._merit(worst) > self._merit(best[0]):
                best = (worst, name, outcomes)
        result.obstacles += obstacles if best[0].mode < Mode.FIT else []
        return best[1:]

    def _bars(self, flavor: Flavor | None, pod_set: PodSet) -> str:
        """Selectors count only on the keys that the flavor labels, and asking for a device tolerates nothing."""
        if flavor is None:
            return ""
        pod, labels = pod_set.pod, flavor.labels
        if pod_set.wants_topology != flavor.has_topology and not self._all_have_topology:
            return "is only for jobs that ask for a topology" if flavor.has_topology else "has no topology"
        taints = (each for each in flavor.taints if each.effect in BARRING_EFFECTS)
        if taint := untolerated(taints, (*pod.tolerations, *flavor.tolerations)):
            return f"has the taint {taint_text(taint)}, which the job does not tolerate"
        terms = tuple(tuple(each for each in term if each.key in labels) for term in pod.affinity or ())
        selector = {key: value for key, value in pod.node_selector.items() if key in labels}
        failed = unmet(
            replace(pod, node_selector=selector, affinity=terms if terms and all(terms) else None), "", labels
        )
        return f"does not match {requirement_text(failed)}" if failed else ""

    def _weigh(self, slot: Slot, amount: int) -> FlavorFit:
        queue, usage = self._queue, self._usage
        if amount > CohortUsage().available(queue, slot):
            return FlavorFit(Mode.NO_FIT)
        height, may_reclaim = usage.borrowing_height(queue, slot, amount)
        if amount <= max(0, usage.available(queue, slot)):
            return FlavorFit(Mode.FIT, height)
        if amount > queue.share(slot).nominal and not may_reclaim and not self._spec.preempts_to_borrow:
            return FlavorFit(Mode.NO_FIT)
        victims = self._preemption.victims({slot: amount}, [slot])
        if not victims:
            return FlavorFit(Mode.NO_VICTIMS, height)
        mode = Mode.PREEMPT if any(each.queue is queue for each in victims) else Mode.RECLAIM
        return FlavorFit(mode, without(usage, victims, [slot]).borrowing_height(queue, slot, amount)[0])

    def _merit(self, outcome: FlavorFit) -> tuple[int, ...]:
        order = (-outcome.height, outcome.mode) if self._spec.prefers_preempting else (outcome.mode, -outcome.height)
        return min(outcome.mode, Mode.PREEMPT), *order

    def _ends_search(self, outcome: FlavorFit) -> bool:
        may_preempt = outcome.mode == Mode.FIT or self._spec.stops_at_preempting
        return outcome.mode >= Mode.PREEMPT and may_preempt and (not outcome.height or self._spec.stops_at_borrowing)


def without(usage: CohortUsage, victims: Sequence[Victim], only: Sequence[Slot] = ()) -> CohortUsage:
    after = CohortUsage(usage)
    after.evicted |= {id(each.job) for each in victims}
    for each in victims:
        after.add(each.queue, each.holds(only) if only else slots(each.job.used), -1)
    return after
