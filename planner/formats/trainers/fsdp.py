"""FSDP's settings, which transformers, accelerate and Axolotl spell alike, with or without "fsdp_" before them."""

from collections.abc import Sequence

from planner.formats.trainers.settings import Settings

_KEEPS = ("shard_grad_op", "2", "false")
_BY_LAYER = "transformer_based_wrap"


def read_fsdp(config: Settings, options: Sequence[str] = (), version: int = 2, is_accelerate: bool = False) -> None:
    """`options` are the words of transformers' older `fsdp` setting. The last two give its owner's defaults."""
    reading = config.reading
    config = Settings({name.removeprefix("fsdp_"): value for name, value in config.left.items()}, reading)
    words = {word for each in options for word in each.lower().split()}
    words |= {config.text("sharding_strategy"), config.text("reshard_after_forward").replace("1", "full_shard")}
    if words & {"no_shard", "3"}:
        return
    reading.training |= {
        "strategy": "fsdp",
        "is_fsdp1": config.count("version", version) == 1,
        "keeps_gathered": not words.isdisjoint(_KEEPS),
        "offload": "all" if config.flag("offload_params cpu_offload") or "offload" in words else None,
    }
    if config.flag("activation_checkpointing"):
        reading.training["checkpointing"] = True
    if config.flag("cpu_ram_efficient_loading", is_accelerate):  # transformers 5 fills the other ranks with zeros
        reading.training["loading"] = "each_rank"
    if words & {"hybrid_shard", "hybrid_shard_zero2", "4", "5"}:
        reading.unmodelled.append("hybrid sharding")
    if config.text("auto_wrap_policy", "no_wrap" if is_accelerate else _BY_LAYER) != _BY_LAYER or (
        config.number("min_num_params", most=10**12) and "auto_wrap" in words
    ):
        reading.unmodelled.append("FSDP without the policy TRANSFORMER_BASED_WRAP")
    config.drop(
        "transformer_layer_cls_to_wrap state_dict_type final_state_dict_type sync_module_states use_orig_params"
    )
    config.drop("limit_all_gathers forward_prefetch backward_prefetch backward_prefetch_policy")
    config.drop("cpu_offload_pin_memory min_num_params")
    config.close()
