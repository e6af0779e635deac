"""What a rule has to say about a job."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]
_RANK = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True, slots=True)
class Action:
    """A fix that a page applies in one click: request fields to set. Null clears a field."""

    label: str
    set: dict[str, str | int | bool | None]


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Severity
    code: str
    message: str
    fix: str = ""
    line: int | None = None
    actions: tuple[Action, ...] = ()
    link: str = ""  # the address of a page of Nodefit's that says more


def error(code: str, message: str, fix: str, *actions: Action, line: int | None = None) -> Finding:
    return Finding("error", code, message, fix, line, actions)


def warning(code: str, message: str, fix: str, *actions: Action, line: int | None = None) -> Finding:
    return Finding("warning", code, message, fix, line, actions)


def info(code: str, message: str, fix: str = "", *actions: Action, line: int | None = None) -> Finding:
    return Finding("info", code, message, fix, line, actions)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: _RANK[finding.severity]))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def all_fit(verdicts: Iterable[bool | None]) -> bool | None:
    """One verdict for several: a refusal outweighs a missing verdict, which outweighs a fit."""
    seen = set(verdicts)
    if False in seen:
        return False
    return True if seen == {True} else None


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Worst first, and each once: those about a queue come with each of its compute resources."""
    return worst_first({(one.code, one.message, one.line): one for one in findings}.values())
