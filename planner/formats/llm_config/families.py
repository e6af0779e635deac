"""The model types that Nodefit understands. Defaults are those of transformers 5.17's config classes.

To add one: give it a row, and run `make test-models`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from planner.sizing.llm.architecture import Habits


@dataclass(frozen=True)
class Family:
    defaults: Mapping[str, Any] = field(default_factory=dict)
    norms: int = 2  # of each layer
    qk_norm: Literal["", "head", "layer"] = ""  # one weight for all heads, or one for each
    fused: tuple[str, ...] = ()  # of qkv_proj and gate_up_proj
    gated_mlp: bool = True
    gated_attention: bool = False  # q_proj also gives a gate
    out_bias: bool = True  # attention_bias is on o_proj too
    full_every: int = 0  # of its layers, every such one attends to all tokens; the others slide or recur
    recurs: bool = False
    habits: Habits = field(default_factory=Habits)


_QWEN2 = Family({"qkv_bias": True, "use_sliding_window": False, "max_window_layers": 28})
_QWEN3 = Family({"head_dim": 128, "use_sliding_window": False, "max_window_layers": 28}, qk_norm="head")
_MOE = Habits(adapts_experts=True)
_QWEN3_MOE = Family({"use_sliding_window": False}, qk_norm="head", habits=_MOE)
_QWEN3_5 = Family({"head_dim": 256}, qk_norm="head", gated_attention=True, full_every=4, recurs=True)
_FLOAT32_NORMS = Habits(float32_norms=True)
_GEMMA = {"head_dim": 256, "tie_word_embeddings": True, "vocab_size": 256_000, "max_position_embeddings": 8192}
_GEMMA2 = {**_GEMMA, "num_attention_heads": 8, "num_key_value_heads": 4, "sliding_window": 4096}
_GEMMA3 = {**_GEMMA2, "vocab_size": 262_208, "max_position_embeddings": 131_072}
_GEMMA4 = {**_GEMMA3, "vocab_size": 262_144, "sliding_window": 512, "global_head_dim": 512}
_LATENT = Family(habits=_MOE)
_OLMO = Family(qk_norm="layer", habits=_FLOAT32_NORMS)

FAMILIES: dict[str, Family] = {
    "llama": Family(),
    "granite": Family(),
    "smollm3": Family({"tie_word_embeddings": True, "use_sliding_window": False}),
    "mistral": Family({"num_key_value_heads": 8, "sliding_window": 4096}),
    "ministral3": Family({"num_key_value_heads": 8, "head_dim": 128}),
    "mixtral": Family({"num_key_value_heads": 8}, habits=_MOE),
    "qwen2": _QWEN2,
    "qwen2_5_vl": _QWEN2,
    "qwen2_moe": _QWEN2,
    "qwen3": _QWEN3,
    "qwen3_vl": _QWEN3,
    "qwen3_moe": _QWEN3_MOE,
    "qwen3_vl_moe": replace(_QWEN3_MOE, habits=Habits()),
    "qwen3_next": replace(_QWEN3_5, habits=_MOE),
    "qwen3_5": _QWEN3_5,
    "qwen3_5_moe": _QWEN3_5,
    "gemma": Family(_GEMMA, habits=_FLOAT32_NORMS),
    "gemma2": Family({**_GEMMA2, "final_logit_softcapping": 30}, 4, full_every=2, habits=_FLOAT32_NORMS),
    "gemma3": Family(_GEMMA3, 4, "head", full_every=6, habits=_FLOAT32_NORMS),
    "gemma4": Family({**_GEMMA4, "hidden_size_per_layer_input": 256}, 4, "head", full_every=6, habits=_FLOAT32_NORMS),
    "phi": Family({"attention_bias": True, "mlp_bias": True}, norms=1, gated_mlp=False),
    "phi3": Family(fused=("qkv_proj", "gate_up_proj")),
    "olmo2": _OLMO,
    "olmo3": replace(_OLMO, defaults={"sliding_window": 4096}, full_every=4),
    "glm4": Family({"attention_bias": True, "head_dim": 128}, 4, fused=("gate_up_proj",), out_bias=False),
    "glm4_moe": Family(out_bias=False, habits=_MOE),
    "minimax_m2": Family({"head_dim": 128}, qk_norm="layer", habits=_MOE),
    "gpt_oss": Family(
        {"attention_bias": True, "head_dim": 64, "sliding_window": 128},
        full_every=2,
        habits=Habits(float32_norms=True, eager_attention=True),
    ),
    "llama4": Family(
        {"head_dim": 128, "attention_chunk_size": 8192, "interleave_moe_layer_step": 1, "intermediate_size_mlp": 16384},
        full_every=4,
        habits=Habits(all_experts_run=True, trips_trl=True),
    ),
    "deepseek_v2": _LATENT,
    "deepseek_v3": _LATENT,
    "deepseek_v32": _LATENT,
    "kimi_k2": _LATENT,
    "glm_moe_dsa": _LATENT,
    "nemotron_h": Family(norms=1, gated_mlp=False),
}
