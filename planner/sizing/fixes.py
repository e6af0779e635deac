"""Keeps a finding's button only where one click gives a plan that fits and is free of that finding."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from planner.sizing.findings import Action, Finding
from planner.sizing.wording import listed

MOST_STEPS = 4  # changes that one button joins: accelerators, CPU, memory and EFA
MOST_ATTEMPTS = 24  # for one answer, since each is a whole plan

Changes = Mapping[str, str | int | bool | None]


@dataclass(frozen=True, slots=True)
class Attempted:
    """A changed plan. One whose input is refused does not fit."""

    fits: bool | None
    findings: tuple[Finding, ...] = ()


Attempt = Callable[[Changes], Attempted]


def with_proven_fixes(findings: Iterable[Finding], attempt: Attempt, whole_node: int = 0) -> tuple[Finding, ...]:
    """The buttons of notes state a fact or a choice, such as "My nodes have none", so they stay as they are.

    `whole_node` is the accelerators of a job that gets them only because it gives no amount.
    """
    search = _Search(attempt, whole_node)
    return tuple(
        replace(each, actions=search.fixes_of(each)) if each.actions and each.severity != "info" else each
        for each in findings
    )


@dataclass
class _Search:
    attempt: Attempt
    whole_node: int
    attempted: dict[frozenset[object], Attempted] = field(default_factory=dict)

    def fixes_of(self, finding: Finding) -> tuple[Action, ...]:
        found = filter(None, (self._completed([action], finding.code) for action in finding.actions))
        return tuple({frozenset(action.set.items()): action for action in found}.values())

    def _completed(self, steps: list[Action], code: str) -> Action | None:
        """Adds the fixes of whatever still stands in the way."""
        changes = {name: value for step in steps for name, value in step.set.items()}
        if self.whole_node and (changes.get("vcpu") or changes.get("memory")):
            changes.setdefault("accelerators", self.whole_node)
        key = frozenset(changes.items())
        if key not in self.attempted:
            if len(self.attempted) >= MOST_ATTEMPTS:
                return None
            self.attempted[key] = self.attempt(changes)
        after = self.attempted[key]
        left = [
            each
            for each in after.findings
            if each.severity == "error" or (each.severity, each.code) == ("warning", code)
        ]
        if not left or len(steps) == MOST_STEPS:
            return Action(_label(steps), changes) if after.fits and not left else None
        further = (action for each in left for action in each.actions if _adds_to(changes, action))
        return next(filter(None, (self._completed([*steps, action], code) for action in further)), None)


def _adds_to(changes: Changes, action: Action) -> bool:
    """A step that overwrote an earlier one would make that one's label false."""
    differing = [name for name, value in action.set.items() if changes.get(name) != value]
    return bool(differing) and all(changes.get(name) is None for name in differing)


def _label(steps: list[Action]) -> str:
    """ "Use 3 CPUs and 14 GiB", or "Ask for no EFA and use 3 CPUs"."""
    labels, verb = [], None
    for step in steps:
        first, _, rest = step.label.partition(" ")
        labels.append(rest if first == verb else f"{first.lower()} {rest}" if verb else step.label)
        verb = first
    return listed(labels)
