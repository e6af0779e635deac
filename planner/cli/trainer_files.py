"""The configs and shell scripts that a file names, found near it or in the repository's ConfigMaps."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from planner.cli.output import read_file
from planner.cli.repository import File
from planner.formats.launches import starts_programs
from planner.formats.manifests.beside import identity
from planner.formats.placeholders import unmask
from planner.formats.trainers.configs import MAX_CONFIG_CHARACTERS, MAX_CONFIGS, PATH, config_in, kind_of
from planner.formats.yaml_text import Map
from planner.sizing.errors import BadInput

_MENTIONS_A_FILE = re.compile(r"\.(ya?ml|json|sh)\b")
_MOST_PATHS = 200  # that are looked for, of one file


def is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path's own raises for a name that is too long)


def is_model_config(path: str, text: str) -> bool:
    """Any JSON that is no trainer's is taken for one, so that its errors speak of a config.json."""
    return (path.lower().endswith(".json") or '"model_type"' in text) and not (
        _kind(text) or "zero_optimization" in text
    )


def with_named_configs(files: Mapping[str, str]) -> list[str]:
    """Their texts, by path, with a config of each further kind that they name."""
    texts, kinds = list(files.values()), set(map(_kind, files.values()))
    for path, text in files.items():
        for found in named_files(path, text).values():
            if (kind := _kind(found)) and kind not in kinds:
                texts.append(found)
                kinds.add(kind)
    return texts


def configs_of(file: File, maps: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """`maps` are the repository's ConfigMaps, which count where the file names them."""
    mounted = set(re.findall(r"[a-z0-9][a-z0-9.-]*", file.text)) if maps and "configMap" in file.text else ()
    return named_files(
        file.path, file.text, {name: text for each in mounted for name, text in maps.get(each, {}).items()}
    )


def named_files(path: str, text: str, in_maps: Mapping[str, str] | None = None) -> dict[str, str]:
    """By the part of each path that was found. Only what describes a training is read on, or sent to a server."""
    found: dict[str, str] = {}
    waiting, folders = [text], None
    while waiting and len(found) < MAX_CONFIGS:
        own = waiting.pop()
        for name in islice(dict.fromkeys(PATH.findall(own)), _MOST_PATHS) if _MENTIONS_A_FILE.search(own) else ():
            folders = folders or _folders(path)
            key, content = _found(name, folders, in_maps or {})
            is_wanted = content and (
                starts_programs(content) if key.endswith(".sh") else _kind(content) or "fsdp" in key
            )
            if is_wanted and key not in found and len(found) < MAX_CONFIGS:
                found[key] = content
                waiting.append(content)
    return found


def in_config_maps(objects: Iterable[Map]) -> dict[str, dict[str, str]]:
    """The files that each holds, by its name."""
    maps = (each for each in objects if each["kind"] == "ConfigMap" and isinstance(each.get("data"), Map))
    return {identity(each)[2]: {name: unmask(str(text)) for name, text in each["data"].items()} for each in maps}


def _folders(path: str) -> list[Path]:
    """The file's own, those above it within its repository, and the working one."""
    own = Path(path).resolve().parent if path != "-" else Path.cwd()
    above = [own, *own.parents]
    root = next((index for index, each in enumerate(above) if (each / ".git").exists()), 0)
    return list(dict.fromkeys([*above[: root + 1], Path.cwd()]))


def _found(name: str, folders: Sequence[Path], in_maps: Mapping[str, str]) -> tuple[str, str]:
    """A container's /workspace/configs/a.yaml is the repository's configs/a.yaml."""
    parts = [each for each in name.split("/") if each not in ("", ".")]
    if parts[-1] in in_maps:
        return parts[-1], in_maps[parts[-1]][:MAX_CONFIG_CHARACTERS]
    for key in dict.fromkeys([name, *("/".join(parts[start:]) for start in range(len(parts)))]):
        for file in (folder / key for folder in folders):
            if is_file(file) and file.stat().st_size <= MAX_CONFIG_CHARACTERS:
                with suppress(BadInput):
                    return key, read_file(str(file))
    return name, ""


def _kind(text: str) -> str:
    return kind_of(config_in(text))
