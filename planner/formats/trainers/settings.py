"""A trainer's settings, from flags or a file, and the description that its readers fill in from them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from planner.formats.shell import DEFAULTED, UNKNOWN
from planner.formats.trainers.configs import Configs
from planner.sizing.llm.programs import json_in
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.setup import Training
from planner.sizing.wording import quoted

MOST = 10**7  # of a count or a length
_MOST_NAMED, _MOST_LEFT = 8, 300
_FLAG = re.compile(r"--([A-Za-z][\w.-]*)(?:[= ]\s*(.*))?", re.S)
_PAIR = re.compile(r"\+{0,2}([A-Za-z_][\w.]*)=(.*)", re.S)
_SWITCH = re.compile(  # after one, a variable may hold further flags
    r"(use|do|load_in|overwrite)_\w+|\w+_only_\w+|push_to_hub|trust_remote_code|[bf][fp]16|tf32|packing|plot_loss"
    r"|gradient_checkpointing"
)
_OPEN = re.compile(rf"[{UNKNOWN}$]|\{{\{{")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "on"), ("false", "f", "no", "n", "0", "off", "none", "null", "")
# A setting that no reader took is passed over only if its name has one of the second words, and none of the first.
_BEARING = re.compile(
    r"parallel|offload|shard(?!_(num|idx)|s_to_save)|quant|[48]bit|bits|fp8|galore|apollo|badam|adam_mini|muon"
    r"|vllm|unsloth|compile|freeze|frozen|teacher|reward|image|video|audio|processor|megatron|generat|auto_find"
    r"|memory$|layer|_with_|[ae][as]ft|dft|sequence_len|_(lm|bench)_eval|trainable|ref_model_(name|path)"
)
_HARMLESS = """
    adam alpha assistant average beta betas bucket buffer cache callbacks chat clip clipping collect column comet
    comment completion cosine curriculum data dataloader dataset datasets ddp debug decay description determinism dir
    discopop divergence dry early empty entity env eos eot epoch epochs epsilon eta eval evals evaluation examples
    excess experiment field fix folder format freq gc grad gradio greater group hf history hub ignore include inputs
    interleave jagged jit label learning linebreaks local log logging loraplus loss lr mask merge metric metrics mix
    mlflow multipack name names neftune notes otel output overwrite pad padding path patience plot prediction prepared
    preprocess preprocessing print proc profiler project prompt push region remote remove report restore resume revision
    rslora run sample samples sampling save saves scheduler seed shuffle shuffling skip smoothing split splits steps
    strategy streaming strict subset swanlab system tags template tensorboard test tf32 thinking time timeout tkps token
    tokenized tokenizer tokens tqdm trackio truncation val validation verbose wandb warmup watchdog weighting workers
"""
_HARMLESS_WORDS = frozenset(_HARMLESS.split())


def flags_of(words: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """As argparse reads them, with `name=value` as Hydra and OmegaConf do; and the words that belong to no flag."""
    values: dict[str, Any] = {}
    loose: list[str] = []
    name = ""
    for word in words:
        if flag := _FLAG.fullmatch(word):
            name = flag[1].replace("-", "_")
            values[name] = True if flag[2] is None else flag[2]
            if flag[2] is None and name.startswith("no_"):
                values[name[3:]], name = not values.pop(name), ""
        elif name and not (word.strip(DEFAULTED) == UNKNOWN and (values[name] is not True or _SWITCH.fullmatch(name))):
            before = values[name]
            values[name] = word if before is True else [*before, word] if isinstance(before, list) else [before, word]
        elif pair := _PAIR.fullmatch(word):
            values[pair[1]] = pair[2]
        else:
            loose.append(word)
    return values, loose


def not_given(path: str) -> str:
    return "a config that a variable names" if _OPEN.search(path) else f"the missing {quoted(path)}"


@dataclass
class Reading:
    """What the readers have found so far: fields of a Training, and of a TrainerJob."""

    configs: Configs
    training: dict[str, Any] = field(default_factory=lambda: {"strategy": "ddp"})
    job: dict[str, Any] = field(default_factory=dict)
    unmodelled: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    savers: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    half: str = ""  # bf16 or fp16, where a launcher's or DeepSpeed's config turns it on
    upcasts: bool = False  # the engine keeps the weights that it trains in float32, however they were loaded
    has_defaults: bool = False  # a value came from ${NAME:-default}

    @property
    def is_fsdp2(self) -> bool:
        return self.training["strategy"] == "fsdp" and not self.training["is_fsdp1"]

    def config(self, name: str, kind: str) -> Mapping[str, Any] | None:
        """The file that a setting names, or the object that stands in its place."""
        found = json_in(name) or self.configs.find(name, kind)
        if found is None:
            self.missing.append(not_given(name))
        return found

    def finished(self, trainer: str, is_sized: bool = True) -> TrainerJob:
        self.unmodelled[:0] = self.missing
        named: dict[str, Any] = {
            name: tuple(dict.fromkeys(getattr(self, name)))[:_MOST_NAMED]
            for name in ("unmodelled", "missing", "savers", "assumed", "faults")
        }
        return TrainerJob(trainer, training=Training(**self.training) if is_sized else None, **self.job, **named)


class Settings:
    """Each is taken once. A value that cannot be read leaves the default, and is named."""

    def __init__(self, values: Mapping[str, Any], reading: Reading) -> None:
        self.left, self.reading = {name: value for name, value in values.items() if value is not None}, reading
        self._stated = set(values)

    def is_null(self, name: str) -> bool:
        """Whether it is set to nothing, which may not be its default."""
        return name in self._stated and str(self.left.get(name)).lower() in ("none", "null")

    def has(self, *names: str) -> bool:
        return any(name in self.left for name in names)

    def _take(self, names: str) -> tuple[str, Any]:
        """`names` are a setting's spellings, the one that wins first."""
        found = [(name, self.left.pop(name)) for name in names.split() if name in self.left]
        name, value = found[0] if found else ("", None)
        if isinstance(value, str):
            self.reading.has_defaults |= DEFAULTED in value
            value = value.replace(DEFAULTED, "").strip()
        return name, value

    def _known(self, names: str) -> tuple[str, Any]:
        name, value = self._take(names)
        if _OPEN.search(" ".join(map(str, value)) if isinstance(value, list) else str(value)) and not isinstance(
            value, Mapping
        ):
            self.reading.unmodelled.append(f"a variable in {name}")
            return name, None
        return name, value

    def _refuse(self, name: str, value: object, wanted: str) -> None:
        self.reading.faults.append(f"{name} must be {wanted}, not {quoted(value)}.")
        self.reading.unmodelled.append(f"{name} of {quoted(value)}")

    def label(self, names: str) -> str | None:
        """Text that bears on no figure. None where a variable sets it."""
        value = self._take(names)[1]
        return "" if not isinstance(value, str | int | float) else None if _OPEN.search(str(value)) else str(value)

    def text(self, names: str, default: str = "") -> str:
        value = self._known(names)[1]
        return default if value is None else str(value).lower()

    def words(self, names: str) -> list[str]:
        value = self._known(names)[1]
        items = value if isinstance(value, list) else [] if value in (None, False) else [value]
        return [str(each).replace(DEFAULTED, "") for each in items if each is not None]

    def flag(self, names: str, default: bool = False) -> bool:
        name, value = self._known(names)
        if value is None or (text := str(value).lower()) == "auto":
            return default
        if text not in (*_TRUE, *_FALSE):
            self._refuse(name, value, "true or false")
        return text in _TRUE

    def number(self, names: str, default: float = 0, least: int = 0, most: int = MOST) -> float:
        name, value = self._known(names)
        if value is None or str(value).lower() == "auto":
            return default
        with suppress(ValueError):
            if least <= (number := float(str(value))) <= most:
                return number
        self._refuse(name, value, f"a number from {least} to {most:,}")
        return default

    def count(self, names: str, default: int) -> int:
        return int(self.number(names, default, 1))

    def inner(self, names: str, kind: str = "") -> "Settings":
        """An object within them. With `kind`, it may be a config's path."""
        name, value = self._take(names)
        if isinstance(value, str) and value.lower() not in _FALSE:
            text, value = value, self.reading.config(value, kind) if kind else json_in(value)
            if not (kind or value or text == "{}"):
                self._refuse(name, text, "an object")
        return Settings(value if isinstance(value, Mapping) else {}, self.reading)

    def drop(self, names: str) -> None:
        """Those that bear on no figure."""
        self._take(names)

    def savers(self, names: str) -> None:
        self.reading.savers += [name for name in names.split() if not _is_off(name, self.left.pop(name, None))]

    def close(self) -> None:
        """Names whatever is left that may bear on memory."""
        self.reading.unmodelled += [f"more than {_MOST_LEFT} further settings"] * (len(self.left) > _MOST_LEFT)
        for name, value in islice(self.left.items(), _MOST_LEFT):
            is_harmless = not _BEARING.search(name) and not _HARMLESS_WORDS.isdisjoint(
                re.split(r"[_.\d]+|(tf32)", name.lower())
            )
            if not (is_harmless or _is_off(name, value)):
                self.reading.unmodelled.append(name if re.fullmatch(r"[\w.]{1,60}", name) else quoted(name))


def _is_off(name: str, value: object) -> bool:
    return not value or str(value).lower() in _FALSE or (str(value) == "1" and name.endswith(("_size", "_degree")))
