"""One role of one object in a manifest: a pod template and how many pods it makes."""

from dataclasses import dataclass

from planner.sizing.findings import Finding
from planner.sizing.kubernetes.model import Pod
from planner.sizing.kubernetes.pod_resources import PodResources
from planner.sizing.resources import Resources, is_accelerator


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
class Workload:
    kind: str
    name: str
    role: str
    line: int
    job: int  # the same for roles that run together
    replicas: int
    peers: int  # pods with accelerators that exchange data as one job; 1 for independent pods
    lasting: bool  # runs until someone deletes it, so nothing can wait for it to end
    resources: PodResources
    pod: Pod
    selector_line: int | None
    shared_memory: SharedMemory
    processes: Processes | None
    findings: tuple[Finding, ...]  # from reading it; an error is a refusal by the API server
    complete: bool  # False while a value that the verdict needs is missing or unreadable

    @property
    def title(self) -> str:
        name = f"{self.kind} {self.name}".strip()
        return f"{name} ({self.role})" if self.role else name

    @property
    def checked_replicas(self) -> int:
        """A role that is scaled to zero is checked for its first pod."""
        return max(1, self.replicas)


def accelerators(requests: Resources) -> dict[str, int]:
    return {name: value for name, value in requests.items() if value > 0 and is_accelerator(name)}
