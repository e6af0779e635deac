"""What a user asks of a plan, and what a policy makes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from planner.sizing.findings import Finding
from planner.sizing.llm.programs import Program
from planner.sizing.picture import Step
from planner.sizing.quantities import MIB
from planner.sizing.resources import CPU, MEMORY, Resources

if TYPE_CHECKING:
    from planner.sizing.llm.hosting import Hosting

EFA_HUGEPAGES = 5120 * MIB  # what the EKS guide's EFA example asks for
LAUNCHER_REQUESTS = {CPU: 100, MEMORY: 128 * MIB}  # mpirun and its ssh clients
SUBMITTER_REQUESTS = {CPU: 500, MEMORY: 200 * MIB}  # KubeRay's default, in common/job.go
_HELPERS = {"MPIJob": LAUNCHER_REQUESTS, "RayJob": SUBMITTER_REQUESTS}
KINDS = {
    kind.lower(): kind
    for kind in (
        *("Pod", "Job", "Deployment", "PyTorchJob", "TrainJob", "MPIJob"),
        *("RayJob", "LeaderWorkerSet", "HyperPodPyTorchJob"),
    )
}


def plain_kind(replicas: int, queue: str | None) -> str:
    """Every Kueue manages Jobs, but not every one plain pods."""
    return "Job" if replicas > 1 or queue else "Pod"


@dataclass(frozen=True, slots=True)
class AskedJob:
    """One replica's needs, in devices, millicores and bytes. None leaves a figure to the policy."""

    accelerators: int | None = None
    neuron_cores: int | None = None
    mig_profile: str | None = None  # such as "mig-1g.5gb"
    mig_count: int = 1
    cpu: int | None = None
    cpu_limit: int | None = None
    memory: int | None = None
    memory_limit: int | None = None
    efa: int | None = None
    efa_limit: int | None = None
    replicas: int = 1
    kind: str = ""  # of the manifest to submit; empty for a plan that only sizes
    is_kind_given: bool = False  # and not only implied by a command
    name: str = ""
    takes_hugepages: bool = False  # along with EFA, where the node has them
    programs: tuple[Program, ...] = ()  # that its command starts
    hosting: "Hosting | None" = None  # where one of those is a model server, or a trainer whose weights the plan holds

    @property
    def is_joined(self) -> bool:
        """Whether its pods are known to work together."""
        return self.kind not in ("", "Deployment")

    @property
    def helper(self) -> Resources:
        """The requests of the one further pod that its kind starts."""
        return _HELPERS.get(self.kind, {})

    @property
    def efa_given(self) -> int | None:
        return self.efa_limit if self.efa is None else self.efa


@dataclass(frozen=True, slots=True)
class Sized:
    """A container's resources, with the policy's reasons."""

    requests: Resources
    limits: Resources
    findings: tuple[Finding, ...] = ()
    steps: Callable[[], tuple[Step, ...]] = tuple  # only the plan that is shown needs them
