"""sacct's lines as rows, and its ways of writing sizes, times and TRES."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted

COLUMNS = (
    "JobID,JobName,User,Partition,NodeList,State,Start,End,Elapsed,NNodes,NTasks,AllocTRES,TotalCPU,MaxRSS,"
    "TRESUsageInTot,TRESUsageInMax"
)
COMMAND = f"sacct -P -S now-30days -o {COLUMNS}"
Row = dict[str, str]  # by its column's heading, in lower case
_HEADER = re.compile(r"(?im)^(?:[\w ]{0,40}\|){0,200}+ *$|^(?:[\w ]{0,40}\|){1,200}[\w ]{0,40}$")
_IDS = {"jobid", "jobidraw"}
# sacct does not escape a | in these. Where it prints several, the likeliest to hold one comes first.
_FREE_TEXT = ("submitline", "jobname", "comment", "constraints", "workdir")
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)([KMGTP]?)", re.ASCII)
_DURATION = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,2}):(\d\d(?:\.\d{1,9})?)", re.ASCII)
_BLANK = ("", "INVALID", "NONE", "None", "Unknown", "N/A", "16?", "0?")  # the last two are sizes that it does not have


def looks_like_sacct(text: str) -> bool:
    return any(_headings(found[0].split("|")) for found in _HEADER.finditer(text, 0, 2**16))


def _headings(cells: list[str]) -> list[str]:
    names = [cell.strip().lower() for cell in cells]
    return names if _IDS.intersection(names) else []


def rows(text: str) -> Iterator[tuple[int, Row]]:
    """With their line numbers. Prompts and warnings are passed over, and several outputs may follow each other."""
    headings: list[str] = []
    for number, found in enumerate(re.finditer(r"(?m)^.*", text), 1):
        cells = found[0].split("|")
        if len(cells) == 1:
            continue
        if _HEADER.fullmatch(found[0].strip()) and (named := _headings(cells)):
            headings = named
        elif headings and not re.match(r".{0,200}[$#>] +sacct ", cells[0]):
            yield number, dict(zip(headings, map(str.strip, _aligned(cells, headings, number)), strict=True))


def _aligned(cells: list[str], headings: list[str], number: int) -> list[str]:
    surplus = len(cells) - len(headings)
    free = next((headings.index(name) for name in _FREE_TEXT if name in headings), None)
    if surplus > 0 and free is not None:
        return [*cells[:free], "|".join(cells[free : free + surplus + 1]), *cells[free + surplus + 1 :]]
    if surplus:
        message = f"Line {number} has {len(cells)} columns, and the header has {len(headings)}."
        raise BadInput(f"{message} Give sacct's output whole, with no line cut or wrapped.", "text", "invalid_sacct")
    return cells


@lru_cache(maxsize=4096)
def size(text: str, unit: str = "") -> int | None:
    """Its suffixes are powers of 1024, even on a count of nodes. `unit` is that of a bare number."""
    if text in _BLANK:
        return None
    if not (found := _SIZE.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not a number or a size")
    return round(float(found[1]) * (1 << 10 * " KMGTP".index(found[2] or unit or " ")))


def seconds(text: str) -> float | None:
    if text in _BLANK:
        return None
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not a length of time")
    days, hours, minutes, rest = (float(each or 0) for each in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


def moment(text: str) -> float | None:
    """Only differences are used, so the time zone does not matter. None for another SLURM_TIME_FORMAT."""
    try:
        if text.isdecimal():
            return datetime.fromtimestamp(int(text), UTC).timestamp()
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def tres(text: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text.split(",") if item)
