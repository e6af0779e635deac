"""The part of a layer that looks at other tokens: attention, latent attention, or a recurrence."""

from planner.formats.llm_config.families import Family
from planner.formats.llm_config.values import ModelConfig, misshapen
from planner.sizing.llm.architecture import Attention, Recurrence, Split, Tensor

MAX_HEADS = 4096


def attention(config: ModelConfig, name: str, family: Family, window: int) -> tuple[Attention, list[Tensor]]:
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
    return Attention(heads, kv_heads, size, size, window, bool(qk_norm)), tensors


def latent_attention(config: ModelConfig, is_indexed: bool) -> tuple[Attention, list[Tensor]]:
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


def gated_delta(config: ModelConfig) -> tuple[Recurrence, list[Tensor]]:
    """Qwen's linear attention."""
    hidden, heads = config.number("hidden_size"), config.number("linear_num_value_heads")
    key_size, value_size = config.number("linear_key_head_dim"), config.number("linear_value_head_dim")
    values, kernel = heads * value_size, config.number("linear_conv_kernel_dim")
    channels = 2 * config.number("linear_num_key_heads") * key_size + values
    tensors = [
        Tensor("in_proj_qkvz", (channels + values, hidden), "recurrent", "even"),
        Tensor("out_proj", (hidden, values), "recurrent", "even"),
        Tensor("in_proj_ba", (2 * heads, hidden), split="even"),
        Tensor("conv1d", (channels, kernel), split="even"),
        Tensor("norm", (2 * heads + value_size,)),
    ]
    return Recurrence(channels * (kernel - 1), values * key_size, config.text("mamba_ssm_dtype") == "float32"), tensors


def mamba(config: ModelConfig) -> tuple[Recurrence, list[Tensor]]:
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
