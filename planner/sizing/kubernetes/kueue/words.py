"""Kueue's decision as a gate."""

from collections import Counter
from collections.abc import Iterator, Sequence

from planner.sizing.findings import error, info, warning
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.admission.stages import Allowance, fewer_pods
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.kueue.cohorts import CohortUsage
from planner.sizing.kubernetes.kueue.decision import Decision, Queueing
from planner.sizing.kubernetes.kueue.flavors import Assignment, FlavorObstacle
from planner.sizing.quantities import quantity
from planner.sizing.resources import PODS, described, is_accelerator
from planner.sizing.wording import counted, listed

_MOST_NAMED = 4


def never(code: str, cause: str, fix: str, role: Workload) -> Gate:
    finding = error(code, f"{cause[0].upper()}{cause[1:]}.", fix, line=role.admission.queue_line or role.line or None)
    return Gate("fails", finding.message, (finding,), lead=f"Kueue never admits it: {cause}.")


def decided_gate(decision: Decision, queueing: Queueing, role: Workload, allowance: Allowance) -> Gate:
    line = role.admission.queue_line or role.line or None
    if decision.admitted:
        text = _admitted(allowance)
        notes = {
            "kueue_borrows": allowance.borrows and "The quota that it borrows may be taken back, by preempting it.",
            "kueue_preempts": allowance.preempts and "The workloads that it preempts are stopped, and queued again.",
        }
        return Gate(
            "passes", text, tuple(info(code, note, line=line) for code, note in notes.items() if note), caveat=text
        )
    if decision.empty.admits:
        causes = list(_delays(decision, queueing))
        fix = (
            f"With {counted(allowance.now, 'pod')} it is admitted now." if allowance.now else "Wait for others to end."
        )
        message = f"It waits in the queue {queueing.spec.name}: {'; '.join(causes[:_MOST_NAMED])}."
        finding = warning("kueue_waits", message, fix, *fewer_pods(role, allowance.now), line=line)
        return Gate("waits", message, (finding,), lead=f"Waits in its Kueue queue: {causes[0]}.")
    obstacles = _worst_first(decision.empty.obstacles)
    causes = [_ceiling(each, queueing, _needs(decision.empty)) for each in obstacles[:_MOST_NAMED]]
    message = f"The queue {queueing.spec.name} never admits it: {'; '.join(causes)}."
    fix = _way_out(obstacles[0], queueing, allowance)
    finding = error("kueue_never_admits", message, fix, *fewer_pods(role, allowance.eventually), line=line)
    return Gate("fails", message, (finding,), lead=f"Kueue never admits it: {causes[0]}.")


def _admitted(allowance: Allowance) -> str:
    flavors = list(dict.fromkeys(allowance.flavors.values()))
    preempted = Counter(allowance.preempts).most_common(_MOST_NAMED)
    victims = [f"{counted(count, 'workload')} of {name}" for name, count in preempted]
    means = ["borrowing"] * allowance.borrows + [f"preempting {listed(victims)}"] * bool(victims)
    on = f" on the flavor{'s' * (len(flavors) > 1)} {listed(flavors)}" if flavors else ""
    return f"Kueue admits it now{on}{', by ' * bool(means)}{' and '.join(means)}."


def _worst_first(obstacles: Sequence[FlavorObstacle]) -> list[FlavorObstacle]:
    """One for each cause. A flavor that the job did not select is the least news."""
    largest = {(each.slot, each.rule): each for each in sorted(obstacles, key=lambda each: each.wanted)}
    return sorted(
        (largest[key] for key in dict.fromkeys((each.slot, each.rule) for each in obstacles)),
        key=lambda each: (
            bool(each.slot.flavor),
            bool(each.rule),
            "match" in each.rule,
            not is_accelerator(each.slot.resource),
        ),
    )


def _amount(resource: str, value: int) -> str:
    return counted(value, "pod") if resource == PODS else described(resource, value)


def _needs(assignment: Assignment) -> str:
    """Pods that get no flavor are left out of what the others need."""
    return "needs at least" if len(assignment.flavors) > 1 else "needs"


def _delays(decision: Decision, queueing: Queueing) -> Iterator[str]:
    queue, usage = queueing.queue, queueing.usage
    if not decision.now.admits:
        reachable = [
            e for e in decision.now.obstacles if not e.rule and e.wanted <= CohortUsage().available(queue, e.slot)
        ]
        for each in _worst_first(reachable):
            flavor, name = each.slot
            most, free = CohortUsage().available(queue, each.slot), max(0, usage.available(queue, each.slot))
            use = f"{quantity(name, most - free)} of {_amount(name, most)}"
            yield f"{use} are in use on {flavor}, and it {_needs(decision.now)} {quantity(name, each.wanted)}"
    if decision.ahead:
        yield f"the queue is StrictFIFO, with {counted(decision.ahead, 'pending workload')} ahead of it"
    if decision.reserved_by:
        yield f"the cohort's free quota is held for the first workload of {decision.reserved_by}"


def _ceiling(obstacle: FlavorObstacle, queueing: Queueing, needs: str) -> str:
    flavor, name = obstacle.slot
    if obstacle.rule:
        return f"the flavor {flavor} {obstacle.rule}"
    if not flavor:
        return f"the queue has no quota for {name}"
    most = CohortUsage().available(queueing.queue, obstacle.slot)
    borrowed = ", with all that it can borrow" * (most > queueing.queue.quota[obstacle.slot])
    return f"it {needs} {_amount(name, obstacle.wanted)}, and the quota on {flavor} is {quantity(name, most)}{borrowed}"


def _way_out(obstacle: FlavorObstacle, queueing: Queueing, allowance: Allowance) -> str:
    if allowance.eventually:
        most = counted(allowance.eventually, "such pod")
        return f"The largest job that it admits has {most}. For more, have the quota raised."
    if obstacle.rule:
        return "Change the job's selectors or tolerations, or use another queue."
    if not obstacle.slot.flavor:
        return f"Leave {obstacle.slot.resource} out, or have it added to the queue or exempted in Kueue's settings."
    most = _amount(obstacle.slot.resource, CohortUsage().available(queueing.queue, obstacle.slot))
    return f"Ask for at most {most} in all, or have the quota raised."
