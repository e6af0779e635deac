"""A launcher or model server that a job starts, with the options that it is given."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from planner.sizing.llm.training.job import TrainerJob

ProgramName = Literal["torchrun", "accelerate", "DeepSpeed", "python", "vLLM", "SGLang"]
# In a batch script: its own shell, once; srun, for each of the job's tasks; or empty, where that is not known.
Starter = Literal["", "shell", "srun"]
# What it may share with another program that loads a model and runs at the same time.
Shared = Literal["", "host", "gpus"]
NPROC = "nproc-per-node"
_MAX_DIGITS = 7


@dataclass(frozen=True, slots=True)
class ProgramOption:
    flag: str  # as it was written: --nproc_per_node, -tp or PET_NPROC_PER_NODE
    value: str | None  # empty for a switch; None where it hangs on something that the file does not say
    is_default: bool = False  # from ${NAME:-default}, so the environment may say otherwise


@dataclass(frozen=True, slots=True)
class Program:
    """`options` go by vLLM's and torchrun's long names, with hyphens, such as tensor-parallel-size."""

    name: ProgramName
    options: Mapping[str, ProgramOption] = field(default_factory=dict, hash=False)
    line: int | None = None
    always_runs: bool = True  # False in a branch, a loop or a function
    is_whole: bool = True  # False where a variable that is not known, or a config file, may hold more options
    release: str = ""  # from its image's tag
    environment: Mapping[str, str | None] = field(default_factory=dict, hash=False)  # only those that a server reads
    unread: tuple[str, ...] = ()  # flags that are not understood
    refused: tuple[str, ...] = ()  # flags that its release lacks, each with when it came or went
    may_have_ray: bool = False  # something before it may have started a Ray cluster
    is_joined: bool = False  # a plan or an operator adds whatever joins its nodes
    is_wrapped: bool = False  # Dynamo or KServe starts it, and has the port
    stands_in: bool = False  # the job's leader starts it, and is told what would fit
    starter: Starter = ""
    visible: ProgramOption | None = None  # how many of a node's GPUs a mask leaves it
    # Which they are; empty where it may take any. None for a Slurm step, which waits for what no other step has.
    devices: frozenset[int] | None = frozenset()
    shares: Shared = ""
    trainer: "TrainerJob | None" = None  # what a launcher starts, where that is known

    @property
    def is_server(self) -> bool:
        return self.name in ("vLLM", "SGLang")

    @property
    def loads_model(self) -> bool:
        return self.is_server or self.trainer is not None

    def text(self, name: str) -> str | None:
        """Empty where it is not given; None where its value is not known."""
        return self.options[name].value if name in self.options else ""

    def count(self, name: str) -> int | None:
        """1 where it is not given; None where it is no plain number."""
        value = self.options[name].value if name in self.options else "1"
        return int(value) if value and value.isascii() and value.isdecimal() and len(value) <= _MAX_DIGITS else None

    @property
    def sizing(self) -> list[ProgramOption]:
        """The given options that say how many processes it starts."""
        return [self.options[name] for name in self._sizes() if name in self.options]

    @property
    def processes(self) -> int | None:
        """Each takes one accelerator. accelerate's and a server's are on all of their nodes; the others' are on one."""
        total = 1
        for name in self._sizes():
            if (count := self.count(name)) is None:
                return None
            total *= count
        return total

    @property
    def counts_all_nodes(self) -> bool:
        return self.is_server or self.name == "accelerate"

    @property
    def per_node(self) -> int | None:
        """A launcher's processes on each node. None where it does not say."""
        if not self.sizing or not self.processes:
            return None
        if not self.counts_all_nodes:
            return self.processes
        return self.processes // self.nodes or None if self.nodes and "nnodes" in self.options else None

    @property
    def nodes(self) -> int | None:
        return self.count("nnodes")

    @property
    def asks_for_ray(self) -> bool:
        return "ray" in (self.text("distributed-executor-backend"), self.text("data-parallel-backend"))

    def _sizes(self) -> tuple[str, ...]:
        if not self.is_server:
            return ("num-processes" if self.name == "accelerate" else NPROC,)
        split = ("tensor-parallel-size", "pipeline-parallel-size", "prefill-context-parallel-size")
        if self.name == "SGLang":  # with this option, its data-parallel ranks are the tensor-parallel ones
            return split if "enable-dp-attention" in self.options else (*split, "data-parallel-size")
        if "data-parallel-size-local" in self.options:
            return (*split, "data-parallel-size-local")
        return split if "data-parallel-rank" in self.options else (*split, "data-parallel-size")


def json_in(text: str) -> dict[str, Any]:
    """An option's value as a JSON object. Empty where it is none."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
