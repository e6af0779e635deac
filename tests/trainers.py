"""`make test-trainers`: the commands that plans write, run by the real TRL, accelerate and DeepSpeed on the CPU.

    python -m tests.trainers FOLDER [WORD]    # where torchrun is, and a word of the cases' names

Each takes two steps on a small model, over gloo. tests/oracles/training_probe weighs every rank, and
tests/recorded/trainers.json is rewritten with those bytes, which `make test` replays.
"""

import json
import os
import subprocess
import sys
import tempfile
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
_COMMON = {**SMALL, "vocab_size": 4096, "eos_token_id": 1, "tie_word_embeddings": False, "dtype": "bfloat16"}
MODELS = {
    "llama": {**_COMMON, "model_type": "llama"},
    "tied": {**_COMMON, "model_type": "qwen3", "tie_word_embeddings": True},
    "mixtral": {**_COMMON, "model_type": "mixtral", "num_hidden_layers": 2, **OWN["mixtral"]},
}
_LORA, _QLORA, _DPO = {"method": "lora"}, {"method": "qlora"}, {"objective": "dpo"}
_8BIT, _LONG = {"optimizer": "adamw_8bit"}, {"sequence": 1024}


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
    "ZeRO-3, all offloaded": _on("zero3", offload="all"),
}


def planned(case):
    """The model's config, the plan's request, and what Nodefit reads in its command."""
    fields = {"instance_type": "p4d.24xlarge", "sequence": 256, "gpus": 1, **case}
    config = MODELS[fields.pop("model", "llama")]
    plan = nodefit.llm(llm_config=config, dataset="/data", **fields).layout.plan
    given = read_given([plan["command"]])
    return config, plan, given.job.on(given.gpus)


def ours(case):
    config, _, training = planned(case)
    state = State(read_architecture(config), training)
    step, use = step_of(state), host_use(state.architecture, training, 1)
    peak = state.weights + state.optimizer + step.throughout.total + max(each.total for each in step.phases())
    figures = {"weights": state.weights, "gradients": state.gradients, "optimizer": state.optimizer, "peak": peak}
    return figures | {"copied": loaded_copy(state.architecture, training), "saved": use.checkpoint + use.trained}


def theirs(case, folder, torch_folder):
    """The most of each figure over the ranks. A Job's pods are processes, and its first pod's name is loopback."""
    config, plan, training = planned(case)
    model = folder / config["model_type"]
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
        "/data": str(model / training.objective),
        "my-job-0.my-job": "127.0.0.1",
        "29500": str(free_port()),
    }
    environment = {
        "PATH": f"{torch_folder}:{os.defpath}",
        "PYTHONPATH": str(Path(__file__).parent / "oracles/training_probe"),
        **{"HOME": str(folder), "HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1", "DS_ACCELERATOR": "cpu"},
        **{"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "PET_LOCAL_ADDR": "127.0.0.1"},
    }
    started, log = [], work / "log"
    with log.open("w") as out:
        for index, pod in enumerate(pods_of(nodefit.plan(**plan).manifest)):
            words = pod["spec"]["containers"][0]["command"]
            for written, local in places.items():
                words = [word.replace(written, local) for word in words]
            own = environment | {"JOB_COMPLETION_INDEX": str(index)}
            started.append(
                subprocess.Popen(["timeout", str(LIMIT_SECONDS), *words], cwd=work, env=own, stdout=out, stderr=out)
            )
    assert [each.wait() for each in started] == [0] * len(started), log.read_text()[-6000:]
    ranks = [json.loads(path.read_text()) for path in work.glob("rank-*.json")]
    assert [(each["steps"], each["ranks"]) for each in ranks] == [(2, training.gpus)] * training.gpus, ranks
    saved = sum(path.stat().st_size for path in (work / "output").rglob("*") if path.is_file())
    figures = {
        name: max(each[name] for each in ranks) for name in ("weights", "gradients", "optimizer", "peak", "copied")
    }
    return figures | {"saved": saved, "engine": ranks[0]["engine"]}


if __name__ == "__main__":
    torch_folder, word = Path(sys.argv[1]).absolute(), "".join(sys.argv[2:])
    record = json.loads(RECORD.read_text()) if word and RECORD.exists() else {}
    with tempfile.TemporaryDirectory() as name:
        for title, case in CASES.items():
            if word in title:
                record[title], own = theirs(case, Path(name), torch_folder), ours(case)
                ratios = (
                    f"{name} {size / record[title][name]:.4f}" if record[title][name] else f"{name} {size} of 0"
                    for name, size in own.items()
                )
                print(f"{title} ({record[title]['engine']}). Ours over theirs:", ", ".join(ratios), flush=True)
                RECORD.write_text(json.dumps(record, indent=0).replace(',\n"', ', "').replace("{\n", "{") + "\n")
