"""Tells sacct's output from an export of Prometheus, and reads either."""

import re

from planner.formats.prometheus.export import looks_like_export, read_export
from planner.formats.sacct.runs import read_sacct
from planner.formats.sacct.table import COMMAND, looks_like_sacct
from planner.formats.text import clean
from planner.sizing.errors import BadInput
from planner.sizing.usage.model import Measured

_IN_COLUMNS = re.compile(r"(?m)^ *JobID(?:Raw)? +\w.*\n *-{4}")


def looks_like_usage(text: str) -> bool:
    return looks_like_export(text := clean(text)) or looks_like_sacct(text)


def read_usage(text: str) -> Measured:
    text = clean(text)
    if looks_like_export(text):
        return read_export(text)
    if looks_like_sacct(text):
        return read_sacct(text)
    if _IN_COLUMNS.search(text, 0, 2**16):
        raise BadInput(f"Without -P, sacct cuts its columns short. Run `{COMMAND}`.", "text", "invalid_sacct")
    message = (
        f"Give what `{COMMAND}` prints, with its header, or what `nodefit usage --prometheus URL --export` prints."
    )
    raise BadInput(f"This is no record of jobs' use. {message}", "text", "wrong_kind")
