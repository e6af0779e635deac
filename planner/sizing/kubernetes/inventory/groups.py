"""A cluster's nodes by instance type, and what every usable node of one type has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.hardware import UNLABELLED, Hardware, canonical_name, ec2_name
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.inventory.problems import (
    NodeProblem,
    device_problems,
    expected_devices,
    has_accelerators,
    node_states,
)
from planner.sizing.resources import NEURON_CORE, Resources, is_accelerator
from planner.sizing.wording import listed, quoted

OLD_INSTANCE_TYPE_LABEL = "beta.kubernetes.io/instance-type"
MAX_TYPES = 2000  # EC2 has about 1,400
_TYPES_OFFERED = 20


@dataclass(frozen=True)
class TypeGroup:
    instance_type: str
    hardware: Hardware | None
    accelerated: bool  # whether its nodes have accelerators, or should
    nodes: tuple[Node, ...]
    usable: tuple[Node, ...]  # ready, schedulable and, if `accelerated`, advertising accelerators
    per_node: Resources  # the least that any usable node has
    problems: tuple[NodeProblem, ...]


@dataclass(frozen=True)
class Inventory:
    groups: tuple[TypeGroup, ...]  # accelerator types first, largest first
    chosen: TypeGroup | None  # None when no type has accelerators and none was named
    named: bool = False  # whether the user chose it

    @property
    def nodes(self) -> list[Node]:
        return [node for group in self.groups for node in group.nodes]

    @property
    def usable(self) -> list[Node]:
        return [node for group in self.groups for node in group.usable]

    @property
    def problems(self) -> list[NodeProblem]:
        return [problem for group in self.groups for problem in group.problems]


def take_inventory(nodes: Iterable[Node], types: Mapping[str, Hardware], choice: str | None = None) -> Inventory:
    """`types` is the catalogue, by EC2 name."""
    by_type: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        by_type[node.instance_type or UNLABELLED].append(node)
    if len(by_type) > MAX_TYPES:
        raise TooLarge(f"A node list is limited to {MAX_TYPES:,} instance types. Check the nodes' labels.", "text")
    groups = sorted((_group(name, types.get(ec2_name(name)), found) for name, found in by_type.items()), key=_rank)
    if choice:
        return Inventory(tuple(groups), _named(groups, choice), named=True)
    return Inventory(tuple(groups), next((group for group in groups if group.accelerated), None))


def total(resources: Iterable[Resources]) -> dict[str, int]:
    """Without the resources that come to 0."""
    summed: dict[str, int] = defaultdict(int)
    for each in resources:
        for name, value in each.items():
            summed[name] += value
    return {name: value for name, value in summed.items() if value}


def least(resources: Sequence[Resources]) -> dict[str, int]:
    """What every one of them has."""
    shortest: Resources = min(resources, key=len, default={})
    lowest = {name: min([each.get(name, 0) for each in resources]) for name in shortest}
    return {name: value for name, value in lowest.items() if value}


def _group(name: str, hardware: Hardware | None, nodes: list[Node]) -> TypeGroup:
    expected = {} if name == UNLABELLED else expected_devices(hardware, nodes)
    equipped = [has_accelerators(node.allocatable) for node in nodes]
    accelerated = has_accelerators(expected) or any(equipped)
    usable: list[Node] = []
    problems: list[NodeProblem] = []
    for node, has_some in zip(nodes, equipped, strict=True):
        states = node_states(node)
        problems += [NodeProblem(node.name, node.instance_type, state) for state in states]
        problems += device_problems(node, expected)
        if not states and (has_some or not accelerated):
            usable.append(node)
    per_node = least([node.allocatable for node in usable])
    return TypeGroup(name, hardware, accelerated, tuple(nodes), tuple(usable), per_node, tuple(problems))


def _rank(group: TypeGroup) -> tuple[object, ...]:
    devices = [value for name, value in group.per_node.items() if is_accelerator(name) and name != NEURON_CORE]
    usable = len(group.usable)
    return not group.accelerated, -max(devices, default=0) * usable, -usable, -len(group.nodes), group.instance_type


def _named(groups: list[TypeGroup], choice: str) -> TypeGroup:
    for same in (canonical_name, ec2_name):
        for group in groups:
            if same(group.instance_type) == same(choice):
                return group
    present = listed([group.instance_type for group in groups[:_TYPES_OFFERED]], "or")
    raise BadInput(f"No node is of type {quoted(choice)}. Choose {present}.", "instance_type", "type_not_in_inventory")
