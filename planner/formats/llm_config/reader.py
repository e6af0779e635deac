"""A config.json as an architecture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from planner.formats.json_text import load_json
from planner.formats.llm_config.encoders import ENCODERS, gemma3_image
from planner.formats.llm_config.families import FAMILIES
from planner.formats.llm_config.layers import layers_of
from planner.formats.llm_config.quantized import quantization_of
from planner.formats.llm_config.values import FIELD, ModelConfig, misshapen
from planner.formats.text import clean
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.llm.architecture import Architecture, NotUnderstood, Tensor
from planner.sizing.wording import quoted

MAX_CHARACTERS = 2_000_000
_GENERATES = ("ForCausalLM", "ForConditionalGeneration")
# Fields that add tensors or change the cache in ways that no family here has.
_UNMODELLED = (
    "audio_config",
    "block_configs",
    "hidden_size_per_layer_input",
    "num_kv_shared_layers",
    "moe_latent_size",
    "compress_ratios",
    "qk_layernorm",
)
_SCALED_ALREADY = ("su", "longrope", "llama3", "yarn", "deepseek_yarn")  # vLLM's _get_and_verify_max_len


def config_values(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"A config.json is limited to {MAX_CHARACTERS:,} characters. Is this the right file?", FIELD)
    try:
        values = load_json(clean(text).replace("\xa0", " "))
    except BadInput as error:
        raise BadInput(f"{error} Give the model's config.json.", FIELD, error.problems[0].code) from None
    if not isinstance(values, dict):
        raise misshapen("the whole", "one JSON object")
    return values


def read_architecture(values: Mapping[str, Any]) -> Architecture:
    """Raises NotUnderstood for a model that there are no rules for, and BadInput for what is no config."""
    whole = ModelConfig(values)
    if base := whole.text("base_model_name_or_path"):
        raise BadInput(f"This is an adapter's config. Name its base model, {quoted(base)}.", FIELD, "invalid_config")
    if not (outer := whole.text("model_type")):
        raise misshapen("model_type", "a name such as llama, and it is missing")
    inner = whole.child("text_config")
    name = (inner.text("model_type") or outer).removesuffix("_text")
    if name not in FAMILIES or (whole.flag("vision_config", "text_config") and outer not in ENCODERS):
        raise NotUnderstood(f"its model_type is {quoted(outer)}")
    family = FAMILIES[name]
    config = inner.with_defaults(values).with_defaults(family.defaults)
    _check_is_plain(config)
    layers = layers_of(config, name, family)
    hidden, vocabulary = config.number("hidden_size"), config.number("vocab_size")
    tied = config.flag("tie_word_embeddings")
    tables = ["embed_tokens"] if tied else ["embed_tokens", "lm_head"]
    ends = [*(Tensor(each, (vocabulary, hidden), split="even") for each in tables), Tensor("norm", (hidden,))]
    ends += [Tensor("bias", (hidden + vocabulary,))] if name == "phi" else []
    vision = whole.child("vision_config")
    longest, usual = _lengths(config, name)
    return Architecture(
        family=name,
        hidden=hidden,
        vocabulary=vocabulary,
        layers=layers,
        ends=tuple(ends),
        tied=tied,
        longest=longest,
        usual_length=usual,
        dtype=config.text("dtype", "torch_dtype") or "bfloat16",
        encoder=ENCODERS[outer](vision, hidden) if vision.values else 0,
        image=gemma3_image(vision) if vision.values and outer == "gemma3" else None,
        quantization=quantization_of(config.child("quantization_config", "compression_config"), layers),
        habits=replace(family.habits, capped_logits=config.flag("final_logit_softcapping")),
    )


def _check_is_plain(config: ModelConfig) -> None:
    if setting := next((each for each in _UNMODELLED if config.flag(each)), None):
        raise NotUnderstood(f"it sets {setting}")
    classes = [str(each) for each in config.items("architectures")]
    if classes and not any(each.endswith(_GENERATES) for each in classes):
        raise NotUnderstood(f"it is a {quoted(classes[0])}, which does not generate text")


def _lengths(config: ModelConfig, name: str) -> tuple[int, int]:
    """The longest context that vLLM allows, and the one that it takes by default."""
    longest = config.number("max_position_embeddings")
    rope = config.child("rope_parameters", "rope_scaling")
    kind, factor = rope.text("rope_type", "type"), rope.values.get("factor")
    if isinstance(factor, int | float) and 1 < factor <= 1024 and name != "gemma3":
        if kind == "yarn":  # releases differ on whether max_position_embeddings is scaled already
            longest = max(longest, int(rope.number("original_max_position_embeddings", default=longest) * factor))
        elif kind not in _SCALED_ALREADY:
            longest = int(longest * factor)
    is_short = kind == "longrope"
    return longest, config.number("original_max_position_embeddings", default=longest) if is_short else longest
