"""A submitted form or query string as the fields of a question."""

from collections.abc import Mapping
from typing import Any

from planner.formats.text import decode

_NOT_FIELDS = ("csrfmiddlewaretoken",)


def form_values(fields: Mapping[str, Any], files: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Blanks are left out, and `a.b` nests. An upload replaces its field: `file` is `text`, `x_file` is `x`."""
    values: dict[str, Any] = {}
    for name, value in fields.items():
        if name in _NOT_FIELDS or not value or value.isspace():
            continue
        outer, dot, inner = name.partition(".")
        if dot and isinstance(values.setdefault(outer, {}), dict):
            values[outer][inner] = value
        else:
            values[name] = value
    for name, upload in (files or {}).items():
        values[box_of(name)] = decode(upload.read())
    return values


def box_of(upload: str) -> str:
    return "text" if upload == "file" else upload.removesuffix("_file")
