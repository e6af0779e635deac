"""What scontrol and sacctmgr show beyond slurm.conf. None means that the command's output was not given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from planner.sizing.slurm.accounting.model import ASSOCIATIONS_COMMAND, QOS_COMMAND, USAGE_COMMAND, Accounting


@dataclass(frozen=True)
class Reservation:
    name: str
    nodes: str  # a host list
    start: datetime  # by the controller's clock, like the next
    end: datetime
    is_active: bool
    users: tuple[str, ...] = ()  # a name that starts with "-" is kept out, here and in `accounts`
    accounts: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    partition: str = ""
    whole_nodes: bool = True
    qos: tuple[str, ...] = ()
    allowed_partitions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Switch:
    name: str
    nodes: str  # a host list of all that are below it
    children: tuple[str, ...] = ()  # none for a leaf


@dataclass(frozen=True)
class Topology:
    """Switches or blocks, in Slurm's order."""

    switches: tuple[Switch, ...] = ()
    blocks: tuple[str, ...] = ()  # the host list of each base block
    block_sizes: tuple[int, ...] = ()  # the base size first

    @property
    def leaves(self) -> tuple[str, ...]:
        """Host lists. A switch that is no leaf keeps its place, with none."""
        return self.blocks or tuple("" if switch.children else switch.nodes for switch in self.switches)


@dataclass(frozen=True)
class SlurmState:
    version: str = ""  # such as "24.11"
    config_known: bool = False
    now: datetime | None = None  # by the controller's clock
    flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by node, the words of State that matter
    reasons: Mapping[str, str] = field(default_factory=dict)  # by node, why it is down or drained
    owners: Mapping[str, str] = field(default_factory=dict)  # by node, the user who has it to themselves
    reservations: tuple[Reservation, ...] | None = None
    topology: Topology | None = None
    topologies: Mapping[str, Topology] = field(default_factory=dict)  # topology.yaml's, that partitions name
    accounting: Accounting | None = None
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by user, from `id`

    @property
    def missing_accounting(self) -> tuple[str, ...]:
        return self.accounting.missing if self.accounting else (USAGE_COMMAND, QOS_COMMAND, ASSOCIATIONS_COMMAND)
