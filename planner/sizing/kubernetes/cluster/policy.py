"""What every object that governs workloads has."""

import re
from dataclasses import dataclass

_NAME = re.compile(r"[a-z0-9.-]+")


@dataclass(frozen=True, kw_only=True)
class Policy:
    name: str = ""
    namespace: str = ""  # empty where it names none
    line: int | None = None  # in the checked file
    listed: bool = False  # it came from a cluster, so others of its kind that were not given do not exist


def can_be_looked_up(name: str) -> bool:
    """False for a placeholder, which may stand for the name of any object."""
    return not name or bool(_NAME.fullmatch(name))
