"""The model that a question names: a given config, a bundled one, or the Hub's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from planner.catalogue import llms
from planner.formats.llm_config.reader import config_values, read_architecture
from planner.sizing.errors import BadInput
from planner.sizing.llm.model import Model
from planner.sizing.llm.served_weights import as_stored
from planner.sizing.wording import listed, quoted

UNNAMED = "your model"
_HUB_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/([^/]+/[^/?#]+).*|hf://(.+)")


def find_model(name: str | None, config: str | Mapping[str, Any] | None, with_token: bool) -> Model:
    """A config wins over a name, which then only labels it. Raises NotUnderstood."""
    if config is not None:
        values = config_values(config) if isinstance(config, str) else config
        return Model(name or UNNAMED, read_architecture(values), "config")
    if not name:
        raise BadInput("Name a model in llm, such as Qwen/Qwen3-8B, or give its config.json.", "llm", "required")
    if address := _HUB_ADDRESS.fullmatch(name):
        name = address[1] or address[2]
    found = llms.bundled(name)
    if found and found.origin == "bundled":
        return found
    stand_in = found or llms.by_likeness(name)
    try:
        return _from_hub(name, with_token)
    except BadInput as error:
        if stand_in is None or (error.problems[0].code == "unknown_llm" and not found and _is_hub_id(name)):
            near = llms.near_names(name)
            hint = f" Bundled models like it: {listed(near)}." if near else ""
            raise BadInput(f"{error}{hint}", "llm", error.problems[0].code) from None
        return stand_in


def _is_hub_id(name: str) -> bool:
    from planner.catalogue import hub

    return hub.is_hub_id(name)


def _from_hub(name: str, with_token: bool) -> Model:
    from planner.catalogue import hub

    if not hub.is_hub_id(name):
        message = f"{quoted(name)} is not a bundled model. A Hub id looks like Qwen/Qwen3-8B."
        raise BadInput(message, "llm", "unknown_llm")
    checkpoint = hub.look_up(name, with_token)
    model = Model(name, read_architecture(checkpoint.config), "hub")
    if checkpoint.loaded_bytes is None:
        return replace(model, origin="hub_config")
    return replace(model, architecture=as_stored(model.architecture, checkpoint.loaded_bytes, checkpoint.has_fp8))
