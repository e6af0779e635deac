"""What a user asks of a plan, and what a policy makes of it."""

from dataclasses import dataclass

from planner.sizing.findings import Finding
from planner.sizing.picture import Step
from planner.sizing.resources import Resources


@dataclass(frozen=True, slots=True)
class Job:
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

    @property
    def efa_given(self) -> int | None:
        return self.efa_limit if self.efa is None else self.efa


@dataclass(frozen=True, slots=True)
class Sized:
    """A container's resources, with the policy's reasons."""

    requests: Resources
    limits: Resources
    findings: tuple[Finding, ...] = ()
    steps: tuple[Step, ...] = ()
