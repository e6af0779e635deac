"""The configs that a trainer's command names: finding one by its path, and telling whose it is."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from posixpath import normpath
from typing import Any

from planner.formats.shell import DEFAULTED
from planner.formats.text import clean
from planner.formats.yaml_text import load_documents
from planner.sizing.errors import BadInput, TooLarge

DEEPSPEED, ACCELERATE, AXOLOTL, LLAMA_FACTORY, ARGUMENTS = "DeepSpeed", "accelerate", "Axolotl", "LLaMA-Factory", "TRL"
MAX_CONFIGS, MAX_CONFIG_CHARACTERS = 20, 64_000
ANY_PATH = "*"  # of a text whose configs each stand for any path that names one of its kind
_SIGNS = {  # keys that tell a config, in the order that they are tried
    ACCELERATE: {"distributed_type", "compute_environment"},
    DEEPSPEED: {"zero_optimization", "train_micro_batch_size_per_gpu"},
    AXOLOTL: {"base_model"},
    LLAMA_FACTORY: {"finetuning_type", "stage", "cutoff_len"},
    ARGUMENTS: {"model_name_or_path", "per_device_train_batch_size", "gradient_accumulation_steps", "use_peft"},
}
_HERE_DOCUMENT = re.compile(r"""\b(?:cat|tee)\b[^\n<]{0,200}<<-? {0,9}["']?(\w{1,30})[^\n]{0,200}\n""")
PATH = re.compile(r"(?<![\w./-])[\w./-]{1,250}\.(?:ya?ml|json|sh)\b")


def configs_in(text: str) -> list[Mapping[str, Any]]:
    """The objects of YAML or JSON. Raises BadInput."""
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise TooLarge(f"A trainer's config is limited to {MAX_CONFIG_CHARACTERS:,} characters.", "text")
    return [each for each in load_documents(clean(text)) if isinstance(each, Mapping)]


def config_in(text: str) -> Mapping[str, Any] | None:
    """None unless it is one."""
    with suppress(BadInput):
        return next(iter(configs_in(text)), None)
    return None


def kind_of(values: Mapping[str, Any] | None) -> str:
    """Empty where it is no trainer's."""
    return next((kind for kind, keys in _SIGNS.items() if not keys.isdisjoint(values or ())), "")


def written_in(script: str) -> dict[str, str]:
    """The files that a script writes with here-documents, by path."""
    files = {}
    for head in islice(_HERE_DOCUMENT.finditer(script), MAX_CONFIGS):
        rest = script[head.end() : head.end() + MAX_CONFIG_CHARACTERS]
        if (path := PATH.search(head[0])) and (end := re.search(rf"^[ \t]*{head[1]}$", rest, re.M)):
            files[path[0]] = rest[: end.start()]
    return files


@dataclass(frozen=True)
class Configs:
    files: Mapping[str, str] = field(default_factory=dict)  # by path
    unnamed: Sequence[Mapping[str, Any]] = ()  # each stands for any path that names one of its kind
    read: dict[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)  # many commands may name one

    def text(self, path: str) -> str | None:
        """The folder that a command runs in is not known, so a relative path matches the end of another."""
        wanted = normpath(path.replace(DEFAULTED, ""))
        by_path = {normpath(name): text for name, text in self.files.items()}
        if wanted in by_path:
            return by_path[wanted]
        if ends := [name for name in by_path if wanted.endswith(f"/{name}")]:
            return by_path[max(ends, key=len)]
        within = {text for name, text in by_path.items() if name.endswith(f"/{wanted}")}
        return within.pop() if len(within) == 1 else None

    def find(self, path: str, kind: str) -> Mapping[str, Any] | None:
        return self.given(kind) if (text := self.text(path)) is None else next(iter(self._read(text)), None)

    def given(self, kind: str) -> Mapping[str, Any] | None:
        return next(
            (each for each in (*self.unnamed, *self._read(self.files.get(ANY_PATH, ""))) if kind_of(each) == kind), None
        )

    def _read(self, text: str) -> Sequence[Mapping[str, Any]]:
        if text and text not in self.read:
            self.read[text] = []
            with suppress(BadInput):
                self.read[text] = configs_in(text)
        return self.read.get(text, ())
