"""Nodes and pods, as far as the scheduler's filters look at them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from planner.sizing.resources import Resources, minus

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
TYPE_LABELS = (INSTANCE_TYPE_LABEL, "beta.kubernetes.io/instance-type")
HOSTNAME_LABEL = "kubernetes.io/hostname"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
APP_LABEL = "app"
CLIQUE_LABEL = "nvidia.com/gpu.clique"  # the same on nodes that NVLink joins
DEFAULT_NAMESPACE = "default"
ANY_ADDRESS = "0.0.0.0"

RuledOutReason = Literal[
    "cordoned",
    "not_ready",
    "taint",
    "selector",
    "too_small",
    "busy",
    "device_count",
    "affinity",
    "anti_affinity",
    "avoided",
    "spread",
    "port",
    "volume",
    "volume_in_use",
    "volume_attached",
    "claim",
    "claim_in_use",
    "by_claim",
]


class Cause(NamedTuple):
    """Why a filter keeps a pod off a node."""

    reason: RuledOutReason
    subject: str = ""


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


@dataclass(frozen=True, slots=True)
class Requirement:
    """One of a node selector term's matchExpressions, or matchFields when `is_field`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    is_field: bool = False


Selector = tuple[Requirement, ...]  # a label selector: every requirement must hold
Terms = tuple[Selector, ...]  # of a node selector: any one must match


@dataclass(frozen=True, slots=True)
class PodTerm:
    """Some pods, and the node label whose values are the domains in which they count as near."""

    topology_key: str
    selector: Selector | None  # None selects no pod
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None  # adds the namespaces that it selects


@dataclass(frozen=True, slots=True)
class Spread:
    """A topology spread constraint with DoNotSchedule."""

    term: PodTerm
    max_skew: int
    min_domains: int = 1
    honors_selectors: bool = True  # nodeAffinityPolicy
    honors_taints: bool = False  # nodeTaintsPolicy


@dataclass(frozen=True, slots=True)
class HostPort:
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS


@dataclass(frozen=True, slots=True)
class Reach:
    """The nodes from which a volume, or a device that is already allocated, can be used."""

    subject: str  # the claim's name
    terms: Terms  # with none, no node will do
    of_device: bool = False


FROM_POOL = Reach("", ())  # stands for any of Mounting.pool


@dataclass(frozen=True, slots=True)
class ClaimUse:
    """One of a pod's resource claims. A template's has a name only once the pod exists."""

    name: str = ""
    template: str = ""


@dataclass(frozen=True, slots=True)
class Mounting:
    """What follows from a pod's claims, once admission has looked them up."""

    reach: tuple[Reach, ...] = ()
    one_node: tuple[str, ...] = ()  # the claims whose volume attaches to one node at a time
    one_pod: tuple[str, ...] = ()  # ReadWriteOncePod
    each: tuple[tuple[Reach, ...], ...] | None = None  # where copies differ: one entry for each
    pool: tuple[Reach, ...] = ()  # free volumes, each for one copy
    in_order: bool = False  # no copy starts before those ahead of it

    @property
    def minds_neighbours(self) -> bool:
        return bool(self.one_node or self.one_pod) or self.each is not None


@dataclass(frozen=True, slots=True)
class Pod:
    requests: Resources  # of the whole pod, as the scheduler sums them; without its own pod slot
    node_selector: Mapping[str, str] = field(default_factory=dict)
    affinity: tuple[tuple[Requirement, ...], ...] | None = None  # required terms: any one must match
    tolerations: tuple[Toleration, ...] = ()
    namespace: str = DEFAULT_NAMESPACE
    labels: Mapping[str, str] = field(default_factory=dict)
    pod_affinity: tuple[PodTerm, ...] = ()  # the required terms, like the next
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    priority: int | None = None  # None where it is not known
    preempts: bool = False
    volumes: tuple[str, ...] = ()  # the names of its PersistentVolumeClaims
    claims: tuple[ClaimUse, ...] = ()
    mounting: Mounting | None = None

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        return (*self.pod_affinity, *self.anti_affinity, *(each.term for each in self.spread))

    @property
    def minds_neighbours(self) -> bool:
        return self.has_neighbour_rules or bool(self.mounting and self.mounting.minds_neighbours)

    @property
    def has_neighbour_rules(self) -> bool:
        return bool(self.pod_affinity or self.anti_affinity or self.spread or self.host_ports)

    def with_terms(self, changed: Callable[[PodTerm], PodTerm]) -> "Pod":
        seeks, avoids = tuple(map(changed, self.pod_affinity)), tuple(map(changed, self.anti_affinity))
        spread = tuple(replace(each, term=changed(each.term)) for each in self.spread)
        return replace(self, pod_affinity=seeks, anti_affinity=avoids, spread=spread)


GpusBy = Literal["plugin", "claim", "either"]  # how a pod asks for a node's GPUs


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    instance_type: str  # as labelled, so with "ml." on HyperPod; empty when unknown
    allocatable: Resources
    capacity: Resources = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    cordoned: bool = False
    daemons: Resources = field(default_factory=dict)  # requests of DaemonSet and static pods, and their slots
    running: Resources = field(default_factory=dict)  # the same for all other pods
    source: Literal["observed", "estimated"] = "observed"
    gpus_by: GpusBy = "plugin"

    @property
    def room(self) -> dict[str, int]:
        """What jobs can have once the running ones end."""
        return minus(self.allocatable, self.daemons)

    @property
    def free(self) -> dict[str, int]:
        """What jobs can have now."""
        return minus(self.room, self.running)


NodeKind = Literal["al2023", "bottlerocket", "auto_mode"]


@dataclass(frozen=True, slots=True)
class NodeSetup:
    """What a user knows of their nodes. None leaves a figure to the estimate."""

    karpenter: bool = False
    max_pods: int | None = None
    reserved_cpu: int | None = None
    reserved_memory: int | None = None
    hugepages: int | None = None
    daemon_cpu: int | None = None
    daemon_memory: int | None = None
    daemon_pods: int | None = None
    threads_per_core: int | None = None
    kind: NodeKind = "al2023"
    overlay_hugepages: int = 0  # those that Karpenter has been told of
