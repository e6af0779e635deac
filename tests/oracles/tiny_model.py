"""Writes a model with random weights, its tokenizer, data that fills every sequence, and short data to pack.

python -m tests.oracles.tiny_model FOLDER    # which holds config.json
"""

import json
import random
import sys
from pathlib import Path

from tests.oracles.transformers_models import build

WORDS, SHORT, ROWS = 1100, 63, 64
IMAGE_TOKENS = {"image_token": "<image_soft_token>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}


def gemma_processor(words):
    import transformers

    marks = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "</s>", "extra_special_tokens": IMAGE_TOKENS}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **marks)
    return transformers.Gemma3Processor(
        transformers.Gemma3ImageProcessor(size={"height": 896, "width": 896}), tokenizer
    )


def main(folder):
    import transformers
    from safetensors.torch import load_file, save_file
    from tokenizers import Tokenizer, models, pre_tokenizers

    given = json.loads((folder / "config.json").read_text())
    model = build(given, "cpu")
    model.save_pretrained(folder)
    if (
        given["model_type"] == "qwen3_vl_moe"
    ):  # its makers store the experts transposed, and ZeRO-3's loader relies on it
        stored = load_file(path := folder / "model.safetensors")
        turned = {name: each.transpose(1, 2).contiguous() for name, each in stored.items() if ".experts." in name}
        save_file(stored | turned, path, {"format": "pt"})
    names = ["<pad>", "</s>", *(f"w{index}" for index in range(model.config.get_text_config().vocab_size - 2))]
    if "image_token_index" in given:
        names[2:5] = IMAGE_TOKENS.values()
    words = Tokenizer(models.WordLevel({name: index for index, name in enumerate(names)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="</s>")
    if "image_token_index" in given:
        tokenizer = gemma_processor(words)
    elif "vision_config" in given:  # no image is ever given, so one processor stands in for all
        tokenizer = transformers.LlavaProcessor(transformers.CLIPImageProcessor(), tokenizer, patch_size=14)
    tokenizer.save_pretrained(folder)
    draw = random.Random(0)

    def text(length=WORDS):
        return " " + " ".join(draw.choices(names[5:], k=length))

    rows = {
        "sft": [{"text": text()} for _ in range(ROWS)],
        "dpo": [{"prompt": text(4), "chosen": text(), "rejected": text()} for _ in range(ROWS)],
        "short": [{"text": text(SHORT)} for _ in range(16 * ROWS)],
    }
    for kind, own in rows.items():
        (folder / kind).mkdir(exist_ok=True)
        (folder / kind / "train.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in own))
    pairs = {"ranking": True, "columns": {"query": None} | {name: name for name in rows["dpo"][0]}}
    texts = {"columns": {"prompt": "text", "query": None, "response": "text"}}
    listed = {kind: {"file_name": kind, **(pairs if kind == "dpo" else texts)} for kind in rows}
    (folder / "dataset_info.json").write_text(json.dumps(listed))  # LLaMA-Factory's index


if __name__ == "__main__":
    main(Path(sys.argv[1]))
