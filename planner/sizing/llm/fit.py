"""Whether a GPU holds its part of a model."""

from dataclasses import dataclass

from planner.sizing.findings import Finding, has_error
from planner.sizing.gates import GateState
from planner.sizing.llm.memory import Memory
from planner.sizing.llm.serving.memory import GpuBudget


@dataclass(frozen=True, slots=True)
class Fit:
    memory: Memory
    problems: tuple[Finding, ...] = ()  # an error is certain; a warning is within our error
    budget: GpuBudget | None = None  # of a server

    @property
    def state(self) -> GateState:
        return "fails" if has_error(self.problems) else "unknown" if self.problems else "passes"
