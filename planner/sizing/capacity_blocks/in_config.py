"""The capacity reservations that a cluster config names, and the block topology that follows from them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from planner.sizing.capacity_blocks.blocks import Block, ultraserver_sizes
from planner.sizing.capacity_blocks.health import block_findings, has_invalid_size, size_findings
from planner.sizing.capacity_blocks.matching import count_findings, queue_findings, type_findings
from planner.sizing.capacity_blocks.survey import Known
from planner.sizing.findings import Finding, info, warning
from planner.sizing.fleet.grid import LaunchSubnet
from planner.sizing.slurm.parallelcluster.nodes import hostlist
from planner.sizing.slurm.parallelcluster.sized_config import SizedConfig, SizedResource
from planner.sizing.wording import listed


@dataclass(frozen=True)
class BlocksInConfig:
    sized: SizedConfig
    known: Known
    is_placeholder: Callable[[str], bool]

    @cached_property
    def _configured(self) -> Counter[str]:
        """Nodes per reservation, over all the compute resources that share it."""
        nodes: Counter[str] = Counter()
        for one in self.sized.resources:
            nodes[one.resource.capacity_reservation_id] += max(0, one.resource.max_count)
        return nodes

    def block_of(self, one: SizedResource) -> Block | None:
        block = self.known.by_reservation_id.get(one.resource.capacity_reservation_id)
        return block and replace(block, assumed_type="".join(one.resource.instance_types[:1]))

    @cached_property
    def blocks(self) -> list[Block]:
        found = (self.block_of(one) for one in self.sized.resources)
        return list({block.capacity_reservation_ids: block for block in found if block}.values())

    def findings(self, one: SizedResource, subnet: LaunchSubnet | None) -> list[Finding]:
        line = one.resource.lines.get("CapacityReservationTarget") or one.queue.line("CapacityReservationTarget")
        found = [*self._reservation(one, subnet), *self._topology(one)]
        return [replace(finding, line=finding.line or line) for finding in found]

    def _reservation(self, one: SizedResource, subnet: LaunchSubnet | None) -> Iterator[Finding]:
        reservation_id, block = one.resource.capacity_reservation_id, self.block_of(one)
        if block is None:
            if reservation_id and not self.is_placeholder(reservation_id):
                yield self._missing(one)
            return
        needed = sum(self._configured[member] for member in block.capacity_reservation_ids)
        yield from block_findings(block, self.known.now, needed)
        if has_invalid_size(block):
            yield from size_findings(self.blocks)
        yield from type_findings(block, one.resource.instance_types)
        yield from queue_findings(block, one.queue, subnet, self.sized.config.os)
        if not one.resource.incomplete:
            label = replace(block, capacity_reservation_ids=(reservation_id,)).label
            yield from count_findings(label, block.reserved(reservation_id), self._configured[reservation_id])

    def _missing(self, one: SizedResource) -> Finding:
        """Statuses list only UltraServers, so by themselves they cannot show that another reservation is unknown."""
        known = self.known
        only_statuses = known.source == "pasted" and not any(block.reservations for block in known.blocks)
        if only_statuses and not self._allowed_sizes(one):
            known = replace(known, source="nothing")
        return known.missing(one.resource.capacity_reservation_id)

    @staticmethod
    def _allowed_sizes(one: SizedResource) -> tuple[int, ...]:
        """Empty unless ParallelCluster treats the compute resource as an UltraServer."""
        if one.node is None or one.resource.flexible or one.queue.capacity_type != "capacity-block":
            return ()
        return ultraserver_sizes(one.resource.instance_types[0])

    @cached_property
    def block_sizes(self) -> tuple[int, ...]:
        """Where a block is not known, its compute resource is taken to fill it."""
        sizes = set()
        for one in self.sized.resources:
            block = self.block_of(one)
            size = block.size if block and block.size else one.resource.max_count
            if size in self._allowed_sizes(one):
                sizes.add(size)
        return tuple(sorted(sizes))

    def _in_topology(self, one: SizedResource) -> bool:
        static = one.resource.min_count == one.resource.max_count
        return bool(self._allowed_sizes(one)) and static and one.resource.max_count in self.block_sizes

    def _topology(self, one: SizedResource) -> Iterator[Finding]:
        allowed, line = self._allowed_sizes(one), one.resource.line("MaxCount")
        if allowed and not self._in_topology(one):
            message = (
                "These nodes get no block in topology.conf, so Slurm will not keep a job inside one NVLink domain."
            )
            fix = f"Set MinCount and MaxCount to the size of the capacity block, {listed(allowed, 'or')}."
            yield warning("topology_block_missing", message, fix, line=line)
        elif allowed and self.block_of(one) is None:
            message = f"topology.conf takes the capacity block to have MaxCount instances, {one.resource.max_count}."
            yield info("block_size_assumed", message, line=line)

    @property
    def hostlists(self) -> list[str]:
        """Of the compute resources that get a block in topology.conf."""
        members = [one for one in self.sized.resources if self._in_topology(one)]
        return [hostlist(one.queue.name, one.resource.name, one.resource.max_count) for one in members]
