"""Associations and QOS, with their limits and current use. Memory is in MiB and time in minutes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

COUNT = ""  # in place of a TRES, for a limit on jobs or on time
# By the name of a limit's column in sacctmgr, and then by TRES. Use that is 0 is left out.
Amounts = Mapping[str, Mapping[str, int]]

USAGE_COMMAND = "scontrol show assoc_mgr flags=assoc,qos"
QOS_COMMAND = "sacctmgr -P show qos"
ASSOCIATIONS_COMMAND = "sacctmgr -P show assoc"


@dataclass(frozen=True)
class Association:
    """An account's own, or a user's in it. None means that no output showed it."""

    account: str
    user: str = ""
    partition: str = ""
    parent: str | None = None
    is_default: bool | None = None
    qos: tuple[str, ...] | None = None  # those that it may use
    default_qos: str = ""
    limits: Amounts = field(default_factory=dict)
    used: Amounts | None = None


@dataclass(frozen=True)
class Qos:
    name: str
    flags: tuple[str, ...] | None = None  # in lower case
    usage_factor: float = 1.0
    limits: Amounts = field(default_factory=dict)
    used: Amounts | None = None
    by_user: Mapping[str, Amounts] = field(default_factory=dict)
    by_account: Mapping[str, Amounts] = field(default_factory=dict)

    def has(self, flag: str) -> bool:
        return flag.lower() in (self.flags or ())


@dataclass(frozen=True)
class Accounting:
    associations: tuple[Association, ...] = ()
    qos: tuple[Qos, ...] = ()
    missing: tuple[str, ...] = ()  # of the three commands, those whose output was not given
