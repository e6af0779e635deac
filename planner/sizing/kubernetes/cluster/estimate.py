"""The node that a pod is judged on: estimated from an instance type, or observed in a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from planner.sizing.findings import Finding, info
from planner.sizing.hardware import Hardware, is_hyperpod_name
from planner.sizing.kubernetes.cluster import kubelet
from planner.sizing.kubernetes.cluster.devices import advertised
from planner.sizing.kubernetes.cluster.kubelet import given_or
from planner.sizing.kubernetes.cluster.model import TYPE_LABELS, Node, NodeSetup
from planner.sizing.kubernetes.hyperpod.caps import caps
from planner.sizing.os_memory import FIXED_LOSS_MIB, best_os_memory_mib, loss_per_mille, os_memory_mib
from planner.sizing.picture import Step
from planner.sizing.quantities import GIB, MIB, MILLI, quantity
from planner.sizing.resources import CPU, HUGEPAGES, MEMORY, PODS, Resources, minus, plus
from planner.sizing.threads import threads_assumed, with_threads

KARPENTER_MEMORY_PER_MILLE = 925  # its default VM_MEMORY_OVERHEAD_PERCENT is 7.5
KARPENTER_ARM_MIB = 64  # that it takes off Graviton types first
_BASES = {"al2023": "the EKS AMI", "bottlerocket": "Bottlerocket", "auto_mode": "Auto Mode, by Bottlerocket's rules"}
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}


@dataclass(frozen=True, slots=True)
class Target:
    """A node with its room for jobs, and how far the real room may lie from that."""

    node: Node
    room: Resources  # what the verdict uses
    safe_room: Resources  # what a recommendation may use: less, where huge pages may be set aside
    best_room: Resources  # the most that the real node may have
    launched_room: Resources | None = None  # the real node's, where Karpenter's lower estimate decides
    steps: tuple[Step, ...] = ()
    findings: tuple[Finding, ...] = ()  # the assumptions
    whole: int = 0  # accelerators of an observed node's type, however it advertises them

    @property
    def margin_for(self) -> str:
        """What `safe_room` leaves room for."""
        return "huge pages" if self.node.source == "estimated" else "daemons"


@dataclass(frozen=True, slots=True)
class _Memory:
    """Bytes. Allocatable follows from the named overheads."""

    advertised: int
    os_loss: int
    reserved: int
    hugepages: int
    hyperpod_credit: int = 0  # what lifts the estimate to the CLI's cap, which is known to schedule
    karpenter_margin: int = 0

    @property
    def allocatable(self) -> int:
        taken = self.os_loss + self.reserved + kubelet.EVICTION_THRESHOLD + self.hugepages + self.karpenter_margin
        return max(0, self.advertised - taken + self.hyperpod_credit)


@lru_cache(maxsize=8192)
def estimate(
    hardware: Hardware, name: str, setup: NodeSetup, hugepages: bool = False, device: str | None = None
) -> Target:
    """A new node of a type. The result is shared: do not change its mappings.

    `name` is the label's value, with "ml." on HyperPod. `hugepages` counts those of a node set up for
    EFA. `device` is the accelerator resource that the pod asks for: see `devices.advertised`.
    """
    hyperpod = is_hyperpod_name(name)
    slots = kubelet.max_pods(hardware, setup, hyperpod)
    daemons = kubelet.daemons(setup, hardware.memory_mib * MIB, slots)
    possible_pages = given_or(setup.hugepages, kubelet.efa_hugepages(hardware))
    pages = possible_pages if hugepages or setup.hugepages is not None else 0
    floor = _hyperpod_floor(hardware, setup, daemons) if hyperpod else 0
    memory, with_pages = (_memory(hardware, setup, size, floor) for size in (pages, possible_pages))
    best_memory = _memory(hardware, setup, setup.hugepages or 0, floor).allocatable
    best_memory += (best_os_memory_mib(hardware) - os_memory_mib(hardware)) * MIB
    if setup.karpenter:
        taken = memory.reserved + kubelet.EVICTION_THRESHOLD + setup.overlay_hugepages
        counted_on = max(0, karpenter_capacity(hardware) - taken)
        memory = replace(memory, karpenter_margin=max(0, memory.allocatable - counted_on))
        best_memory = min(best_memory, counted_on)

    devices = {**advertised(hardware, device), **({HUGEPAGES: pages} if pages else {})}
    vcpus = with_threads(hardware, setup.threads_per_core).vcpus
    cpu = max(0, vcpus * MILLI - given_or(setup.reserved_cpu, kubelet.reserved_cpu(vcpus)))
    node = Node(
        name,
        name,
        allocatable={CPU: cpu, MEMORY: memory.allocatable, **devices, PODS: slots},
        capacity={CPU: vcpus * MILLI, MEMORY: memory.advertised, **devices, PODS: slots},
        labels=_labels(hardware, name),
        daemons=daemons,
        source="estimated",
    )
    room = node.room
    return Target(
        node,
        room,
        safe_room={**room, MEMORY: max(0, min(room[MEMORY], with_pages.allocatable - daemons[MEMORY]))},
        best_room=minus({**node.allocatable, MEMORY: best_memory}, _given_daemons(setup)),
        launched_room=plus(room, {MEMORY: memory.karpenter_margin}) if memory.karpenter_margin else None,
        steps=(*_memory_steps(hardware, setup, memory), *_room_steps(node, "after the kubelet's reserve")),
        findings=(_assumptions(node, pages, setup), *threads_assumed(hardware, name, setup.threads_per_core)),
    )


def observed(node: Node, hardware: Hardware | None) -> Target:
    """A cluster's own node, with nothing assumed."""
    source = f"as {node.name} reports it"
    steps = (Step("Allocatable memory", _mib(node.allocatable.get(MEMORY, 0)), source), *_room_steps(node, source))
    room = node.room
    return Target(node, room, room, room, steps=steps, whole=hardware.accelerator_count if hardware else 0)


def with_given_daemons(nodes: Sequence[Node], setup: NodeSetup) -> Sequence[Node]:
    """The user's figures for daemons replace those observed."""
    given = _given_daemons(setup)
    return [replace(node, daemons={**node.daemons, **given}) for node in nodes] if given else nodes


def cautious_room(node: Node, setup: NodeSetup) -> dict[str, int]:
    """The room of a node whose pods are not known, after the user's daemons or the usual ones."""
    memory = node.capacity.get(MEMORY) or node.allocatable.get(MEMORY, 0)
    return minus(node.allocatable, kubelet.daemons(setup, memory, node.allocatable.get(PODS, 0)))


def _given_daemons(setup: NodeSetup) -> dict[str, int]:
    given = {CPU: setup.daemon_cpu, MEMORY: setup.daemon_memory, PODS: setup.daemon_pods}
    return {name: value for name, value in given.items() if value is not None}


def _hyperpod_floor(hardware: Hardware, setup: NodeSetup, daemons: Resources) -> int:
    """The least allocatable memory of a HyperPod node, unless the user says what theirs holds back."""
    if (setup.reserved_memory, setup.hugepages, setup.daemon_memory, setup.max_pods) != (None,) * 4:
        return 0
    return caps(hardware)[1] * GIB + daemons[MEMORY]


def _memory(hardware: Hardware, setup: NodeSetup, hugepages: int, floor: int) -> _Memory:
    reserved = kubelet.reserved_memory(hardware, setup)
    loss = (hardware.memory_mib - os_memory_mib(hardware)) * MIB
    memory = _Memory(hardware.memory_mib * MIB, loss, given_or(setup.reserved_memory, reserved), hugepages)
    return replace(memory, hyperpod_credit=max(0, floor - memory.allocatable))


def karpenter_capacity(hardware: Hardware) -> int:
    """aws/karpenter-provider-aws, providers/instancetype/types.go: memory."""
    size = hardware.memory_mib - KARPENTER_ARM_MIB * (hardware.architecture == "arm64")
    return size * KARPENTER_MEMORY_PER_MILLE // 1000 * MIB


def _labels(hardware: Hardware, name: str) -> dict[str, str]:
    labels = dict.fromkeys(TYPE_LABELS, name)
    if hardware.architecture in ARCHITECTURES:
        labels["kubernetes.io/arch"] = ARCHITECTURES[hardware.architecture]
    return {**labels, "kubernetes.io/os": "linux"}


def _mib(size: int, sign: str = "") -> str:
    return f"{sign}{size // MIB:,} MiB"


def _memory_steps(hardware: Hardware, setup: NodeSetup, memory: _Memory) -> list[Step]:
    loss_rule = f"{FIXED_LOSS_MIB} MiB + {loss_per_mille(hardware) / 10}%, a cautious figure for {hardware.family}"
    reserve_rule = f"255 MiB + 11 MiB × {kubelet.reserved_pods(hardware, setup)} pods"
    changes = (
        ("Hypervisor and kernel", "− ", memory.os_loss, loss_rule),
        ("Kubelet reserve", "− ", memory.reserved, reserve_rule if setup.reserved_memory is None else "as given"),
        ("Eviction threshold", "− ", kubelet.EVICTION_THRESHOLD, "the kubelet's default"),
        ("Huge pages", "− ", memory.hugepages, "as given" if setup.hugepages else "220 MiB a vCPU on EFA nodes"),
        ("Known to schedule", "+ ", memory.hyperpod_credit, "HyperPod nodes hold the CLI's largest request"),
        ("Karpenter's margin", "− ", memory.karpenter_margin, "it counts 92.5% of advertised memory"),
    )
    return [
        Step("Advertised memory", _mib(memory.advertised), f"EC2's figure for {hardware.name}"),
        *(Step(label, _mib(size, sign), note) for label, sign, size, note in changes if size),
        Step("Allocatable memory", _mib(memory.allocatable)),
    ]


def _room_steps(node: Node, cpu_note: str) -> list[Step]:
    room = node.room
    return [
        Step("Daemons' memory", _mib(node.daemons.get(MEMORY, 0), "− ")),
        Step("Memory for jobs", _mib(room.get(MEMORY, 0))),
        Step("Allocatable CPU", f"{node.allocatable.get(CPU, 0):,}m", cpu_note),
        Step("Daemons' CPU", f"− {node.daemons.get(CPU, 0):,}m"),
        Step("CPU for jobs", f"{room.get(CPU, 0):,}m"),
        Step("Pod slots for jobs", str(room.get(PODS, 0)), f"{node.allocatable.get(PODS, 0)} less the daemons' pods"),
    ]


def _assumptions(node: Node, hugepages: int, setup: NodeSetup) -> Finding:
    pages = f", {quantity(MEMORY, hugepages)} of huge pages" if hugepages else ""
    is_hyperpod, daemons = is_hyperpod_name(node.name), node.daemons
    basis = "from EKS nodes, since HyperPod publishes no figures" if is_hyperpod else f"for {_BASES[setup.kind]}"
    message = (
        f"The node is estimated {basis}: {node.allocatable[PODS]} pod slots{pages}, and daemons of "
        f"{quantity(CPU, daemons[CPU])} CPU, {quantity(MEMORY, daemons[MEMORY])} and {daemons[PODS]} pods."
    )
    fix = "Name a saved cluster, or give the node's settings, to use your own figures."
    return info("node_estimated", message, fix)
