"""Writes a model with random weights, its tokenizer, and data that fills every sequence.

python -m tests.oracles.tiny_model FOLDER    # which holds config.json
"""

import json
import random
import sys
from pathlib import Path

WORDS, ROWS = 1100, 64


def main(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    config = AutoConfig.from_pretrained(folder)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    names = ["<pad>", "</s>", *(f"w{index}" for index in range(config.vocab_size - 2))]
    words = Tokenizer(models.WordLevel({name: index for index, name in enumerate(names)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="</s>").save_pretrained(folder)
    draw = random.Random(0)

    def text(length=WORDS):
        return " " + " ".join(draw.choices(names[2:], k=length))

    rows = {
        "sft": [{"text": text()} for _ in range(ROWS)],
        "dpo": [{"prompt": text(4), "chosen": text(), "rejected": text()} for _ in range(ROWS)],
    }
    for objective, own in rows.items():
        (folder / objective).mkdir(exist_ok=True)
        (folder / objective / "train.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in own))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
