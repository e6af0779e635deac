"""A cluster with all that is known of it, arranged once for any number of jobs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from planner.sizing.slurm.cluster.hosts import names_in
from planner.sizing.slurm.cluster.model import NodeGroup, Partition, SlurmCluster, SlurmNode
from planner.sizing.slurm.cluster.state import SlurmState, Topology
from planner.sizing.slurm.placing.node_sets import NO_LEAF, name_order

MAX_NAMED_NODES = 100_000  # a cluster from a config can have more than could be listed
NO_LIMIT = ("0", "infinite", "unlimited", "-1")  # of a cap on memory or CPUs


@dataclass(frozen=True, slots=True)
class Use:
    """A node as it is now."""

    cpus: int = 0
    memory: int = 0
    gpus: int | None = 0  # None where the output does not say
    is_out: bool = False  # down or drained
    flags: tuple[str, ...] = ()
    owner: str = ""


@dataclass(frozen=True, slots=True)
class Stretch:
    """Neighbouring nodes that are alike in every way."""

    group: NodeGroup
    names: tuple[str, ...]
    first: int
    leaf: int
    use: Use


@dataclass(frozen=True)
class SlurmSnapshot:
    cluster: SlurmCluster
    nodes: tuple[SlurmNode, ...] = ()  # with their use, in Slurm's order; none where that is not known
    state: SlurmState = field(default_factory=SlurmState)

    @property
    def settings(self) -> dict[str, str]:
        return self.cluster.lowered

    def knows(self, key: str) -> bool:
        """Whether a setting was given, or is known to have its default."""
        return self.state.config_known or key in self.settings

    @cached_property
    def can_name_nodes(self) -> bool:
        return bool(self.nodes) or sum(group.count for group in self._groups) <= MAX_NAMED_NODES

    @cached_property
    def _groups(self) -> list[NodeGroup]:
        return sorted({group for one in self.cluster.partitions for group in one.groups}, key=name_order)

    @cached_property
    def places(self) -> Mapping[str, int]:
        names = [node.name for node in self.nodes] or [n for group in self._groups for n in names_in(group.hostlist)]
        return {name: place for place, name in enumerate(names)}

    @cached_property
    def busy_nodes(self) -> int:
        return sum(bool(node.used_cpus) for node in self.nodes)

    def topology_of(self, partition: Partition) -> Topology | None:
        """None for a flat one, and for one that was not given."""
        name = next((value for key, value in partition.settings if key.lower() == "topology"), None)
        found = self.state.topologies.get(name, self.state.topology) if name else self.state.topology
        return found if found and found.leaves else None

    @cached_property
    def _stretches(self) -> dict[str, list[Stretch]]:
        return {}

    def stretches(self, partition: Partition) -> list[Stretch]:
        if partition.name not in self._stretches:
            self._stretches[partition.name] = list(self._stretches_of(partition))
        return self._stretches[partition.name]

    def names_of(self, partition: Partition) -> set[str]:
        return {name for each in self.stretches(partition) for name in each.names}

    def has_any_of(self, partition: Partition, names: set[str]) -> bool:
        return any(names.intersection(each.names) for each in self.stretches(partition))

    def _stretches_of(self, partition: Partition) -> Iterator[Stretch]:
        groups, topology = partition.groups, self.topology_of(partition)
        hosts = reversed(list(enumerate(topology.leaves if topology else ())))
        leaves = {name: leaf for leaf, own in hosts for name in names_in(own)}
        members = sorted((self.places[n], n, kind) for kind, one in enumerate(groups) for n in names_in(one.hostlist))
        rows = (
            ((kind, place - index, leaves.get(name, NO_LEAF), self._use(place)), name)
            for index, (place, name, kind) in enumerate(members)
        )
        for (kind, _, leaf, use), run in groupby(rows, key=lambda row: row[0]):
            names = tuple(name for _, name in run)
            yield Stretch(groups[kind], names, self.places[names[0]], leaf, use)

    def _use(self, place: int) -> Use:
        if not self.nodes:
            return Use()
        node = self.nodes[place]
        return Use(
            node.used_cpus,
            node.used_memory if self.cluster.memory_scheduling else 0,
            node.used_gpus,
            node.is_out,
            self.state.flags.get(node.name, ()),
            self.state.owners.get(node.name, ""),
        )


def items(settings: Mapping[str, str], key: str) -> list[str]:
    """Of a setting that is a list. "all" and "none" are the same as no list."""
    return [item for item in settings.get(key.lower(), "").split(",") if item not in ("", "all", "none")]
