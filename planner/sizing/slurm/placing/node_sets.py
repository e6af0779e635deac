"""Nodes in the form that they are chosen in: neighbours that have the same to give count as one node set."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

from planner.sizing.slurm.cluster.model import NodeGroup
from planner.sizing.slurm.placing.capacity import threads, usable_memory
from planner.sizing.slurm.request.job import Job

NO_LEAF = -1


@dataclass(frozen=True, slots=True)
class NodeSet:
    group: NodeGroup  # as slurm.conf has these nodes
    room: NodeGroup  # one of them, cut down to what the job may use of it
    count: int
    first: int  # its place among all the cluster's nodes
    leaf: int = NO_LEAF  # its switch or block
    required: bool = False  # by --nodelist
    busy: bool = False

    def after(self, count: int) -> "NodeSet":
        """What is left once its first nodes are taken."""
        return replace(self, first=self.first + count, count=self.count - count) if count else self

    def adjoins(self, later: "NodeSet") -> bool:
        return self.first + self.count == later.first


def groups_of(node_sets: Iterable[NodeSet]) -> tuple[NodeGroup, ...]:
    return tuple({id(node_set.group): node_set.group for node_set in node_sets}.values())


def name_order(node: NodeGroup) -> list[str]:
    """Slurm keeps its nodes in the natural order of their names."""
    prefix = node.hostlist.replace("[", "")
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", prefix)]


def idle_node_sets(groups: Iterable[NodeGroup], job: Job) -> list[NodeSet]:
    ordered = sorted(groups, key=name_order)
    places = zip(ordered, accumulate((group.count for group in ordered), initial=0), strict=False)
    return [NodeSet(group, room_of(group, job), group.count, first) for group, first in places]


def cpus_to_a_slot(group: NodeGroup, job: Job) -> int:
    """A job that runs one thread on each core occupies the core's other CPUs too."""
    one_each = job.threads_per_core == 1 or (job.tasks_per_core == 1 and job.cpus_per_task <= 1)
    return threads(group) if one_each else 1


def room_of(group: NodeGroup, job: Job, cpus: int = 0, memory: int = 0, gpus: int = 0, weight: int = 0) -> NodeGroup:
    """What is left once so much is in use."""
    slot = cpus_to_a_slot(group, job)
    if not (cpus or memory or gpus or weight) and slot == 1:
        return group
    free = max(0, group.cpus - cpus) // threads(group) * threads(group) // slot
    in_cores = threads(group) > slot
    return replace(
        group,
        cpus=free,
        real_memory=group.real_memory - min(memory, usable_memory(group)),
        gpu_count=max(0, group.gpu_count - gpus),
        weight=group.weight + weight,
        sockets=1,
        cores_per_socket=free // threads(group) if in_cores else free,
        threads_per_core=group.threads_per_core,
    )
