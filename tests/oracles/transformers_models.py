"""`make test-models`: Nodefit's reading of configs against transformers and peft themselves, on the CPU.

It counts the parameters of every bundled model and of a small model of every family, and weighs the tensors that
autograd keeps of one layer. It rewrites tests/recorded/transformers.json, which `make test` replays.
"""

import json
import sys
import warnings
from pathlib import Path

from planner.catalogue.llms import entries
from planner.formats.llm_config.families import FAMILIES
from planner.formats.llm_config.reader import read_architecture
from planner.sizing.llm.training.activations import LayerTape, adapted, adapters
from planner.sizing.llm.training.setup import Training

RECORD = Path(__file__).parent.parent / "recorded/transformers.json"
TOLERANCE = 0.06  # of a layer's kept bytes
SEQUENCE = 128
SMALL = {
    "hidden_size": 256,
    "intermediate_size": 768,
    "num_hidden_layers": 6,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "vocab_size": 512,
    "max_position_embeddings": 1024,
    "pad_token_id": 0,
}
ROUTED = {"num_experts_per_tok": 2, "moe_intermediate_size": 192}
LATENT = {
    **{"n_routed_experts": 8, "n_shared_experts": 1, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1},
    **{"kv_lora_rank": 64, "q_lora_rank": 96, "qk_nope_head_dim": 32, "qk_rope_head_dim": 32, "v_head_dim": 64},
    **{"num_key_value_heads": 8, **ROUTED},
}
SHARED = {"num_experts": 8, "shared_expert_intermediate_size": 384, **ROUTED}
DELTA = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
    "linear_conv_kernel_dim": 4,
}
# By the model_type that transformers builds, where a small model needs more than SMALL.
OWN = {
    "mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "minimax_m2": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "gpt_oss": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "qwen2_moe": SHARED,
    "qwen3_moe": {"num_experts": 8, **ROUTED},
    "glm4_moe": {**{key: LATENT[key] for key in list(LATENT)[:5]}, **ROUTED, "use_qk_norm": True},
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT,
    "qwen3_5_text": DELTA,
    "qwen3_5_moe_text": {**DELTA, **SHARED},
    "qwen3_next": {**DELTA, **SHARED},
    "gemma2": {"sliding_window": 64},
    "gemma3_text": {"sliding_window": 64},
    "gemma4_text": {"sliding_window": 64, "global_head_dim": 64, "hidden_size_per_layer_input": 0},
    "llama4_text": {"num_local_experts": 4, "num_experts_per_tok": 1, "intermediate_size_mlp": 768},
}
# Bundled models are of these, and either they cannot be trained here or their layers are another family's.
BUNDLED_ONLY = (
    *("qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "nemotron_h"),
    *("deepseek_v32", "glm_moe_dsa", "kimi_k2"),
)
SETTINGS = {
    "full": {"method": "full"},
    "lora": {"method": "lora"},
    "lora q,v": {"method": "lora", "lora_targets": ("q_proj", "v_proj")},
}


def small_configs():
    names = (
        f"{name}_text" if name in ("gemma3", "gemma4", "llama4", "qwen3_5", "qwen3_5_moe") else name
        for name in FAMILIES
    )
    return {name: {"model_type": name, **SMALL, **OWN.get(name, {})} for name in names if name not in BUNDLED_ONLY}


def training(setting):
    """One GPU of FSDP computes in plain bfloat16, as the CPU does here."""
    return Training(strategy="fsdp", sequence=SEQUENCE, micro_batch=2, **SETTINGS[setting])


def ours(config, setting):
    """The bytes that the last half of its layers keep, and the parameters that are trained."""
    architecture, setup = read_architecture(config), training(setting)
    layers = architecture.layers
    kept = sum(LayerTape(architecture, layer, setup).kept for layer in layers[len(layers) // 2 :])
    shapes = (shape for layer in layers for shape in adapters(adapted(architecture, layer, setup), setup.lora_rank))
    return [kept, architecture.parameters if setup.trains_all else sum(rows * columns for rows, columns in shapes)]


def build(config, device):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    read = AutoConfig.for_model(**{key: value for key, value in config.items() if key != "quantization_config"})
    with torch.device(device):
        kind = AutoModelForImageTextToText if "vision_config" in config else AutoModelForCausalLM
        return kind.from_config(read, dtype=torch.bfloat16)


def counted(config):
    """None for a model_type that transformers lacks."""
    from transformers import CONFIG_MAPPING

    is_known = config["model_type"] in CONFIG_MAPPING
    return sum(each.numel() for each in build(config, "meta").parameters()) if is_known else None


def theirs(config, setting):
    import torch
    from peft import LoraConfig, get_peft_model

    setup, model = training(setting), build(config, "cpu").train()
    if not setup.trains_all:
        targets = "all-linear" if setup.lora_targets == ("all-linear",) else list(setup.lora_targets)
        model = get_peft_model(model, LoraConfig(r=setup.lora_rank, target_modules=targets)).to(torch.bfloat16)
    layers = [module for module in model.modules() if type(module).__name__.endswith("DecoderLayer")]
    seen, weighed, is_inside = {each.untyped_storage().data_ptr() for each in model.parameters()}, [], []
    layers[len(layers) // 2].register_forward_pre_hook(lambda *_: is_inside.append(True))
    layers[-1].register_forward_hook(lambda *_: is_inside.clear())

    def keep(tensor):
        storage = tensor.untyped_storage()
        if is_inside and storage.data_ptr() not in seen:
            weighed.append(storage.nbytes())
        seen.add(storage.data_ptr())
        alive.append(tensor)  # so that no address is used twice
        return tensor

    alive = []
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(input_ids=torch.randint(1, 512, (setup.micro_batch, setup.sequence)), use_cache=False)
    return [sum(weighed), sum(each.numel() for each in model.parameters() if each.requires_grad)]


def cases():
    for name, config in small_configs().items():
        has_both = {"q_proj", "v_proj"} <= {each.name for each in read_architecture(config).layers[0].tensors}
        takes = {"full": True, "lora": name != "llama4_text", "lora q,v": has_both}  # peft fails on Llama 4's router
        yield from ((f"{name}, {setting}", config, setting) for setting in SETTINGS if takes[setting])


def main():
    import transformers

    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    counts = {name: counted(entry["config"]) for name, entry in entries().items()}
    built = {name: count for name, count in counts.items() if count}
    wrong = [name for name, count in built.items() if read_architecture(entries()[name]["config"]).parameters != count]
    print(f"Of {len(counts)} bundled models transformers builds {len(built)}. Their counts differ in {len(wrong)}.")
    layers = {}
    for name, config, setting in cases():
        (kept, trained), layers[name] = ours(config, setting), theirs(config, setting)
        print(f"{name}: kept bytes {kept / layers[name][0] - 1:+.1%}, trained parameters {trained - layers[name][1]:+}")
        if trained != layers[name][1] or abs(kept / layers[name][0] - 1) > TOLERANCE:
            wrong.append(name)
    RECORD.write_text(json.dumps({"parameters": built, "layers": layers}, indent=0).replace("\n", " ") + "\n")
    sys.exit(f"Wrong: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
