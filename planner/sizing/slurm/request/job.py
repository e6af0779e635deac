"""A Slurm job: what it asks for, and what becomes of it. Memory is in MiB."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from typing import Literal, get_args

from planner.sizing.findings import Finding
from planner.sizing.gates import GateName
from planner.sizing.slurm.cluster.model import NodeGroup, Partition
from planner.sizing.wording import listed

# The releases that the rules are measured on. They sort as text. ParallelCluster 3.16 ships 25.11.
Release = Literal["22.05", "24.11", "26.05"]
RELEASES: tuple[Release, ...] = get_args(Release)
Options = dict[str, str | None]  # sbatch options to set, by long name: "" is a flag, None removes one
MAX_JOB_NODES = 10_000  # an answer lists every node


@dataclass(frozen=True)
class Job:
    """sbatch's options. 0 means not given, except for memory, where it means all of it."""

    min_nodes: int = 0
    max_nodes: int = 0
    tasks: int = 0
    tasks_per_node: int = 0
    tasks_per_gpu: int = 0
    tasks_per_core: int = 0
    tasks_per_socket: int = 0
    sockets_per_node: int = 0
    cores_per_socket: int = 0
    threads_per_core: int = 0
    cpus_per_task: int = 0
    cpus_per_gpu: int = 0
    min_cpus: int = 0  # of each node
    gpus: int = 0
    gpus_per_node: int = 0
    gres_gpus: int = 0  # --gres=gpu:N, which is per node too
    gpus_per_task: int = 0
    gpus_per_socket: int = 0
    gpu_type: str = ""
    other_gres: str = ""
    memory: int | None = None
    memory_per_cpu: int | None = None
    memory_per_gpu: int | None = None
    exclusive: bool = False
    both_sharing_options: bool = False  # --exclusive and --oversubscribe
    constraint: str = ""
    partitions: tuple[str, ...] = ()
    minutes: int = 0
    least_minutes: int = 0  # --time-min
    array_size: int = 0
    array_last: int = 0  # the highest index
    newer_options: tuple[tuple[str, Release], ...] = ()  # each with the first measured release that has it
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # of each option in a script
    account: str = ""
    qos: str = ""
    reservation: str = ""
    nodelist: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    segment: int = 0
    switches: int = 0
    array_throttle: int = 0  # the number after %
    oversubscribe: bool = False
    shuns_others: bool = False  # --exclusive=user or mcs
    delay: str = ""  # squeue's word for a job with --hold, --dependency or --begin
    is_queued: bool = False  # sbatch has taken it already
    unfollowed: tuple[Finding, ...] = ()  # options that are not followed, and that could only narrow its choice

    @property
    def wants_gpus(self) -> bool:
        counts = (self.gpus, self.gpus_per_node, self.gres_gpus, self.gpus_per_task, self.gpus_per_socket)
        return any(counts) or bool(self.tasks_per_gpu)

    @property
    def names_memory(self) -> bool:
        """Its own --mem or --mem-per-cpu beats a partition's default."""
        return self.memory is not None or self.memory_per_cpu is not None

    @property
    def cpus_of_task_gpus(self) -> int:
        """--cpus-per-gpu sets a task's CPUs, unless the task's GPUs have a type."""
        return 0 if self.gpu_type else self.cpus_per_gpu * self.gpus_per_task

    def line(self, *options: str) -> int | None:
        """The line of the first of these options that the script has."""
        return next((self.lines[name] for name in options if name in self.lines), None)


GPU_OPTIONS = ("gpus-per-node", "gres", "gpus", "gpus-per-task", "ntasks-per-gpu")
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
CPU_OPTIONS = ("cpus-per-task", "cpus-per-gpu", "mincpus", "ntasks-per-node", "ntasks")


@dataclass(frozen=True, slots=True)
class Held:
    """What a job holds on one node. Memory is 0 where Slurm does not schedule it."""

    node: NodeGroup
    cpus: int
    memory: int
    gpus: int
    charged_cpus: int = field(default=0, compare=False)  # against limits: under CR_CPU, only those asked for


Shares = tuple[tuple[Held, int], ...]  # each with its number of nodes


def each_node(shares: Shares) -> tuple[Held, ...]:
    return tuple(chain.from_iterable((held,) * count for held, count in shares))


@dataclass(frozen=True)
class Outcome:
    """On one set of nodes. `findings` say why the job does not start, or why there is no verdict."""

    starts: bool | None
    held: tuple[Held, ...] = ()
    partition: Partition | None = None
    findings: tuple[Finding, ...] = ()
    wanted: Held | None = None  # of a job that is too big: what it needs of the node that comes closest
    shared_nodes: int = 0  # of its nodes, those on which other jobs run
    leaves: int = 0  # switches or blocks that it spans

    @cached_property
    def shares(self) -> Shares:
        """`held`, with alike nodes counted together."""
        runs = [list(run) for _, run in groupby(self.held, key=id)]
        return tuple((run[0], len(run)) for run in runs)


class Stop(Exception):
    """Ends the working out of one job: with an error it does not start, otherwise there is no verdict."""

    def __init__(self, *findings: Finding, wanted: Held | None = None, gate: GateName = "accepted") -> None:
        self.findings, self.wanted, self.gate = findings, wanted, gate  # the gate is that of a refusal


def memory_text(mib: int) -> str:
    """A size as sbatch takes it."""
    return f"{mib // 1024}G" if mib and mib % 1024 == 0 else f"{mib}M" if mib else "0"


def time_text(minutes: int) -> str:
    """A time limit as sbatch takes it."""
    days, rest = divmod(minutes, 24 * 60)
    return f"{days}-" * bool(days) + f"{rest // 60:02}:{rest % 60:02}:00"


def option_text(options: Options) -> str:
    kept = " ".join(f"--{name}={value}".rstrip("=") for name, value in options.items() if value is not None)
    dropped = [f"--{name}" for name, value in options.items() if value is None]
    lead = f"{kept}, without" if kept else "no"
    return f"{lead} {listed(dropped, 'or')}" if dropped else kept
