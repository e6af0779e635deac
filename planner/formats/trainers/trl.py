"""TRL's flags or YAML, with the defaults of its release 1.14; and those of a script on transformers' Trainer."""

import re

from planner.formats.trainers.arguments import (
    model_revision,
    read_arguments,
    set_activation_offloading,
    set_attention,
    set_lora,
    set_precision,
    with_parameters,
)
from planner.formats.trainers.settings import Settings
from planner.sizing.llm.serving.vllm_releases import numbers
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.setup import Objective, Packing

RELEASE = "1.14.2"
_JOINS_SINCE, _CHECKPOINTS_SINCE, _KEEPS_16_BITS_SINCE, _CHUNKS_SINCE = (0, 19), (0, 22), (1, 0), (1, 7)
_LAST_WITH = {"max_seq_length": "0.19", "torch_dtype": "0.26"}  # the last release that has the setting
_OF_SCRIPTS = (
    "max_seq_len model_max_length block_size seq_length use_lora use_peft_lora use_4bit_quantization lora_rank"
)
_RECIPE = """
    learning_rate num_train_epochs max_steps lr_scheduler_type warmup_steps weight_decay max_grad_norm seed
    logging_steps save_steps lora_alpha packing packing_strategy padding_free assistant_only_loss completion_only_loss
    eos_token beta dataset_config dataset_train_split dataset_text_field
"""
_PLAIN_VALUE = re.compile(r"(?!-\D)[\w.<|>/+-]{1,100}")
_LENGTHS = "max_length max_seq_length max_seq_len model_max_length block_size seq_length"
OF_TORCHRUN = re.compile(r"nproc_per_node|nnodes|node_rank|master_(addr|port)|rdzv_(endpoint|id)|standalone")
_OF_ACCELERATE = re.compile(
    r"accelerate_config|config_file|num_(processes|machines)|machine_rank|main_process_\w+|multi_gpu|mixed_precision|gpu_ids"
    r"|use_(fsdp|deepspeed)|fsdp_(?!config|transformer)\w+|zero3?_\w+|offload_\w+_device|deepspeed_\w+|rdzv_backend|same_network|dynamo_\w+"
)
OWN_SETTINGS = ("max_length", "max_seq_length", "use_peft", "packing", "dataset_text_field", "loss_type", "dtype")


def is_launch_setting(name: str) -> bool:
    """Whether `trl` hands it to its launcher."""
    return bool(OF_TORCHRUN.fullmatch(name) or _OF_ACCELERATE.fullmatch(name))


def read_trl(
    settings: Settings, objective: Objective, release: str = "", is_script: bool = False, is_stock: bool = False
) -> TrainerJob:
    """`release` is empty where it is not known. A user's script has TRL's defaults only if it has TRL's settings."""
    reading = settings.reading
    is_trl = not is_script or settings.has(*OWN_SETTINGS)
    old = next((name for name in _LAST_WITH if settings.has(name)), "")
    version = numbers(release or _LAST_WITH.get(old, RELEASE))
    gone = [name for name, last in _LAST_WITH.items() if version[:2] > numbers(last)]
    for name in filter(settings.has, (*gone, *_OF_SCRIPTS.split()) if is_stock else ()):
        settings.drop(name)
        reading.unmodelled.append(f"{name} (which TRL {release or RELEASE} does not take)")
    if is_script:
        reading.assumed.append(
            f"its script hands its settings to {'TRL' if is_trl else 'the Trainer of transformers'}, and adds nothing"
        )
    if old and is_trl and not release:
        reading.assumed.append(f"TRL {_LAST_WITH[old]}, since later releases pass over {old}")
    elif not (release or is_script):
        reading.assumed.append(f"the defaults of TRL {RELEASE}")
    plain = ((name, str(settings.left[name])) for name in _RECIPE.split() if name in settings.left)
    reading.job |= {
        "recipe": tuple(each for each in plain if _PLAIN_VALUE.fullmatch(each[1])),
        "model": settings.label("model_name_or_path model_name model_id model_path model"),
        "revision": model_revision(settings),
        "dataset": settings.label("dataset_name") or "",
        "is_script": is_script,
        "is_packed": settings.flag("packing"),
        "least_weight_bytes": 1 / 2,
    }
    _read_length(settings, is_trl)
    joins = reading.job["is_packed"] and settings.text("packing_strategy") != "wrapped" and version >= _JOINS_SINCE
    if (settings.flag("padding_free") or joins) and is_trl and objective == "sft":
        reading.training["mask"] = "joined"
    set_activation_offloading(reading, settings.flag("activation_offloading"))
    loss, has_liger = settings.words("loss_type"), settings.flag("use_liger_kernel use_liger")
    chunks = is_trl and objective == "sft" and (loss == ["chunked_nll"] or (not loss and version >= _CHUNKS_SINCE))
    reading.savers += ["Liger's kernels"] * has_liger
    reading.training |= {
        "objective": objective,
        "checkpointing": settings.flag(
            "gradient_checkpointing activation_checkpointing", is_trl and version >= _CHECKPOINTS_SINCE
        )
        or reading.training.get("checkpointing", False),
        "fused_loss": chunks
        or (has_liger and settings.inner("liger_kernel_config").flag("fused_linear_cross_entropy", True)),
    }
    if objective == "sft" and settings.number("label_smoothing_factor") and reading.training["fused_loss"]:
        reading.unmodelled.append("label_smoothing_factor")
    _read_peft(settings, objective)
    read_arguments(settings)
    _read_precision(settings, is_trl, version)
    settings.savers("precompute_ref_log_probs")
    settings.drop(
        "precompute_ref_batch_size sync_ref_model disable_dropout ignore_bias_buffers config model_init_kwargs"
    )
    settings.drop("data_path train_file validation_file config_name max_prompt_length max_completion_length")
    settings.drop(" ".join(name for name in settings.left if is_launch_setting(name) and not is_script))
    settings.close()
    return reading.finished("TRL" if is_trl else "transformers")


def _read_length(settings: Settings, is_trl: bool) -> None:
    reading = settings.reading
    if settings.is_null("max_length"):
        settings.drop("max_length")
        reading.unmodelled.append("a max_length of none")
    if not settings.has(*_LENGTHS.split()) and (not is_trl or reading.job["is_script"]):
        reading.job["is_length_assumed"] = True
        reading.assumed.append("sequences of 1,024 tokens")
    if settings.inner("dataset_kwargs").flag("skip_prepare_dataset"):  # then nothing cuts the samples
        reading.unmodelled.append("skip_prepare_dataset")
    length, step = settings.count(_LENGTHS, 1024), settings.count("pad_to_multiple_of", 1)
    reading.training["sequence"] = -(-length // step) * step


def _read_peft(settings: Settings, objective: Objective) -> None:
    reading, has_adapters = settings.reading, settings.flag("use_peft use_lora use_peft_lora")
    bits = 4 if settings.flag("load_in_4bit use_4bit_quantization") else 8 if settings.flag("load_in_8bit") else 0
    is_float = settings.text("bnb_4bit_quant_storage bnb_4bit_quant_storage_dtype", "uint8") != "uint8"
    packing = Packing(bits, settings.flag("use_bnb_nested_quant use_nested_quant"), is_float)
    if not has_adapters:
        reading.unmodelled += ["a quantized model without use_peft"] * bool(bits)
        if not reading.job["is_script"]:  # which may add adapters whatever its flags say
            settings.drop("lora_r lora_target_modules lora_target_parameters lora_dropout lora_modules_to_save")
    else:
        reading.training |= {"method": "qlora", "packing": packing} if bits else {"method": "lora"}
        modules = [name for each in settings.words("lora_target_modules") for name in each.split(",")]
        targets = with_parameters(settings, modules)
        dropout = settings.number("lora_dropout", 0.05, most=1) * (objective == "sft")  # DPO turns it off
        rank, saved = settings.count("lora_r lora_rank", 16), settings.words("lora_modules_to_save")
        if settings.text("chat_template_path", ".jinja").rpartition(".")[2] not in ("jinja", "j2"):
            reading.unmodelled.append("the tokens that chat_template_path may add")  # for which it trains the head
        set_lora(reading, rank, targets, dropout, saved)
    settings.drop("lora_task_type bnb_4bit_quant_type bnb_4bit_compute_dtype")


def _read_precision(settings: Settings, is_trl: bool, version: tuple[int, ...]) -> None:
    """accelerate makes FSDP's trained weights float32 wherever the arithmetic is mixed."""
    reading, own = settings.reading, settings.inner("model_init_kwargs")
    is_fp16 = settings.flag("fp16")
    half = "fp16" if is_fp16 else "bf16" if settings.flag("bf16", is_trl) else reading.half
    if reading.job["is_script"] and not settings.has("dtype", "torch_dtype"):
        reading.assumed.append("it loads the weights in float32")
    dtype = own.text("dtype torch_dtype", settings.text("dtype torch_dtype", "float32"))
    was_upcast = (
        reading.training.get("method") == "qlora"
        and version < _KEEPS_16_BITS_SINCE
        and reading.training["strategy"] == "ddp"
    )
    reading.upcasts |= reading.training["strategy"] == "fsdp" and bool(half)
    set_precision(reading, dtype == "float32" or was_upcast, half)
    set_attention(reading, own.text("attn_implementation", settings.text("attn_implementation")))
    settings.drop("use_flash_attn")
    own.drop("use_cache")
    own.close()
