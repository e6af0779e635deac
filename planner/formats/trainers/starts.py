"""The trainer that a launcher starts: which one it is, and where its settings come from."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from planner.formats.shell import DEFAULTED, UNKNOWN, program_name
from planner.formats.trainers.axolotl import read_axolotl
from planner.formats.trainers.configs import ARGUMENTS, AXOLOTL, LLAMA_FACTORY, PATH, kind_of
from planner.formats.trainers.llama_factory import read_llama_factory
from planner.formats.trainers.settings import Reading, Settings, flags_of, not_given
from planner.formats.trainers.trl import read_trl
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.wording import quoted

_OF_TRL = re.compile(
    r"(?:trl[./]scripts[./]|(?:.*/)?(?=\w+\.py))(?:run_)?(sft|dpo)(?:\.py)?|.*trl[./]scripts[./](\w+)(?:\.py)?"
)
_OF_AXOLOTL = re.compile(r".*axolotl[./]cli[./]train(\.py)?")
_OF_LLAMA_FACTORY = re.compile(r".*llamafactory[./](launcher|cli)(\.py)?")
_OTHERS = {
    "verl": re.compile(r"(verl|recipe)\..*"),
    "Megatron": re.compile(r"(.*/)?(pretrain_gpt\.py|.*megatron.*)", re.I),
    "OpenRLHF": re.compile(r"openrlhf\..*"),
}
_OF_TRAINER = (
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "use_peft",
    "max_seq_length",
    "fsdp",
    "bf16",
)
_NAMES_A_MODEL = """
    actor_rollout_ref.model.path model.partial_pretrain model.path model_name_or_path model_name model_id model_path
    pretrain base_model hf_model_path hf_model_id hf_checkpoint pretrained_checkpoint model
"""
_NARROWS = re.compile(r"fp8|quant|[48]bit|qlora|nf4")
_OTHER_OBJECTIVES = re.compile(r"grpo|ppo|rloo|kto|reward|distil|gkd|orpo|online|nash|xpo|cpo")


def trainer_in(words: Sequence[str], reading: Reading, release: str) -> TrainerJob | None:
    """`words` are a script or a module, and its arguments. None where they name no model."""
    if not words:
        return None
    script, (flags, loose) = words[0].replace(DEFAULTED, ""), flags_of(words[1:])
    if UNKNOWN in "".join(each for each in loose if not PATH.search(each)):
        reading.missing.append("a variable among its arguments")
    if _OF_AXOLOTL.fullmatch(script):
        return read_axolotl(Settings({**_config(loose, AXOLOTL, reading), **flags}, reading))
    if _OF_LLAMA_FACTORY.fullmatch(script) or "finetuning_type" in flags:
        return read_llama_factory(Settings({**_config(loose, LLAMA_FACTORY, reading), **flags}, reading))
    if name := next((name for name, pattern in _OTHERS.items() if pattern.fullmatch(script)), ""):
        return _other(name, flags, reading, 1 / 2 if _NARROWS.search(" ".join(words[1:])) else 2)

    stock = _OF_TRL.fullmatch(script)
    paths = [str(flags.pop("config"))] if "config" in flags else list(filter(PATH.search, loose))
    if stock:
        config = _config(paths, ARGUMENTS, reading)
    else:  # a config of a user's own may be anything
        found = next(filter(None, (reading.configs.find(each, ARGUMENTS) for each in paths if PATH.search(each))), None)
        config = found or reading.configs.given(ARGUMENTS) or {}
        if kind_of(config) in (AXOLOTL, LLAMA_FACTORY):
            return read_config(kind_of(config), {**config, **flags}, reading)
    settings, objective = Settings({**config, **flags}, reading), stock and (stock[1] or stock[2])
    if objective in ("sft", "dpo") and ("trl" in script or settings.has("model_name_or_path")):
        reading.job["is_copy"] = not script.startswith("trl.")
        reading.assumed += [f"{quoted(script)} is TRL's own"] * ("trl" not in script)
        return read_trl(settings, "dpo" if objective == "dpo" else "sft", release, is_stock="trl" in script)
    has_arguments = settings.has(*_OF_TRAINER) and settings.has("model_name_or_path", "per_device_train_batch_size")
    if has_arguments and not objective and not _OTHER_OBJECTIVES.search(program_name(script)):
        reading.missing += [not_given(each) for each in paths if PATH.search(each) and not config]
        return read_trl(settings, "dpo" if "dpo" in program_name(script) else "sft", release, is_script=True)
    if settings.has(*_NAMES_A_MODEL.split()):
        may_offload = (
            any("offload" in each or "deepspeed" in each for each in words) or reading.training.get("offload") == "all"
        )
        return _other(
            f"TRL's {objective}" if "trl" in script and objective else "its script",
            settings.left,
            reading,
            0 if may_offload else 1 / 2,
        )
    return None


def read_config(kind: str, values: Mapping[str, Any], reading: Reading) -> TrainerJob:
    """A config without its command. TRL's is taken to be for DPO where it has that trainer's settings."""
    settings = Settings(values, reading)
    if kind != ARGUMENTS:
        return (read_axolotl if kind == AXOLOTL else read_llama_factory)(settings)
    is_dpo = settings.has("beta", "precompute_ref_log_probs") or "sigmoid" in str(values.get("loss_type"))
    reading.assumed.append(f"it is for trl {'dpo' if is_dpo else 'sft'}")
    return read_trl(settings, "dpo" if is_dpo else "sft")


def _config(paths: Sequence[str], kind: str, reading: Reading) -> Mapping[str, Any]:
    path = next((each for each in paths if PATH.search(each) or UNKNOWN in each), None)
    return (reading.configs.given(kind) if path is None else reading.config(path, kind)) or {}


def _other(name: str, flags: Mapping[str, Any], reading: Reading, weight_bytes: float) -> TrainerJob:
    """Megatron's flags give the model's shape, and may name it only for its tokenizer."""
    settings = Settings(flags, Reading(reading.configs))
    model, layers = settings.label(_NAMES_A_MODEL), None
    if model == "" and (model := settings.label("tokenizer_model")):
        layers = settings.count("num_layers", 0)
    return TrainerJob(name, model, least_weight_bytes=weight_bytes, stated_layers=layers)
