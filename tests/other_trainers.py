"""`make test-axolotl` and `make test-llama-factory`: configs of both, run and weighed as in tests/trainers.py.

    python -m tests.other_trainers FOLDER WORD    # where that trainer's torchrun is, and a word of the cases' names

tests/recorded/other_trainers.json is rewritten with each rank's bytes, which `make test` replays.
"""

import sys
from pathlib import Path

from tests import trainers

RECORD = Path(__file__).parent / "recorded/other_trainers.json"
_MODEL, _OUTPUT = "/models/my-model", "/models/my-model/output"
_TEXTS = {"path": "/data/train.jsonl", "ds_type": "json", "type": "completion"}
_PAIRS = _TEXTS | {"type": "passthrough.default", "split": "train"}
_BY_LAYER = {"auto_wrap_policy": "TRANSFORMER_BASED_WRAP", "transformer_layer_cls_to_wrap": "LlamaDecoderLayer"}


def _case(module, gpus, model, settings, launcher=""):
    launcher = launcher or (f"torchrun --nproc_per_node {gpus} --master_port 29500" if gpus > 1 else "python")
    return {"line": f"{launcher} -m {module} config.yaml", "gpus": gpus, "model": model, "settings": settings}


def _axolotl(gpus=1, model="llama", **settings):
    """Its samples are all of the whole length, or short ones that it packs."""
    base = {"base_model": _MODEL, "output_dir": _OUTPUT, "datasets": [_TEXTS], "dataset_num_proc": 1, "bf16": "auto"}
    base |= {"learning_rate": 1e-5, "sequence_len": 512, "gradient_checkpointing": True}
    base |= {"micro_batch_size": 1, "gradient_accumulation_steps": 1}
    if "sample_packing" in settings:
        return _case("axolotl.cli.train", gpus, model, base | settings) | {"data": "short"}
    cut = {"datasets": [_PAIRS], "excess_length_strategy": "truncate"} if "rl" in settings else {"min_sample_len": 512}
    return _case("axolotl.cli.train", gpus, model, base | cut | settings)


def _factory(gpus=1, model="llama", fsdp=None, **settings):
    base = {"model_name_or_path": _MODEL, "output_dir": _OUTPUT, "dataset_dir": _MODEL, "template": "empty"}
    base |= {"stage": "sft", "do_train": True, "cutoff_len": 512, "bf16": True, "per_device_train_batch_size": 1}
    base |= {"dataset": "short" if "neat_packing" in settings else settings.get("stage", "sft"), "report_to": "none"}
    if not fsdp:
        return _case("llamafactory.launcher", gpus, model, base | settings)
    own = {f"fsdp_{name}": each for name, each in (_BY_LAYER | {"state_dict_type": "FULL_STATE_DICT"} | fsdp).items()}
    config = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "FSDP", "mixed_precision": "bf16"}
    config |= {"num_processes": gpus, "fsdp_config": own}
    launcher = "accelerate launch --main_process_port 29500 --config_file accelerate.yaml"
    return _case("llamafactory.launcher", gpus, model, base | settings, launcher) | {"accelerate": config}


def _zero(stage):
    auto = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")
    zero = {"stage": stage, "reduce_bucket_size": "auto", "stage3_prefetch_bucket_size": "auto"}
    zero |= {"stage3_gather_16bit_weights_on_model_save": True}
    return {"deepspeed": {"bf16": {"enabled": True}, "zero_optimization": zero, **dict.fromkeys(auto, "auto")}}


def _fsdp2(**more):
    return {"fsdp_version": 2, "fsdp_config": _BY_LAYER | {"reshard_after_forward": True} | more}


# Axolotl's own LoRA kernels need a GPU.
_LORA = {"adapter": "lora", "lora_r": 16, "lora_alpha": 16, "lora_target_linear": True, "lora_mlp_kernel": False}
_QLORA = _LORA | {"adapter": "qlora", "load_in_4bit": True}
_PACKED = {"sample_packing": True, "micro_batch_size": 2, "sequence_len": 2048}
_FULL, _4BIT = {"finetuning_type": "full"}, {"quantization_bit": 4}
CASES = {
    "Axolotl": _axolotl(),
    "Axolotl, tied, accumulating": _axolotl(model="tied", gradient_accumulation_steps=2),
    "Axolotl, no checkpointing": _axolotl(gradient_checkpointing=False),
    "Axolotl, experts": _axolotl(model="mixtral"),
    "Axolotl, packed": _axolotl(**_PACKED),
    "Axolotl, LoRA": _axolotl(**_LORA, lora_dropout=0.05),
    "Axolotl, LoRA, packed": _axolotl(**_LORA, **_PACKED),
    "Axolotl, LoRA with the ends": _axolotl(**_LORA, lora_modules_to_save=["embed_tokens", "lm_head"]),
    "Axolotl, LoRA, 8 bits": _axolotl(**_LORA, load_in_8bit=True),
    "Axolotl, QLoRA": _axolotl(**_QLORA | {"lora_r": 64}, optimizer="adamw_bnb_8bit"),
    "Axolotl, QLoRA, experts": _axolotl(model="mixtral", **_QLORA),
    "Axolotl, offloaded activations": _axolotl(activation_offloading=True),
    "Axolotl, LoRA, offloaded activations": _axolotl(**_LORA, activation_offloading=True),
    "Axolotl, LoRA, shared experts": _axolotl(model="shared", **_LORA),
    "Axolotl, LoRA on experts": _axolotl(model="experts", **_LORA, lora_target_modules=["gate_proj", "up_proj"]),
    "Axolotl, DPO, LoRA": _axolotl(rl="dpo", **_LORA),
    "Axolotl, DPO": _axolotl(rl="dpo"),
    "Axolotl, DPO, QLoRA": _axolotl(rl="dpo", **_QLORA),
    "Axolotl, DDP": _axolotl(2),
    "Axolotl, FSDP": _axolotl(2, **_fsdp2()),
    "Axolotl, FSDP, accumulating, loaded once": _axolotl(
        2, **_fsdp2(cpu_ram_efficient_loading=True), gradient_accumulation_steps=2
    ),
    "Axolotl, FSDP, LoRA": _axolotl(2, **_fsdp2(), **_LORA),
    "Axolotl, FSDP, QLoRA": _axolotl(2, **_fsdp2(), **_QLORA),
    "Axolotl, FSDP, LoRA, loaded once": _axolotl(2, **_fsdp2(cpu_ram_efficient_loading=True), **_LORA),
    "Axolotl, FSDP, DPO": _axolotl(2, **_fsdp2(), rl="dpo"),
    "Axolotl, FSDP, DPO, LoRA": _axolotl(2, **_fsdp2(), **_LORA, rl="dpo"),
    "Axolotl, ZeRO-2": _axolotl(2, **_zero(2)),
    "Axolotl, ZeRO-3": _axolotl(2, **_zero(3)),
    "Axolotl, ZeRO-3, LoRA": _axolotl(2, **_zero(3), **_LORA),
    "LLaMA-Factory": _factory(**_FULL),
    "LLaMA-Factory, pure bf16": _factory(**_FULL, pure_bf16=True, bf16=False),
    "LLaMA-Factory, LoRA": _factory(),
    "LLaMA-Factory, LoRA, pure bf16": _factory(pure_bf16=True, bf16=False),
    "LLaMA-Factory, LoRA, experts": _factory(model="mixtral"),
    "LLaMA-Factory, LoRA with the ends": _factory(additional_target="embed_tokens,lm_head"),
    "LLaMA-Factory, LoRA, packed": _factory(neat_packing=True, cutoff_len=2048, per_device_train_batch_size=2),
    "LLaMA-Factory, LoRA, shared experts": _factory(model="shared"),
    "LLaMA-Factory, LoRA, a blank image": _factory(model="gemma3", template="gemma3"),
    "LLaMA-Factory, LoRA, images": _factory(
        model="qwen3_vl",
        template="qwen3_vl_nothink",
        dataset="images",
        cutoff_len=1024,
        image_max_pixels=2**19,
        gradient_accumulation_steps=4,
    ),
    "LLaMA-Factory, QLoRA": _factory(**_4BIT),
    "LLaMA-Factory, DPO": _factory(**_FULL, stage="dpo"),
    "LLaMA-Factory, DPO, LoRA": _factory(stage="dpo"),
    "LLaMA-Factory, DDP": _factory(2, **_FULL),
    "LLaMA-Factory, FSDP": _factory(2, fsdp={"version": 2}, **_FULL),
    "LLaMA-Factory, FSDP, LoRA": _factory(2, fsdp={"version": 2}),
    "LLaMA-Factory, FSDP, DPO": _factory(2, fsdp={"version": 2}, **_FULL, stage="dpo"),
    "LLaMA-Factory, FSDP, LoRA, mapped": _factory(2, fsdp={"version": 2, "cpu_ram_efficient_loading": False}),
    "LLaMA-Factory, ZeRO-3, DPO": _factory(2, **_FULL, **_zero(3), stage="dpo"),
    "LLaMA-Factory, ZeRO-2": _factory(2, **_FULL, **_zero(2)),
    "LLaMA-Factory, ZeRO-3": _factory(2, **_FULL, **_zero(3)),
    "LLaMA-Factory, ZeRO-3, LoRA": _factory(2, **_zero(3)),
}

if __name__ == "__main__":
    trainers.main(CASES, RECORD, *sys.argv[1:])
