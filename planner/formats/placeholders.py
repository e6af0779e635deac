"""Placeholders in users' files: $VAR, ${VAR}, ${VAR:-default}, {{.Name}}, PLACEHOLDER_X and <some words>."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,99}"
_DOTTED = r"[A-Za-z_][A-Za-z0-9_.]{0,99}"  # as in Terraform's ${var.gpus}
_SHELL = rf"\$\{{(?P<braced>{_DOTTED})(?:(?P<operator>:?[-=?+])(?P<default>[^{{}}\n\"']{{0,100}}))?\}}"
_TEMPLATE = r"\{\{(?P<raw>\{)?(?P<template>[^{}\n]{1,200})\}\}(?(raw)\})"  # Handlebars has three braces
_CAPITALS = r"\b(?P<capitals>(?:PLACEHOLDER|YOUR|REPLACE)_\w{1,90}|\w{1,90}_PLACEHOLDER|__[A-Z]\w{0,90}__)\b"
_WORDS = r"<(?P<words>[A-Za-z][^<>\n\"'{}\[\]#]{0,99})>"
_PLACEHOLDER = re.compile(rf"{_SHELL}|\$(?P<bare>{_NAME})|\$?{_TEMPLATE}|{_WORDS}|{_CAPITALS}")

# Masking swaps each character that YAML would act on for one of Unicode's private use area.
# Lines and columns stay as they were, so that a value can be corrected in the user's own text.
_MASKED = "{}[],:#\"' \\"
_MASK = {ord(character): 0xF700 + ord(character) for character in _MASKED}
_UNMASK = {masked: plain for plain, masked in _MASK.items()}
_SURROGATE = r"\\u[dD][89a-fA-F]"  # JSON spells an emoji this way, which YAML parsers refuse
_TO_MASK = re.compile(rf"{_SHELL}|{_TEMPLATE}|(?<=[ \[\"']){_WORDS}|{_SURROGATE}")


@dataclass(frozen=True, slots=True)
class Filled:
    text: str  # placeholders without a value stay as written
    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    defaulted: tuple[tuple[str, str], ...] = ()  # names that took the default written beside them


def mask(text: str) -> str:
    """Text in which a YAML parser reads every placeholder as part of a plain value."""
    return _TO_MASK.sub(lambda match: match[0].translate(_MASK), text)


def unmask(text: str) -> str:
    return text if text.isascii() else text.translate(_UNMASK)


def fill(text: str, values: Mapping[str, str]) -> Filled:
    """One value with its placeholders filled in. A blank counts as no value."""
    names: list[str] = []
    missing: list[str] = []
    defaulted: list[tuple[str, str]] = []

    def value_of(match: re.Match[str]) -> str:
        name = _name(match)
        names.append(name)
        for spelling in (name, match[0], f".{name}"):
            if given := values.get(spelling, "").strip():
                return given
        if match["default"] and match["operator"][-1] in "-=":
            defaulted.append((name, match["default"]))
            return match["default"]
        missing.append(name)
        return match[0]

    filled = _PLACEHOLDER.sub(value_of, unmask(text))
    return Filled(filled, tuple(names), tuple(missing), tuple(defaulted))


def _name(match: re.Match[str]) -> str:
    inner = (
        match["braced"] or match["bare"] or match["words"] or match["capitals"] or match["template"].partition("|")[0]
    )
    return " ".join(inner.strip("- \t").lstrip(".").split()) or "value"
