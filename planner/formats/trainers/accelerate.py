"""accelerate's config, and the flags of `accelerate launch` that stand for it."""

from collections.abc import Mapping
from typing import Any

from planner.formats.trainers.configs import ACCELERATE
from planner.formats.trainers.deepspeed import read_deepspeed, read_named
from planner.formats.trainers.fsdp import read_fsdp
from planner.formats.trainers.settings import Reading, Settings
from planner.sizing.wording import quoted

_FSDP = {"distributed_type": "FSDP", "mixed_precision": "bf16", "num_processes": 8, "num_machines": 1}
_BY_LAYER = {"auto_wrap_policy": "TRANSFORMER_BASED_WRAP", "cpu_ram_efficient_loading": True}
# The sizing fields of those that `trl --accelerate_config` takes by name.
OF_TRL: dict[str, dict[str, Any]] = {
    "single_gpu": {**_FSDP, "distributed_type": "NO"},
    "multi_gpu": {**_FSDP, "distributed_type": "MULTI_GPU"},
    **{f"fsdp{each}": {**_FSDP, "fsdp_config": {**_BY_LAYER, "version": each}} for each in (1, 2)},
    **{
        f"zero{each}": {**_FSDP, "distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": each}}
        for each in (1, 2, 3)
    },
}
_OF_DEEPSPEED = (
    "zero_stage",
    "offload_optimizer_device",
    "offload_param_device",
    "deepspeed_config_file",
    "zero3_init_flag",
)
TYPE_FLAGS = {
    "use_deepspeed": "deepspeed",
    "use_fsdp": "fsdp",
    "multi_gpu": "multi_gpu",
    "use_megatron_lm": "megatron_lm",
}


def launch_config(flags: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """The config that the flags name, with them laid over it."""
    name = flags.get("config_file") or flags.get("accelerate_config")
    named = name and (OF_TRL.get(str(name)) or reading.config(str(name), ACCELERATE))
    config = dict(named or reading.configs.given(ACCELERATE) or {})
    for part, names in (
        ("fsdp_config", [each for each in flags if each.startswith("fsdp_")]),
        ("deepspeed_config", _OF_DEEPSPEED),
    ):
        stated = config.get(part)
        own = {key.removeprefix("fsdp_"): value for key, value in stated.items()} if isinstance(stated, Mapping) else {}
        config[part] = own | {each.removeprefix("fsdp_"): flags[each] for each in names if each in flags}
    if kinds := [kind for flag, kind in TYPE_FLAGS.items() if flag in flags]:
        config["distributed_type"] = kinds[0]
    kept = ("num_processes", "num_machines", "mixed_precision", "dynamo_backend", "use_parallelism_config")
    return config | {each: flags[each] for each in kept if each in flags}


def read_accelerate(config: Settings) -> None:
    reading, kind = config.reading, config.text("distributed_type", "no")
    fsdp, deepspeed = config.inner("fsdp_config"), config.inner("deepspeed_config")
    if (half := config.text("mixed_precision")) in ("bf16", "fp16"):
        reading.half = half
    reading.unmodelled += ["fp8"] * (half == "fp8")
    if kind == "fsdp":
        read_fsdp(fsdp, version=1, is_accelerate=True)
    elif kind == "deepspeed":
        _read_deepspeed(deepspeed)
    elif kind not in ("no", "false", "multi_gpu"):
        reading.unmodelled.append(f"the distributed_type {quoted(kind)}")
    if config.inner("dynamo_config").text("dynamo_backend", config.text("dynamo_backend", "no")) not in ("no", "false"):
        reading.unmodelled.append("torch.compile")
    sizes = (value for name, value in config.inner("parallelism_config").left.items() if name.endswith("_size"))
    if config.flag("use_parallelism_config") or any(str(each) != "1" for each in sizes):
        reading.unmodelled.append("parallelism_config")


def _read_deepspeed(config: Settings) -> None:
    """Without a file, accelerate writes one from these, and leaves the rest to DeepSpeed's defaults."""
    reading = config.reading
    if config.has("deepspeed_config_file"):
        read_named(config, "deepspeed_config_file")
    else:
        zero: dict[str, Any] = {"stage": config.left.get("zero_stage", 2)}
        zero |= {
            f"offload_{each}": {"device": config.text(f"offload_{each}_device", "none")}
            for each in ("optimizer", "param")
        }
        read_deepspeed(Settings({"zero_optimization": zero}, reading))
    if reading.training["strategy"] == "zero3" and not config.flag("zero3_init_flag", True):
        reading.training["loading"] = "whole"
