"""A config's decoder layers."""

import re
from functools import cache
from typing import Literal

from planner.formats.llm_config import mixers
from planner.formats.llm_config.families import Family
from planner.formats.llm_config.values import ModelConfig, misshapen
from planner.sizing.llm.architecture import Experts, Layer, NotUnderstood, Part, Tensor
from planner.sizing.wording import listed, quoted

MAX_LAYERS = 500
Mixer = Literal["", "full", "sliding", "recurrent", "unindexed"]
Feed = Literal["", "dense", "experts"]
_LAYER_TYPES: dict[str, Mixer] = {
    "full_attention": "full",
    "deepseek_sparse_attention": "full",
    "sliding_attention": "sliding",
    "chunked_attention": "sliding",
    "linear_attention": "recurrent",
}
_NEMOTRON_BLOCKS: dict[str, tuple[Mixer, Feed]] = {
    **dict.fromkeys(("M", "mamba", "linear_attention"), ("recurrent", "")),
    **dict.fromkeys(("*", "attention", "full_attention"), ("full", "")),
    **dict.fromkeys(("E", "moe"), ("", "experts")),
    **dict.fromkeys(("-", "mlp"), ("", "dense")),
}
_MIXTURES = "moe|mixtral|deepseek_v|gpt_oss|llama4|minimax_m2|qwen3_next|kimi_k2"  # in the names of such model types
_EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts")


def layers_of(config: ModelConfig, name: str, family: Family) -> tuple[Layer, ...]:
    @cache
    def built(mixer: Mixer, feed: Feed) -> Layer:
        return _layer(config, name, family, mixer, feed)

    if name == "nemotron_h":
        blocks = list(config.text("hybrid_override_pattern")) or list(map(str, config.items("layers_block_type")))
        if not 0 < len(blocks) <= MAX_LAYERS or not set(blocks) <= _NEMOTRON_BLOCKS.keys():
            raise NotUnderstood("its pattern of layers is not one that Nodefit knows")
        return tuple(built(*_NEMOTRON_BLOCKS[each]) for each in blocks)
    count = config.number("num_hidden_layers", most=MAX_LAYERS)
    return tuple(built(_mixer(config, family, index, count), _feed(config, index)) for index in range(count))


def _mixer(config: ModelConfig, family: Family, index: int, count: int) -> Mixer:
    if config.items("indexer_types")[index : index + 1] == ["shared"]:
        return "unindexed"
    if types := config.items("layer_types"):
        if len(types) != count:
            raise misshapen("layer_types", "as long as num_hidden_layers")
        if str(types[index]) not in _LAYER_TYPES:
            raise NotUnderstood(f"it has layers of the type {quoted(types[index])}")
        return _LAYER_TYPES[types[index]]
    if family.full_every:
        every = config.number("full_attention_interval", "sliding_window_pattern", default=family.full_every)
        return "full" if (index + 1) % every == 0 else "recurrent" if family.recurs else "sliding"
    if "use_sliding_window" in config.values:
        slides = config.flag("use_sliding_window") and index >= config.number("max_window_layers", default=0)
        return "sliding" if slides else "full"
    return "sliding" if config.flag("sliding_window") else "full"


def _feed(config: ModelConfig, index: int) -> Feed:
    if config.values.get("enable_moe_block") is not None and not config.flag("enable_moe_block"):
        return "dense"
    if not config.flag(*_EXPERT_COUNTS):
        is_mixture = re.search(_MIXTURES, config.text("model_type")) or config.flag(
            "num_experts_per_tok", "top_k_experts"
        )
        if is_mixture and all(config.values.get(name) is None for name in _EXPERT_COUNTS):
            raise misshapen(listed(_EXPERT_COUNTS, "or"), "the number of experts of this mixture, and it is missing")
        return "dense"
    if types := config.items("mlp_layer_types")[index : index + 1]:
        return "dense" if types == ["dense"] else "experts"
    step = config.number("decoder_sparse_step", "interleave_moe_layer_step", default=1)
    is_dense = index < config.number("first_k_dense_replace", default=0) or index in config.items("mlp_only_layers")
    return "dense" if is_dense or (index + 1) % step else "experts"


def _layer(config: ModelConfig, name: str, family: Family, mixer: Mixer, feed: Feed) -> Layer:
    attention = recurrence = experts = None
    tensors: list[Tensor] = []
    if mixer == "recurrent":
        recurrence, tensors = (mixers.mamba if name == "nemotron_h" else mixers.gated_delta)(config)
    elif mixer and config.flag("kv_lora_rank"):
        attention, tensors = mixers.latent_attention(config, mixer != "unindexed")
    elif mixer:
        window = config.number("attention_chunk_size", "sliding_window", default=0) if mixer == "sliding" else 0
        attention, tensors = mixers.attention(config, name, family, window)
    width, norms = 0, family.norms
    if feed == "experts":
        experts, routed = _experts(config, name, family)
        width = _shared_width(config, name, experts)
        norms += 3 if name == "gemma4" else 0
        tensors += [*routed, *_mlp(config, family, width, "mlp" if name == "gemma4" else "shared")]
    elif feed:
        width = config.number("intermediate_size_mlp", "intermediate_size")
        tensors += _mlp(config, family, width, "mlp")
    tensors += [Tensor("norm", (config.number("hidden_size"),))] * norms * (2 if name == "phi" else 1)
    return Layer(tuple(tensors), attention, recurrence, width, experts, norms)


def _mlp(config: ModelConfig, family: Family, width: int, part: Part) -> list[Tensor]:
    hidden = config.number("hidden_size")
    rows = {"gate_up_proj": 2 * width} if "gate_up_proj" in family.fused else {"gate_proj": width, "up_proj": width}
    inputs, output = (rows, "down_proj") if family.gated_mlp else ({"fc1": width}, "fc2")
    tensors = [Tensor(each, (count, hidden), part, "even") for each, count in inputs.items()]
    tensors.append(Tensor(output, (hidden, width), part, "even"))
    biases = [Tensor("bias", each.shape[:1]) for each in tensors] if config.flag("mlp_bias") else []
    return tensors + biases if width else []


def _experts(config: ModelConfig, name: str, family: Family) -> tuple[Experts, list[Tensor]]:
    hidden, count = config.number("hidden_size"), config.number(*_EXPERT_COUNTS)
    width = config.number("moe_intermediate_size", "intermediate_size")
    rows = width * (2 if family.gated_mlp else 1)
    tensors = [
        Tensor("gate", (count, hidden)),
        Tensor("gate_up_proj", (count, rows, hidden), "experts", "even"),
        Tensor("down_proj", (count, hidden, width), "experts", "even"),
    ]
    if name == "gpt_oss":
        tensors.append(Tensor("bias", (count, 1 + rows + hidden)))
    if name == "gemma4":
        tensors.append(Tensor("scale", (hidden + count,)))
    if name.startswith("qwen") and config.flag("shared_expert_intermediate_size") and name != "qwen3_moe":
        tensors.append(Tensor("shared_expert_gate", (1, hidden), "shared"))
    return Experts(count, config.number("num_experts_per_tok", "top_k_experts", most=count), width), tensors


def _shared_width(config: ModelConfig, name: str, experts: Experts) -> int:
    """Of the MLP that every token passes, beside its experts."""
    if name in ("llama4", "gemma4"):
        return config.number("intermediate_size")
    own = config.number("shared_expert_intermediate_size", "moe_shared_expert_intermediate_size", default=0)
    return own or experts.width * config.number("n_shared_experts", default=0)
