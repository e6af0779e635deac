"""A program's word as a flag, and its value as an option."""

import re

from planner.formats.shell import DEFAULTED, UNKNOWN
from planner.sizing.llm.programs import ProgramOption

FLAG = re.compile(r"--?([A-Za-z][\w.+-]*)(?:[= ]\s*(.*))?", re.S)


def option_of(flag: str, value: str) -> ProgramOption:
    return ProgramOption(flag, None if UNKNOWN in value else value.replace(DEFAULTED, "").strip(), DEFAULTED in value)
