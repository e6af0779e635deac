"""Writes a model with random weights, its tokenizer, data that fills every sequence, and short data to pack.

python -m tests.oracles.tiny_model FOLDER    # which holds config.json
"""

import json
import random
import sys
from pathlib import Path

from tests.oracles.transformers_models import build

WORDS, SHORT, ROWS = 1100, 63, 64
IMAGE_SIDE = 672  # 441 of Qwen's tokens
MARKS = {  # of the families that are given images. They are the third token and those after it
    "gemma3": {"image_token": "<image_soft_token>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"},
    "qwen3_vl": {
        **{"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"},
        **{"vision_start_token": "<|vision_start|>", "vision_end_token": "<|vision_end|>"},
    },
}


def processor(family, tokenizer):
    import transformers

    if family == "gemma3":
        return transformers.Gemma3Processor(
            transformers.Gemma3ImageProcessor(size={"height": 896, "width": 896}), tokenizer
        )
    images = transformers.Qwen2VLImageProcessor(patch_size=16)
    return transformers.Qwen3VLProcessor(images, tokenizer, transformers.Qwen3VLVideoProcessor())


def main(folder):
    import transformers
    from PIL import Image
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
    marks = MARKS[given["model_type"]] if given.keys() & {"image_token_index", "image_token_id"} else {}
    names[2 : 2 + len(marks)] = marks.values()
    names = names[:-1] if marks else names  # its template adds a word that ends a turn
    words = Tokenizer(models.WordLevel({name: index for index, name in enumerate(names)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"pad_token": "<pad>", "eos_token": "</s>"} | (
        {"bos_token": "</s>", "extra_special_tokens": marks} if marks else {}
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special)
    if marks:
        tokenizer = processor(given["model_type"], tokenizer)
    elif "vision_config" in given:  # no image is ever given, so one processor stands in for all
        tokenizer = transformers.LlavaProcessor(transformers.CLIPImageProcessor(), tokenizer, patch_size=14)
    tokenizer.save_pretrained(folder)
    draw = random.Random(0)

    def text(length=WORDS):
        return " " + " ".join(draw.choices(names[6:], k=length))

    rows = {
        "sft": [{"text": text()} for _ in range(ROWS)],
        "dpo": [{"prompt": text(4), "chosen": text(), "rejected": text()} for _ in range(ROWS)],
        "short": [{"text": text(SHORT)} for _ in range(16 * ROWS)],
        "images": [{"prompt": "<image>", "text": text(), "images": [str(folder / "blank.png")]} for _ in range(ROWS)],
    }
    Image.new("RGB", (IMAGE_SIDE, IMAGE_SIDE)).save(folder / "blank.png")
    for kind, own in rows.items():
        (folder / kind).mkdir(exist_ok=True)
        (folder / kind / "train.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in own))
    pairs = {"ranking": True, "columns": {"query": None} | {name: name for name in rows["dpo"][0]}}
    texts = {"columns": {"prompt": "text", "query": None, "response": "text"}}
    images = {"columns": texts["columns"] | {"prompt": "prompt", "images": "images"}}
    listed = {kind: {"file_name": kind, **{"dpo": pairs, "images": images}.get(kind, texts)} for kind in rows}
    (folder / "dataset_info.json").write_text(json.dumps(listed))  # LLaMA-Factory's index


if __name__ == "__main__":
    main(Path(sys.argv[1]))
