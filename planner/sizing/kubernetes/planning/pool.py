"""A cluster's nodes of one instance type, as the ground for a plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from planner.sizing.errors import BadInput
from planner.sizing.findings import info
from planner.sizing.hardware import Hardware, ec2_name
from planner.sizing.kubernetes.cluster.estimate import Target, cautious_room, observed, with_given_daemons
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL, TYPE_LABELS, Node, NodeSetup, Taint
from planner.sizing.resources import CPU, MEMORY, NEURON, NEURON_DEVICE, PODS, is_accelerator
from planner.sizing.wording import listed, quoted


@dataclass(frozen=True)
class Pool:
    instance_type: str  # as the nodes are labelled, else as the user gave it
    nodes: tuple[Node, ...]  # the usable ones, unless none is

    @property
    def selector(self) -> dict[str, str]:
        """Older nodes carry only the beta label."""
        labels = self.nodes[0].labels if self.nodes else {}
        keys = [key for key in TYPE_LABELS if key in labels]
        return {keys[0]: labels[keys[0]]} if keys else {INSTANCE_TYPE_LABEL: self.instance_type}

    @property
    def neuron_name(self) -> str:
        has = {name for name in (NEURON, NEURON_DEVICE) if any(node.allocatable.get(name) for node in self.nodes)}
        return NEURON_DEVICE if has == {NEURON_DEVICE} else NEURON

    @property
    def taints(self) -> list[Taint]:
        """Those that mark the pool. One that only some nodes have was put there to keep work off them."""
        counts = Counter(taint for node in self.nodes for taint in set(node.taints))
        return sorted((taint for taint, count in counts.items() if count == len(self.nodes)), key=repr)

    def shows(self, hardware: Hardware) -> bool:
        """Nodes that show no accelerator lack their device plugin, so they say nothing of a healthy new one."""
        has_devices = hardware.accelerator is not None and hardware.accelerator.resource is not None
        shown = (is_accelerator(key) and count for node in self.nodes for key, count in node.allocatable.items())
        return bool(self.nodes) and (not has_devices or any(shown))

    def least(self, resource: str) -> Node:
        """The least room among the nodes with the most of `resource`, so that a share of it fits on each."""
        most = max(node.allocatable.get(resource, 0) for node in self.nodes)
        peers = [node for node in self.nodes if node.allocatable.get(resource, 0) == most]
        tightest = min(peers, key=lambda node: _room(node, MEMORY))
        daemons = {
            name: tightest.allocatable.get(name, 0) - min(_room(node, name) for node in peers)
            for name in (CPU, MEMORY, PODS)
        }
        return replace(tightest, daemons={**tightest.daemons, **daemons}, running={})


def _room(node: Node, resource: str) -> int:
    return node.allocatable.get(resource, 0) - node.daemons.get(resource, 0)


def pool_of(every: Sequence[Node], cluster_name: str, instance_type: str | None) -> Pool:
    """With no type named, the cluster's only accelerator type."""
    labelled = Counter(node.instance_type for node in every)
    wanted = instance_type or _only_type(every, cluster_name)
    same = [name for name, _ in labelled.most_common() if ec2_name(name) == ec2_name(wanted)]
    name = wanted if wanted in same or not same else same[0]
    nodes = [node for node in every if node.instance_type == name]
    return Pool(name, tuple([node for node in nodes if node.ready and not node.cordoned] or nodes))


def _only_type(every: Sequence[Node], cluster_name: str) -> str:
    labelled = [node for node in every if node.instance_type]
    with_devices = [node for node in labelled if any(map(is_accelerator, node.allocatable))]
    types = sorted({node.instance_type for node in with_devices or labelled})
    if len(types) != 1:
        has = f"has {listed(types[:10])}" if types else "has no instance type labels"
        raise BadInput(f"Give instance_type: {quoted(cluster_name)} {has}.", "instance_type", "required")
    return types[0]


def ground(node: Node, hardware: Hardware, pods_known: bool, setup: NodeSetup) -> Target:
    """A verdict on a real node rests on no assumed daemons, but a recommendation leaves room for the usual ones."""
    target = observed(with_given_daemons([node], setup)[0], hardware)
    if pods_known:
        return target
    message = "The cluster's pods are not known. Its nodes were taken as empty, and shares leave room for daemons."
    assumed = info("nodes_assumed_empty", message, "Give the pod list too, or the daemons' figures.")
    return replace(target, safe_room=cautious_room(node, setup), findings=(assumed,))
