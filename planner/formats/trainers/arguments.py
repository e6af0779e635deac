"""What transformers' TrainingArguments and peft's LoraConfig say of memory. Every trainer here builds on both."""

import re
from collections.abc import Sequence

from planner.formats.trainers.deepspeed import read_named
from planner.formats.trainers.fsdp import read_fsdp
from planner.formats.trainers.settings import Reading, Settings
from planner.sizing.llm.training.setup import ADAMW, ALL_LINEAR, OPTIMIZERS
from planner.sizing.wording import listed, quoted

_ENDS = ("embed_tokens", "lm_head")
_FLASH = re.compile(r"flash_attention_\d|kernels-community/[\w-]*flash-attn[\w-]*")


def read_arguments(settings: Settings, batch: int = 8, fsdp_version: int = 2, checkpoints: int = 1) -> None:
    """The last three are the trainer's defaults. Its engine's config comes last, and wins."""
    reading = settings.reading
    training = reading.training
    training["micro_batch"] = settings.count("per_device_train_batch_size micro_batch_size", batch)
    training["accumulation"] = settings.count("gradient_accumulation_steps", 1)
    if (name := settings.text("optim optimizer", ADAMW.name)) not in OPTIMIZERS:
        reading.unmodelled.append(f"the optimizer {quoted(name)}")
    training["optimizer"] = OPTIMIZERS.get(name, ADAMW)
    evaluates = settings.text("eval_strategy evaluation_strategy", "no") not in ("no", "false")
    own = settings.count("eval_batch_size", 0)  # Axolotl's, whose default is the batch that it trains with
    training["eval_batch"] = own or settings.count("per_device_eval_batch_size", batch) * evaluates

    saves = settings.text("save_strategy", "steps") not in ("no", "false")
    reading.job["checkpoints"] = (int(settings.number("save_total_limit")) or checkpoints) * saves
    reading.job["output"] = settings.label("output_dir")
    checkpointing = settings.inner("gradient_checkpointing_kwargs")
    reading.unmodelled += ["every_n_layers"] * (checkpointing.count("every_n_layers", 1) > 1)
    reading.unmodelled += ["selective checkpointing"] * checkpointing.flag("selective")
    set_activation_offloading(reading, checkpointing.flag("offload"))
    accumulating = settings.inner("accelerator_config", "accelerator").inner("gradient_accumulation_kwargs")
    training["syncs_each_batch"] = accumulating.flag("sync_each_batch")
    options, config = settings.words("fsdp"), settings.inner("fsdp_config", "FSDP")
    version = settings.count("fsdp_version", fsdp_version)
    if any(each.lower() not in ("false", "", "none") for each in options) or (config.left and fsdp_version == 1):
        read_fsdp(config, options, version)
    read_named(settings, "deepspeed")
    settings.drop("do_train do_predict use_cache load_best_model_at_end bf16_full_eval fp16_full_eval")
    settings.drop(
        "dataloader_pin_memory skip_memory_metrics optim_args low_cpu_mem_usage fsdp_transformer_layer_cls_to_wrap"
    )


def model_revision(settings: Settings) -> str | None:
    """None for the Hub's default."""
    name = settings.label("model_revision")
    return name if name and name != "main" else None


def set_precision(reading: Reading, is_float32: bool, half: str) -> None:
    """`is_float32` is how the weights are loaded, and `half` the type of the arithmetic, where that is another."""
    training = reading.training
    upcasts = reading.upcasts and training.get("method", "full") == "full"
    training |= {"precision": "mixed" if is_float32 or upcasts else "bf16", "is_float16": half == "fp16"}
    if not half and (is_float32 or training["strategy"].startswith("zero")):
        reading.unmodelled.append("training in float32")


def set_activation_offloading(reading: Reading, is_on: bool) -> None:
    if is_on:
        reading.training["offloads_activations"] = True
        reading.savers.append("offloaded activations")


def set_attention(reading: Reading, name: str) -> None:
    if _FLASH.fullmatch(name):
        reading.training["attention"] = name
    elif name not in ("", "sdpa", "auto", "none"):
        reading.unmodelled.append(f"the attention {quoted(name)}")


def with_parameters(settings: Settings, modules: Sequence[str]) -> list[str]:
    """All of LoRA's targets, or peft's default ones where there are none."""
    parameters = (".".join(each.split(".")[-2:]) for each in settings.words("lora_target_parameters"))
    return [*modules, *parameters] or ["q_proj", "v_proj"]


def set_lora(reading: Reading, rank: int, targets: Sequence[str], dropout: float, saved: Sequence[str]) -> None:
    """`saved` are the modules of which a copy is trained whole."""
    names = [each if each.startswith("experts.") else each.rpartition(".")[2] for each in targets]
    if not all(re.fullmatch(r"[\w.-]{1,100}", each) for each in targets):
        reading.savers.append("a pattern in place of all-linear")
        names = [ALL_LINEAR]
    if ends := [each for each in names if each in _ENDS]:
        reading.unmodelled.append(f"LoRA on {listed(ends)}")
    if others := [each for each in saved if each not in _ENDS and "norm" not in each]:
        reading.unmodelled.append(f"training {quoted(others[0])} whole")
    reading.training |= {
        "lora_rank": rank,
        "lora_targets": tuple(dict.fromkeys(each for each in names if each not in _ENDS))[:50] or (ALL_LINEAR,),
        "has_dropout": dropout > 0,
        "trained_ends": tuple(each for each in _ENDS if each in saved),
    }
