"""A model server's options as the settings that its memory depends on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.programs import Program, json_in
from planner.sizing.llm.quantization import BY_NAME
from planner.sizing.llm.serving.setup import DTYPES, Serving

_OF_WEIGHTS = ("tensor_parallel", "pipeline_parallel", "data_parallel", "dtype", "quantization")
_SHORTEST_CONTEXT = 1024  # where vLLM is told to shrink it to fit
_ALLOWS_LONGER = ("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN")
_OVERRIDES = ("hf-overrides", "json-model-override-args")
_OF_LENGTH = frozenset(("rope_scaling", "rope_parameters", "rope_theta", "max_position_embeddings"))
# Options of either server that bear on a GPU's memory, and are not worked out here.
_CHANGES_ALL = re.compile(
    r"hf-config-path|runner|task|convert|num-gpu-blocks-override|quantization-config|model-class-overrides|worker-cls"
    r"|(mm-)?encoder-only|enable-elastic-ep|device(-ids)?|torchao-config|modelopt-quant|(en|hi-en)gram-config"
    r"|model-share-config|diffusion-config|.*dwdp-size|moe-(dense-tp|dp|data-parallel)-size|attn-cp-size"
)
_SAVES_WEIGHTS = re.compile(r"cpu-offload-.*|offload-.*|kt-.*|paged-experts-.*|ple-offload-.*|enable-unified-memory")
_SAVES_CACHE = re.compile(
    r"(decode|prefill)-context-parallel-size|dcp-size|compilation-config|optimization-level|.*cuda-?graph.*|block-size"
    r"|mamba-(ssm-)?cache-.*|disable-sliding-window|kv-sharing-fast-prefill|no-async-scheduling"
)
_SAVES_ON_IMAGES = re.compile(r"limit-mm-per-prompt|skip-mm-profiling|mm-processor-kwargs|encoder-cache-size")
_DRAFTS = re.compile(r"spec(ulative)?-(config|model|algorithm|method)")
_COSTS = re.compile(
    r"enable-lora|lora-paths|enable-eplb|.*num-redundant-experts"
    r"|enable-dbo|disable-hybrid-kv-cache-manager|kv-cache-dtype-skip-layers|mm-ipc-gpu-memory-gb"
)


@dataclass(frozen=True, slots=True)
class Reading:
    """What a command's options mean for a model. Each text names an option, for a sentence."""

    architecture: Architecture
    serving: Serving | None  # None where what is `unknown` bears on the weights
    unknown: str = ""
    saves_weights: str = ""  # with it, the model may need less than is worked out
    saves_cache: str = ""
    costs: str = ""  # with it, more
    drafts_itself: bool = False  # it speculates with a layer of its own checkpoint at most


def read_options(program: Program, architecture: Architecture) -> Reading:
    def first(pattern: re.Pattern[str]) -> str:
        given = (each for name, each in program.options.items() if pattern.fullmatch(name) and each.value != "0")
        return next((each.flag for each in given), "")

    if not program.is_whole:
        return Reading(architecture, None, "the rest of its command")
    loader = "--load-format" * (program.text("load-format") in ("gguf", "bitsandbytes", None))
    if unmodelled := first(_CHANGES_ALL) or loader * (not program.text("quantization")):
        return Reading(architecture, None, unmodelled)
    serving, unknown = _serving_of(program)
    if serving is None:
        return Reading(architecture, None, unknown)
    changed = _overridden(program, architecture, serving)
    if isinstance(changed, str):
        return Reading(architecture, None, changed)
    saves_weights = first(_SAVES_WEIGHTS)
    if program.name == "SGLang":
        serving = _with_attention_ranks(program, serving)
        divides_dense = serving.data_parallel > 1 and any(each.width for each in architecture.kinds)
        saves_weights = saves_weights or "data-parallel attention" * (divides_dense and not architecture.has_experts)
    saves_cache = first(_SAVES_CACHE) or (first(_SAVES_ON_IMAGES) if changed.encoder else "")
    method = str(json_in(program.text("speculative-config") or "").get("method"))
    drafts_itself = method.endswith("mtp") or method == "ngram"
    costs = first(_COSTS) or ("" if drafts_itself else first(_DRAFTS))
    return Reading(changed, serving, unknown, saves_weights, saves_cache, costs, drafts_itself)


def _serving_of(program: Program) -> tuple[Serving | None, str]:
    options = program.options
    deals_experts = "enable-expert-parallel" in options or "enable-ep-moe" in options or program.count("ep-size") != 1
    serving, unknown = Serving(is_eager="enforce-eager" in options, deals_experts=deals_experts), ""
    for name, (field, value_of) in _SETTINGS.items():
        if option := options.get(name):
            try:
                serving = replace(serving, **{field: value_of(option.value or "")})
            except (KeyError, ValueError):
                unknown = f"the value of {option.flag}"
                if field in _OF_WEIGHTS:
                    return None, unknown
    return serving, unknown


def _with_attention_ranks(program: Program, serving: Serving) -> Serving:
    """SGLang's data-parallel ranks are whole copies, unless they are made of its tensor-parallel ones."""
    ranks = serving.data_parallel if "enable-dp-attention" in program.options else program.count("attn-dp-size") or 1
    return replace(serving, tensor_parallel=max(1, serving.tensor_parallel // ranks), data_parallel=ranks)


def _overridden(program: Program, architecture: Architecture, serving: Serving) -> Architecture | str:
    """With the length that its options allow. Or the option that changes more of the model than that."""
    changes: dict[str, Any] = {}
    for name in (*_OVERRIDES, "rope-scaling"):
        if option := program.options.get(name):
            stated = json_in(option.value or "")
            changes |= stated if name in _OVERRIDES else {"rope_scaling": stated}
            if not stated or changes.keys() - _OF_LENGTH:
                return option.flag
    rope = changes.get("rope_parameters") or changes.get("rope_scaling")
    try:
        longest = int(changes.get("max_position_embeddings", architecture.longest))
        if isinstance(rope, dict):
            longest = max(
                longest, int(int(rope.get("original_max_position_embeddings", longest)) * float(rope["factor"]))
            )
    except (KeyError, TypeError, ValueError, OverflowError):
        return "its rope scaling"
    if changes:
        architecture = replace(architecture, longest=max(1, longest), usual_length=max(1, longest))
    if any((program.environment.get(name, "0") or "").lower() not in ("0", "false") for name in _ALLOWS_LONGER):
        architecture = replace(architecture, longest=max(architecture.longest, serving.context or 0))
    return replace(architecture, encoder=0) if "language-model-only" in program.options else architecture


def _count(text: str) -> int:
    if not 0 < (count := int(text)) <= 100_000_000:
        raise ValueError
    return count


def tokens_in(text: str) -> int:
    """As vLLM reads a length: 1k is 1,000 and 1K is 1,024."""
    if short := re.fullmatch(r"([0-9.]{1,9})([kKmM])", text):
        return _count(str(int(float(short[1]) * {"k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20}[short[2]])))
    return _count(text)


def _bytes(text: str) -> int:
    short = re.fullmatch(r"([0-9.]{1,15})([kKmMgG]?)", text)
    if short is None:
        raise ValueError
    power = " kmg".index(short[2].lower() or " ")
    return int(float(short[1]) * (1024 if short[2].isupper() else 1000) ** power)


def _share(text: str) -> float:
    if not 0 < (share := float(text)) <= 1:
        raise ValueError
    return share


_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "tensor-parallel-size": ("tensor_parallel", _count),
    "pipeline-parallel-size": ("pipeline_parallel", _count),
    "data-parallel-size": ("data_parallel", _count),
    "kv-cache-memory-bytes": ("cache_bytes", _bytes),
    "max-model-len": ("context", lambda text: _SHORTEST_CONTEXT if text in ("auto", "-1") else tokens_in(text)),
    "gpu-memory-utilization": ("utilization", _share),
    "dtype": ("dtype", lambda text: None if text == "auto" else DTYPES[text]),
    "quantization": ("quantization", lambda text: None if text.lower() == "none" else BY_NAME[text]),
    "kv-cache-dtype": ("caches_fp8", lambda text: text.startswith("fp8") or {"auto": False, "bfloat16": False}[text]),
    "max-num-batched-tokens": ("batched_tokens", tokens_in),
    "max-num-seqs": ("sequences", _count),
}
