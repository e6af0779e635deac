"""What one GPU holds, part by part."""

from collections.abc import Mapping
from dataclasses import dataclass

from planner.sizing.quantities import MIB

PART_NAMES = {
    "weights": "Weights",
    "gradients": "Gradients",
    "optimizer": "Optimizer",
    "activations": "Activations",
    "logits": "Logits",
    "gathered_layers": "Gathered layers",
    "cast_weights": "Cast weights",
    "kv_cache": "KV cache in use",
    "allocator_slack": "Allocator's slack",
    "cuda_graphs": "CUDA graphs",
    "cuda_context": "CUDA context",
    "nccl": "NCCL's buffers",
    "held_back": "Held back by vLLM",
}


@dataclass(frozen=True, slots=True)
class Memory:
    """In bytes, rounded up to whole MiB."""

    tensors: Mapping[str, int]  # alive at the peak
    beside: Mapping[str, int]
    phase: str = ""  # in which the peak is

    @classmethod
    def of(cls, tensors: Mapping[str, float], beside: Mapping[str, float], phase: str = "") -> "Memory":
        rounded = (
            {name: int(-(-size // MIB)) * MIB for name, size in each.items() if size > 0} for each in (tensors, beside)
        )
        return cls(next(rounded), next(rounded), phase)

    @property
    def parts(self) -> dict[str, int]:
        return {**self.tensors, **self.beside}

    @property
    def peak(self) -> int:
        return sum(self.tensors.values())

    @property
    def needed(self) -> int:
        return self.peak + sum(self.beside.values())
