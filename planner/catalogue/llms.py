"""The bundled language models, and finding one by what people call it.

Each entry of llms.json has the sizing fields of a config.json and their `source`. `also` lists other names
of the same config, and `tunes` lists fine-tunes whose names do not say what they were made from.
"""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from planner.formats.llm_config.reader import read_architecture
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.model import Model, Origin
from planner.sizing.llm.quantization import BY_NAME, FP8, INT4, NF4, grouped

FILE = Path(__file__).parent / "llms.json"
_TUNED = re.compile(r"(?:^meta-|-(?:instruct|it|chat|hf|base|pt|thinking|\d{4})(?=-|$))")
_QUANTIZED = re.compile(
    r"-(?:quantized\.)?(fp8|nvfp4|mxfp4|bnb|awq|gptq|int4|int8|w8a8|w4a16)(?:-(dynamic|int4|int8|4b(?:it)?)(?:-\d+g)?)?$"
)
_VERSION_FOLDER = re.compile(r"snapshots|main|latest|v?\d{1,3}|[0-9a-f]{40}")
_LONGEST_NAME = 100
PLAIN_COPY = "-bf16"  # ends the name of a quantized checkpoint that was unpacked


@cache
def entries() -> dict[str, dict[str, Any]]:
    return dict(json.loads(FILE.read_text()))


def bundled(name: str) -> Model | None:
    """A bundled model, or its maker's instruction-tuned or base form."""
    typed = "-".join(name.lower().replace("_", "-").split())
    if found := _exact_names().get(typed):
        return Model(found[0], _architecture(found[1]), "bundled")
    maker, _, short = typed.rpartition("/")
    key = _tunes().get(typed) or _by_stem().get(_stem(short))
    if key is None or (maker and typed not in _tunes() and not key.lower().startswith(f"{maker}/")):
        return None
    owner = key.partition("/")[0]
    return Model(name if maker or typed in _tunes() else f"{owner}/{name}", _architecture(key), "tune", key)


def by_likeness(name: str) -> Model | None:
    """What a name suggests: another maker's copy of a bundled model, a folder named for one, or a quantized form."""
    for short in _short_names(name):
        if found := bundled(short):
            return Model(name, found.architecture, "likeness", found.like or found.name)
        if (
            short.count(PLAIN_COPY) == 1
            and short.endswith(PLAIN_COPY)
            and (found := by_likeness(short.removesuffix(PLAIN_COPY)))
        ):
            return replace(found, name=name, architecture=_unpacked(found.architecture), origin="likeness")
        suffix = _QUANTIZED.search(short)
        found = bundled(short[: suffix.start()]) if suffix else None
        if suffix and found and not found.architecture.quantization:
            architecture = _quantized(found.architecture, suffix[1], suffix[2] or "")
            is_makers = suffix[0] == "-fp8" and name.lower() == f"{found.name.lower()}-fp8"
            origin: Origin = "likeness" if not is_makers else "tune" if found.like else "makers_fp8"
            return Model(name, architecture, origin, found.like or found.name)
    return None


def _short_names(name: str) -> Iterator[str]:
    """The last part of a path that is no version, as it is and without a maker's name before it."""
    parts = [each for each in name.lower().split("/") if each and not _VERSION_FOLDER.fullmatch(each)]
    short = parts[-1].rpartition("--")[2] if parts else ""  # the Hub's cache has models--Qwen--Qwen3-8B
    yield short
    makers = {key.lower().partition("/")[0] for key in entries()}
    yield from (short[len(each) + 1 :] for each in sorted(makers) if short.startswith((f"{each}-", f"{each}_")))


@lru_cache(256)
def _quantized(architecture: Architecture, method: str, detail: str) -> Architecture:
    quantization = grouped(8) if detail == "int8" else BY_NAME.get(method, NF4 if method == "bnb" else INT4)
    if quantization == FP8 and architecture.family.startswith("qwen3") and not detail:
        quantization = replace(FP8, block=128)  # as all of Qwen's own are
    return replace(architecture, quantization=quantization)


@lru_cache(256)
def _unpacked(architecture: Architecture) -> Architecture:
    return replace(architecture, quantization=None, dtype="bfloat16")


def near_names(name: str) -> list[str]:
    stem = _stem(name.lower().rpartition("/")[2][:_LONGEST_NAME])
    return [_by_stem()[each] for each in difflib.get_close_matches(stem, _by_stem(), 3)]


def _stem(short: str) -> str:
    return _TUNED.sub("", short)


@cache
def _architecture(key: str) -> Architecture:
    return read_architecture(entries()[key]["config"])


@cache
def _exact_names() -> dict[str, tuple[str, str]]:
    """The Hub id that each name means, and its entry."""
    pairs = [(name, key) for key, entry in entries().items() for name in (key, *entry.get("also", ()))]
    names = {name.lower(): (name if "/" in name else key, key) for name, key in pairs}
    stems = {stem: (key, key) for stem, key in _by_stem().items()}
    return stems | {name.rpartition("/")[2]: found for name, found in names.items()} | names


@cache
def _tunes() -> dict[str, str]:
    names = {name.lower(): key for key, entry in entries().items() for name in entry.get("tunes", ())}
    return {name.rpartition("/")[2]: key for name, key in names.items()} | names


@cache
def _by_stem() -> dict[str, str]:
    return {_stem(key.lower().rpartition("/")[2]): key for key in entries()}


def known(name: str) -> Model | None:
    """Without asking the Hub."""
    return (None if name.startswith("/") else bundled(name)) or by_likeness(name)
