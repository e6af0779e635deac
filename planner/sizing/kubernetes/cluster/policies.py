"""The objects that govern workloads: quotas, Kueue's queues and Karpenter's pools. A cluster may have more."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from planner.sizing.kubernetes.claims.published import Published
from planner.sizing.kubernetes.cluster.claims import (
    DeviceClaim,
    DeviceClass,
    DeviceSlice,
    StorageClass,
    Volume,
    VolumeClaim,
)
from planner.sizing.kubernetes.cluster.model import NodeKind, Pod, Requirement, Selector, Taint, Toleration
from planner.sizing.kubernetes.cluster.pod_resources import Thousandths
from planner.sizing.kubernetes.cluster.policy import Policy as Policy
from planner.sizing.resources import Resources

if TYPE_CHECKING:
    from planner.sizing.kubernetes.kueue.cohorts import Cohorts

ByFlavor = Mapping[str, Resources]


@dataclass(frozen=True, kw_only=True)
class Unread(Policy):
    """One that Nodefit cannot read, or does not model."""

    kind: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class ResourceQuota(Policy):
    hard: Thousandths
    used: Thousandths | None = None
    scopes: Selector = ()  # each key is a scope's name


@dataclass(frozen=True, kw_only=True)
class Bounds:
    of: str  # "Container" or "Pod"
    least: Thousandths = field(default_factory=dict)
    most: Thousandths = field(default_factory=dict)
    ratio: Thousandths = field(default_factory=dict)  # of limit to request
    default_limits: Thousandths = field(default_factory=dict)
    default_requests: Thousandths = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class LimitRange(Policy):
    bounds: tuple[Bounds, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Priority(Policy):
    value: int
    of_pods: bool = False  # a PriorityClass, not Kueue's WorkloadPriorityClass
    is_default: bool = False
    preempts: bool | None = True  # None where its preemptionPolicy was not kept


@dataclass(frozen=True, kw_only=True)
class DisruptionBudget(Policy):
    selector: Selector | None = None
    allowed: int = 0  # evictions, as its status has it


@dataclass(frozen=True, kw_only=True)
class Flavor(Policy):
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    has_topology: bool = False


@dataclass(frozen=True, kw_only=True)
class Share:
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


@dataclass(frozen=True, kw_only=True)
class ResourceGroup:
    resources: tuple[str, ...]
    flavors: Mapping[str, Mapping[str, Share]]  # in the order that they are tried, then by resource


@dataclass(frozen=True, kw_only=True)
class Cohort(Policy):
    parent: str = ""
    groups: tuple[ResourceGroup, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ClusterQueue(Cohort):
    namespaces: Selector | None = None  # None matches no namespace
    is_strict: bool = False  # StrictFIFO
    is_stopped: bool = False
    inactive: str = ""  # why, as its status has it
    preempts_own: str = "Never"
    reclaims: str = "Never"
    preempts_to_borrow: bool = False
    borrowing_threshold: int | None = None  # the highest priority that it preempts in order to borrow
    stops_at_borrowing: bool = True  # in its search of flavors, like the next
    stops_at_preempting: bool = False
    prefers_preempting: bool = False  # to borrowing
    shares_fairly: bool = False
    checks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the flavors of each; none for all
    used: ByFlavor | None = None
    pending: int = 0


@dataclass(frozen=True, kw_only=True)
class LocalQueue(Policy):
    cluster_queue: str
    is_stopped: bool = False

    @property
    def reference(self) -> str:
        return f"{self.namespace}/{self.name}".lstrip("/")


@dataclass(frozen=True, kw_only=True)
class PodSet:
    pod: Pod
    count: int
    wants_topology: bool = False


@dataclass(frozen=True, kw_only=True)
class QueuedJob(Policy):
    """One of Kueue's Workloads that has not ended."""

    queue: str = ""
    priority: int = 0
    since: str = ""  # when it got its quota, or else when it was created
    admitted_to: str = ""  # the ClusterQueue; empty while it is pending
    used: ByFlavor = field(default_factory=dict)
    is_evicted: bool = False
    pod_sets: tuple[PodSet, ...] = ()  # only while it is pending


@dataclass(frozen=True, kw_only=True)
class Kubelet:
    max_pods: int | None = None
    pods_per_core: int = 0
    kube_reserved: Resources = field(default_factory=dict)
    system_reserved: Resources = field(default_factory=dict)
    eviction_memory: int | None = None
    eviction_memory_per_mille: int | None = None


@dataclass(frozen=True, kw_only=True)
class NodeClass(Policy):
    kind: NodeKind = "al2023"
    disk: int | None = None  # bytes; None for the default
    uses_instance_store: bool = False
    efa_interfaces: int | None = None  # where it lists its interfaces
    has_reservations: bool = False
    kubelet: Kubelet = Kubelet()


@dataclass(frozen=True, kw_only=True)
class NodePool(Policy):
    node_class: str = ""
    is_auto_mode: bool = False
    requirements: Selector = ()
    least_values: Mapping[str, int] = field(default_factory=dict)  # minValues, by key
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    limits: Resources = field(default_factory=dict)
    used: Resources | None = None
    weight: int = 0
    unusable: str = ""  # why it launches nothing on demand
    kubelet: Kubelet | None = None  # v1beta1 has it here, not in the node class


@dataclass(frozen=True, kw_only=True)
class NodeOverlay(Policy):
    requirements: tuple[Requirement, ...] = ()
    capacity: Resources = field(default_factory=dict)
    weight: int = 0


# Fields of Policies that grow with the cluster. A pod looks its own up, and meets no others.
_LOOKED_UP = ("volume_claims", "volumes", "slices", "device_claims", "claim_templates", "budgets")
_P = TypeVar("_P", bound=Policy)


@dataclass(frozen=True)
class Policies:
    quotas: tuple[ResourceQuota, ...] = ()
    limit_ranges: tuple[LimitRange, ...] = ()
    priorities: tuple[Priority, ...] = ()
    flavors: tuple[Flavor, ...] = ()
    cohorts: tuple[Cohort, ...] = ()
    cluster_queues: tuple[ClusterQueue, ...] = ()
    local_queues: tuple[LocalQueue, ...] = ()
    queued_jobs: tuple[QueuedJob, ...] = ()
    pools: tuple[NodePool, ...] = ()
    node_classes: tuple[NodeClass, ...] = ()
    overlays: tuple[NodeOverlay, ...] = ()
    unread: tuple[Unread, ...] = ()
    volume_claims: tuple[VolumeClaim, ...] = ()
    volumes: tuple[Volume, ...] = ()
    storage_classes: tuple[StorageClass, ...] = ()
    budgets: tuple[DisruptionBudget, ...] = ()
    device_classes: tuple[DeviceClass, ...] = ()
    slices: tuple[DeviceSlice, ...] = ()
    device_claims: tuple[DeviceClaim, ...] = ()
    claim_templates: tuple[DeviceClaim, ...] = ()

    @cached_property
    def count(self) -> int:
        return sum(len(getattr(self, each.name)) for each in fields(self))

    @cached_property
    def kueue(self) -> "Cohorts":
        """Kept, since a saved cluster is asked often."""
        from planner.sizing.kubernetes.kueue.cohorts import Cohorts

        return Cohorts(self)

    @property
    def governing(self) -> int:
        """Those that each workload is compared with."""
        return self.count - sum(len(getattr(self, name)) for name in _LOOKED_UP)

    @cached_property
    def published(self) -> Published:
        return Published(self.slices)

    @cached_property
    def _by_name(self) -> dict[int, dict[tuple[str, str], Any]]:
        return {}

    def named(self, among: tuple[_P, ...], name: str, namespace: str = "") -> _P | None:
        """`among` is one of its fields. An object that names no namespace is taken to be applied in this one."""
        if id(among) not in self._by_name:
            self._by_name[id(among)] = {(each.namespace, each.name): each for each in among}
        found = self._by_name[id(among)]
        return found.get((namespace, name)) or found.get(("", name))

    def unread_of(self, *kinds: str) -> list[Unread]:
        return [each for each in self.unread if each.kind in kinds]

    def applied_over(self, cluster: "Policies") -> "Policies":
        """As after `kubectl apply`: an object replaces the cluster's of the same name, whose use stays."""
        if not self.count or not cluster.count:
            return self if self.count else cluster
        names = (each.name for each in fields(self) if each.name != "queued_jobs")  # those keep no names
        merged: dict[str, Any] = {name: _applied(getattr(self, name), getattr(cluster, name)) for name in names}
        applied = Policies(**merged, queued_jobs=cluster.queued_jobs or self.queued_jobs)
        if cluster.slices and not self.slices:
            vars(applied)["published"] = cluster.published  # which a saved cluster has worked out already
        return applied


def _applied(own: tuple[_P, ...], cluster: tuple[_P, ...]) -> tuple[_P, ...]:
    if not own:
        return cluster

    def key(each: Policy) -> tuple[object, ...]:
        is_auto = isinstance(each, NodeClass) and each.kind == "auto_mode"
        other = each.kind if isinstance(each, Unread) else isinstance(each, Priority) and each.of_pods
        return each.namespace, each.name, is_auto, other

    merged = {key(each): each for each in cluster}
    for each in own:
        before = merged.get(key(each))
        if before and isinstance(before, VolumeClaim | Volume | DeviceClaim) and _is_bound(before):
            continue  # applying it again leaves it as it is
        kept: dict[str, Any] = {"listed": True} if before else {}
        if before and getattr(each, "used", {}) is None:
            kept["used"] = getattr(before, "used", None)
        merged[key(each)] = replace(each, **kept)
    return tuple(merged.values())


def _is_bound(found: VolumeClaim | Volume | DeviceClaim) -> bool:
    return not isinstance(found, DeviceClaim) or found.allocated is not None


NO_POLICIES = Policies()
