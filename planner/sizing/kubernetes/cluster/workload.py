"""One role of one object in a manifest: a pod template and how many pods it makes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from planner.sizing.findings import Finding
from planner.sizing.kubernetes.cluster.lifecycle import (
    NO_LIFECYCLE,
    NO_OWN_PODS,
    NOTHING_CLAIMED,
    Claimed,
    Lifecycle,
    OwnPods,
)
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.pod_resources import PodResources
from planner.sizing.llm.room import UNSAID, HostRoom
from planner.sizing.resources import Resources, is_accelerator

if TYPE_CHECKING:
    from planner.sizing.llm.programs import Program


@dataclass(frozen=True, slots=True)
class SharedMemory:
    """What the container with the accelerators has at /dev/shm."""

    backing: str  # "default", "memory", "disk" or "host"
    size: int | None = None  # the volume's sizeLimit, in bytes
    memory_limit: int | None = None  # of that container, or else of the pod
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Processes:
    """How many workers a launcher starts in each pod."""

    count: int
    setting: str  # the field or flag that says so
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Doubt:
    """Something that Nodefit does not model, and the verdicts that it can change.

    "room" can take room away, "cluster" only on a cluster's own nodes, and "waiting" only from a pod that waits.
    The next can help one that fails: "count" if some of its pods fit, "devices" if it lacks only accelerators,
    "servers" if only running servers keep it out, and "pool" if a new node would take it.
    """

    what: str
    effect: str
    line: int | None = None
    changes: Literal["room", "cluster", "waiting", "count", "devices", "servers", "pool", "nothing"] = "room"


@dataclass(frozen=True, slots=True)
class AdmissionFacts:
    """What quotas and queues read of a workload, beside its pod."""

    queue: str = ""  # Kueue's LocalQueue
    queue_line: int | None = None
    priority: str = ""  # Kueue's WorkloadPriorityClass
    priority_class: str = ""
    has_deadline: bool = False
    crosses_namespaces: bool = False  # in its pod affinity
    topology: str = ""  # "required", "preferred" or "unconstrained", where it asks Kueue for one
    may_shrink: bool = False  # Kueue may admit it with fewer pods


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """The defaults are those of a plan's job, which no file describes."""

    kind: str = ""
    name: str = ""
    role: str = ""
    line: int = 0
    job: int = 0  # the same for roles that run together
    replicas: int
    peers: int = 1  # pods with accelerators that exchange data as one job; 1 for independent pods
    lasting: bool = False  # runs until someone deletes it, so nothing can wait for it to end
    resources: PodResources
    pod: Pod
    selector_line: int | None = None
    shared_memory: SharedMemory = SharedMemory("memory")
    processes: Processes | None = None
    findings: tuple[Finding, ...] = ()  # from reading it; an error is a refusal by the API server
    complete: bool = True  # False while a value that the verdict needs is missing or unreadable
    doubts: tuple[Doubt, ...] = ()
    namespace_assumed: bool = False
    admission: AdmissionFacts = AdmissionFacts()
    suspended_at: int | None = None
    updates_by_surge: bool = False  # a rolling update must start a new pod before an old one stops
    helper: bool = False  # a launcher or head, for which any node will do
    refused_by_policy: bool = False  # a quota or LimitRange has the API server refuse its pods
    programs: tuple["Program", ...] = ()  # that the container with the accelerators starts
    host: HostRoom = UNSAID  # of that container, where it starts a model server
    counted_devices: Processes | None = None  # the most that its own settings count on; 0 where that is not known
    lifecycle: Lifecycle = NO_LIFECYCLE
    own: OwnPods = NO_OWN_PODS  # as admission finds them, like the next
    claimed: Claimed = NOTHING_CLAIMED
    claims_devices: bool = False  # through resource claims
    elsewhere: bool = False  # a helper that selects other nodes than its job's

    def is_in(self, namespace: str) -> bool:
        """An object that names no namespace is taken to be applied beside it."""
        return namespace in ("", self.pod.namespace)

    @property
    def is_planned(self) -> bool:
        return not self.line

    @property
    def title(self) -> str:
        name = f"{self.kind} {self.name}".strip()
        return f"{name} ({self.role})" if self.role else name

    @property
    def device_line(self) -> int | None:
        return self.resources.line_of(next(iter(accelerators(self.pod.requests)), ""))

    @property
    def checked_replicas(self) -> int:
        """A role that is scaled to zero is checked for its first pod."""
        return max(1, self.replicas)


def accelerators(requests: Resources) -> dict[str, int]:
    return {name: value for name, value in requests.items() if value > 0 and is_accelerator(name)}
