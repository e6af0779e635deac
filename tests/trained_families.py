"""`make test-families`: a small model of every family takes two steps under the commands that plans write for it.

    python -m tests.trained_families FOLDER [WORD]    # where torchrun is, and a word of the cases' names

tests/recorded/trained_families.json is rewritten with the commands that ran, and `make test` holds ours against them.
"""

import json
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from planner.catalogue.llms import entries
from tests import trainers
from tests.oracles.transformers_models import OWN, SMALL, small_configs

RECORD = Path(__file__).parent / "recorded/trained_families.json"
WAYS = {  # one process is enough for each engine to wrap the model
    "DDP": {"strategy": "ddp"},
    "FSDP": {"strategy": "fsdp"},
    "LoRA": {"strategy": "fsdp", "method": "lora"},
    "ZeRO-3": {"strategy": "zero3"},
    "QLoRA, DPO": {"method": "qlora", "objective": "dpo"},
}
_TEXT = {**SMALL, "eos_token_id": 1, "bos_token_id": 1, "dtype": "bfloat16"}
_OF_VISION = {"depth": 1, "num_hidden_layers": 1, "deepstack_visual_indexes": [0], "fullatt_block_indexes": [0]}
_ROTARY = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [8, 4, 4]}}
_WITH_VISION = {  # the model_type of the layers, and what more they need
    **{
        name: (f"{name}_text", OWN[f"{name}_text"]) for name in ("gemma3", "gemma4", "llama4", "qwen3_5", "qwen3_5_moe")
    },
    "mistral3": ("mistral", {}),
    "qwen2_5_vl": ("qwen2_5_vl_text", _ROTARY),
    "qwen3_vl": ("qwen3_vl_text", _ROTARY),
    "qwen3_vl_moe": ("qwen3_vl_moe_text", _ROTARY | OWN["qwen3_moe"]),
}


def configs():
    """A vision tower is a bundled model's, cut to one layer."""
    bundled = {entry["config"]["model_type"]: entry["config"] for entry in entries().values()}
    found = {name: {**_TEXT, **config} for name, config in small_configs().items()}
    for name, (inner, more) in _WITH_VISION.items():
        tower = {key: _OF_VISION.get(key, value) for key, value in bundled[name]["vision_config"].items()}
        text = {**_TEXT, **more, "model_type": inner}
        found[name] = {"model_type": name, "dtype": "bfloat16", "text_config": text, "vision_config": tower}
    return found


def cases():
    return {
        f"{name}, {way}": {"config": config, "sequence": 64, **fields}
        for way, fields in WAYS.items()
        for name, config in configs().items()
    }


def written(case):
    return shlex.join(trainers.planned(case)[1][0])


def _fault(case, folder, torch_folder):
    try:
        trainers.theirs(case, folder, torch_folder)
    except AssertionError as error:
        return str(error)
    return ""


if __name__ == "__main__":
    torch_folder, word = Path(sys.argv[1]).absolute(), "".join(sys.argv[2:])
    record = json.loads(RECORD.read_text()) if word and RECORD.exists() else {}
    chosen = {title: case for title, case in cases().items() if word in title}
    commands, wrong = {title: written(case) for title, case in chosen.items()}, []
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
        faults = pool.map(partial(_fault, folder=Path(name), torch_folder=torch_folder), chosen.values())
        for title, fault in zip(chosen, faults, strict=True):
            print(f"{title}: {fault or 'took two steps'}", flush=True)
            wrong += [title] * bool(fault)
            record[title] = None if fault else commands[title]
            RECORD.write_text(json.dumps(record, indent=0) + "\n")
    sys.exit(f"Wrong: {wrong}" if wrong else 0)
