"""A model that a user named, and how sure we are of what it is."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.programs import Program
from planner.sizing.wording import quoted

Origin = Literal["bundled", "config", "hub", "hub_config", "makers_fp8", "tune", "likeness"]
# A name such as models/qwen has the form of a Hub id. These first parts are taken for folders.
_FOLDERS = r"models?|data|weights|checkpoints?|ckpts?|outputs?|results|runs|saves|cache|local|mnt|fsx|efs|scratch|tmp"
_PATH = re.compile(rf"[/.~$]|\w+:|[^/]*/[^/]*/|({_FOLDERS})/", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    architecture: Architecture
    origin: Origin
    like: str = ""  # the bundled model that stands in for a tune or a likeness
    revision: str | None = None  # its branch on the Hub, unless that is main

    @property
    def findings(self) -> tuple[Finding, ...]:
        fix = "Give its config.json for its own figures."
        if self.origin == "hub_config":
            return (info("llm_sized_as", "The Hub gave no tensor sizes, so its weights are sized from its config."),)
        if self.origin == "makers_fp8":
            return (info("llm_sized_as", f"{self.name} is sized as {self.like} with fp8 weights.", fix),)
        if self.origin == "tune":
            message = f"{self.name} is sized as {self.like}, which has the same layers. Its longest context may differ."
            return (info("llm_sized_as", message, fix),)
        if self.origin == "likeness":
            quantization = self.architecture.quantization
            form = f" with {quantization.name} weights" if quantization else ""
            return (warning("llm_sized_as", f"From its name alone, {self.name} is sized as {self.like}{form}.", fix),)
        return ()


FindModel = Callable[[str], Model | None]  # by the name that a command gives it


def is_path(name: str) -> bool:
    """Whether a command names a folder or a bucket, and not a model on the Hub."""
    return bool(_PATH.match(name)) or (bool(name) and "/" not in name)


def no_models(name: str) -> None:
    return None


def model_of(program: Program, find: FindModel) -> Model | None:
    """A folder whose own name says nothing may be served under its model's."""
    name, served = program.text("model"), program.text("served-model-name")
    if not name:
        return None
    if (found := find(name)) or not served or not name.startswith(("/", ".", "s3:")):
        return found
    alike = find(f"/{served}")
    return alike and replace(alike, name=name)


def unknown_model(name: str) -> str:
    fix = "Map the name to a model or a config in `models`."
    return f"{quoted(name)} is not a model that Nodefit knows or could look up. {fix}"
