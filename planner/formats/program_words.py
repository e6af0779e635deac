"""A program's word as a flag, and its value as an option."""

import re

from planner.formats.shell import DEFAULTED, UNKNOWN, ShellCommand
from planner.sizing.llm.programs import ProgramOption

FLAG = re.compile(r"--?([A-Za-z][\w.+-]*)(?:[= ]\s*(.*))?", re.S)
PYTHON = re.compile(r"python[\d.]*")
HUB_VARIABLE = re.compile(r"(HF|HUGGINGFACE)_\w+|XDG_CACHE_HOME|HOME|TRANSFORMERS_OFFLINE")
TRL_TRAINERS = ("sft", "dpo", "grpo", "kto", "reward", "rloo")  # its subcommands
_TRAINS = re.compile(r"train|tun(e|ing)|sft|[dgp]r?po|lora|run_[cm]lm|\bfit\b|verl\.|trl\.scripts")
_CHORE = re.compile(
    r"eval|(?<![a-z])(test|prep|data|gen|plot|init|check)(?![a-z])|prepare|preprocess|download|upload|merge|convert|export|tokeniz"
    r"|setup|infer|predict|generate|valid|bench|report|push"
)


def option_of(flag: str, value: str) -> ProgramOption:
    return ProgramOption(flag, None if UNKNOWN in value else value.replace(DEFAULTED, "").strip(), DEFAULTED in value)


def variables_of(command: ShellCommand, names: re.Pattern[str]) -> dict[str, str | None]:
    """None is a value that is not known."""
    return {
        key: option_of(key, " ".join(each)).value for key, each in command.variables.items() if names.fullmatch(key)
    }


def is_training(script: str) -> bool:
    """Whether a script's or a module's name says that it trains."""
    return bool(_TRAINS.search(script.lower())) and not is_chore(script)


def is_chore(script: str) -> bool:
    """Whether it says that it prepares for training, or follows it."""
    return bool(_CHORE.search(script.lower().removesuffix(".py").rpartition("/")[2]))
