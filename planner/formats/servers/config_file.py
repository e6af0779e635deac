"""The YAML file of options that a server takes with --config."""

import json
from collections.abc import Mapping, Sequence

from planner.formats.yaml_text import load_documents
from planner.sizing.errors import BadInput


def with_config(words: Sequence[str], files: Mapping[str, str]) -> Sequence[str]:
    """The file's options stand first, so that the command's own win. The flag stays where the file is not known."""
    at = words.index("--config") if "--config" in words[:-1] else None
    if at is None or words[at + 1] not in files:
        return words
    try:
        stated = next(iter(load_documents(files[words[at + 1]])), None)
    except BadInput:
        return words
    if not isinstance(stated, Mapping):
        return words
    rest = [*words[:at], *words[at + 2 :]]
    if rest and not rest[0].startswith("-"):
        rest[0] = f"--model={rest[0]}"
    return [*(_word(name, value) for name, value in stated.items() if value not in (False, None)), *rest]


def _word(name: str, value: object) -> str:
    if value is True:
        return f"--{name}"
    return f"--{name}={json.dumps(value, default=str) if isinstance(value, Mapping | list) else value}"
