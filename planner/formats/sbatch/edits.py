"""Corrections to a batch script that leave the rest of it as it was."""

import re
import shlex
from collections.abc import Iterable

from planner.formats.sbatch.lines import SHEBANG
from planner.formats.sbatch.options import Directive
from planner.formats.sbatch.script import Script
from planner.sizing.slurm.request.job import Options

_EMPTY = re.compile(r"#(?:SBATCH|SLURM)\s*(?:#.*)?")


def repaired(script: Script, with_ignored: bool = True) -> str:
    """The script as it was meant: saved as sbatch needs, its values respelt, its skipped lines moved up."""
    header, lines = script.header, list(script.header.lines)
    changes = {directive: value for one in script.components for directive, value in one.corrections}
    _edit(lines, [(directive, _written(directive.name, value)) for directive, value in changes.items()])
    moved = header.ignored if with_ignored else {}
    last = _last_of_header(script)
    kept = [[], *([] if number in moved else [line] for number, line in enumerate(lines, 1))]
    for number, line in moved.items():
        kept[min(number, last)].append(line)
    text = "\n".join(line for group in kept for line in group).lstrip()
    return text if text.startswith("#!") else f"{SHEBANG}\n{text}"


def with_options(script: Script, options: Options) -> str:
    """A script of one job, with each option set, added or removed."""
    lines: list[str] = list(script.header.lines)
    directives = [directive for directive in script.components[0].directives if directive.name in options]
    final = {directive.name: directive for directive in directives}
    _edit(lines, [(one, _written(one.name, options[one.name]) if one is final[one.name] else "") for one in directives])
    added = [
        f"#SBATCH {_written(name, value)}" for name, value in options.items() if name not in final and value is not None
    ]
    emptied = {word.line for one in directives for word in one.words if _EMPTY.fullmatch(lines[word.line - 1])}
    last, result = _last_of_header(script), []
    for number, line in enumerate(lines, 1):
        result += [line] * (number not in emptied) + added * (number == last)
    return "\n".join(result)


def _last_of_header(script: Script) -> int:
    """The line after which options are added: the last that sbatch reads, else the #! line, else 0."""
    lines = script.header.lines
    first = next((number for number, line in enumerate(lines, 1) if line.strip()), 1)
    return script.header.last_line or (first if lines[first - 1].lstrip().startswith("#!") else 0)


def _written(name: str, value: str | None) -> str:
    if value is None:
        return ""
    if not name:  # a placeholder's value that is itself options
        return " ".join(value.split())
    return f"--{name}={shlex.quote(' '.join(value.split()))}" if value else f"--{name}"


def _edit(lines: list[str], changes: Iterable[tuple[Directive, str]]) -> None:
    """From the right, so that the columns of the other words hold."""
    edits = [(word, "" if index else text) for one, text in changes for index, word in enumerate(one.words)]
    for word, text in sorted(edits, key=lambda edit: (edit[0].line, edit[0].start), reverse=True):
        line = lines[word.line - 1]
        before = line[: word.start]
        lines[word.line - 1] = (f"{before.rstrip()} {text}" if text else before.rstrip()) + line[word.end :]
