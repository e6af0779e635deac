"""What is to be done with a model, while the GPUs that it is spread over may still be open."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from planner.sizing.findings import Finding
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.serving.traffic import Load
from planner.sizing.llm.wiring import Wiring

Fields = dict[str, str | int | bool | None]  # of the question


@dataclass(frozen=True, slots=True)
class TaskChange:
    label: str  # such as "gradient checkpointing"
    fields: Fields
    task: "Task"


class Task(Protocol):
    """A setup is a Training or a Serving: the task on a given number of GPUs."""

    @property
    def carries_traffic(self) -> bool:
        """Whether every split within a node is weighed by its `load`, and not just the fewest GPUs and the node."""

    @property
    def least_bytes(self) -> int:
        """That its GPUs together must have, however it is split. It spares sizing those that plainly do not."""

    def setups(self, node_gpus: int, may_span: bool) -> Iterator[Any]:
        """Fewest GPUs first."""

    def fit(self, setup: Any, gpu: Gpu) -> Fit: ...

    def unpinned(self) -> "Task": ...

    def pins(self, setup: Any) -> Mapping[str, str | int]:
        """The fields that ask for just this setup."""

    def changes(self, setup: Any, fit: Fit) -> Iterator[TaskChange]:
        """Ways to need less than a setup that does not fit, those that cost the least first."""

    def host_bytes(self, setup: Any, ranks: int) -> int:
        """Of a node's memory, where that may rule a setup out."""

    def speed(self, setup: Any, gpu: Gpu, wiring: Wiring) -> float | None:
        """Tokens a second, where it can be estimated."""

    def load(self, setup: Any, gpu: Gpu, fit: Fit, wiring: Wiring) -> Load | None: ...

    def notes(self, setup: Any, gpu: Gpu, fit: Fit) -> Iterator[Finding]: ...


def powers_of_two(most: int) -> list[int]:
    return [1 << power for power in range(most.bit_length())]
