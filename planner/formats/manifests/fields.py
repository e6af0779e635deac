"""Reads a manifest's fields by type, fills their placeholders, and collects what there is to say."""

import re
from collections.abc import Mapping
from types import UnionType
from typing import Any

from planner.formats.placeholders import fill
from planner.formats.trainers.configs import Configs
from planner.formats.yaml_text import Map, line_of
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.wording import quoted

MAX_ITEMS = 200  # containers, tolerations, selector terms or roles in one list
MAX_VALUES = 2000  # of one selector requirement; a list of every instance type is shorter
MAX_COUNT = 100_000  # pods of one role
MAX_TEXT = 1000  # characters of a name, label or number
_CAPITALS = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|REPLICAS|GPUS|NODES|CPUS?|MEMORY")
_WHOLE = re.compile(r"\+?\d{1,18}(\.0*)?", re.ASCII)


def invalid(line: int | None, cause: str) -> BadInput:
    return BadInput(f"Line {line}: {cause}", "text", "invalid_manifest")


def misshapen(owner: Map, key: str, expected: str) -> BadInput:
    value, line = owner.get(key), line_of(owner, key)
    if isinstance(value, str) and expected.startswith(("a mapping", "a list")) and fill(value, {}).names:
        return invalid(line, f"a placeholder stands for all of {quoted(key)}. Fill it in first.")
    return invalid(line, f"{quoted(key)} must be {expected}.")


def child(owner: Map, *path: str) -> Map:
    """The mapping at a path. One that is absent or null reads as empty."""
    for key in path:
        value = owner.get(key)
        if value is not None and not isinstance(value, Map):
            raise misshapen(owner, key, "a mapping of names to values. Check its indentation and dashes")
        owner = Map(line_of(owner, key) or 0) if value is None else value
    return owner


def items(owner: Map, key: str, most: int = MAX_ITEMS) -> list[Any]:
    value = owner.get(key)
    if value is not None and not isinstance(value, list):
        raise misshapen(owner, key, "a list. Start each item with a dash")
    if value and len(value) > most:
        raise TooLarge(f"Line {line_of(owner, key)}: {key} is limited to {most:,} items.", "text")
    return value or []


def children(owner: Map, key: str, most: int = MAX_ITEMS) -> list[Map]:
    found = items(owner, key, most)
    if not all(isinstance(item, Map) for item in found):
        raise misshapen(owner, key, "a list of mappings. Check its indentation and dashes")
    return found


def items_of_type(owner: Map, key: str, kind: type | UnionType = object) -> list[Any]:
    """For a list that bears on no verdict: whatever is misshapen in it is passed over."""
    value = owner.get(key)
    return [each for each in value if isinstance(each, kind)] if isinstance(value, list) else []


def scalar_text(owner: Map, key: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise misshapen(owner, key, "a single value, not a list or mapping")
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > MAX_TEXT:
        raise misshapen(owner, key, f"at most {MAX_TEXT} characters long")
    return text


class Fields:
    """The reading of one role. Only fields that are read have their placeholders asked for."""

    def __init__(
        self,
        variables: Mapping[str, str],
        named: Mapping[tuple[str, str], Map] | None = None,
        configs: Configs | None = None,
    ) -> None:
        self.variables = variables
        self.configs = configs or Configs()  # files that commands name
        self.named = named or {}  # objects that others refer to, by kind and name
        self.findings: list[Finding] = []
        self.names: dict[str, None] = {}  # placeholders met, in order
        self.complete = True

    def fork(self) -> "Fields":
        """For one of several roles that share what has been read so far."""
        other = Fields(self.variables, self.named, self.configs)
        other.findings, other.names, other.complete = list(self.findings), dict(self.names), self.complete
        return other

    def label(self, owner: Map, key: str) -> str:
        """Text that bears on no verdict: a placeholder without a value stays in it."""
        return fill(scalar_text(owner, key, owner.get(key)), self.variables).text

    def text(self, owner: Map, key: str, needed: bool = True) -> str | None:
        """Empty when absent; None while a placeholder in it has no value."""
        return self.filled(scalar_text(owner, key, owner.get(key)), line_of(owner, key), needed)

    def filled(self, text: str, line: int | None, needed: bool = True) -> str | None:
        result = fill(text, self.variables)
        if len(result.text) > 2 * MAX_TEXT:
            raise BadInput(f"Line {line}: the value is too long once its placeholders are filled.", "variables")
        fresh = [name for name in dict.fromkeys(result.names) if name not in self.names]
        self.names.update(dict.fromkeys(fresh))
        for name, default in result.defaulted:
            if name in fresh:
                message = f"{name} has no value, so its default {quoted(default)} was used."
                self.findings.append(info("placeholder_defaulted", message, f"Give {name} a value.", line=line))
        for name in fresh:
            if name in result.missing:
                message = f"The placeholder {name} has no value."
                self.findings.append(warning("placeholder_missing", message, f"Give {name} a value.", line=line))
        self.complete = self.complete and not (needed and result.missing)
        return None if result.missing else result.text

    def number(self, owner: Map, key: str) -> str | None:
        """Like `text`. Where a number belongs, a name in capitals can only be a placeholder."""
        text = scalar_text(owner, key, owner.get(key))
        return self.filled(f"${{{text}}}" if _CAPITALS.fullmatch(text) else text, line_of(owner, key))

    def count(self, owner: Map, key: str, default: int = 1, most: int = MAX_COUNT) -> int:
        text = self.number(owner, key)
        if not text:
            return default
        if not _WHOLE.fullmatch(text.strip()) or (count := int(text.partition(".")[0])) > most:
            raise misshapen(owner, key, f"a whole number from 0 to {most:,}, not {quoted(text)}")
        if owner[key] == text:
            self.malformed(f"{key} is text, {quoted(text)}, not a number", "Remove its quotes.", line_of(owner, key))
        return count

    def malformed(self, fault: str, fix: str, line: int | None) -> None:
        """A fault outside sizing, which a patch or a templating step often mends later."""
        message = f"As it stands the API server refuses this object: {fault}. The verdict assumes that is mended."
        self.findings.append(warning("object_incomplete", message, fix, line=line))

    def refused(self, fault: str, fix: str, line: int | None) -> None:
        """By the kind's own webhook, schema or controller."""
        self.findings.append(error("operator_refuses", f"Its operator refuses this object: {fault}.", fix, line=line))

    def lacks_runtime(self, subject: str, states_resources: bool, line: int | None) -> None:
        """An object that holds part of the pod template was not given. With no resources either, nothing is known."""
        self.complete = self.complete and states_resources
        effect = "Only the resources stated here were checked" if states_resources else "No resources are stated here"
        message = f"{subject}, which holds the pod template, is not in this file. {effect}."
        fix = "Add it to the file, after a --- line, or check their directory."
        self.findings.append((info if states_resources else warning)("runtime_missing", message, fix, line=line))
