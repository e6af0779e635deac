"""A sized training as the command that starts it with TRL."""

import json
import shlex
from collections.abc import Sequence

from planner.formats.trainers.trl import RELEASE
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.model import Model
from planner.sizing.llm.training.activations import MLP_NAMES, spelt_out_targets
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.setup import ALL_LINEAR, Training

IMAGE = f"huggingface/trl:{RELEASE}"
# What that image lacks. From 0.19.3, DeepSpeed keeps frozen weights gathered under the checkpointing that TRL sets.
_PINS = {"bitsandbytes": "0.51.0", "deepspeed": "0.19.2", "torchao": "0.13.0"}
# accelerate stops where a family lists a class to wrap that the model lacks, such as an audio layer.
_LAYER_CLASSES = {
    "gemma3": "Gemma3DecoderLayer",
    "gemma4": "Gemma4TextDecoderLayer",
    "qwen3_5": "Qwen3_5DecoderLayer",
    "qwen3_5_moe": "Qwen3_5MoeDecoderLayer",
}
EXAMPLE_DATASETS = {"sft": "trl-lib/tldr", "dpo": "trl-lib/tldr-preference"}  # neither needs a chat template


def packages(training: Training) -> list[str]:
    """To install beside TRL, as pip takes them."""
    names = {
        training.optimizer.package,
        "bitsandbytes" * (training.method == "qlora"),
        "deepspeed" * bool(training.zero_stage),
    }
    return [f"{name}=={release}" for name, release in _PINS.items() if name in names]


def train_command(
    model: Model, training: Training, nodes: int, dataset: str, output: str, job: TrainerJob | None = None
) -> str:
    """It has every setting that bears on memory, so that reading it gives the same one. `job` is the user's own."""
    architecture = model.architecture
    is_alike = job and job.trainer == "TRL" and job.training and job.training.objective == training.objective
    recipe = dict(job.recipe) if job and is_alike else {"num_train_epochs": "1"}  # so that `tokens` are trained once
    if job and dataset != job.dataset:
        recipe = {name: value for name, value in recipe.items() if not name.startswith("dataset_")}
    # With --bf16, accelerate would make the weights that FSDP trains float32.
    is_mixed = not (training.strategy == "fsdp" and training.trains_all and training.precision == "bf16")
    half = "float16" if training.is_float16 and not training.trains_all else "bfloat16"
    dtype = "float32" if training.precision == "mixed" else half
    options = {
        "model_name_or_path": model.name,
        "model_revision": model.revision,
        "dataset_name": dataset or EXAMPLE_DATASETS[training.objective],
        "output_dir": output,
        "save_total_limit": 1,
        "dtype": dtype,
        "bf16": is_mixed and not training.is_float16,
        "fp16": training.is_float16 or None,
        "attn_implementation": training.attention or None,
        "max_length": training.sequence,
        "per_device_train_batch_size": training.micro_batch,
        "gradient_accumulation_steps": training.accumulation,
        "gradient_checkpointing": training.checkpointing,
        "optim": training.optimizer.name,
        **_loss(training, architecture),
        **_peft(training, architecture, dtype),
        **_engine(training, architecture),
        **recipe,
    }
    given = (word for name, value in options.items() if value is not None for word in (f"--{name}", *_words(value)))
    return shlex.join([*_launcher(training, nodes), *given])


def _words(value: object) -> Sequence[str]:
    if isinstance(value, bool | dict):
        return [json.dumps(value, separators=(",", ":"))]
    return value if isinstance(value, tuple) else [str(value)]


def _launcher(training: Training, nodes: int) -> list[str]:
    """Neither reads the accelerate config that a user may have at home."""
    if training.strategy == "single":
        return ["trl", training.objective, "--accelerate_config", "single_gpu"]
    counts = ["--nnodes", str(nodes), "--nproc_per_node", str(training.gpus // nodes)]
    return ["torchrun", *counts, "-m", f"trl.scripts.{training.objective}"]


def _loss(training: Training, architecture: Architecture) -> dict[str, object]:
    if architecture.habits.trips_trl:
        plain = "nll" if training.objective == "sft" else None
        return {"loss_type": plain, "use_liger_kernel": training.fused_loss, "router_aux_loss_coef": 0}
    if training.objective == "sft":
        return {"loss_type": "chunked_nll" if training.fused_loss else "nll"}
    # DPO is chunked only with Liger, and then refuses a mixture's auxiliary loss.
    return {"use_liger_kernel": training.fused_loss, "router_aux_loss_coef": 0 if training.fused_loss else None}


def _peft(training: Training, architecture: Architecture, dtype: str) -> dict[str, object]:
    if training.trains_all:
        return {}
    experts = tuple(each for each in training.lora_targets if each.startswith("experts."))
    modules = tuple(each for each in spelt_out_targets(architecture, training) if each not in experts)
    if training.targeting == "modules" and architecture.habits.adapts_experts:  # TRL's peft would give them to experts
        modules = tuple(each for each in modules if each not in MLP_NAMES)
    options: dict[str, object] = {
        "use_peft": True,
        "lora_r": training.lora_rank,
        "lora_alpha": 2 * training.lora_rank,  # as in TRL's defaults
        "lora_target_modules": (ALL_LINEAR,) if ALL_LINEAR in modules else modules or None,
        "lora_target_parameters": experts or None,
        "lora_dropout": 0.05 if training.has_dropout else 0,
        "lora_modules_to_save": training.trained_ends or None,
    }
    if training.method == "qlora":
        options[f"load_in_{training.packing.bits}bit"] = True
        if training.packing.bits == 4:
            storage = dtype if training.packing.is_float else "uint8"
            options |= {"use_bnb_nested_quant": training.packing.is_nested, "bnb_4bit_quant_storage": storage}
    return options


def _engine(training: Training, architecture: Architecture) -> dict[str, object]:
    """Both configs are written into the command, so that it needs no file."""
    if training.strategy == "ddp" and training.trains_all and architecture.encoder:  # which text never reaches
        return {"ddp_find_unused_parameters": True}
    if training.strategy == "fsdp":
        # --fsdp takes no value: "true" would be read as one of its older options.
        config: dict[str, object] = {"version": 1 if training.is_fsdp1 else 2, "cpu_offload": bool(training.offload)}
        if architecture.family in _LAYER_CLASSES:
            config["transformer_layer_cls_to_wrap"] = [_LAYER_CLASSES[architecture.family]]
        kept = ("shard_grad_op" if training.is_fsdp1 else False) if training.keeps_gathered else None
        syncs = {"gradient_accumulation_kwargs": {"sync_each_batch": training.syncs_each_batch}}
        return {
            "accelerator_config": syncs if training.accumulation > 1 else None,
            "fsdp": (),
            "fsdp_config": config | ({} if kept is None else {"reshard_after_forward": kept}),
        }
    if not training.zero_stage:
        return {}
    buckets = training.buckets
    zero: dict[str, object] = {
        "stage": training.zero_stage,
        "reduce_bucket_size": buckets.reduce or "auto",
        "overlap_comm": buckets.overlaps,
    }
    if training.zero_stage == 3:
        zero |= {
            "stage3_prefetch_bucket_size": "auto" if buckets.prefetch is None else buckets.prefetch,
            "stage3_max_reuse_distance": buckets.reuse,
            "sub_group_size": buckets.sub_group,
            "stage3_gather_16bit_weights_on_model_save": True,
        }
    for part in ("optimizer", "param")[: {None: 0, "optimizer": 1, "all": 2}[training.offload]]:
        zero[f"offload_{part}"] = {"device": "cpu"}
    auto = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps", "gradient_clipping")
    half = "fp16" if training.is_float16 else "bf16"
    return {"deepspeed": {half: {"enabled": True}, "zero_optimization": zero, **dict.fromkeys(auto, "auto")}}
