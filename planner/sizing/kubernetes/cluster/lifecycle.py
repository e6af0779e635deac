"""What a manifest says of a workload's life on a cluster: whose pods are its own, and how they change and grow."""

import hashlib
from dataclasses import dataclass

from planner.sizing.kubernetes.cluster.claims import VolumeClaim
from planner.sizing.kubernetes.cluster.model import Selector
from planner.sizing.kubernetes.cluster.snapshot import PodGroup

_DIGEST_LENGTH = 12  # hex digits; only the workloads of one namespace must differ


def controller_id(kind: str, name: str) -> str:
    """Ties pods to the object that a user applied, so that a saved cluster need not keep its name."""
    return hashlib.sha256(f"{kind}/{name}".encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]


@dataclass(frozen=True, slots=True)
class Rolling:
    """A rolling update's bounds: pods, or a percentage of the replicas. apps/v1 rounds them as here."""

    surge: tuple[int, bool] = (25, True)
    unavailable: tuple[int, bool] = (25, True)

    def may_stop(self, replicas: int) -> int:
        """The old pods that may stop before a new one runs."""
        (amount, is_share), has_surge = self.unavailable, self.surge[0] > 0
        return max(amount * replicas // 100 if is_share else amount, 0 if has_surge else 1)


@dataclass(frozen=True, slots=True)
class Scaling:
    kind: str  # of the autoscaler
    most: int
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Stuck:
    """What the cluster itself reports of a pod, or of a job that Kueue holds."""

    phase: str
    reason: str = ""  # in Kubernetes' own word, such as Unschedulable or OOMKilled
    message: str = ""
    container: str = ""
    node: str = ""
    nominated: str = ""  # the node on which it has evicted pods
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Lifecycle:
    selector: Selector | None = None  # of its own pods, where their controller does not tell
    rolling: Rolling | None = None
    scaling: Scaling | None = None
    status: Stuck | None = None
    own_claims: tuple[VolumeClaim, ...] = ()  # one of each is made for each pod. A StatefulSet's have a name
    first_ordinal: int = 0
    starts_in_order: bool = False
    volume_line: int | None = None
    claim_line: int | None = None
    priority_line: int | None = None
    queue_refusal: tuple[str, str] | None = None  # the fault that Kueue's webhook finds in it, and the fix
    needs_ready_nodes: bool = False  # Kueue has given it a flavor with a topology


@dataclass(frozen=True, slots=True)
class OwnPods:
    """Those of a workload that already run."""

    groups: tuple[PodGroup, ...] = ()
    count: int = 0
    kept: int = 0  # that stay as they are, so that only the rest are admitted and placed
    change: str = ""  # how the manifest's pod differs from them, so that they are all replaced
    lacks_quota: bool = False  # for the extra pod of a rolling update
    updated: int = 0  # where they are replaced, those that are as the manifest has them already
    quota_room: tuple[tuple[int, int, int], ...] = ()  # of each quota's key: its room, an old pod's use and a new one's

    @property
    def leaving(self) -> tuple[PodGroup, ...]:
        return self.groups if self.change else ()


@dataclass(frozen=True, slots=True)
class Claimed:
    """What a pod's resource claims come to."""

    column: str = ""  # of the ledger, with the copies that each node has the devices for
    gpus: int = 0  # which its requests show as nvidia.com/gpu
    is_plain: bool = True  # see DeviceRoom


NO_LIFECYCLE, NO_OWN_PODS, NOTHING_CLAIMED = Lifecycle(), OwnPods(), Claimed()
