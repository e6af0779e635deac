"""What pods claim beside a node's own resources: volumes, and devices that a DRA driver publishes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from planner.sizing.kubernetes.cluster.model import Selector, Terms
from planner.sizing.kubernetes.cluster.policy import Policy

GPU_DRIVER = "gpu.nvidia.com"  # NVIDIA/k8s-dra-driver-gpu names its class of whole GPUs after the driver
CLAIMED_GPUS = "GPUs by claim"  # a column of the ledger. No resource's name has a space
DeviceId = tuple[str, str, str]  # driver, pool and name


@dataclass(frozen=True, kw_only=True)
class VolumeClaim(Policy):
    storage_class: str | None = None  # None takes the default one, and "" takes none
    modes: tuple[str, ...] = ()
    size: int = 0  # bytes
    is_block: bool = False
    volume: str = ""
    selector: Selector | None = None
    unusable: str = ""  # why no pod can mount it


@dataclass(frozen=True, kw_only=True)
class Volume(Policy):
    storage_class: str = ""
    modes: tuple[str, ...] = ()
    size: int = 0  # bytes
    is_block: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    reach: Terms | None = None  # the nodes that can mount it; None for all
    claim: str = ""  # NAMESPACE/NAME, of the one that it is bound to or kept for
    is_released: bool = False  # it binds to no claim any more
    driver: str = ""


@dataclass(frozen=True, kw_only=True)
class StorageClass(Policy):
    provisioner: str = ""
    waits_for_pod: bool = False  # WaitForFirstConsumer
    reach: Terms | None = None  # allowedTopologies
    default_since: str | None = None  # when it was created, if it is marked as the default


@dataclass(frozen=True, kw_only=True)
class DeviceClass(Policy):
    selectors: tuple[str, ...] = ()  # in CEL
    extended_resource: str = ""  # the name under which pods may also ask for its devices


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    attributes: Mapping[str, bool | int | str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    capacity: Mapping[str, str] = field(default_factory=dict)  # quantities
    unfollowed: str = ""  # a field that bears on its allocation and that Nodefit does not model


@dataclass(frozen=True, kw_only=True)
class DeviceSlice(Policy):
    driver: str
    pool: str
    generation: int = 0
    slices: int = 1  # in that generation of the pool
    node: str = ""  # empty where several nodes reach its devices
    devices: tuple[Device, ...] = ()


@dataclass(frozen=True, slots=True)
class DeviceChoice:
    """A request, or one of its `firstAvailable`."""

    name: str  # REQUEST, or REQUEST/SUBREQUEST
    device_class: str
    count: int | None = 1  # None for All
    selectors: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DeviceMatch:
    attribute: str
    requests: tuple[str, ...] = ()  # none for all


@dataclass(frozen=True, kw_only=True)
class DeviceClaim(Policy):
    """A ResourceClaim, or the template of one."""

    requests: tuple[tuple[DeviceChoice, ...], ...] = ()
    matches: tuple[DeviceMatch, ...] = ()
    unfollowed: str = ""
    allocated: tuple[DeviceId, ...] | None = None
    reach: Terms | None = None  # of what is allocated
