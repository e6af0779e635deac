"""How a model is trained."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["full", "lora", "qlora"]
Precision = Literal["bf16", "mixed"]
Strategy = Literal["single", "ddp", "fsdp"]
ALL_LINEAR = "all-linear"


@dataclass(frozen=True, slots=True)
class Training:
    method: Method = "full"
    precision: Precision = "bf16"
    strategy: Strategy = "single"
    gpus: int = 1
    micro_batch: int = 1
    sequence: int = 2048
    accumulation: int = 1
    checkpointing: bool = False
    lora_rank: int = 16
    lora_targets: tuple[str, ...] = (ALL_LINEAR,)

    @property
    def tokens(self) -> int:
        """Of one forward pass on one GPU."""
        return self.micro_batch * self.sequence

    @property
    def is_sharded(self) -> bool:
        return self.strategy == "fsdp"

    @property
    def trains_all(self) -> bool:
        return self.method == "full"

    @property
    def weight_bytes(self) -> int:
        """Of a stored weight that is not quantized. peft prepares QLoRA's as float32, except for FSDP."""
        return 4 if (not self.is_sharded if self.method == "qlora" else self.precision == "mixed") else 2

    @property
    def stream_bytes(self) -> int:
        """Of a number passed from layer to layer. FSDP casts whole layers; otherwise autocast casts each product."""
        return 2 if self.is_sharded else self.weight_bytes
