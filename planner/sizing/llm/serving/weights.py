"""The weights that vLLM loads on one GPU."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from planner.sizing.llm.architecture import Architecture, Layer, NotUnderstood, Quantization, Tensor
from planner.sizing.llm.quantization import FP8

VOCABULARY_PADDING = 64
_MOST_OFF, _MOST_OFF_QUANTIZED = 1.1, 2  # a config that is further from its files has been misread
_LATENT_ROTARY = 64  # qk_rope_head_dim, in every model with latent attention
_MXFP4_WIDTH, _MXFP4_HIDDEN = 128, 256  # its kernels pad the experts' sides to multiples of these


@dataclass(frozen=True, eq=False)
class Stage:
    """One GPU's part of a pipeline."""

    layers: Mapping[Layer, int]
    weights: int  # bytes
    is_last: bool


def padded(size: int, step: int) -> int:
    return -(-size // step) * step


@lru_cache(256)
def stages(
    architecture: Architecture,
    tensor_parallel: int,
    count: int,
    dtype_bytes: int,
    quantization: Quantization | None,
    data_parallel: int = 1,
) -> tuple[Stage, ...]:
    """The layers that do not divide go to the stages before the last. vLLM's get_pp_indices."""
    each, left = divmod(len(architecture.layers), count)
    table = padded(architecture.vocabulary, VOCABULARY_PADDING) * architecture.hidden // tensor_parallel * dtype_bytes
    rotary = _rotary_table(architecture)
    ways = {True: tensor_parallel * data_parallel, False: tensor_parallel}
    size = {
        layer: sum(
            shard_bytes(each, layer, ways[each.part == "experts"], dtype_bytes, quantization) for each in layer.tensors
        )
        for layer in architecture.kinds
    }
    found, start = [], 0
    for index in range(count):
        end, is_last = start + each + (count - 1 - left <= index < count - 1), index == count - 1
        layers = Counter(architecture.layers[start:end])
        tables = 1 if architecture.tied and count == 1 else (index == 0) + is_last
        stored = sum(size[layer] * number for layer, number in layers.items()) + tables * table
        stored += architecture.encoder * dtype_bytes
        found.append(Stage(layers, int(stored * architecture.stored_ratio) + rotary * dtype_bytes, is_last))
        start = end
    return tuple(found)


def _rotary_table(architecture: Architecture) -> int:
    """It has a row for every position. Gemma 3 has a second, eight times as long."""
    sizes = {_LATENT_ROTARY if each.latent else each.key_size for each in architecture.attentions}
    return sum(sizes) * architecture.longest * (9 if architecture.family == "gemma3" else 1)


def as_stored(architecture: Architecture, loaded_bytes: int, has_fp8: bool) -> Architecture:
    """Weighed by its checkpoint's real tensors, which show what a config leaves unsaid about quantization."""
    if has_fp8 and not architecture.quantization:
        architecture = replace(architecture, quantization=FP8)
    ratio = loaded_bytes / _described_bytes(architecture)
    most = _MOST_OFF_QUANTIZED if architecture.quantization else _MOST_OFF
    if not 1 / most <= ratio <= most:
        raise NotUnderstood(f"its files hold {ratio:.2f} times what its config describes")
    return replace(architecture, stored_ratio=ratio)


@lru_cache(256)
def checkpoint_bytes(architecture: Architecture) -> int:
    """What its files take on a disk."""
    is_wide = architecture.dtype == "float32" and not architecture.quantization
    return int(_described_bytes(architecture) * architecture.stored_ratio * (2 if is_wide else 1))


def _described_bytes(architecture: Architecture) -> float:
    """What its config says that its files hold, with every unquantized number in 16 bits."""
    quantization = architecture.quantization
    layers = (
        count * tensor.size * _bytes_each(tensor, 2, quantization)
        for layer, count in architecture.kinds.items()
        for tensor in layer.tensors
    )
    return sum(layers) + 2 * (sum(each.size for each in architecture.ends) + architecture.encoder)


def _bytes_each(tensor: Tensor, dtype_bytes: int, quantization: Quantization | None) -> float:
    if quantization is None or tensor.part == "other":
        return dtype_bytes
    kept = quantization.kept.get(tensor.part, 0)
    return kept * dtype_bytes + (1 - kept) * quantization.bytes_each


def shard_bytes(
    tensor: Tensor, layer: Layer, parallel: int, dtype_bytes: int, quantization: Quantization | None
) -> float:
    ways = {"even": parallel, "whole": 1, "kv_heads": min(parallel, layer.attention.kv_heads if layer.attention else 1)}
    size = tensor.size / ways[tensor.split]
    if quantization and quantization.name == "mxfp4" and tensor.part == "experts" and layer.experts:
        width = max(1, layer.experts.width // parallel)
        hidden = tensor.shape[1] if tensor.name == "down_proj" else tensor.shape[2]
        size *= padded(width, _MXFP4_WIDTH) / width * padded(hidden, _MXFP4_HIDDEN) / hidden
    return size * _bytes_each(tensor, dtype_bytes, quantization)
