"""From a line of rendered text back to the file to edit. The tools keep no map, so this goes by words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from planner.cli.output import read_file
from planner.formats.text import clean
from planner.services.checks.files import CheckAnswer
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding

_ENTRY = re.compile(r"""[\s-]*["']?([\w./-]+)["']?:\s*["']?([^"'#]*)""")
_TEMPLATE = re.compile(r"# Source: [^/]+/(.+)")
_IGNORES = re.compile(r"^[ \t]*#\s*nodefit.*", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Located(Finding):
    path: str = ""


class Sources:
    """`paths` are the files that went into `text`, those that have the last word first."""

    def __init__(self, text: str, paths: Sequence[Path], chart: Path | None = None) -> None:
        self._lines, self._paths, self._chart = clean(text).split("\n"), paths, chart

    @cached_property
    def _texts(self) -> dict[Path, str]:
        return {path: _text_of(path) for path in self._paths}

    @property
    def comments(self) -> str:
        """Those that hide findings in a whole file. Kustomize drops every comment."""
        return "".join(f"\n{found}" for text in self._texts.values() for found in _IGNORES.findall(text))

    def located(self, answer: CheckAnswer) -> CheckAnswer:
        """With no correction, which would be to the rendered text."""

        def moved(findings: Sequence[Finding]) -> dict[str, object]:
            return {"findings": tuple(self._located(each) if each.line else each for each in findings)}

        workloads = tuple(each.model_copy(update=moved(each.findings)) for each in answer.workloads)
        return answer.model_copy(
            update={**moved(answer.findings), "workloads": workloads, "fixed_text": None, "diff": None}
        )

    def _located(self, finding: Finding) -> Located:
        path, line = self._place((finding.line or 1) - 1)
        own: dict[str, Any] = {each.name: getattr(finding, each.name) for each in fields(finding)}
        return replace(Located(**own), line=line, path=str(path))

    def _place(self, at: int) -> tuple[Path, int | None]:
        lines = self._lines
        start = next((each + 1 for each in range(at, -1, -1) if lines[each] == "---"), 0)
        end = next((each for each in range(at + 1, len(lines)) if lines[each] == "---"), len(lines))
        document = "\n".join(lines[start:end])
        kind, name = (
            _first(pattern, document)
            for pattern in (r"^kind: *(\w+)", r"""^metadata:\n(?: .*\n)*?  name: *["']?([\w.-]+)""")
        )
        texts = self._of_object(kind, name, _first(_TEMPLATE.pattern, document))
        homes = [path for path, text in texts.items() if _line_with(text, "kind", kind)][-1:] or list(texts)[-1:]
        entry = _ENTRY.match(lines[at])
        if entry and entry[1] not in ("apiVersion", "kind"):
            key, value = entry[1], entry[2].strip()
            tries = [(path, key, value) for path in texts if value]
            tries += [(path, "", value) for path in texts if value and not value.isdigit()]
            for path, own_key, own_value in (*tries, *((path, key, "") for path in homes)):
                if line := _line_with(texts[path], own_key, own_value):
                    return path, line
        return (homes[0], _line_with(texts[homes[0]], "kind", kind)) if homes else (self._paths[0], None)

    def _of_object(self, kind: str, name: str, template: str) -> dict[Path, str]:
        """An overlay may have put a prefix or a suffix on its name."""
        if self._chart:
            own = self._chart / template
            return {**self._texts, **({own: _text_of(own)} if own.is_file() else {})}

        def may_hold(text: str) -> bool:
            names = re.findall(r"""\bname["']?: *["']?([\w.-]+)""", text)
            return not re.search(r"\bkind\b", text) or bool(
                _line_with(text, "kind", kind) and any(each in name for each in names)
            )

        return {path: text for path, text in self._texts.items() if may_hold(text)}


def _text_of(path: Path) -> str:
    try:
        return clean(read_file(str(path)))
    except BadInput:
        return ""


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else ""


def _line_with(text: str, key: str, value: str) -> int | None:
    """An empty key or value stands for any."""
    own_key = rf"(?<![\w./-]){re.escape(key)}" if key else ""
    own_value = rf""" *["']?{re.escape(value)}(?![\w.-])""" if value else ""
    found = re.search(rf"""{own_key}["']?:{own_value}""", text)
    return text.count("\n", 0, found.start()) + 1 if found else None
