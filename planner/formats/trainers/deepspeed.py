"""DeepSpeed's JSON, with the defaults of its release 0.19."""

from planner.formats.trainers.configs import DEEPSPEED
from planner.formats.trainers.settings import Settings
from planner.sizing.llm.training.setup import ADAMW, Buckets
from planner.sizing.wording import quoted

_BUCKET, _PREFETCH = 5 * 10**8, 5 * 10**7
_OFFLOADED = {"offload_optimizer": {"device": "cpu"}}
_ALL_OFFLOADED = {**_OFFLOADED, "offload_param": {"device": "cpu"}}
_AUTO = {"stage": 3, "reduce_bucket_size": "auto", "stage3_prefetch_bucket_size": "auto"}
_LEAN = {**_AUTO, "sub_group_size": 0, "max_reuse_distance": 0}
# The sizing fields of the files that Axolotl and LLaMA-Factory ship, by the ends of their paths.
_SHIPPED = {
    "deepspeed_configs/zero1.json": {"stage": 1, "overlap_comm": True},
    "deepspeed_configs/zero2.json": {"stage": 2, "overlap_comm": True, **_OFFLOADED},
    "deepspeed_configs/zero3.json": _LEAN,
    "deepspeed_configs/zero3_bf16.json": _LEAN,
    "deepspeed_configs/zero3_bf16_cpuoffload_all.json": {**_LEAN, **_ALL_OFFLOADED},
    "deepspeed/ds_z0_config.json": {"stage": 0},
    "deepspeed/ds_z2_config.json": {"stage": 2},
    "deepspeed/ds_z2_offload_config.json": {"stage": 2, **_OFFLOADED},
    "deepspeed/ds_z3_config.json": _AUTO,
    "deepspeed/ds_z3_offload_config.json": {**_AUTO, **_ALL_OFFLOADED},
}


def read_named(settings: Settings, name: str) -> None:
    """The config that a setting names or holds, or else one that was given beside it."""
    reading, path = settings.reading, settings.left.get(name)
    shipped = next((each for each in _SHIPPED if isinstance(path, str) and path.endswith(each)), None)
    if shipped and reading.configs.find(str(path), DEEPSPEED) is None:
        reading.assumed.append(f"{shipped} is as its makers ship it")
        settings.left[name] = {"zero_optimization": _SHIPPED[shipped], "bf16": {"enabled": "bf16" in shipped}}
    elif not path:
        settings.left[name] = reading.configs.given(DEEPSPEED)
    if (config := settings.inner(name, DEEPSPEED)).left:
        read_deepspeed(config)


def read_deepspeed(config: Settings) -> None:
    reading, training = config.reading, config.reading.training
    for half in ("fp16", "bf16", "bfloat16"):
        if config.inner(half).flag("enabled"):
            reading.half = "fp16" if half == "fp16" else "bf16"
    for name, own in (
        ("train_micro_batch_size_per_gpu", "micro_batch"),
        ("gradient_accumulation_steps", "accumulation"),
    ):
        if count := config.count(name, 0):
            training[own] = count
    if optimizer := config.inner("optimizer").text("type"):
        training["optimizer"] = ADAMW
        reading.unmodelled += [f"the optimizer {quoted(optimizer)}"] * (optimizer not in ("adam", "adamw"))
    _read_zero(config.inner("zero_optimization"))
    # transformers does not call DeepSpeed's own checkpointing.
    config.drop("train_batch_size activation_checkpointing zero_allow_untested_optimizer zero_force_ds_cpu_optimizer")
    config.drop(
        "wall_clock_breakdown prescale_gradients comms_config comms_logger monitor_config csv_monitor checkpoint"
    )
    config.drop("memory_breakdown dump_state")
    config.close()


def _read_zero(zero: Settings) -> None:
    reading, stage = zero.reading, int(zero.number("stage", most=3))
    optimizer = zero.inner("offload_optimizer").text("device", "cpu" if zero.flag("cpu_offload") else "none")
    weights = zero.inner("offload_param").text("device", "none") if stage == 3 else "none"
    if "nvme" in (optimizer, weights) or (weights != "none" and optimizer == "none"):
        reading.unmodelled.append("offloading to NVMe" if "nvme" in (optimizer, weights) else "offload_param alone")

    def size(names: str, default: int) -> int | None:
        is_auto = any(zero.left.get(name) == "auto" for name in names.split())
        number = int(zero.number(names, default, most=10**13))
        return None if is_auto else number

    defaults = Buckets()
    buckets = Buckets(
        size("reduce_bucket_size", _BUCKET),
        size("stage3_prefetch_bucket_size prefetch_bucket_size", _PREFETCH),
        int(zero.number("stage3_max_reuse_distance max_reuse_distance", defaults.reuse, most=10**13)),
        int(zero.number("sub_group_size", defaults.sub_group, most=10**13)),
        zero.flag("overlap_comm"),
    )
    if stage:
        offload = None if optimizer == "none" else "optimizer" if weights == "none" else "all"
        reading.training |= {"strategy": f"zero{stage}", "offload": offload, "buckets": buckets}
    else:  # it keeps float32 weights beside the 16-bit ones, which comes to as many bytes as DDP in mixed precision
        reading.upcasts = True
    if zero.number("stage3_param_persistence_threshold param_persistence_threshold", most=10**13) > 10**6:
        reading.unmodelled.append("a param_persistence_threshold above a million")
    zero.drop(
        "stage3_max_live_parameters max_live_parameters contiguous_gradients reduce_scatter round_robin_gradients"
    )
    zero.drop("stage3_gather_16bit_weights_on_model_save gather_16bit_weights_on_model_save offload_param")
    zero.drop(
        "stage3_gather_fp16_weights_on_model_save allgather_partitions allgather_bucket_size memory_efficient_linear"
    )
    zero.close()
