"""What the new nodes of a whole file come to."""

from collections.abc import Iterable
from fractions import Fraction

from planner.sizing.cost import NO_NODES, Usage
from planner.sizing.idle import Total
from planner.sizing.kubernetes.cluster.fit import copies
from planner.sizing.kubernetes.supply.packing import NewNodes
from planner.sizing.kubernetes.verdict.node_fit import node_part
from planner.sizing.resources import Resources, minus


def total_of(added: Iterable[NewNodes]) -> Total:
    usage: dict[str, Usage] = {}
    idle = stranded = 0
    for nodes in added:
        room, device, count = nodes.opened_for.target.room, nodes.opened_for.accelerator, nodes.count
        filled = min(_once_filled(nodes), key=lambda left: (left.get(device or "", 0), -_part(nodes, left)))
        name = nodes.node.instance_type
        usage[name] = usage.get(name, NO_NODES) + Usage(
            count, count * _part(nodes, nodes.left), count * (1 - _part(nodes, filled))
        )
        if device and room[device]:
            idle += count * nodes.left[device]
            stranded += count * filled[device]
    return Total(usage, idle, stranded)


def _once_filled(nodes: NewNodes) -> Iterable[Resources]:
    """What is left after more copies of each workload that is there."""
    yield nodes.left
    for each, pods in nodes.residents.items():
        if not each.helper:
            more = copies(each.requests, nodes.left)
            yield minus(nodes.left, each.requests, more if each.most is None else min(more, each.most - pods))


def _part(nodes: NewNodes, left: Resources) -> Fraction:
    target = nodes.opened_for.target
    return node_part(minus(target.room, left), target, nodes.opened_for.accelerator) or Fraction(0)
