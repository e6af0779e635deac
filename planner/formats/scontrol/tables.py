"""sacctmgr's listings, as -P or -p print them."""

import re
from dataclasses import dataclass, field

from planner.sizing.errors import BadInput, TooLarge

Row = dict[str, str]  # by its column's heading, in lower case
MAX_ROWS = 100_000  # of one kind
_LINE = re.compile(r"^[^|\n]*\|.*", re.MULTILINE)
_PADDED = re.compile(r"^ *(?:Name +Priority +GraceTime|Cluster +Account +User) .*\n *-{4}", re.MULTILINE)
_HEADINGS = {"associations": {"account", "user"}, "users": {"user", "def acct"}, "qos": {"name"}}
_QOS_COLUMNS = {"priority", "flags", "maxwall", "maxtres", "grptres", "maxtrespu", "maxjobspu"}


@dataclass(frozen=True)
class Tables:
    associations: list[Row] = field(default_factory=list)
    users: list[Row] = field(default_factory=list)
    qos: list[Row] = field(default_factory=list)


def has_table(text: str) -> bool:
    return bool(_PADDED.search(text)) or any(_kind(_cells(line)) for line in _LINE.findall(text))


def read_tables(text: str) -> Tables:
    if _PADDED.search(text):
        message = "sacctmgr cuts long values short unless it is given -P. Run `sacctmgr -P show qos` and `... assoc`."
        raise BadInput(message, "text", "invalid_scontrol")
    tables, headings, kind = Tables(), [""], ""
    for line in _LINE.findall(text):
        cells = _cells(line)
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


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def _kind(cells: list[str]) -> str:
    names = {cell.lower() for cell in cells}
    kind = next((kind for kind, needed in _HEADINGS.items() if needed <= names), "")
    return "" if kind == "qos" and not names & _QOS_COLUMNS else kind
