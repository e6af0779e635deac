"""Findings that a user has chosen not to see. An error is never hidden, and no verdict changes."""

import re
from collections.abc import Iterable
from itertools import filterfalse

from planner.formats.text import clean
from planner.services.checks.files import CheckAnswer
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.wording import quoted

_COMMENT = re.compile(r"(?:^|\s)#\s*nodefit[:\s-]\s*ignore[\s=:\[]+(\w+(?:[ \t,]+\w+)*)", re.IGNORECASE)
_CODE = re.compile(r"[a-z][a-z0-9_]*")


def codes_in(given: Iterable[str]) -> set[str]:
    codes = {code.lower() for each in given for code in each.replace(",", " ").split()}
    if wrong := next((code for code in sorted(codes) if not _CODE.fullmatch(code)), None):
        raise BadInput(
            f"{quoted(wrong)} is no finding's code. Copy one from the brackets, such as shm_small.", "ignore"
        )
    return codes


def without_ignored(answer: CheckAnswer, text: str, codes: set[str]) -> CheckAnswer:
    """A comment on a line of its own is for the whole file, and one after a value is for that line."""
    ignored: set[tuple[str, int | None]] = {(code, None) for code in codes}
    for number, line in enumerate(clean(text).split("\n") if "nodefit" in text.lower() else (), 1):
        if comment := _COMMENT.search(line):
            place = number if line[: comment.start()].strip() else None
            ignored |= {(code, place) for code in re.findall(r"\w+", comment[1].lower())}

    def is_hidden(finding: Finding) -> bool:
        return finding.severity != "error" and not ignored.isdisjoint(
            {(finding.code, None), (finding.code, finding.line)}
        )

    def kept(findings: Iterable[Finding]) -> dict[str, tuple[Finding, ...]]:
        return {"findings": tuple(filterfalse(is_hidden, findings))}

    workloads = tuple(each.model_copy(update=kept(each.findings)) for each in answer.workloads)
    return answer.model_copy(update={**kept(answer.findings), "workloads": workloads})
