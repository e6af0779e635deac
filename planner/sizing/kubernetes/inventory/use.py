"""What runs on each node, and the accelerators that are free but have no CPU or memory to go with them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import Node, Pod
from planner.sizing.kubernetes.cluster.snapshot import PodGroup, Running, Snapshot, Stay
from planner.sizing.kubernetes.inventory.findings import problem_findings
from planner.sizing.kubernetes.inventory.groups import take_inventory
from planner.sizing.kubernetes.inventory.problems import NodeState, has_accelerators, is_device, node_states
from planner.sizing.picture import Bar, bar
from planner.sizing.resources import CPU, EFA, MEMORY, NEURON, NEURON_CORE, NEURON_DEVICE, PODS, Resources, noun, plus
from planner.sizing.wording import counted, listed, named

# Unless told what a job needs, an accelerator needs this part of its even share of the node. With the whole
# share, one slightly greedy pod would count a device as lost that most jobs could still use.
NEEDED_SHARE_PERCENT = 50


@dataclass(frozen=True, slots=True)
class RunningPod:
    """A pod that has not ended."""

    node: str  # empty while it is Pending
    daemon: bool  # a DaemonSet's or a static pod: it never makes room
    requests: Resources
    pod: Pod | None = field(default=None, compare=False)  # None where the list gives only its requests
    owner: str = field(default="", compare=False)
    stay: Stay = field(default="unknown", compare=False)
    terminating: bool = field(default=False, compare=False)
    controller: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class AcceleratorUse:
    """Devices. The other four add up to `total`."""

    total: int = 0
    in_use: int = 0
    free: int = 0
    unusable: int = 0  # free, but the node is short of CPU, memory or pod slots
    offline: int = 0  # free, on a node that takes no jobs


@dataclass(frozen=True, slots=True)
class NodeUse:
    node: Node
    states: tuple[NodeState, ...]
    accelerators: AcceleratorUse
    short_of: tuple[str, ...]  # why some are unusable


def with_pods(nodes: Iterable[Node], pods: Iterable[RunningPod]) -> tuple[Node, ...]:
    held: dict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
    for pod in pods:
        summed = held[pod.node, pod.daemon]
        for name, value in {**pod.requests, PODS: 1}.items():
            if value:
                summed[name] = summed.get(name, 0) + value
    return tuple(replace(node, daemons=held[node.name, True], running=held[node.name, False]) for node in nodes)


def running_of(nodes: Sequence[Node], pods: Sequence[RunningPod]) -> Running | None:
    """None where the list does not say what its pods are."""
    if pods and not any(each.pod for each in pods):
        return None
    index_of = {node.name: index for index, node in enumerate(nodes)}
    groups: dict[object, tuple[RunningPod, Pod, Counter[int]]] = {}
    for each in pods:
        if each.node in index_of:
            pod = each.pod or Pod(each.requests)
            maps = (frozenset(mapping.items()) for mapping in (pod.requests, pod.labels, pod.node_selector))
            rules = (pod.affinity, pod.pod_affinity, pod.anti_affinity, pod.spread, pod.host_ports)
            own = (pod.priority, pod.volumes, pod.claims)
            key = (each.owner, each.stay, each.terminating, pod.namespace, *maps, *rules, each.controller, *own)
            groups.setdefault(key, (each, pod, Counter()))[2][index_of[each.node]] += 1
    return Running(
        tuple(
            PodGroup(pod, dict(on), one.owner, one.stay, one.terminating, one.controller)
            for one, pod, on in groups.values()
        )
    )


def pod_findings(nodes: Iterable[Node], pods: Sequence[RunningPod]) -> list[Finding]:
    names, findings = {node.name for node in nodes}, []
    if strays := sum(bool(pod.node) and pod.node not in names for pod in pods):
        message = f"Left out: {counted(strays, 'pod')} on nodes that are not in the node list."
        findings.append(warning("pods_on_unknown_nodes", message, "Take both lists from one cluster at one time."))
    if not any(pod.daemon for pod in pods):
        message = "The pod list has no DaemonSet pod, so it may cover one namespace only."
        findings.append(warning("no_daemon_pods", message, "Give the output of `kubectl get pods -A -o json`."))
    if pending := sum(not pod.node for pod in pods):
        message = f"Not counted: {counted(pending, 'pod')} waiting for a node, which may take free room first."
        findings.append(info("pods_pending", message))
    return findings


def node_use(node: Node, need: Resources, whole: int = 0) -> NodeUse:
    """`need` is the CPU and memory that a job needs for each accelerator; what it leaves out takes the default.

    `whole` is the accelerators that it should have. If it advertises none, no job can use them.
    """
    held = held_accelerators(node)
    total = sum(count for count, _, _ in held.values())
    in_use = sum(min(count, daemons + running) for count, daemons, running in held.values())
    idle, states = total - in_use, tuple(node_states(node))
    if not held:
        return NodeUse(node, states, AcceleratorUse(whole, offline=whole), ())
    if states or not idle:
        return NodeUse(node, states, AcceleratorUse(total, in_use, offline=idle), ())
    room, free = node.room, node.free
    each = {name: need.get(name, room.get(name, 0) * NEEDED_SHARE_PERCENT // 100 // total) for name in (CPU, MEMORY)}
    supported = {name: free.get(name, 0) // amount for name, amount in each.items() if amount}
    if free.get(PODS) == 0:
        supported[PODS] = 0
    usable = min([idle, *supported.values()])
    short_of = tuple(name for name, count in supported.items() if count < idle)
    return NodeUse(node, states, AcceleratorUse(total, in_use, usable, idle - usable), short_of)


def devices_held(node: Node, requests: Resources, copies: int) -> int:
    """The node's accelerators that so many pods hold, counted as `node_use` counts them."""
    held = held_accelerators(replace(node, running=plus({}, requests, copies))) if has_accelerators(requests) else {}
    return sum(running for _, _, running in held.values())


def summed_use(uses: Iterable[NodeUse]) -> AcceleratorUse:
    counts = [(a.total, a.in_use, a.free, a.unusable, a.offline) for a in (use.accelerators for use in uses)]
    return AcceleratorUse(*map(sum, zip(*counts, strict=True)))


def shortage(resources: Iterable[str]) -> str:
    return listed(["pod slots" if name == PODS else noun(name) for name in dict.fromkeys(resources)])


def unusable_findings(uses: Iterable[NodeUse]) -> list[Finding]:
    short = [use for use in uses if use.accelerators.unusable]
    if not short:
        return []
    count = summed_use(short).unusable
    message = (
        f"{counted(count, 'accelerator is', 'accelerators are')} free but unusable for want of "
        f"{shortage(name for use in short for name in use.short_of)}, on {named([use.node.name for use in short])}."
    )
    fix = "Have jobs there ask for no more than their accelerators' share, and move those that need none."
    return [warning("accelerators_unusable", message, fix)]


def use_bars(use: NodeUse) -> tuple[Bar, ...]:
    node, unusable, bars = use.node, use.accelerators.unusable, []
    for name, amounts in held_accelerators(node).items():
        stranded = min(unusable, max(0, amounts[0] - amounts[1] - amounts[2]))
        unusable -= stranded
        bars.append(_bar(name, *amounts, stranded=stranded))
    for name in (CPU, MEMORY, EFA):
        if allocatable := node.allocatable.get(name):
            system = max(0, node.capacity.get(name, 0) - allocatable)
            bars.append(_bar(name, allocatable, node.daemons.get(name, 0), node.running.get(name, 0), system=system))
    return tuple(bars)


def _bar(name: str, allocatable: int, daemons: int, running: int, stranded: int = 0, system: int = 0) -> Bar:
    daemons = min(daemons, allocatable)  # pods outlive a device that fails
    running = min(running, allocatable - daemons)
    free = allocatable - daemons - running - stranded
    return bar(name, system=system, daemons=daemons, running=running, stranded=stranded, free=free)


def held_accelerators(node: Node) -> dict[str, tuple[int, int, int]]:
    """Allocatable, and held by daemons and by other pods. Neuron's three names count the same hardware."""
    names = [name for name, value in node.allocatable.items() if value and name != EFA and is_device(name)]
    device = next((name for name in (NEURON, NEURON_DEVICE) if name in names), None)
    if device:
        names = [name for name in names if name == device or name not in (NEURON_DEVICE, NEURON_CORE)]

    def held(pods: Resources, name: str) -> int:
        if name != device:
            return pods.get(name, 0)
        cores_each = node.allocatable.get(NEURON_CORE, 0) // node.allocatable[name] or 1
        return pods.get(NEURON, 0) + pods.get(NEURON_DEVICE, 0) - (-pods.get(NEURON_CORE, 0) // cores_each)

    return {name: (node.allocatable[name], held(node.daemons, name), held(node.running, name)) for name in names}


def node_warnings(snapshot: Snapshot, types: Mapping[str, Hardware]) -> dict[str, list[Finding]]:
    """What is amiss with the nodes of each instance type."""
    found = {}
    for group in take_inventory(snapshot.nodes, types).groups:
        uses = (node_use(node, {}) for node in group.nodes if snapshot.use_known)
        found[group.instance_type] = [*problem_findings(list(group.problems)), *unusable_findings(uses)]
    return found
