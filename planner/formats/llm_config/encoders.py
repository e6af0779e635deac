"""The parameters of a multimodal model's vision tower, with what projects it into the language model."""

from collections.abc import Callable

from planner.formats.llm_config.values import ModelConfig
from planner.sizing.llm.architecture import Image

_GEMMA3_TOKENS = 256 + 4  # with the marks and the line breaks around them


def _linear(inputs: int, outputs: int) -> int:
    return (inputs + 1) * outputs


def _block(hidden: int, width: int) -> int:
    """An ordinary vision transformer's: biased attention and MLP, and two layer norms."""
    return 4 * _linear(hidden, hidden) + _linear(hidden, width) + _linear(width, hidden) + 4 * hidden


def _sizes(vision: ModelConfig) -> tuple[int, int, int, int]:
    """Hidden size, MLP width, layers, and the numbers in one patch."""
    patch = 3 * vision.number("patch_size") ** 2 * vision.number("temporal_patch_size", default=1)
    hidden = vision.number("vt_hidden_size", "hidden_size")
    width = vision.number("vt_intermediate_size", "intermediate_size")
    return hidden, width, vision.number("vt_num_hidden_layers", "depth", "num_hidden_layers"), patch


def _patches(vision: ModelConfig) -> int:
    return (vision.number("image_size") // vision.number("patch_size")) ** 2


def _gemma3(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    return _linear(patch, hidden) + (_patches(vision) + 3 + text) * hidden + depth * _block(hidden, width)


def gemma3_image(vision: ModelConfig) -> Image:
    return Image(_GEMMA3_TOKENS, _patches(vision), *_sizes(vision)[:3])


def _gemma4(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    block = 4 * hidden * hidden + 3 * hidden * width + 4 * hidden + 2 * vision.number("head_dim")
    return (2 * vision.number("position_embedding_size") + patch + text) * hidden + depth * block


def _llama4(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    adapter = (width + vision.number("projector_output_dim")) * vision.number("projector_input_dim")
    ends = (_patches(vision) + 6 + patch) * hidden + vision.number("vision_output_dim") * text
    return ends + adapter + depth * _block(hidden, width)


def _pixtral(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    block = 4 * hidden * hidden + 3 * hidden * width + 2 * hidden
    return (patch + 2 + 4 * hidden + text) * hidden + text * text + depth * block


def _merger(vision: ModelConfig, hidden: int, text: int) -> int:
    merged = hidden * vision.number("spatial_merge_size", default=2) ** 2
    return _linear(merged, merged) + _linear(merged, text)


def _qwen2_5(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    block = _block(hidden, width) + _linear(hidden, width) - 2 * hidden
    return (patch + 1) * hidden + depth * block + _merger(vision, hidden, text)


def _qwen3(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    merger = _merger(vision, hidden, text)
    deep = len(vision.items("deepstack_visual_indexes")) * (merger + 8 * hidden)
    ends = _linear(patch, hidden) + (vision.number("num_position_embeddings", default=2304) + 2) * hidden
    return ends + depth * _block(hidden, width) + merger + deep


def _moonvit(vision: ModelConfig, text: int) -> int:
    hidden, width, depth, patch = _sizes(vision)
    places = vision.number("init_pos_emb_height") * vision.number("init_pos_emb_width")
    ends = _linear(patch, hidden) + (places + 4) * hidden
    return ends + depth * _block(hidden, width) + _merger(vision, hidden, text)


ENCODERS: dict[str, Callable[[ModelConfig, int], int]] = {
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "llama4": _llama4,
    "mistral3": _pixtral,
    "qwen2_5_vl": _qwen2_5,
    "kimi_vl": _moonvit,
    "kimi_k25": _moonvit,
    **dict.fromkeys(("qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"), _qwen3),
}
