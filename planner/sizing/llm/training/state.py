"""What one rank keeps of a model from step to step: its weights, their gradients and the optimizer's state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

from planner.sizing.llm.architecture import Architecture, Layer
from planner.sizing.llm.quantization import NF4
from planner.sizing.llm.training.activations import adapted, adapters, is_projection
from planner.sizing.llm.training.setup import Training

_LEAST_NARROWED = 4096  # numbers; both packages keep a smaller tensor's moments whole
_NF4_SCALE = 4 / 64  # a float32 for 64 weights, unless the scales are quantized too


@dataclass(frozen=True, slots=True)
class Held:
    """A tensor, with the bytes of one of its numbers."""

    shape: tuple[int, ...]
    size: float
    is_trained: bool = False
    scales: float = 0  # more, where it is quantized. They are never sharded
    is_packed: bool = False
    is_embedding: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    """A layer, or the model's ends, in bytes on one rank."""

    stored: float
    gradients: float
    optimizer: float
    whole: float  # its weights before they are sharded
    scales: float  # of those, what is never sharded
    trained: int  # numbers, on all ranks together
    gathered: float  # FSDP's whole 16-bit copy
    whole_gradients: float  # FSDP's, until they are reduced
    reduced: float  # the buffer from which they are
    cast: float  # autocast's 16-bit copies
    unpacked: float  # its largest quantized matrix, in 16 bits
    largest: float  # of its tensors, as it is gathered
    largest_trained: int  # numbers


@dataclass(frozen=True)
class State:
    """In bytes, wherever they are kept: offloading moves them, and changes no size."""

    architecture: Architecture
    training: Training

    @cached_property
    def blocks(self) -> dict[Layer, Block]:
        return {layer: self._block(list(self._of_layer(layer))) for layer in self.architecture.kinds}

    @cached_property
    def ends(self) -> Block:
        return self._block(list(self._of_ends()))

    def total(self, name: str) -> float:
        """Of one of a block's figures, over the whole model."""
        kinds = self.architecture.kinds.items()
        return float(
            getattr(self.ends, name) + sum(getattr(self.blocks[layer], name) * count for layer, count in kinds)
        )

    @cached_property
    def weights(self) -> float:
        training = self.training
        stays_narrow = training.has_float32_copies and not training.casts_layers
        return self.total("stored") * (1 + training.has_reference * (2 / training.weight_bytes if stays_narrow else 1))

    @cached_property
    def gradients(self) -> float:
        """As the optimizer is handed them."""
        return self.total("gradients") / (self.training.gpus if self.training.zero_stage in (1, 2) else 1)

    @cached_property
    def optimizer(self) -> float:
        """DeepSpeed adds float32 weights, and replaces an optimizer that it offloads with its own."""
        training = self.training
        if not training.zero_stage:
            return self.total("optimizer")
        moment = 4 if training.offload else training.optimizer.moment_bytes or 4
        return self.gradients / 2 * (4 + 2 * moment)

    @property
    def _end_bytes(self) -> int:
        training = self.training
        return 4 if training.has_float32_ends and not training.casts_layers else training.weight_bytes

    def _of_layer(self, layer: Layer) -> Iterator[Held]:
        training, packing = self.training, self.training.packing
        for each in layer.tensors:
            if training.method != "qlora" or not is_projection(each):
                size: float = self._end_bytes if each.name == "norm" else training.weight_bytes
                yield Held(each.shape, size, training.trains_all)
            elif each.part == "experts":  # bitsandbytes replaces Linear modules, and these are one plain tensor
                size = packing.expert_bytes or training.weight_bytes
                yield Held(each.shape, size, is_packed=size < 2)
            elif packing.bits == 8:
                yield Held(each.shape, 1, scales=4 / each.shape[1], is_packed=True)
            else:
                scales = NF4.bytes_each - 1 / 2 if packing.is_nested else _NF4_SCALE
                yield Held(each.shape, 1 / 2, scales=scales, is_packed=True)
        for shape in adapters(adapted(self.architecture, layer, training), training.lora_rank):
            yield Held(shape, training.adapter_bytes, True)

    def _of_ends(self) -> Iterator[Held]:
        architecture, training = self.architecture, self.training
        size = self._end_bytes
        for each in architecture.ends:
            yield Held(each.shape, size, training.trains_all, is_embedding=each.name == "embed_tokens")
        yield Held((architecture.encoder,), training.weight_bytes, training.trains_all)
        is_upcast = training.strategy == "fsdp" or (training.has_float32_copies and not training.zero_stage)
        for name in () if training.trains_all else training.trained_ends:
            yield Held(
                (architecture.vocabulary, architecture.hidden),
                4 if is_upcast else size,
                True,
                is_embedding=name == "embed_tokens",
            )

    def _block(self, tensors: list[Held]) -> Block:
        training = self.training
        stored = gradients = optimizer = gathered = whole_gradients = cast = 0.0
        for each in tensors:
            count, shards = prod(each.shape), self._shards(each)
            if training.strategy == "fsdp" and not each.is_packed:  # it pads the first dimension
                share = -(-each.shape[0] // shards) * prod(each.shape[1:])
            else:
                share = -(-count // shards)
            stored += share * each.size + count * each.scales
            gathered += share * shards * min(2, each.size) if shards > 1 or not each.is_packed else 0
            cast += 2 * count if each.size == 4 and len(each.shape) > 1 else 0
            if each.is_trained:
                gradients += share * each.size
                whole_gradients += 2 * share * shards
                optimizer += 2 * share * self._moment_bytes(each, share)
        is_fsdp = training.strategy == "fsdp"
        trained = [prod(each.shape) for each in tensors if each.is_trained]
        return Block(
            stored,
            gradients,
            optimizer,
            sum(prod(each.shape) * (each.size + each.scales) for each in tensors),
            sum(prod(each.shape) * each.scales for each in tensors),
            sum(trained),
            gathered if training.is_sharded else 0,
            whole_gradients * is_fsdp,
            whole_gradients * is_fsdp * (2 if training.precision == "mixed" else 1),
            0 if training.casts_layers else cast,
            2 * max((prod(each.shape) for each in tensors if each.is_packed), default=0),
            max(prod(each.shape) * each.size for each in tensors),
            max(trained, default=0),
        )

    def _shards(self, tensor: Held) -> int:
        training, packing = self.training, self.training.packing
        is_shardable = not tensor.is_packed or (packing.is_float and packing.bits == 4)
        return training.gpus if training.is_sharded and is_shardable else 1

    def _moment_bytes(self, tensor: Held, count: int) -> float:
        """transformers tells bitsandbytes to keep an embedding's moments in float32."""
        optimizer = self.training.optimizer
        if optimizer.package == "bitsandbytes" and (tensor.is_embedding or count < _LEAST_NARROWED):
            return 4
        return optimizer.moment_bytes if optimizer.moment_bytes and count >= _LEAST_NARROWED else tensor.size
