"""A config's quantization_config."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from planner.formats.llm_config.values import ModelConfig
from planner.sizing.llm.architecture import Layer, NotUnderstood, Part, Quantization
from planner.sizing.llm.quantization import FP8, INT8, MXFP4, NF4, NVFP4, USUAL_GROUP, grouped
from planner.sizing.wording import quoted

_LEFT_OUT = ("modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "llm_int8_skip_modules")
# A checkpoint's own patterns are searched for these words, and never run.
_SMALL = re.compile(r"norm|index|bias|vis|mtp|rout|conv1d|_log|in_proj_[ab]|[._]gate(?:\.weight)?[$*]?$")
_PARTS: tuple[tuple[str, Part], ...] = (
    ("self_attn", "attention"),
    ("linear_attn", "recurrent"),
    ("shared_expert", "shared"),
    ("experts", "experts"),
    ("mlp", "mlp"),
)
_LONGEST_PATTERN = 300
_GPTQ = {"group_size": USUAL_GROUP}


def quantization_of(config: ModelConfig, layers: Sequence[Layer]) -> Quantization | None:
    if not config.values:
        return None
    caches_fp8 = config.flag("kv_cache_scheme", "kv_cache_quant_algo")
    return replace(_format(config), kept=_kept(config, layers), caches_fp8=caches_fp8)


def _format(config: ModelConfig) -> Quantization:
    method, algorithm = config.text("quant_method").lower(), config.text("quant_algo").lower()
    if method in ("fp8", "fbgemm_fp8") or algorithm == "fp8":
        sizes = ModelConfig({"block": next(iter(config.items("weight_block_size")), 0)})
        return replace(FP8, block=sizes.number("block", default=0))
    if method == "mxfp4":
        return MXFP4
    if algorithm == "nvfp4":
        return NVFP4
    if method in ("awq", "gptq", "auto-round"):
        return grouped(config.number("bits", "w_bit", most=16), _group(config.with_defaults(_GPTQ)))
    if method == "bitsandbytes":
        plain = replace(NF4, bytes_each=1 / 2 + 4 / 64)
        return INT8 if config.flag("load_in_8bit") else NF4 if config.flag("bnb_4bit_use_double_quant") else plain
    groups = config.child("config_groups")
    formats = {_compressed(groups.child(name).child("weights")) for name in groups.values}
    if method == "compressed-tensors" and len(formats) == 1:
        return formats.pop()
    what = "several formats" if len(formats) > 1 else quoted(algorithm or method)
    raise NotUnderstood(f"its weights are quantized with {what}")


def _group(config: ModelConfig) -> int:
    """0 where a whole row shares one scale."""
    return 0 if config.values.get("group_size") == -1 else config.number("group_size", default=0)


def _compressed(weights: ModelConfig) -> Quantization:
    bits, group = weights.number("num_bits", most=16), _group(weights)
    if weights.text("type") != "float":
        return grouped(bits, group)
    if bits == 8:
        return replace(FP8, block=USUAL_GROUP if weights.text("strategy") == "block" else 0)
    return MXFP4 if group == 32 else NVFP4


def _kept(config: ModelConfig, layers: Sequence[Layer]) -> dict[Part, float]:
    named: dict[Part, set[int]] = defaultdict(set)
    for pattern in (str(each)[:_LONGEST_PATTERN] for each in config.items(*_LEFT_OUT)):
        part = next((part for word, part in _PARTS if word in pattern), None)
        if part and not _SMALL.search(pattern):
            index = re.search(r"layers\\?\.(\d+)", pattern)
            named[part].update([int(index[1])] if index else range(len(layers)))
    having = {part: {i for i, one in enumerate(layers) if any(t.part == part for t in one.tensors)} for part in named}
    return {part: len(named[part] & having[part]) / len(having[part]) for part in named if having[part]}
