"""What a container has beside its GPUs: memory, places to write, and time to start."""

from dataclasses import dataclass
from typing import Literal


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
class HostRoom:
    """In bytes."""

    memory: int | None = None  # its limit
    disk_limit: int | None = None  # of ephemeral storage
    disk_request: int = 0
    mounts: tuple[Mount, ...] = ()
    probe: Probe | None = None
    has_home: bool = False  # it runs in a user's home, on a shared file system, as a Slurm job does


UNSAID = HostRoom()


@dataclass(frozen=True, slots=True)
class NodeRoom:
    """What one kind of node that it may land on has for pods. None is not known."""

    memory: int | None = None
    disk: int | None = None
