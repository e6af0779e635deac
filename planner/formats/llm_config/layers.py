"""A config's decoder layers. Each has a mixer, which looks at other tokens, and an MLP or experts."""

import re
from functools import cache
from typing import Literal

from planner.formats.llm_config.families import Family
from planner.formats.llm_config.values import ModelConfig, misshapen
from planner.sizing.llm.architecture import Attention, Experts, Layer, NotUnderstood, Part, Recurrence, Split, Tensor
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
MAX_HEADS = 4096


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
        is_named_so = re.search(_MIXTURES, config.text("model_type"))
        is_mixture = is_named_so or config.flag("num_experts_per_tok", "top_k_experts")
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
        recurrence, tensors = _mamba(config) if name == "nemotron_h" else _gated_delta(config, name == "qwen3_next")
    elif mixer and config.flag("kv_lora_rank"):
        attention, tensors = _latent_attention(config, mixer != "unindexed")
    elif mixer:
        window = config.number("attention_chunk_size", "sliding_window", default=0) if mixer == "sliding" else 0
        attention, tensors = _attention(config, name, family, window)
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


def _attention(config: ModelConfig, name: str, family: Family, window: int) -> tuple[Attention, list[Tensor]]:
    hidden, heads = config.number("hidden_size"), config.number("num_attention_heads", most=MAX_HEADS)
    kv_heads = config.number("num_key_value_heads", default=heads)
    size = config.number("head_dim", default=max(1, hidden // heads))
    shares_keys = False
    if name == "gemma4" and not window:
        size, shares_keys = config.number("global_head_dim"), config.flag("attention_k_eq_v")
        kv_heads = config.number("num_global_key_value_heads", default=kv_heads) if shares_keys else kv_heads
    if heads % kv_heads:
        raise misshapen("num_key_value_heads", "a divisor of num_attention_heads")
    queries, keys = heads * size, kv_heads * size
    rows: dict[str, tuple[int, Split]] = {"q_proj": (queries * (2 if family.gated_attention else 1), "even")}
    rows |= dict.fromkeys(("k_proj",) if shares_keys else ("k_proj", "v_proj"), (keys, "kv_heads"))
    if "qkv_proj" in family.fused:
        rows = {"qkv_proj": (queries + 2 * keys, "even")}
    tensors = [Tensor(each, (count, hidden), "attention", split) for each, (count, split) in rows.items()]
    tensors.append(Tensor("dense" if name == "phi" else "o_proj", (hidden, queries), "attention", "even"))
    if config.flag("attention_bias", "qkv_bias"):
        biased = tensors if family.out_bias and config.flag("attention_bias") else tensors[:-1]
        tensors += [Tensor("bias", each.shape[:1]) for each in biased]
    qk_norm = family.qk_norm or ("head" if name == "glm4_moe" and config.flag("use_qk_norm") else "")
    if qk_norm:
        tensors += [Tensor("norm", (each,)) for each in ((size, size) if qk_norm == "head" else (queries, keys))]
    if name == "gpt_oss":
        tensors.append(Tensor("sinks", (heads,)))
    return Attention(heads, kv_heads, size, size, window, bool(qk_norm), is_gated=family.gated_attention), tensors


def _latent_attention(config: ModelConfig, is_indexed: bool) -> tuple[Attention, list[Tensor]]:
    hidden, heads = config.number("hidden_size"), config.number("num_attention_heads", most=MAX_HEADS)
    plain, turned, values = (config.number(f"{each}_head_dim") for each in ("qk_nope", "qk_rope", "v"))
    rank, query_rank = config.number("kv_lora_rank"), config.number("q_lora_rank", default=0)
    queries = heads * (plain + turned)
    tensors = [
        Tensor("q_b_proj" if query_rank else "q_proj", (queries, query_rank or hidden), "attention", "even"),
        Tensor("kv_a_proj_with_mqa", (rank + turned, hidden), "attention"),
        Tensor("kv_b_proj", (heads * (plain + values), rank), "attention", "even"),
        Tensor("o_proj", (hidden, heads * values), "attention", "even"),
        Tensor("norm", (rank + query_rank,)),
    ]
    if query_rank:
        tensors.append(Tensor("q_a_proj", (query_rank, hidden), "attention"))
    index_size = config.number("index_head_dim", default=0)
    if index_size and is_indexed:
        pickers = config.number("index_n_heads")
        tensors += [
            Tensor("wq_b", (pickers * index_size, query_rank), "attention"),
            Tensor("wk", (index_size, hidden), "attention"),
            Tensor("weights_proj", (pickers, hidden)),
            Tensor("norm", (2 * index_size,)),
        ]
    return Attention(heads, heads, plain + turned, values, latent=rank + turned, index_size=index_size), tensors


def _gated_delta(config: ModelConfig, is_fused: bool) -> tuple[Recurrence, list[Tensor]]:
    """Qwen's linear attention."""
    hidden, heads = config.number("hidden_size"), config.number("linear_num_value_heads")
    key_size, value_size = config.number("linear_key_head_dim"), config.number("linear_value_head_dim")
    values, kernel = heads * value_size, config.number("linear_conv_kernel_dim")
    channels = 2 * config.number("linear_num_key_heads") * key_size + values
    wide, narrow = (
        ({"qkvz": channels + values}, {"ba": 2 * heads})
        if is_fused
        else ({"qkv": channels, "z": values}, {"b": heads, "a": heads})
    )
    tensors = [
        *(Tensor(f"in_proj_{name}", (rows, hidden), "recurrent", "even") for name, rows in wide.items()),
        Tensor("out_proj", (hidden, values), "recurrent", "even"),
        *(Tensor(f"in_proj_{name}", (rows, hidden), split="even") for name, rows in narrow.items()),
        Tensor("conv1d", (channels, kernel), split="even"),
        Tensor("norm", (2 * heads + value_size,)),
    ]
    state = channels * (kernel - 1), values * key_size, config.text("mamba_ssm_dtype") == "float32"
    return Recurrence(*state, channels, heads, key_size, value_size), tensors


def _mamba(config: ModelConfig) -> tuple[Recurrence, list[Tensor]]:
    hidden, heads = config.number("hidden_size"), config.number("mamba_num_heads")
    state, kernel = config.number("ssm_state_size"), config.number("conv_kernel")
    inner = heads * config.number("mamba_head_dim")
    channels = inner + 2 * config.number("n_groups") * state
    tensors = [
        Tensor("in_proj", (inner + channels + heads, hidden), "recurrent", "even"),
        Tensor("out_proj", (hidden, inner), "recurrent", "even"),
        Tensor("conv1d", (channels, kernel + 1), split="even"),
        Tensor("norm", (3 * heads + inner,)),
    ]
    is_float32 = config.text("mamba_ssm_cache_dtype") in ("", "float32")
    return Recurrence(channels * (kernel - 1), inner * state, is_float32), tensors
