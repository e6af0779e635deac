"""The order in which topology/tree and topology/block offer nodes to a job. From their eval_nodes in Slurm's source."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.slurm.cluster.behaviours import (
    IGNORES_SEGMENT_OVER_JOB_SIZE,
    SEGMENTS_MAY_SPAN_BLOCKS,
    SEGMENTS_TAKE_A_NODELIST,
    SWITCHES_COUNT_CPUS,
)
from planner.sizing.slurm.cluster.state import Topology
from planner.sizing.slurm.placing.capacity import NodeCapacity
from planner.sizing.slurm.placing.node_sets import NO_LEAF, NodeSet
from planner.sizing.slurm.request.demand import Demand

Entry = tuple[NodeSet, NodeCapacity]


@dataclass(frozen=True, slots=True)
class Lack:
    """What a job still needs. It would take `nodes`, and can do with `least_nodes`."""

    nodes: int
    least_nodes: int
    cpus: int
    gpus: int

    def is_met_by(self, entries: Sequence[Entry]) -> bool:
        return nodes_of(entries) >= self.least_nodes and cpus_of(entries) >= self.cpus and gpus_of(entries) >= self.gpus


def rank(offer: NodeCapacity) -> tuple[int, int]:
    return offer.node.weight, -offer.preference


def nodes_of(entries: Iterable[Entry]) -> int:
    return sum(node_set.count for node_set, _ in entries)


def cpus_of(entries: Iterable[Entry]) -> int:
    return sum(node_set.count * offer.cpus for node_set, offer in entries)


def gpus_of(entries: Iterable[Entry]) -> int:
    return sum(node_set.count * offer.gpus for node_set, offer in entries)


def has_required(entries: Iterable[Entry]) -> bool:
    return any(node_set.required for node_set, _ in entries)


def in_order(topology: Topology, demand: Demand, stock: Sequence[Entry], lack: Callable[[], Lack]) -> Iterator[Entry]:
    """The required nodes first. `lack` is asked again as the job takes what is offered. Ends early if none will do."""
    placed = [entry for entry in stock if entry[0].leaf != NO_LEAF]
    return (_Blocks if topology.blocks else _Tree)(topology, demand).in_order(placed, lack)


def _by_leaf(entries: Iterable[Entry]) -> dict[int, list[Entry]]:
    leaves: dict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        leaves[entry[0].leaf].append(entry)
    return dict(sorted(leaves.items()))


def _preferred(entries: Sequence[Entry], lack: Lack) -> tuple[list[Entry], list[Entry]]:
    """Nodes of ranks too low to be enough, which are all taken; and those of the rank that makes up the rest."""
    for last in sorted({rank(offer) for _, offer in entries}):
        within = [entry for entry in entries if rank(entry[1]) <= last]
        if lack.is_met_by(within) and (nodes_of(within) >= lack.nodes or len(within) == len(entries)):
            return [e for e in within if rank(e[1]) < last], [e for e in within if rank(e[1]) == last]
    return [], []


def _filled(
    entries: Sequence[Entry], lack: Callable[[], Lack], best_leaf: Callable[[dict[int, list[Entry]], list[int]], int]
) -> Iterator[Entry]:
    """Within one switch or block: the nodes that must be taken, then their neighbours, then leaf by leaf."""
    required = [entry for entry in entries if entry[0].required]
    yield from required
    lower, rest = _preferred([entry for entry in entries if not entry[0].required], lack())
    yield from lower
    leaves, used = _by_leaf(rest), list(_by_leaf([*required, *lower]))
    for leaf in used:
        yield from leaves.pop(leaf, ())
    while leaves:
        used.append(best_leaf(leaves, used))
        yield from leaves.pop(used[-1])


@dataclass(frozen=True)
class _Tree:
    topology: Topology
    demand: Demand

    @cached_property
    def paths(self) -> dict[int, list[int]]:
        """For each switch, itself and those above it."""
        switches = self.topology.switches
        places = {switch.name: place for place, switch in enumerate(switches)}
        parents = {places[name]: place for place, one in enumerate(switches) for name in one.children if name in places}
        paths = {place: [place] for place in range(len(switches))}
        for path in paths.values():
            while path[-1] in parents and parents[path[-1]] not in path:
                path.append(parents[path[-1]])
        return paths

    def _below(self, leaves: dict[int, list[Entry]]) -> dict[int, list[Entry]]:
        below: dict[int, list[Entry]] = defaultdict(list)
        for leaf, entries in leaves.items():
            for switch in self.paths[leaf]:
                below[switch] += entries
        return dict(sorted(below.items()))

    def _holds(self, entries: Sequence[Entry], nodes: int, cpus: int) -> bool:
        return nodes_of(entries) >= nodes and (cpus_of(entries) >= cpus or not self.demand.has(SWITCHES_COUNT_CPUS))

    def in_order(self, stock: Sequence[Entry], lack: Callable[[], Lack]) -> Iterator[Entry]:
        leaves, needed = _by_leaf(stock), lack()
        below = self._below(leaves)
        levels = {switch: level for leaf in leaves for level, switch in enumerate(self.paths[leaf])}
        top, lowest = next((self.paths[node_set.leaf][-1] for node_set, _ in stock if node_set.required), None), (0, 0)
        for switch, entries in below.items() if top is None else ():
            weight = min(rank(offer) for _, offer in entries)
            is_better = top is None or (levels[switch] >= levels[top] and weight <= lowest)
            if is_better and self._holds(entries, needed.least_nodes, needed.cpus):
                top, lowest = switch, weight
        if top is not None:
            yield from _filled(below[top], lack, lambda left, used: self._best_leaf(left, used, lack()))

    def _best_leaf(self, leaves: dict[int, list[Entry]], used: list[int], lack: Lack) -> int:
        """The nearest to those in use; then the smallest that is enough, or that is under one that is."""
        sizes = {
            switch: (self._holds(entries, lack.nodes, lack.cpus), nodes_of(entries))
            for switch, entries in self._below(leaves).items()
        }
        near = set(self.paths[used[-1]]) if used else set()

        def order(leaf: int) -> tuple[object, ...]:
            path = self.paths[leaf]
            distance = next((step for step, switch in enumerate(path) if switch in near), 0)
            enough = next((step for step, switch in enumerate(path) if sizes[switch][0]), len(path))
            return distance, enough, sizes[path[min(enough, len(path) - 1)]][1], -sizes[leaf][1]

        return min(leaves, key=order)


@dataclass(frozen=True)
class _Blocks:
    topology: Topology
    demand: Demand

    def in_order(self, stock: Sequence[Entry], lack: Callable[[], Lack]) -> Iterator[Entry]:
        nodes, size = self.demand.min_nodes, segment_size(self.demand)
        if segment_fault(self.topology, self.demand):
            return
        if size == nodes:
            yield from self._in_one_block(stock, nodes, lack)
            return
        named = [(replace(node_set, required=False), offer) for node_set, offer in stock if node_set.required]
        left = named or list(stock)
        each = Lack(size, size, lack().cpus // (nodes // size), 0)
        for _ in range(nodes // size):
            until = lack().least_nodes - size

            def lacking(until: int = until) -> Lack:
                return replace(each, nodes=lack().least_nodes - until, least_nodes=lack().least_nodes - until)

            for node_set, offer in self._in_one_block(left, size, lacking):
                count = min(node_set.count, lacking().nodes)
                rest = node_set.after(count)
                place = next(index for index, (other, _) in enumerate(left) if other is node_set)
                left[place : place + 1] = [(rest, offer)] * bool(rest.count)
                yield replace(node_set, count=count), offer
                if lacking().nodes <= 0:
                    break
            else:
                return

    def _in_one_block(self, stock: Sequence[Entry], nodes: int, lack: Callable[[], Lack]) -> Iterator[Entry]:
        """The smallest size of block that is enough, made of as few of the next smaller size as could be."""
        sizes, needed = self.topology.block_sizes, lack()
        span = next((size // sizes[0] for size in sizes if size >= nodes), len(self.topology.blocks))
        part = max((size for size in sizes if size < nodes), default=sizes[0])
        blocks: dict[int, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for leaf, entries in _by_leaf(stock).items():
            blocks[leaf // span][leaf // (part // sizes[0])] += entries
        able = []
        for parts in blocks.values():
            every = [entry for entries in parts.values() for entry in entries]
            fullest = sorted(parts.values(), key=lambda own: (has_required(own), nodes_of(own)))
            usable = [entry for entries in fullest[-nodes // part :] for entry in entries]
            if nodes_of(usable) >= nodes and cpus_of(every) >= needed.cpus:
                order = not has_required(every), min(rank(offer) for _, offer in every)
                able.append(((*order, nodes_of(every)), every if part == sizes[0] else usable))
        if able:
            chosen = min(reversed(able), key=lambda pair: pair[0])[1]
            yield from _filled(chosen, lack, lambda leaves, _: _tightest(leaves, lack().nodes))


def _tightest(leaves: dict[int, list[Entry]], nodes: int) -> int:
    counts = {leaf: nodes_of(entries) for leaf, entries in reversed(leaves.items())}
    return min(counts, key=lambda leaf: (counts[leaf] < nodes, abs(counts[leaf] - nodes)))


def segment_size(demand: Demand) -> int:
    """The nodes that must lie together: the whole job's, unless --segment says otherwise."""
    size = demand.job.segment
    is_ignored = size > demand.min_nodes and demand.has(IGNORES_SEGMENT_OVER_JOB_SIZE)
    return size if size and not is_ignored else demand.min_nodes


def segment_fault(topology: Topology, demand: Demand) -> str:
    """Why no blocks could ever hold these segments; empty if some could."""
    size, nodes, base = segment_size(demand), demand.min_nodes, topology.block_sizes[0]
    if demand.job.segment > base and not demand.has(SEGMENTS_MAY_SPAN_BLOCKS):
        return f"a segment of {size} nodes is larger than a block, which has {base}"
    if nodes % size:
        return f"{nodes} is no multiple of --segment={size}"
    named = len(demand.required)
    if named and size < nodes and (named < nodes or not demand.has(SEGMENTS_TAKE_A_NODELIST)):
        return "--nodelist does not go with several segments"
    return ""
