"""A user's file with its findings beside their lines."""

from collections.abc import Iterable
from dataclasses import dataclass

from planner.formats.text import clean
from planner.sizing.findings import Finding

CONTEXT_LINES = 2
MAX_LINE_CHARACTERS = 400
_DIFF_KINDS = {"+": "added", "-": "removed", "@": "gap"}


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    findings: list[Finding]
    after_gap: bool


def listing(text: str, findings: Iterable[Finding]) -> list[Line]:
    """Only the lines around a finding."""
    lines = clean(text).split("\n")
    by_line: dict[int, list[Finding]] = {}
    for finding in findings:
        if finding.line and finding.line <= len(lines):
            by_line.setdefault(finding.line, []).append(finding)
    near = {number + offset for number in by_line for offset in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    shown = sorted(number for number in near if 1 <= number <= len(lines))
    return [
        Line(n, lines[n - 1][:MAX_LINE_CHARACTERS], by_line.get(n, []), n != shown[0] and n - 1 not in near)
        for n in shown
    ]


def diff_lines(diff: str | None) -> list[tuple[str, str]]:
    """The kind and text of each line, without the two that name the files."""
    return [(_DIFF_KINDS.get(line[:1], "same"), line) for line in (diff or "").split("\n")[2:]]
