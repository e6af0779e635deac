"""What a container has beside its GPUs: memory, places to write, and time to start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from planner.sizing.llm.gpus import gibibytes


@dataclass(frozen=True, slots=True)
class Mount:
    path: str
    name: str  # of its volume
    backing: Literal["disk", "memory", "claim", "other"]  # "disk" is the node's own, as an emptyDir has it
    size: int | None = None  # bytes; None where nothing is known to bound it
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Probe:
    """The one that restarts a container which has not begun to answer."""

    name: str
    seconds: int
    line: int | None = None


@dataclass(frozen=True, slots=True)
class NodeRoom:
    """What one kind of node that it may land on has for pods. None is not known."""

    memory: int | None = None
    disk: int | None = None


@dataclass(frozen=True, slots=True)
class HostRoom:
    """In bytes."""

    memory: int | None = None  # its limit
    disk_limit: int | None = None  # of ephemeral storage
    disk_request: int = 0
    mounts: tuple[Mount, ...] = ()
    probe: Probe | None = None
    has_home: bool = False  # it runs in a user's home, on a shared file system, as a Slurm job does

    def memory_on(self, nodes: Sequence[NodeRoom]) -> tuple[int, str]:
        """The most that it may use, and that in words. 0 where it is not known."""
        of_node = max((each.memory or 0 for each in nodes), default=0)
        if not (limit := min(filter(None, (self.memory, of_node)), default=0)):
            return 0, "How much memory it has is not known."
        return limit, f"{'it' if limit == self.memory else 'its node'} has {gibibytes(limit)}"


UNSAID = HostRoom()
