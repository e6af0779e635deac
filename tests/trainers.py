"""`make test-trainers`: the commands that plans write, run by the real TRL, accelerate and DeepSpeed on the CPU.

    python -m tests.trainers FOLDER [WORD]    # where torchrun is, and a word of the cases' names

Each takes two steps on a small model, over gloo. tests/oracles/training_probe weighs every rank, and
tests/recorded/trainers.json is rewritten with those bytes, which `make test` replays.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import nodefit
from planner.formats.llm_config.reader import read_architecture
from planner.formats.trainers.given import read_given
from planner.sizing.llm.training.host import host_use, loaded_copy
from planner.sizing.llm.training.memory import step_of
from planner.sizing.llm.training.state import State
from tests.oracles.operators import pods_of
from tests.oracles.transformers_models import OWN, SMALL
from tests.servers import free_port

RECORD = Path(__file__).parent / "recorded/trainers.json"
LIMIT_SECONDS = 900  # DeepSpeed compiles its operations the first time
# The state is equal but for 8-bit optimizers' tables of 2 KiB. Slack covers what the peak lacks, and disks are rounded.
BOUNDS = {
    **dict.fromkeys(("weights", "gradients", "optimizer", "copied"), (0.999, 1.001)),
    "peak": (0.93, 1.25),
    "saved": (0.93, 1.3),
}
_BUILDING = threading.Lock()  # cases that run at once may share a model
_COMMON = {**SMALL, "vocab_size": 4096, "eos_token_id": 1, "tie_word_embeddings": False, "dtype": "bfloat16"}
MODELS = {
    "llama": {**_COMMON, "model_type": "llama"},
    "tied": {**_COMMON, "model_type": "qwen3", "tie_word_embeddings": True},
    "mixtral": {**_COMMON, "model_type": "mixtral", "num_hidden_layers": 2, **OWN["mixtral"]},
    "gemma3": {  # its vision tower is the real one, cut to two layers
        **{"model_type": "gemma3", "dtype": "bfloat16", "image_token_index": 2},
        "text_config": {**_COMMON, **OWN["gemma3_text"], "model_type": "gemma3_text", "tie_word_embeddings": True},
        "vision_config": {
            **{"hidden_size": 1152, "intermediate_size": 4304, "num_attention_heads": 16, "num_hidden_layers": 2},
            **{"image_size": 896, "patch_size": 14, "vision_use_head": False},
        },
    },
    "qwen3_vl": {  # the real vocabulary, and the real vision tower cut to four layers
        **{"model_type": "qwen3_vl", "dtype": "bfloat16", "image_token_id": 2, "video_token_id": 3},
        **{"vision_start_token_id": 4, "vision_end_token_id": 5},
        "text_config": {
            **{**_COMMON, "model_type": "qwen3_vl_text", "vocab_size": 151936},
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [8, 4, 4]},
        },
        "vision_config": {
            **{"hidden_size": 1152, "intermediate_size": 4304, "num_heads": 16, "depth": 4, "patch_size": 16},
            **{"temporal_patch_size": 2, "out_hidden_size": 256, "deepstack_visual_indexes": [0, 1, 2]},
        },
    },
    "experts": {**_COMMON, "model_type": "qwen3_moe", "num_hidden_layers": 2, **OWN["qwen3_moe"]},
    "shared": {**_COMMON, "model_type": "glm4_moe", **OWN["glm4_moe"]},
}
_FILES = {"settings": "config.yaml", "accelerate": "accelerate.yaml"}
_LORA, _QLORA, _DPO = {"method": "lora"}, {"method": "qlora"}, {"objective": "dpo", "precision": "bf16"}
_8BIT, _LONG = {"optimizer": "adamw_8bit"}, {"sequence": 1024}
_OWN = "--dtype bfloat16 --per_device_train_batch_size 1"
_ALL = "--use_peft --lora_target_modules all-linear --lora_r 64"
_PACKED = "--packing --per_device_train_batch_size 16"
_TRL = (
    "trl sft --model_name_or_path /models/my-model --dataset_name /data --output_dir /models/my-model/output"
    " --max_length 256"
)


def _on(strategy, gpus=2, **more):
    return {"strategy": strategy, "gpus": gpus, **more}


CASES = {
    "one GPU": _LONG,
    "one GPU, unfused, no checkpointing": {"fused_loss": False, "checkpointing": False, "micro_batch": 2},
    "one GPU, mixed, tied": {"precision": "mixed", "model": "tied", "accumulation": 2},
    "one GPU, 8-bit": _8BIT,
    "one GPU, LoRA": _LORA | _LONG,
    "one GPU, LoRA on q and v, mixed": _LORA | {"lora_targets": "q_proj,v_proj", "precision": "mixed"},
    "one GPU, QLoRA": _QLORA | _LONG,
    "one GPU, QLoRA, experts": _QLORA | {"model": "mixtral"},
    "one GPU, DPO": _DPO | _LONG,
    "one GPU, DPO, LoRA": _DPO | _LORA,
    "one GPU, DPO, mixed": {"objective": "dpo"},
    "DDP": _on("ddp"),
    "DDP on one GPU": _on("ddp", 1),
    "DDP, mixed": _on("ddp", precision="mixed"),
    "DDP, QLoRA, 8-bit": _on("ddp", lora_rank=64) | _QLORA | _8BIT,
    "FSDP": _on("fsdp", 4),
    "FSDP on two nodes": _on("fsdp", instance_type="g6.2xlarge"),
    "FSDP, mixed": _on("fsdp", precision="mixed"),
    "FSDP, tied": _on("fsdp", model="tied", accumulation=2),
    "FSDP, experts": _on("fsdp", model="mixtral"),
    "FSDP, LoRA": _on("fsdp") | _LORA,
    "FSDP, QLoRA": _on("fsdp") | _QLORA,
    "FSDP, DPO": _on("fsdp") | _DPO,
    "FSDP, DPO, mixed": _on("fsdp", objective="dpo"),
    "FSDP, all offloaded": _on("fsdp", offload="all"),
    "ZeRO-1": _on("zero1", 4),
    "ZeRO-2": _on("zero2", 4, accumulation=2),
    "ZeRO-2, mixed": _on("zero2", precision="mixed"),
    "ZeRO-2, LoRA": _on("zero2") | _LORA | _LONG,
    "ZeRO-2, 8-bit": _on("zero2") | _8BIT,
    "ZeRO-2, DPO": _on("zero2") | _DPO,
    "ZeRO-2 on one GPU, optimizer offloaded": _on("zero2", 1, offload="optimizer"),
    "ZeRO-3": _on("zero3", 4),
    "ZeRO-3 on two nodes": _on("zero3", instance_type="g6.2xlarge"),
    "ZeRO-3, tied, 8-bit": _on("zero3", model="tied") | _8BIT,
    "ZeRO-3, experts": _on("zero3", model="mixtral"),
    "ZeRO-3, LoRA": _on("zero3") | _LORA | _LONG,
    "ZeRO-3, QLoRA": _on("zero3") | _QLORA,
    "ZeRO-3, DPO": _on("zero3") | _DPO,
    "ZeRO-3, DPO, mixed": _on("zero3", objective="dpo"),
    "ZeRO-3, all offloaded": _on("zero3", offload="all"),
    "From Axolotl's LoRA on experts": {
        "model": "shared",
        "train_config": "base_model: /models/my-model\nadapter: lora\nlora_target_linear: true\nlora_r: 16",
    },
    "A user's defaults": {"command": "--per_device_train_batch_size 1"},
    "A user's LoRA": {"command": f"{_OWN} --use_peft --lora_modules_to_save embed_tokens lm_head"},
    "A user's 8 bits": {"command": f"{_OWN} {_ALL} --load_in_8bit"},
    "A user's packing": {"command": f"{_OWN} {_ALL} {_PACKED} --lora_dropout 0", "data": "short"},
    "A user's packing, no checkpointing": {
        "command": f"{_OWN} {_PACKED} --gradient_checkpointing false",
        "data": "short",
    },
    "A user's FSDP": {"command": f"{_OWN} --accelerate_config fsdp2 --gradient_accumulation_steps 2", "gpus": 2},
    "A user's QLoRA, not sharded": {
        "command": f"{_OWN} --fsdp {_ALL} --load_in_4bit --multi_gpu",
        "gpus": 2,
    },
    "A user's ZeRO-3 on two nodes": {"command": f"{_OWN} --accelerate_config zero3", "replicas": 2},
}


def planned(case):
    """The model's config, the words of each pod, and what Nodefit reads in them."""
    fields = {"instance_type": "p4d.24xlarge", "sequence": 256, "gpus": 1, **case}
    config = fields.pop("config", None) or MODELS[fields.pop("model", "llama")]
    if "settings" in case:  # a config of another trainer's
        given = read_given([json.dumps(case[name]) for name in _FILES if name in case])
        return config, [case["line"].split()], given.job.on(fields["gpus"])
    if "command" in case:
        plan = {"instance_type": "p4d.24xlarge", "accelerators": fields["gpus"], "replicas": case.get("replicas", 1)}
        plan["command"] = f"{_TRL} {case['command']}"
    else:
        plan = nodefit.llm(llm_config=config, dataset="/data", **fields).layout.plan
    commands = [pod["spec"]["containers"][0]["command"] for pod in pods_of(nodefit.plan(**plan).manifest)]
    given = read_given([shlex.join(commands[0])])
    return config, commands, given.job.on(given.gpus)


def ours(case):
    """On the CPU, what is offloaded counts towards the peak. What goes straight to a GPU is no copy on the host."""
    config, _, training = planned(case)
    state = State(read_architecture(config), training)
    step, use = step_of(state), host_use(state.architecture, training, 1)
    lasting = use.offloaded + state.weights * (training.offload != "all") + state.optimizer * (not training.offload)
    is_float32 = training.offload and training.zero_stage in (1, 2)
    figures = {
        "weights": state.weights,
        "gradients": state.gradients * (2 if is_float32 else 1),
        "optimizer": state.optimizer,
        "peak": lasting + step.throughout.total + max(each.total for each in step.phases()),
        "saved": use.checkpoint + use.trained,
    }
    stays_on_host = not (training.strategy in ("single", "zero3") or training.loads_whole)
    as_loaded = (
        replace(training, precision="bf16") if _OWN in case.get("command", "") else training
    )  # it is upcast later
    return figures | ({"copied": loaded_copy(state.architecture, as_loaded)} if stays_on_host else {})


def ratios(case, measured):
    """Of our bytes to the trainer's."""
    return {name: size / (measured[name] or 1) if size or measured[name] else 1 for name, size in ours(case).items()}


def beyond_bounds(found):
    return {name: ratio for name, ratio in found.items() if not BOUNDS[name][0] <= ratio <= BOUNDS[name][1]}


def theirs(case, folder, torch_folder):
    """The most of each figure over the ranks. A Job's pods are processes, and its first pod's name is loopback."""
    config, commands, training = planned(case)
    model = folder / config["model_type"]
    with _BUILDING:
        if not model.exists():
            model.mkdir()
            (model / "config.json").write_text(json.dumps(config))
            subprocess.run(
                [torch_folder / "python", "-m", "tests.oracles.tiny_model", model], check=True, capture_output=True
            )
    work = Path(tempfile.mkdtemp(dir=folder))
    places = {
        "/models/my-model/output": str(work / "output"),
        "/models/my-model": str(model),
        "/data": str(model / case.get("data", training.objective)),
        "my-job-0.my-job": "127.0.0.1",
        "29500": str(free_port()),
    }
    environment = {
        "PATH": f"{torch_folder}:{os.defpath}",
        "PYTHONPATH": str(Path(__file__).parent / "oracles/training_probe"),
        **{"HOME": str(folder), "HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1", "DS_ACCELERATOR": "cpu"},
        **{"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "PET_LOCAL_ADDR": "127.0.0.1"},
        **{"AXOLOTL_DO_NOT_TRACK": "1", "AWS_EC2_METADATA_DISABLED": "true"},
    }

    def placed(text):
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    for name in _FILES.keys() & case.keys():
        (work / _FILES[name]).write_text(placed(json.dumps(case[name])))
    started, log = [], work / "log"
    with log.open("w") as out:
        for index, words in enumerate(commands):
            line = ["timeout", str(LIMIT_SECONDS), *map(placed, words)]
            own = environment | {"JOB_COMPLETION_INDEX": str(index)}
            started.append(subprocess.Popen(line, cwd=work, env=own, stdout=out, stderr=out))
    assert [each.wait() for each in started] == [0] * len(started), log.read_text()[-6000:]
    ranks = [json.loads(path.read_text()) for path in work.glob("rank-*.json")]
    assert [(each["steps"], each["ranks"]) for each in ranks] == [(2, training.gpus)] * training.gpus, ranks
    saved = sum(
        path.stat().st_size for path in (work / "output").rglob("*") if path.suffix in (".safetensors", ".bin", ".pt")
    )
    shutil.rmtree(work)
    figures = {
        name: max(each[name] for each in ranks) for name in ("weights", "gradients", "optimizer", "peak", "copied")
    }
    return figures | {"saved": saved, "engine": ranks[0]["engine"]}


def main(cases, path, torch_folder, word=""):
    record = json.loads(path.read_text()) if word and path.exists() else {}
    wrong = {}
    with tempfile.TemporaryDirectory() as name:
        for title in (each for each in cases if word in each):
            record[title] = theirs(cases[title], Path(name), Path(torch_folder).absolute())
            found = ratios(cases[title], record[title])
            wrong |= {title: beyond_bounds(found)} if beyond_bounds(found) else {}
            figures = ", ".join(f"{name} {ratio:.4f}" for name, ratio in found.items())
            print(f"{title} ({record[title]['engine']}). Ours over theirs: {figures}", flush=True)
            path.write_text("{\n" + ",\n".join(json.dumps(dict([each]))[1:-1] for each in record.items()) + "\n}\n")
    sys.exit(f"Wrong: {wrong}" if wrong else 0)


if __name__ == "__main__":
    main(CASES, RECORD, *sys.argv[1:])
