"""The records in the output of several `scontrol show` commands, in any order, with or without -o."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from planner.formats.kubectl.nodes import MAX_NAME, MAX_NODES
from planner.formats.scontrol.tables import has_table
from planner.formats.text import clean
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.wording import quoted

MAX_PARTITIONS = 1000
MAX_VALUE = 10_000  # characters of a value that is read
MAX_OTHERS = 100_000  # reservations, switches, blocks, associations, QOS and jobs together
_NO_NODES = "No nodes in the system"
_AS_OF = "Configuration data as of"
_LABELS = {
    "NodeName": "Node",
    "PartitionName": "Partition",
    "ReservationName": "Reservation",
    "SwitchName": "Switch",
    "BlockName": "Block",
    "AggregatedBlock": "Block",
    "ClusterName": "An association of",
    "QOS": "QOS",
    "JobId": "Job",
}
# A reservation of some cores has a line for each of its nodes, and a node may have one for its reservation.
_START = re.compile(
    rf"^[ \t]*({'|'.join(_LABELS)})=(?=\S)(?!\S+ CoreIDs=)"
    r"(?:(?<!QOS=)|(?=\S+\(\d+\)))(?:(?<!ReservationName=)|(?=\S+ StartTime=))",
    re.MULTILINE,
)
# Where output that is no record starts.
_END = re.compile(rf"\n[ \t]*(?:{_AS_OF}|uid=\d|\$ |[^|=\n]{{0,253}}\|)")
_REASON = re.compile(r"(?<!\S)Reason=(.*)")
_PAIR = re.compile(r"(?<!\S)([A-Za-z_]{1,40})=(\S*)")
# An admin's own words may look like fields. Each runs to the end of its line.
_FREE_TEXT = re.compile(r"(?<!\S)(?:Reason|Comment|Extra)=.*")
_CONFIG = re.compile(r"^[ \t]*([A-Za-z_]{1,40}) +=[ \t]*(\S*)", re.MULTILINE)
_NUMBER = re.compile(r"\d{1,15}", re.ASCII)
_UNSET = ("", "(null)", "N/A")


@dataclass(frozen=True)
class Record:
    label: str  # such as "Node"
    name: str
    fields: dict[str, str]
    body: str = field(default="", repr=False, compare=False)

    @staticmethod
    def fields_in(text: str) -> dict[str, str]:
        return dict(reversed(_PAIR.findall(_FREE_TEXT.sub("", text))))  # the first of a key wins

    @property
    def reason(self) -> str:
        """To the end of its line."""
        found = _REASON.search(self.body)
        return "".join(filter(str.isprintable, found[1][:MAX_VALUE])).strip() if found else ""

    def text(self, key: str) -> str:
        value = self.fields.get(key, "")
        if len(value) > MAX_VALUE or not value.isprintable():
            raise self.invalid(f"has an unreadable {key}")
        return "" if value in _UNSET else value

    def items(self, key: str) -> tuple[str, ...]:
        return tuple(filter(None, self.text(key).split(",")))

    def number(self, key: str, default: int | None = None) -> int:
        if not self.text(key) and default is not None:
            return default
        if not _NUMBER.fullmatch(self.text(key)):
            raise self.invalid(f"has no whole number for {key}")
        return int(self.text(key))

    def invalid(self, cause: str) -> BadInput:
        message = f"{self.label} {quoted(self.name)} {cause}. Give all of scontrol's output unchanged, not slurm.conf."
        return BadInput(message, "text", "invalid_scontrol")


@dataclass(frozen=True)
class Shown:
    nodes: list[Record]
    partitions: list[Record]
    config: Record
    others: Mapping[str, list[Record]]  # by their first key
    text: str = field(repr=False)


def node_states(record: Record) -> set[str]:
    """Older releases mark a node that does not respond with "*"."""
    return set(re.findall(r"[A-Z_]+", record.text("State").replace("*", "+NOT_RESPONDING")))


def looks_like_scontrol(text: str) -> bool:
    head = text[:65536].lstrip("\ufeff").replace("\r", "\n")  # `show config` may come first
    starts = (found[1] for found in _START.finditer(head))
    return any(kind != "JobId" for kind in starts) or _NO_NODES in head or _AS_OF in head or has_table(head)


def read_records(text: str) -> Shown:
    text = clean(text).replace("\xa0", " ")
    pieces = _START.split(text, MAX_NODES + MAX_PARTITIONS + MAX_OTHERS + 1)[1:]
    kinds = pieces[::2]
    if kinds.count("NodeName") > MAX_NODES or kinds.count("PartitionName") > MAX_PARTITIONS:
        raise TooLarge(f"A Slurm cluster is limited to {MAX_NODES:,} nodes and {MAX_PARTITIONS:,} partitions.", "text")
    if len(kinds) - kinds.count("NodeName") - kinds.count("PartitionName") > MAX_OTHERS:
        raise TooLarge(f"Associations, QOS, reservations and the like are limited to {MAX_OTHERS:,} in all.", "text")
    others: dict[str, list[Record]] = defaultdict(list)
    found: dict[str, dict[str, Record]] = {"NodeName": {}, "PartitionName": {}}
    for kind, body in zip(kinds, pieces[1::2], strict=True):
        body = _END.split(f"{kind}={body}", 1)[0]
        fields = Record.fields_in(body)
        record = Record(_LABELS[kind], fields[kind], fields, body)
        if len(record.text(kind)) > MAX_NAME:
            raise record.invalid("has too long a name")
        if kind == "NodeName" and {*"[],"} & {*record.name}:
            raise record.invalid("is a list of hosts, not one node")
        if kind not in found:
            others[kind].append(record)
        elif found[kind].setdefault(record.name, record).fields != fields:
            raise record.invalid("is listed twice, with different figures")
    config = Record("The output of", "scontrol show config", dict(_CONFIG.findall(text)))
    return Shown(list(found["NodeName"].values()), list(found["PartitionName"].values()), config, others, text)
