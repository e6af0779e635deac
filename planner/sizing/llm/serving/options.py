"""A model server's options as the settings that its memory depends on."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from planner.sizing.llm.programs import Program
from planner.sizing.llm.quantization import BY_NAME
from planner.sizing.llm.serving.setup import DTYPES, Serving

_OF_WEIGHTS = ("tensor_parallel", "pipeline_parallel", "dtype", "quantization")
_SHORTEST_CONTEXT = 1024  # where vLLM is told to shrink it to fit
# Options that can make a model need less than is worked out here.
_MAY_SAVE = (
    "cpu-offload-gb",
    "hf-overrides",
    "rope-scaling",
    "hf-config-path",
    "enable-dp-attention",
    "decode-context-parallel-size",
    "kv-cache-memory-bytes",
    "num-gpu-blocks-override",
    "runner",
    "task",
)


def serving_of(program: Program) -> tuple[Serving | None, str]:
    """Its settings, and what is not known of them. They are None if that bears on the weights."""
    if not program.is_whole:
        return None, "the rest of its command"
    if unmodelled := next((each for each in _MAY_SAVE if each in program.options), None):
        return None, program.options[unmodelled].flag
    deals_experts = not program.options.keys().isdisjoint(("enable-expert-parallel", "ep-size", "ep"))
    if deals_experts and program.count("data-parallel-size") != 1:
        return None, "dealing its experts over data-parallel ranks"
    serving = Serving(is_eager="enforce-eager" in program.options, deals_experts=deals_experts)
    unknown = ""
    for name, (field, value_of) in _SETTINGS.items():
        if option := program.options.get(name):
            try:
                serving = replace(serving, **{field: value_of(option.value or "")})
            except (KeyError, ValueError):
                unknown = f"the value of {option.flag}"
                if field in _OF_WEIGHTS:
                    return None, unknown
    return serving, unknown


def _count(text: str) -> int:
    if not 0 < (count := int(text)) <= 100_000_000:
        raise ValueError
    return count


def tokens_in(text: str) -> int:
    """As vLLM reads a length: 1k is 1,000 and 1K is 1,024."""
    if short := re.fullmatch(r"([0-9.]{1,9})([kKmM])", text):
        return _count(str(int(float(short[1]) * {"k": 10**3, "K": 2**10, "m": 10**6, "M": 2**20}[short[2]])))
    return _count(text)


def _share(text: str) -> float:
    if not 0 < (share := float(text)) <= 1:
        raise ValueError
    return share


_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "tensor-parallel-size": ("tensor_parallel", _count),
    "pipeline-parallel-size": ("pipeline_parallel", _count),
    "max-model-len": ("context", lambda text: _SHORTEST_CONTEXT if text in ("auto", "-1") else tokens_in(text)),
    "gpu-memory-utilization": ("utilization", _share),
    "dtype": ("dtype", lambda text: None if text == "auto" else DTYPES[text]),
    "quantization": ("quantization", lambda text: None if text.lower() == "none" else BY_NAME[text]),
    "kv-cache-dtype": ("caches_fp8", lambda text: text.startswith("fp8") or {"auto": False, "bfloat16": False}[text]),
    "max-num-batched-tokens": ("batched_tokens", tokens_in),
    "max-num-seqs": ("sequences", _count),
}
