"""What scontrol shows beyond slurm.conf: the release, nodes' states, reservations and topology. And `id`'s groups."""

import re
from collections.abc import Container
from datetime import datetime

from planner.formats.kubectl.nodes import MAX_NODES
from planner.formats.scontrol.accounting import read_accounting
from planner.formats.scontrol.records import Record, Shown, node_states, read_records
from planner.sizing.errors import TooLarge
from planner.sizing.slurm.cluster.hosts import hostlist, names_up_to
from planner.sizing.slurm.cluster.state import Reservation, SlurmState, Switch, Topology
from planner.sizing.slurm.placing.stock import PASSING

MAX_LISTED = 1_000_000  # names in all the host lists of reservations, switches and blocks
MAX_REASON = 200  # characters
_FLAGS = frozenset((*PASSING, "POWERED_DOWN", "PLANNED", "RESERVED", "MAINTENANCE"))
_ID = re.compile(r"^[ \t]*uid=\d+\(([^()\s]{1,253})\) gid=\S+(?: e[ug]id=\S+)* groups=(.*)", re.MULTILINE)
_AS_OF = re.compile(r"Configuration data as of (\S+)")
_TOPOLOGY_LINE = re.compile(r"^[ \t]*(?:SwitchName|BlockName|AggregatedBlock|RingName|Torus\w*)=.*", re.MULTILINE)
_NAMED_TOPOLOGY = re.compile(rf"\bscontrol show topo\w* ([\w.-]+) *((?:\n+{_TOPOLOGY_LINE.pattern})*)", re.MULTILINE)
_OTHER_TOPOLOGY = re.compile(r"^[ \t]*(?:RingName|Torus\w*)=", re.MULTILINE)
_STAMP = re.compile(r" \[[^\[\]]*@[^\[\]]*\]$")  # who drained a node, and when


def read_state(shown: Shown, names: Container[str]) -> SlurmState:
    """`names` are the cluster's nodes."""
    hosts, flags = _Hosts(names), ((node.name, tuple(sorted(node_states(node) & _FLAGS))) for node in shown.nodes)
    version, as_of = re.match(r"\d\d\.\d\d", shown.config.text("SLURM_VERSION"), re.ASCII), _AS_OF.search(shown.text)
    reservations = [_reservation(record, hosts) for record in shown.others["ReservationName"]]
    named, rest = _named_topologies(shown)
    return SlurmState(
        version[0] if version else "",
        bool(shown.config.text("EnforcePartLimits")),
        moment(as_of[1]) if as_of else None,
        {name: own for name, own in flags if own},
        {node.name: why for node in shown.nodes if (why := _STAMP.sub("", node.reason)[:MAX_REASON])},
        {node.name: owner.partition("(")[0] for node in shown.nodes if (owner := node.text("Owner"))},
        tuple(reservations) if reservations or "No reservations in the system" in shown.text else None,
        _topology(read_records(rest) if named else shown, hosts),
        {
            name: _topology(read_records(own), hosts) or Topology()
            for name, own in named.items()
            if not has_other_topology(own)
        },
        read_accounting(shown),
        groups_in(shown.text),
    )


def _named_topologies(shown: Shown) -> tuple[dict[str, str], str]:
    """By name, the output below each command line that names one; and the output for the cluster's default."""
    used = {record.text("Topology") for record in shown.partitions} - {""}
    named = {found[1]: found[2] for found in _NAMED_TOPOLOGY.finditer(shown.text) if found[1] in used} if used else {}
    rest = _NAMED_TOPOLOGY.sub(lambda found: "" if found[1] in named else found[0], shown.text) if named else ""
    return named, "\n".join(_TOPOLOGY_LINE.findall(rest))


def has_other_topology(text: str) -> bool:
    """A ring or a torus, which Nodefit does not follow."""
    return bool(_OTHER_TOPOLOGY.search(text))


def groups_in(text: str) -> dict[str, tuple[str, ...]]:
    """By user, from any lines that `id` printed."""
    return {user: tuple(re.findall(r"\d+\(([^()]{1,253})\)", groups)) for user, groups in _ID.findall(text)}


def moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return None


class _Hosts:
    """Cuts host lists down to the cluster's nodes, so that none that is kept can stand for more."""

    def __init__(self, known: Container[str]) -> None:
        self.known, self.left = known, MAX_LISTED

    def names(self, record: Record, key: str) -> tuple[str, ...]:
        value = record.fields.get(key, "")
        names = () if value == "(null)" else names_up_to(value, MAX_NODES)
        if names is None:
            raise record.invalid(f"has an unreadable list of {key}")
        self.left -= len(names)
        if self.left < 0:
            raise TooLarge(f"Reservations and topology are limited to {MAX_LISTED:,} nodes between them.", "text")
        return names

    def of(self, record: Record) -> str:
        return hostlist(name for name in self.names(record, "Nodes") if name in self.known)


def _reservation(record: Record, hosts: _Hosts) -> Reservation:
    start, end = moment(record.text("StartTime")), moment(record.text("EndTime"))
    if start is None or end is None:
        raise record.invalid("has times that cannot be read; unset SLURM_TIME_FORMAT")
    return Reservation(
        record.name,
        hosts.of(record),
        start,
        end,
        record.text("State") == "ACTIVE",
        record.items("Users"),
        record.items("Accounts"),
        record.items("Groups"),
        record.items("Flags"),
        record.text("PartitionName"),
        "CoreIDs" not in record.fields,
        record.items("QOS"),
        record.items("AllowedPartitions"),
    )


def _topology(shown: Shown, hosts: _Hosts) -> Topology | None:
    blocks = shown.others["BlockName"]
    if blocks:
        base = max(1, blocks[0].number("BlockSize", 0) or min(len(hosts.names(each, "Nodes")) for each in blocks))
        larger = {each.number("BlockSize") for each in shown.others["AggregatedBlock"]}
        return Topology(blocks=tuple(map(hosts.of, blocks)), block_sizes=(base, *sorted(n for n in larger if n > base)))
    switches = []
    for record in shown.others["SwitchName"]:
        children = hosts.names(record, "Switches")
        switches.append(Switch(record.name, "" if children else hosts.of(record), children))
    return Topology(tuple(switches)) if switches else None
