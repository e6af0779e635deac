"""The fields of a config.json, by type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted

FIELD = "llm_config"
_OFF = ("", "false", "no", "off", "0", "null", "none")
MAX_NUMBER = 100_000_000


def misshapen(name: str, expected: str) -> BadInput:
    message = f"In the config, {name} must be {expected}. Use the model's config.json as it was published."
    return BadInput(message, FIELD, "invalid_config")


@dataclass(frozen=True)
class ModelConfig:
    values: Mapping[str, Any]

    def with_defaults(self, defaults: Mapping[str, Any]) -> "ModelConfig":
        return ModelConfig({**defaults, **self.values})

    def number(self, *names: str, default: int | None = None, most: int = MAX_NUMBER) -> int:
        """The first of these fields that is set. Without a default it must be there, and above 0."""
        name = next((each for each in names if self.values.get(each) is not None), None)
        if name is None and default is not None:
            return default
        value, least = self.values.get(name or ""), 0 if default == 0 else 1
        if isinstance(value, str) and value.isdecimal() and len(value) < 20:  # quoted by hand
            value = int(value)
        if not isinstance(value, int | float) or not least <= value <= most or value != int(value):
            found = f", not {quoted(value)}" if name else ", and it is missing"
            raise misshapen(name or names[0], f"a whole number from {least} to {most:,}{found}")
        return int(value)

    def flag(self, *names: str) -> bool:
        """Whether any is set and not off, even where that was quoted by hand."""
        values = (self.values.get(name) for name in names)
        return any(each.strip().lower() not in _OFF if isinstance(each, str) else each for each in values)

    def text(self, *names: str) -> str:
        return next((value for name in names if isinstance(value := self.values.get(name), str)), "")

    def items(self, *names: str) -> list[Any]:
        return next((value for name in names if isinstance(value := self.values.get(name), list) and value), [])

    def child(self, *names: str) -> "ModelConfig":
        return ModelConfig(next((value for name in names if isinstance(value := self.values.get(name), dict)), {}))
