"""Axolotl's YAML, with the defaults of its release 0.19."""

from planner.formats.trainers.arguments import (
    read_arguments,
    set_activation_offloading,
    set_attention,
    set_lora,
    set_precision,
    with_parameters,
)
from planner.formats.trainers.settings import Settings
from planner.sizing.llm.quantization import NF4
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.setup import ALL_LINEAR, Packing
from planner.sizing.wording import quoted

_PLAIN_PLUGINS = ("LigerPlugin", "CutCrossEntropyPlugin", "KernelsPlugin", "SwanLabPlugin", "LMEvalPlugin")
_TO_THE_HOST = ("true", "legacy", "hidden_states")
_OLD_OFFLOADING = {"offload": "true", "offload_disk": "disk"}  # of gradient_checkpointing, as activation_offloading
_KERNELS = """
    liger_rope liger_rms_norm liger_rms_norm_gated liger_layer_norm liger_swiglu liger_glu_activation
    liger_cross_entropy lora_mlp_kernel lora_qkv_kernel lora_o_kernel lora_embedding_kernel chunked_cross_entropy
    flash_attn_cross_entropy flash_attn_fuse_mlp flash_attn_fuse_qkv flash_attn_rms_norm fused_attn_kernel tiled_mlp
    use_kernels use_scattermoe use_sonicmoe precompute_ref_log_probs dpo_use_liger_kernel
"""
_PLAIN = """
    model_type base_model_config cls_model_config model_config resize_token_embeddings_to_32x mean_resizing_embeddings
    reinit_weights experimental_skip_move_to_device lora_model_dir lora_fan_in_fan_out lora_on_cpu
    peft_init_lora_weights pad_to_sequence_len min_sample_len batch_flattening chunked_cross_entropy_num_chunks
    tiled_mlp_num_shards tiled_mlp_use_original_mlp gemma4_hybrid_attn_impl embeddings_skip_upcast
    is_llama_derived_model is_mistral_derived_model is_qwen_derived_model dataset_keep_in_memory eval_max_new_tokens
    use_ray liger_kernel_impl world_size fsdp_final_state_dict_type sdp_attention dataset_shard_num
    relora relora_prune_ratio
"""


def read_axolotl(settings: Settings) -> TrainerJob:
    reading, rl = settings.reading, settings.text("rl")
    training = reading.training
    reading.job |= {
        "model": settings.label("base_model"),
        "revision": settings.label("revision_of_model") or None,
        "is_packed": settings.flag("sample_packing") or settings.flag("pad_to_sequence_len"),
    }
    if rl not in ("", "false", "dpo", "ipo"):
        reading.job["least_weight_bytes"] = 1 / 2 if settings.text("adapter") else 2
        return reading.finished(f"Axolotl's {quoted(rl)}", is_sized=False)
    plugins = [each.rpartition(".")[2] for each in settings.words("plugins")]
    reading.unmodelled += [quoted(each) for each in plugins if each not in _PLAIN_PLUGINS]
    cuts = settings.flag("cut_cross_entropy", True) and "CutCrossEntropyPlugin" in plugins
    has_liger = settings.flag("liger_fused_linear_cross_entropy") and "LigerPlugin" in plugins
    objective = "dpo" if rl in ("dpo", "ipo") else "sft"
    _read_offloading(settings)
    training |= {
        "objective": objective,
        "sequence": settings.count("sequence_len", 512),
        "checkpointing": settings.flag("gradient_checkpointing") or training.get("checkpointing", False),
        "fused_loss": (cuts or has_liger) and objective == "sft",
    }
    whole_batch = settings.count("batch_size", 0)
    read_arguments(settings, batch=1, fsdp_version=1, checkpoints=4)
    training["accumulation"] = max(training["accumulation"], whole_batch // training["micro_batch"])
    flash = "flash_attention_2" * settings.flag("flash_attention")
    set_attention(reading, settings.text("attn_implementation", flash))
    _read_adapter(settings)
    _read_precision(settings, cuts)
    settings.savers(_KERNELS)
    reading.savers += ["scattermoe"] * (settings.text("experts_implementation") not in ("", "grouped_mm", "eager"))
    if settings.inner("model_quantization_config_kwargs").flag("dequantize"):
        settings.drop("model_quantization_config")
    settings.drop(_PLAIN)
    settings.close()
    return reading.finished("Axolotl")


def _read_offloading(settings: Settings) -> None:
    """It stops unless it checkpoints too."""
    if (old := str(settings.left.get("gradient_checkpointing"))) in _OLD_OFFLOADING:
        settings.left |= {"gradient_checkpointing": True, "activation_offloading": _OLD_OFFLOADING[old]}
    mode = settings.text("activation_offloading", "false")
    set_activation_offloading(settings.reading, mode in _TO_THE_HOST)
    settings.reading.unmodelled += [f"activation_offloading of {quoted(mode)}"] * (mode not in (*_TO_THE_HOST, "false"))


def _read_adapter(settings: Settings) -> None:
    reading, adapter = settings.reading, settings.text("adapter")
    training = reading.training
    is_split = settings.flag("qlora_sharded_model_loading") and adapter == "qlora"
    has_adapter = adapter not in ("", "false", "none")
    if has_adapter and training.get("loading") == "each_rank":  # it patches transformers to leave the other ranks empty
        training["loading"] = "sharded" if is_split else "first_rank"
        if adapter == "qlora" and not training["is_fsdp1"]:
            reading.unmodelled.append("cpu_ram_efficient_loading (which Axolotl refuses with QLoRA under FSDP2)")
    training.setdefault("loading", "whole_unless_sharded")
    rank, dropout = settings.count("lora_r", 8), settings.number("lora_dropout", most=1)
    modules = [ALL_LINEAR] * settings.flag("lora_target_linear") + settings.words("lora_target_modules")
    targets = with_parameters(settings, modules)
    saved, is_8bit = settings.words("lora_modules_to_save"), settings.flag("load_in_8bit")
    if not has_adapter:
        return
    reading.unmodelled += [f"the adapter {quoted(adapter)}"] * (adapter not in ("lora", "qlora"))
    training["method"] = "qlora" if adapter == "qlora" or is_8bit else "lora"
    is_dpo = training["objective"] == "dpo"  # whose trainer, TRL's, adds the adapters itself
    training |= {"targeting": "names", "saves_frozen": is_dpo}
    set_lora(reading, rank, targets, dropout, saved)
    if training["method"] == "qlora":
        settings.drop("load_in_4bit")
        # Unless the model is sharded, peft makes float32 of whatever is not quantized, the experts too.
        experts: float | None = 4 if training["strategy"] == "ddp" else None
        if settings.flag("quantize_moe_experts"):
            experts = 1 if is_8bit else NF4.bytes_each
        is_nested = settings.inner("bnb_config_kwargs").flag("bnb_4bit_use_double_quant", True)
        training["packing"] = Packing(
            8 if is_8bit else 4, is_nested, adapter_bytes=2 if is_dpo else 4, expert_bytes=experts
        )


def _read_precision(settings: Settings, cuts: bool) -> None:
    """It loads in 16 bits. Its own FSDP2 leaves them so, and it makes the ends float32 unless a kernel needs 16."""
    reading, is_fp16 = settings.reading, settings.flag("fp16 float16")
    training = reading.training
    is_bf16 = settings.text("bf16", "auto") not in ("false", "no") or settings.flag("bfloat16")
    half = "fp16" if is_fp16 else "bf16" * is_bf16
    reading.upcasts |= training.get("is_fsdp1", False)
    set_precision(reading, not half, half)
    if training["strategy"] == "zero3" and half and not reading.half:  # the model is built before "auto" is filled in
        reading.unmodelled.append(f"ZeRO-3 in float32 (since DeepSpeed's config does not set {half}.enabled to true)")
    if reading.is_fsdp2:
        training |= {"shards_reference": True, "narrows_dpo": True}
    is_plain = training["strategy"] == "ddp" and "method" not in training
    training["has_float32_ends"] = is_plain and not (cuts or training.get("attention"))
