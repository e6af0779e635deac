"""The nodes that could be added for a workload."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding
from planner.sizing.gates import Gate
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.estimate import Target
from planner.sizing.kubernetes.cluster.model import Node, Requirement
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.resources import Resources

_IN_ITS_FAVOUR = ("labels_assumed", "storage_assumed", "hugepages_assumed")


@dataclass(frozen=True, slots=True)
class NodeTemplate:
    """An estimate, a peer of a current node, or what a NodePool launches."""

    target: Target
    hardware: Hardware
    granted: frozenset[str] = frozenset()  # resources that it is assumed to have enough of
    zones: int = 0  # how many offer the type; 0 when that is not known
    peers: tuple[Mapping[str, str], ...] = ()  # the labels of the cluster's nodes of its type
    karpenter: bool = False
    pool: str = ""
    counts_for: Resources = field(default_factory=dict)  # against that pool's limits

    @classmethod
    def of(cls, target: Target, hardware: Hardware, catalogue: Catalogue, karpenter: bool) -> "NodeTemplate":
        granted = frozenset(target.room.keys() - target.node.allocatable.keys())
        return cls(target, hardware, granted, len(catalogue.zones.get(hardware.name, ())), karpenter=karpenter)


@dataclass(frozen=True, slots=True)
class Need:
    """The pods of one workload that current nodes do not hold."""

    count: int
    nearest: Node | None = None  # the current node that came nearest
    kept: Collection[int] = ()  # those that take its other pods
    most: int | None = None  # on one node, by its own rules
    beside: str = ""  # the type of the new nodes of its job's workers


@dataclass(frozen=True, slots=True)
class KarpenterChoice:
    """What Karpenter does about a need."""

    gate: Gate
    pool: str = ""
    types: tuple[str, ...] = ()  # that it may launch, cheapest for the job first
    markets: tuple[str, ...] = ()
    headroom: Resources = field(default_factory=dict)  # what is left of the pool's limits


@dataclass(frozen=True, slots=True)
class NodeOffer:
    """With no template, the findings say why."""

    template: NodeTemplate | None = None
    findings: tuple[Finding, ...] = ()
    barred: bool = False  # something other than its size keeps the pod off such a node
    decided: bool = True  # False where the pod asks for a device that only the real node can vouch for
    launch: KarpenterChoice | None = None
    needs: tuple[Requirement, ...] = ()  # that the pool puts on its nodes' zones

    def refused(self, launch: KarpenterChoice) -> "NodeOffer":
        """The node is only shown, so nothing is assumed in the pod's favour."""
        kept = (each for each in self.findings if self.template and each.code not in _IN_ITS_FAVOUR)
        return replace(self, launch=launch, findings=tuple(kept))


Supply = Callable[[Workload, Need], NodeOffer]
