"""LLaMA-Factory's YAML or flags, with the defaults of its release 0.9."""

from planner.formats.trainers.arguments import (
    model_revision,
    read_arguments,
    set_activation_offloading,
    set_attention,
    set_lora,
    set_precision,
)
from planner.formats.trainers.settings import Settings
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.setup import ALL_LINEAR, Packing
from planner.sizing.wording import quoted

_ATTENTION = {"fa2": "flash_attention_2", "fa3": "flash_attention_3", "disabled": "eager"}
_QWEN3_TEMPLATES = ("qwen3_vl", "qwen3_5", "qwen3_6")
_OF_IMAGES = "image_max_pixels image_min_pixels video_max_pixels video_min_pixels video_fps video_maxlen"
_PLAIN = """
    adapter_name_or_path create_new_adapter pissa_init pissa_iter pissa_convert resize_vocab rope_scaling
    use_reentrant_gc quantization_type compute_accuracy
    use_kv_cache pref_ftx upcast_lmhead_output
"""


def read_llama_factory(settings: Settings) -> TrainerJob:
    reading, stage = settings.reading, settings.text("stage", "sft")
    training, bits = reading.training, settings.count("quantization_bit", 0)
    is_neat = settings.flag("neat_packing")
    reading.job |= {
        "model": settings.label("model_name_or_path"),
        "revision": model_revision(settings),
        "is_packed": settings.flag("packing", stage == "pt") or is_neat,
        "least_weight_bytes": bits / 8 or 2,
    }
    if stage not in ("sft", "pt", "dpo"):
        return reading.finished(f"LLaMA-Factory's {quoted(stage)}", is_sized=False)
    has_liger = settings.flag("enable_liger_kernel")
    reading.savers += ["Liger's kernels"] * has_liger
    if stage == "dpo" and (loss := settings.text("pref_loss")) in ("orpo", "simpo"):
        reading.unmodelled.append(f"the pref_loss {loss}")
    training |= {
        "objective": "dpo" if stage == "dpo" else "sft",
        "sequence": settings.count("cutoff_len", 2048),
        "checkpointing": not settings.flag("disable_gradient_checkpointing") or settings.flag("gradient_checkpointing"),
        "fused_loss": has_liger and stage != "dpo",
        "mask": "given" * is_neat,
    }
    set_activation_offloading(reading, settings.flag("use_unsloth_gc"))
    read_arguments(settings)
    _read_method(settings, bits)
    attention = settings.text("flash_attn")
    set_attention(reading, _ATTENTION.get(attention, attention))

    # It loads in 16 bits, on the GPU unless it is sharded, and then makes float32 of what it trains.
    is_pure, is_fp16 = settings.flag("pure_bf16"), settings.flag("fp16")
    mixed = "fp16" if is_fp16 else "bf16" if settings.flag("bf16") else reading.half
    half = "bf16" if is_pure and not is_fp16 else mixed
    reading.upcasts |= not is_pure and training["strategy"] != "zero3"
    set_precision(reading, not half and "method" not in training, half)
    training["has_float32_copies"] = not is_pure
    if reading.is_fsdp2:  # its release of accelerate casts the whole model
        training |= {"has_float32_shards": bool(mixed), "shards_reference": True}
        reading.unmodelled += ["QLoRA under FSDP2 (which its accelerate cannot load)"] * bool(bits)
    training.setdefault("loading", "whole_unless_sharded")
    _read_images(settings)
    settings.savers("use_v1_kernels")
    settings.drop(f"gradient_checkpointing {_PLAIN}")
    settings.close()
    return reading.finished("LLaMA-Factory")


def _read_images(settings: Settings) -> None:
    """Only Qwen3's frozen tower keeps nothing for the backward pass. While it runs it takes less than whole logits."""
    reading, template = settings.reading, settings.label("template")
    reading.training["adds_image"] = template in ("gemma3", None)
    frozen = [settings.flag(f"freeze_{each}", True) for each in ("vision_tower", "multi_modal_projector")]
    reading.unmodelled += ["training the vision tower"] * (not all(frozen))
    is_light = (template or "").startswith(_QWEN3_TEMPLATES) and not reading.training["fused_loss"]
    if is_light and settings.has(*_OF_IMAGES.split()):
        settings.drop(_OF_IMAGES)
        reading.training["has_images"] = True
        reading.assumed.append("images may fill every sequence")


def _read_method(settings: Settings, bits: int) -> None:
    reading, kind = settings.reading, settings.text("finetuning_type", "lora")
    rank, dropout = settings.count("lora_rank", 8), settings.number("lora_dropout", most=1)
    targets, saved = (
        [name.strip() for each in settings.words(key) for name in each.split(",")]
        for key in ("lora_target", "additional_target")
    )
    reading.unmodelled += [f"the finetuning_type {quoted(kind)}"] * (kind not in ("full", "lora"))
    if kind in ("full", "freeze"):
        return
    set_lora(reading, rank, [ALL_LINEAR if each == "all" else each for each in targets or ["all"]], dropout, saved)
    reading.training |= {"method": "qlora" if bits else "lora", "targeting": "modules"}
    method = settings.text("quantization_method", "bnb")
    if bits:
        reading.unmodelled += [f"{bits}-bit {quoted(method)}"] * (
            method not in ("bnb", "bitsandbytes") or bits not in (4, 8)
        )
        reading.training["packing"] = Packing(
            8 if bits == 8 else 4, settings.flag("double_quantization", True), adapter_bytes=4
        )
