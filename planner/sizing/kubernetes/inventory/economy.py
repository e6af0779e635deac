"""How much of each node's accelerators is held, and by which namespaces."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from planner.sizing.hardware import Hardware, ec2_name, plugin_devices
from planner.sizing.idle import PaidNode
from planner.sizing.kubernetes.cluster.devices import unit_share, whole_accelerators
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import accelerators
from planner.sizing.kubernetes.inventory.use import devices_held, held_accelerators
from planner.sizing.quantities import quantity
from planner.sizing.resources import CPU, MEMORY, plus

MOST_NAMESPACES = 200


@dataclass(frozen=True, slots=True)
class NamespaceUse:
    """Requests of its pods that are on nodes, daemons left out."""

    namespace: str
    pods: int
    accelerators: int
    in_servers: int  # of those accelerators, the ones held by pods that do not end
    cpu: str
    memory: str


def paid_kubernetes_nodes(nodes: Iterable[Node], types: Mapping[str, Hardware]) -> Iterator[PaidNode]:
    """A node is paid for whether or not it advertises its accelerators."""
    for node in nodes:
        whole, held = plugin_devices(types.get(ec2_name(node.instance_type))), held_accelerators(node)
        shares = (
            min(count, daemons + running) * unit_share(name, node.allocatable, whole)
            for name, (count, daemons, running) in held.items()
        )
        if count := whole or (whole_accelerators(node.allocatable, next(iter(held))) if held else 0):
            yield PaidNode(node.instance_type, count, min(Fraction(1), sum(shares, Fraction(0))))


def namespace_shares(snapshot: Snapshot, types: Mapping[str, Hardware]) -> Iterator[tuple[str, PaidNode]]:
    """The part of each node that each group of pods holds."""
    for group in snapshot.running.groups if snapshot.running else ():
        for at, copies in group.nodes.items() if accelerators(group.pod.requests) else ():
            alone = replace(snapshot.nodes[at], daemons={}, running=plus({}, group.pod.requests, copies))
            yield from ((group.pod.namespace, paid) for paid in paid_kubernetes_nodes([alone], types))


def use_by_namespace(snapshot: Snapshot) -> Sequence[NamespaceUse]:
    """Most accelerators first."""
    pods, devices, served = Counter[str](), Counter[str](), Counter[str]()
    requested: dict[str, dict[str, int]] = defaultdict(dict)
    for group in snapshot.running.groups if snapshot.running else ():
        if group.stay != "daemon":
            name, count = group.pod.namespace, sum(group.nodes.values())
            pods[name] += count
            requested[name] = plus(requested[name], group.pod.requests, count)
            held = sum(
                devices_held(snapshot.nodes[at], group.pod.requests, copies) for at, copies in group.nodes.items()
            )
            devices[name] += held
            served[name] += held * (group.stay == "server")
    ranked = sorted(pods, key=lambda name: (-devices[name], -requested[name].get(CPU, 0), name))

    def use_of(name: str) -> NamespaceUse:
        cpu, memory = (quantity(resource, requested[name].get(resource, 0)) for resource in (CPU, MEMORY))
        return NamespaceUse(name, pods[name], devices[name], served[name], cpu, memory)

    return [use_of(name) for name in ranked[:MOST_NAMESPACES]]
