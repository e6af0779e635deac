"""The model that a question names: a given config, a bundled one, or the Hub's."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from planner.catalogue import hub, llms
from planner.formats.llm_config.reader import config_values, read_architecture
from planner.sizing.errors import BadInput
from planner.sizing.llm.model import Model
from planner.sizing.llm.serving.weights import as_stored
from planner.sizing.wording import listed, quoted

UNNAMED = "your model"
_HUB_ADDRESS = re.compile(
    r"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://)(?P<name>[^/]+/[^/?#@]+)"
    r"(?:(?:/(?:tree|blob|resolve|commit)/|@)(?P<revision>refs/pr/\d+|[^/?#]+))?.*"
)


def find_model(name: str | None, config: str | Mapping[str, Any] | None, token: Callable[[], str | None]) -> Model:
    """A config wins over a name, which then only labels it. Raises NotUnderstood."""
    if config is not None:
        values = config_values(config) if isinstance(config, str) else config
        return Model(name or UNNAMED, read_architecture(values), "config")
    if not name:
        raise BadInput("Name a model in llm, such as Qwen/Qwen3-8B, or give its config.json.", "llm", "required")
    if address := _HUB_ADDRESS.fullmatch(name):
        name, revision = address["name"], unquote(address["revision"] or "main")
        if revision != "main":  # a branch may hold another form of the model, so nothing bundled stands in
            return from_hub(name, revision, token)
    found = llms.bundled(name)
    if found and found.origin == "bundled":
        return found
    stand_in = found or llms.by_likeness(name)
    try:
        return from_hub(name, None, token)
    except BadInput as error:
        if stand_in is None or (error.problems[0].code == "unknown_llm" and not found and hub.is_hub_id(name)):
            near = llms.near_names(name)
            hint = f" Bundled models like it: {listed(near)}." if near else ""
            raise BadInput(f"{error}{hint}", "llm", error.problems[0].code) from None
        return stand_in


def from_hub(name: str, revision: str | None, token: Callable[[], str | None]) -> Model:
    if not hub.is_hub_id(name):
        message = f"{quoted(name)} is not a bundled model. A Hub id looks like Qwen/Qwen3-8B."
        raise BadInput(message, "llm", "unknown_llm")
    checkpoint = hub.look_up(name, revision, token())
    model = Model(name, read_architecture(checkpoint.config), "hub", revision=revision)
    if checkpoint.loaded_bytes is None:
        return replace(model, origin="hub_config")
    return replace(model, architecture=as_stored(model.architecture, checkpoint.loaded_bytes, checkpoint.has_fp8))
