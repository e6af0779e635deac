"""How many of Axolotl's and LLaMA-Factory's example configs are sized. The repositories are fetched by hand.

python -m tests.llm.example_configs FOLDER...    # each a checkout
"""

import os
import sys
from collections import Counter
from pathlib import Path

import yaml

import nodefit
from planner.catalogue import llms
from planner.cli.trainer_files import with_named_configs


def fine_tunes(folder):
    """The configs for supervised fine-tuning whose model is bundled, or is named like one that is."""
    for path in sorted((folder / "examples").rglob("*.y*ml")):
        config = yaml.safe_load(path.read_text())
        if not isinstance(config, dict) or not llms.known(
            str(config.get("base_model") or config.get("model_name_or_path"))
        ):
            continue
        others = ("rl", "reward_model", "process_reward_model", "pretraining_dataset")
        if (
            not any(map(config.get, others))
            if "base_model" in config
            else config.get("stage") == "sft" and config.get("do_train")
        ):
            yield path


def outcome(path):
    answer = nodefit.llm(train_config=with_named_configs({str(path): path.read_text()}))
    doubts = [each.message for each in answer.findings if each.code in ("training_not_modelled", "llm_not_understood")]
    return (
        "not sized" if answer.memory is None else "sized, with a setting named" if doubts else "sized",
        answer,
        doubts,
    )


if __name__ == "__main__":
    os.environ["NODEFIT_HUB"] = "false"
    for folder in map(Path, sys.argv[1:]):
        tally = Counter()
        for path in fine_tunes(folder):
            kind, answer, doubts = outcome(path)
            tally[kind] += 1
            print(f"{path.relative_to(folder)}: {doubts[0] if doubts else answer.summary}")
        print(f"{folder.name}, {tally.total()} configs: {dict(tally)}")
