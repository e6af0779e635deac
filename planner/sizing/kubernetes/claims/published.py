"""The devices of a cluster's slices, by node, and the GPUs among them as the nodes' own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from planner.sizing.kubernetes.cluster.claims import GPU_DRIVER, Device, DeviceId, DeviceSlice
from planner.sizing.kubernetes.cluster.model import GpusBy, Node
from planner.sizing.resources import NVIDIA_GPU, Resources, is_accelerator

if TYPE_CHECKING:
    from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Snapshot


class Offered(NamedTuple):
    id: DeviceId
    device: Device

    @property
    def is_gpu(self) -> bool:
        """A whole one. NVIDIA's driver publishes MIG slices too."""
        return self.id[0] == GPU_DRIVER and self.device.attributes.get("type", "gpu") == "gpu"


class Published:
    """Only a pool's newest generation counts, as in dynamic-resource-allocation, structured/pools.go."""

    def __init__(self, slices: Sequence[DeviceSlice]) -> None:
        newest: dict[tuple[str, str], int] = {}
        for each in slices:
            newest[each.driver, each.pool] = max(each.generation, newest.get((each.driver, each.pool), each.generation))
        current = [each for each in slices if each.generation == newest[each.driver, each.pool]]
        seen = Counter((each.driver, each.pool) for each in current)
        self.by_node: dict[str, list[Offered]] = defaultdict(list)  # "" has those that several nodes reach
        for each in current:
            self.by_node[each.node] += (Offered((each.driver, each.pool, one.name), one) for one in each.devices)
        self.incomplete = {each.node for each in current if seen[each.driver, each.pool] != each.slices}
        self.nodes = {each.id: node for node, own in self.by_node.items() for each in own}
        self.gpus = {each.id: node for node, own in self.by_node.items() for each in own if node and each.is_gpu}
        self.kinds: dict[tuple[str, ...], dict[str, tuple[int, ...]]] = {}  # see matching.Matcher


def with_claimed_gpus(snapshot: "Snapshot") -> "Snapshot":
    """GPUs that only a driver publishes count as their node's, and as used by the pods whose claims hold them."""
    policies = snapshot.policies
    if not policies.slices and all(node.gpus_by == "plugin" for node in snapshot.nodes):
        return snapshot
    gpus = policies.published.gpus
    held = {each for claim in policies.device_claims for each in claim.allocated or () if each in gpus}
    total, used = Counter(gpus.values()), Counter(gpus[each] for each in held)
    way: GpusBy = "either" if any(each.extended_resource == NVIDIA_GPU for each in policies.device_classes) else "claim"
    nodes = tuple(_counting(as_listed(node), total[node.name], used[node.name], way) for node in snapshot.nodes)
    if not snapshot.running:
        return replace(snapshot, nodes=nodes)
    counts = {(c.namespace, c.name): sum(each in gpus for each in c.allocated or ()) for c in policies.device_claims}
    groups = tuple(_holding(snapshot.running.groups, counts, nodes))
    return replace(snapshot, nodes=nodes, running=replace(snapshot.running, groups=groups))


def as_listed(node: Node) -> Node:
    """As the node's own object has it."""
    if node.gpus_by == "plugin":
        return node
    bare = (_with_gpus(each, 0) for each in (node.allocatable, node.capacity, node.running))
    return replace(node, allocatable=next(bare), capacity=next(bare), running=next(bare), gpus_by="plugin")


def _with_gpus(resources: Resources, count: int) -> Resources:
    return {**resources, NVIDIA_GPU: count} if count else {k: v for k, v in resources.items() if k != NVIDIA_GPU}


def _counting(node: Node, total: int, used: int, way: GpusBy) -> Node:
    if not total or any(value and is_accelerator(name) for name, value in node.allocatable.items()):
        return node
    allocatable, capacity = _with_gpus(node.allocatable, total), _with_gpus(node.capacity, total)
    return replace(
        node, allocatable=allocatable, capacity=capacity, running=_with_gpus(node.running, used), gpus_by=way
    )


def _holding(
    groups: Iterable["PodGroup"], counts: Mapping[tuple[str, str], int], nodes: Sequence[Node]
) -> Iterable["PodGroup"]:
    """A claim that several pods share is counted once."""
    left = dict(counts)
    for group in groups:
        pod = group.pod
        if not pod.claims or any(nodes[index].gpus_by == "plugin" for index in group.nodes):
            yield group
            continue
        holding = replace(
            pod, requests=_with_gpus(pod.requests, sum(left.pop((pod.namespace, e.name), 0) for e in pod.claims))
        )
        first = next(iter(group.nodes))
        yield replace(group, pod=holding, nodes={first: 1})
        if rest := Counter(group.nodes) - Counter({first: 1}):
            yield replace(group, pod=replace(pod, requests=_with_gpus(pod.requests, 0)), nodes=dict(rest))
