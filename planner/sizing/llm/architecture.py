"""A language model as the tensors that it holds, layer by layer."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Literal

Part = Literal["attention", "recurrent", "mlp", "shared", "experts", "other"]
Split = Literal["even", "kv_heads", "whole"]  # how tensor parallelism divides a tensor


class NotUnderstood(Exception):
    """A model that Nodefit has no rules for. The message says what about it, as the end of a sentence."""


@dataclass(frozen=True, slots=True)
class Tensor:
    """A matrix is (outputs, inputs), and the experts' is (experts, outputs, inputs). Norms and biases are "other"."""

    name: str
    shape: tuple[int, ...]
    part: Part = "other"
    split: Split = "whole"

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, slots=True)
class Attention:
    heads: int
    kv_heads: int
    key_size: int  # of one head
    value_size: int
    window: int = 0  # tokens that it looks back; 0 is all of them
    normed: bool = False  # its queries and keys pass a norm
    latent: int = 0  # numbers that latent attention caches for a token, in place of keys and values
    index_size: int = 0  # of the key by which sparse attention picks tokens
    is_gated: bool = False  # its output is multiplied by a sigmoid


@dataclass(frozen=True, slots=True)
class Recurrence:
    """Linear attention or Mamba: one state for each request, whatever its length. In numbers."""

    convolution: int
    state: int
    state_is_float32: bool
    channels: int = 0  # these four are of linear attention alone
    heads: int = 0
    key_size: int = 0
    value_size: int = 0


@dataclass(frozen=True, slots=True)
class Experts:
    count: int
    active: int  # for each token
    width: int


@dataclass(frozen=True, eq=False)
class Layer:
    """Alike layers are one object."""

    tensors: tuple[Tensor, ...]
    attention: Attention | None = None
    recurrence: Recurrence | None = None
    width: int = 0  # of its dense or shared MLP
    experts: Experts | None = None
    norms: int = 2

    @cached_property
    def parameters(self) -> int:
        return sum(each.size for each in self.tensors)

    @cached_property
    def active_parameters(self) -> int:
        routed = sum(each.size for each in self.tensors if each.part == "experts")
        return self.parameters - routed + (routed * self.experts.active // self.experts.count if self.experts else 0)


@dataclass(frozen=True)
class Quantization:
    name: str  # fp8, int8, int4, mxfp4 or nvfp4
    bytes_each: float  # of a weight, with its share of the scales
    block: int = 0  # a shard of a matrix must be a multiple of this
    kept: Mapping[Part, float] = field(default_factory=dict, hash=False)  # the share of each part left unquantized
    caches_fp8: bool = False


@dataclass(frozen=True, slots=True)
class Habits:
    """What a family's code in transformers does, where that changes the tensors that a training step keeps."""

    float32_norms: bool = False  # a norm applies its weight before it casts back
    eager_attention: bool = False  # it has no SDPA, so it keeps every attention weight
    all_experts_run: bool = False  # every token passes every expert
    adapts_experts: bool = False  # peft's all-linear puts adapters on its experts too
    capped_logits: bool = False
    trips_trl: bool = False  # its chunked and auxiliary losses fail on it, and so does an adapter on the router


@dataclass(frozen=True, slots=True)
class Image:
    """What a vision tower makes of one."""

    tokens: int  # in the text
    patches: int
    hidden: int
    width: int
    depth: int


@dataclass(frozen=True, eq=False)
class Architecture:
    family: str  # its model_type
    hidden: int
    vocabulary: int
    layers: tuple[Layer, ...]
    ends: tuple[Tensor, ...]  # the embedding, the last norm and, unless it is tied, the head
    tied: bool
    longest: int  # tokens, as vLLM derives them
    usual_length: int  # what vLLM takes when it is given none
    dtype: str = "bfloat16"
    encoder: int = 0  # parameters of its vision tower
    image: Image | None = None  # where the tower scales every image to one large size
    quantization: Quantization | None = None
    habits: Habits = Habits()
    stored_ratio: float = 1.0  # of a checkpoint's real bytes to those that its config implies

    @cached_property
    def kinds(self) -> Mapping[Layer, int]:
        return Counter(self.layers)

    @cached_property
    def parameters(self) -> int:
        layers = sum(layer.parameters * count for layer, count in self.kinds.items())
        return layers + sum(each.size for each in self.ends) + self.encoder

    @cached_property
    def attentions(self) -> tuple[Attention, ...]:
        return tuple(layer.attention for layer in self.kinds if layer.attention)

    @property
    def has_experts(self) -> bool:
        return any(layer.experts for layer in self.kinds)

    @property
    def has_recurrence(self) -> bool:
        return any(layer.recurrence for layer in self.kinds)
