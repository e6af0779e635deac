"""How a model is trained."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["full", "lora", "qlora"]
Precision = Literal["bf16", "mixed"]
Strategy = Literal["single", "ddp", "fsdp", "zero1", "zero2", "zero3"]
Offload = Literal["optimizer", "all"]
# Where it is not as transformers does by default: all of it onto each GPU, that only where it is not sharded, only each
# GPU's shard, or to the host with a copy for each rank, or for the first alone.
Loading = Literal["", "whole", "whole_unless_sharded", "sharded", "each_rank", "first_rank"]
Objective = Literal["sft", "dpo"]
# What keeps packed samples apart: a mask over a whole batch that is joined into one row, or one that comes with each.
Mask = Literal["", "joined", "given"]
# Where all-linear is not peft's own: the Linear modules' names, which peft may give to experts, or just those modules.
Targeting = Literal["", "names", "modules"]
ALL_LINEAR = "all-linear"
STRATEGY_NAMES: dict[Strategy, str] = {
    "single": "One GPU",
    "ddp": "DDP",
    "fsdp": "FSDP",
    "zero1": "ZeRO-1",
    "zero2": "ZeRO-2",
    "zero3": "ZeRO-3",
}
OFFLOADING: dict[Offload, tuple[Strategy, ...]] = {"optimizer": ("zero1", "zero2", "zero3"), "all": ("zero3", "fsdp")}


@dataclass(frozen=True, slots=True)
class Optimizer:
    """A form of AdamW, by transformers' name for it."""

    name: str
    package: str = "torch"
    moment_bytes: float | None = None  # of one number, with its share of the scales; None is its weight's own type
    copies_gradients: bool = False  # its step makes a tensor for each of theirs
    is_paged: bool = False  # the driver moves its state to the host when the GPU is full

    @property
    def is_narrow(self) -> bool:
        return self.moment_bytes is not None and self.moment_bytes < 2


_8_BITS = 1 + 4 / 256  # both packages keep a float32 scale for 256 numbers
ADAMW = Optimizer("adamw_torch_fused")
ADAMW_8BIT = Optimizer("adamw_bnb_8bit", "bitsandbytes", _8_BITS)
OPTIMIZERS = {
    each.name: each
    for each in (
        ADAMW,
        ADAMW_8BIT,
        Optimizer("adamw_torch", copies_gradients=True),
        Optimizer("paged_adamw_8bit", "bitsandbytes", _8_BITS, is_paged=True),
        Optimizer("paged_adamw_32bit", "bitsandbytes", 4, is_paged=True),
        Optimizer("adamw_torch_8bit", "torchao", _8_BITS),
        Optimizer("adamw_torch_4bit", "torchao", 1 / 2 + 4 / 128),
    )
} | {"adamw": ADAMW, "adamw_8bit": ADAMW_8BIT, "adamw_apex_fused": ADAMW}


@dataclass(frozen=True, slots=True)
class Packing:
    """How bitsandbytes holds QLoRA's frozen weights."""

    bits: int = 4
    is_nested: bool = True  # its scales are quantized too
    is_float: bool = True  # only weights that are stored as floats can be sharded
    adapter_bytes: int = 2  # TRL casts them to bfloat16; peft itself keeps float32
    expert_bytes: float | None = None  # where a trainer changes the experts, which bitsandbytes leaves alone


@dataclass(frozen=True, slots=True)
class Buckets:
    """DeepSpeed's buffers, in numbers. None is its "auto", which transformers takes from the hidden size."""

    reduce: int | None = None
    prefetch: int | None = None
    reuse: int = 10**9  # weights stay gathered if they are needed again within so many others
    sub_group: int = 10**9  # that ZeRO-3's optimizer updates at once
    overlaps: bool = False  # it reduces one bucket while it fills a second


@dataclass(frozen=True, slots=True)
class Training:
    method: Method = "full"
    precision: Precision = "bf16"
    strategy: Strategy = "single"
    gpus: int = 1
    micro_batch: int = 1
    sequence: int = 2048
    accumulation: int = 1
    checkpointing: bool = True
    lora_rank: int = 16
    lora_targets: tuple[str, ...] = (ALL_LINEAR,)
    offload: Offload | None = None
    optimizer: Optimizer = ADAMW
    fused_loss: bool = True
    objective: Objective = "sft"
    # Only a trainer's own config sets the rest.
    has_dropout: bool = False  # LoRA's
    targeting: Targeting = ""
    trained_ends: tuple[str, ...] = ()  # embed_tokens and lm_head, of which peft trains a copy
    packing: Packing = Packing()
    buckets: Buckets = Buckets()
    keeps_gathered: bool = False  # FSDP does not shard a layer again until its backward pass is done
    syncs_each_batch: bool = True  # transformers' Trainer does so only when told to
    shards_reference: bool = False  # FSDP gathers DPO's by layer; TRL wraps it whole
    narrows_dpo: bool = False  # under FSDP, its logits and its adapters are in 16 bits
    is_fsdp1: bool = False  # which is sized as FSDP2 is
    loading: Loading = ""
    has_float32_copies: bool = False  # it is loaded in 16 bits, and only what is trained is made float32
    has_float32_shards: bool = False  # of the frozen weights too, once they are sharded
    has_float32_ends: bool = False  # the embedding, the head and the norms, although the projections are not
    attention: str = ""  # the name of a flash attention, in place of SDPA
    mask: Mask = ""
    adds_image: bool = False  # a blank one to every batch of text, through a vision tower that is not checkpointed
    has_images: bool = False  # through Qwen3's vision tower, which is frozen and keeps nothing
    offloads_activations: bool = False  # which the host must hold; the GPU is sized without that saving
    saves_frozen: bool = False  # at its end it writes the whole model beside the adapters, unless that is sharded
    eval_batch: int = 0
    is_float16: bool = False

    @property
    def sequences(self) -> int:
        """Of one forward pass on one GPU. DPO passes each chosen answer and its rejected one together."""
        return self.micro_batch * (2 if self.objective == "dpo" else 1)

    @property
    def tokens(self) -> int:
        return self.sequences * self.sequence

    @property
    def row(self) -> int:
        """The tokens that attention takes as one sequence."""
        return self.tokens if self.mask == "joined" else self.sequence

    def is_masked(self, window: int) -> bool:
        """Whether SDPA gets a mask, under which it repeats grouped keys and works out every score."""
        return not self.attention and (bool(self.mask) or 0 < window <= self.sequence)

    @property
    def zero_stage(self) -> int:
        return int(self.strategy[-1]) if self.strategy.startswith("zero") else 0

    @property
    def is_sharded(self) -> bool:
        """Whether the weights are."""
        return self.strategy in ("fsdp", "zero3")

    @property
    def holds_whole_gradients(self) -> bool:
        """Whether FSDP leaves them unsharded until a step's last batch."""
        return self.strategy == "fsdp" and self.accumulation > 1 and not self.syncs_each_batch

    @property
    def loads_whole(self) -> bool:
        """Whether each GPU holds all of the model as it is loaded. transformers 5 quantizes it there."""
        is_direct = self.loading == "whole" or (self.loading == "whole_unless_sharded" and not self.is_sharded)
        return is_direct or (self.method == "qlora" and self.loading != "sharded")

    @property
    def casts_layers(self) -> bool:
        """FSDP and DeepSpeed compute with 16-bit layers. Otherwise autocast casts for each product."""
        return self.strategy not in ("single", "ddp")

    @property
    def trains_all(self) -> bool:
        return self.method == "full"

    @property
    def has_reference(self) -> bool:
        """A second model. With adapters, DPO's reference is the same one with them turned off."""
        return self.objective == "dpo" and self.trains_all

    @property
    def is_narrow_dpo(self) -> bool:
        return self.narrows_dpo and self.objective == "dpo" and self.strategy == "fsdp"

    @property
    def loaded_bytes(self) -> int:
        """Of a weight that is not quantized, as it is loaded."""
        return 4 if self.precision == "mixed" else 2

    @property
    def weight_bytes(self) -> int:
        """The same, as it is trained. DeepSpeed casts it, and keeps float32 with the optimizer."""
        return 2 if self.zero_stage else 4 if self.has_float32_shards and self.is_sharded else self.loaded_bytes

    @property
    def adapter_bytes(self) -> int:
        if self.zero_stage or self.is_narrow_dpo:
            return 2
        return self.packing.adapter_bytes if self.method == "qlora" else 4

    @property
    def stream_bytes(self) -> int:
        """Of a number passed from layer to layer."""
        has_copy = self.has_float32_copies and "embed_tokens" in self.trained_ends
        return 2 if self.casts_layers else 4 if self.has_float32_ends or has_copy else self.weight_bytes

    @property
    def casts_inputs(self) -> bool:
        """Whether each trained projection gets a 16-bit copy of its input."""
        return not self.casts_layers and (self.stream_bytes == 4 or (not self.trains_all and self.adapter_bytes == 4))
