"""sacctmgr's listings, in columns or as -P and -p print them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.wording import quoted

Row = dict[str, str]  # by its column's heading, in lower case
MAX_ROWS = 100_000  # of one kind
_LINE = re.compile(r"^[^|\n]*\|.*", re.MULTILINE)
_RULE = re.compile(r"^([^\n]*)\n((?:-{2,200} )+-{0,200}) *$", re.MULTILINE)  # the headings, and the dashes below
_ANY_LINE = re.compile(r"^.*", re.MULTILINE)
_STARTS_OTHER = re.compile(r"\S*[$=]")  # a prompt, or a record of scontrol's
_HEADINGS = {"associations": {"account", "user"}, "users": {"user", "def acct"}, "qos": {"name"}}
_QOS_COLUMNS = {"priority", "flags", "maxwall", "maxtres", "grptres", "maxtrespu", "maxjobspu", "maxsubmitpu"}


@dataclass(frozen=True)
class Tables:
    associations: list[Row] = field(default_factory=list)
    users: list[Row] = field(default_factory=list)
    qos: list[Row] = field(default_factory=list)


def has_table(text: str) -> bool:
    return any(map(_kind, _lines(text)))


def _lines(text: str) -> Iterator[list[str]]:
    yield from ([cell.strip() for cell in line.split("|")] for line in _LINE.findall(text))
    for found in _RULE.finditer(text) if "\n--" in text else ():
        spans = [each.span() for each in re.finditer("-+", found[2])]
        if _kind(headings := [found[1][start:end].strip() for start, end in spans]):
            yield headings
            yield from _padded_rows(text, found.end() + 1, spans)


def _padded_rows(text: str, start: int, spans: list[tuple[int, int]]) -> Iterator[list[str]]:
    """Up to the first line that does not keep to the columns."""
    for found in _ANY_LINE.finditer(text, start):
        line = found[0].rstrip()
        is_aligned = len(line) <= spans[-1][1] and not any(line[end : end + 1].strip() for _, end in spans)
        if not (line and is_aligned and (line[0] == " " or len(line) >= spans[0][1])) or _STARTS_OTHER.match(line):
            return
        cells = [line[first:end].strip() for first, end in spans]
        if cut := next((cell for cell in cells if cell.endswith("+")), None):
            cause = f"sacctmgr cut {quoted(cut)} short, as it does without -P."
            raise BadInput(f"{cause} Run `sacctmgr -P show qos` and `... assoc`.", "text", "invalid_scontrol")
        yield cells


def read_tables(text: str) -> Tables:
    tables, headings, kind = Tables(), [""], ""
    for cells in _lines(text):
        if named := _kind(cells):
            kind, headings = named, [cell.lower() for cell in cells]
        elif kind and len(cells) == len(headings):
            rows = getattr(tables, kind)
            rows.append(dict(zip(headings, cells, strict=True)))
            if len(rows) > MAX_ROWS:
                raise TooLarge(f"sacctmgr's {kind} are limited to {MAX_ROWS:,}. List only your cluster's.", "text")
        elif kind and "=" not in cells[0] and len(cells) > len(headings) // 2:
            message = f"A line of sacctmgr's {kind} has {len(cells)} columns, not {len(headings)}. Give it unwrapped."
            raise BadInput(message, "text", "invalid_scontrol")
    return tables


def _kind(cells: list[str]) -> str:
    names = {cell.lower() for cell in cells}
    kind = next((kind for kind, needed in _HEADINGS.items() if needed <= names), "")
    return "" if kind == "qos" and not names & _QOS_COLUMNS else kind
