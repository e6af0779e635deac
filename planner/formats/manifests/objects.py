"""The Kubernetes objects of a file, whatever documents and lists they stand in."""

import re
from collections.abc import Iterator
from typing import Any

from planner.formats.json_text import load_json
from planner.formats.manifests.fields import invalid
from planner.formats.placeholders import mask, unmask
from planner.formats.yaml_text import Map, load_documents, require_one_object, unseparated
from planner.sizing.errors import BadInput, TooLarge

MAX_OBJECTS = 10_000
MAX_ENTRIES = 150_000  # lines, commas and opening brackets
_HELM_VALUE = re.compile(r"\{\{[^{}\n]{0,200}?(?:\.(?:Values|Release|Chart)\b|\b(?:include|template|toYaml) )")
_TEMPLATE_LOGIC = re.compile(r"\{\{-? *(?:if|range|with|end|else|define|/\*)|\{%")
_TEMPLATE_LINE = re.compile(r"^[ \t]*(?:\{\{-? *(?:#\w+|if|range|with|end|define|include)\b|\{%)", re.MULTILINE)
_PLACEHOLDER_LINE = re.compile(r"^ {0,200}\$\{?\w{1,100}\}? *$", re.MULTILINE | re.ASCII)
_FREE_TEXT = frozenset(("env", "args", "command", "data", "stringData", "annotations", "script", "helm", "entrypoint"))
_VALUES_KEYS = frozenset(
    ("replicaCount", "resources", "nodeSelector", "tolerations", "serviceAccount", "extraEnv", "fullnameOverride")
)
_JSON = re.compile(r'\s*\{\s*"')
_NEXT_JSON = re.compile(r"(?<=\}\n)(?=\{)")
_YAML_AFTER_JSON = re.compile(r"\}[ \t]*\n(?:[ \t]*(?:#.*)?\n){0,200}(?=(?:apiVersion|kind|metadata):)")
_JSON_SEPARATOR = "--- "


def separate_json(text: str) -> str:
    """JSON objects in a row, as jq prints them, as YAML documents on the same lines."""
    return _NEXT_JSON.sub(_JSON_SEPARATOR, text) if _JSON.match(text) else text


def rejoin_json(text: str) -> str:
    return text.replace(f"}}\n{_JSON_SEPARATOR}{{", "}\n{") if _JSON.match(text) else text


def load_objects(text: str) -> list[Map]:
    """`text` has been through `clean` and `separate_json`."""
    return load_file(text)[0]


def load_file(text: str) -> tuple[list[Map], list[Map]]:
    """Its objects, and its documents that have no kind."""
    try:
        documents = _documents(text)
    except TooLarge:
        raise
    except BadInput:
        if _HELM_VALUE.search(text) or _TEMPLATE_LINE.search(text):
            raise _unrendered() from None
        _refuse_placeholder_lines(text)
        if _JSON.match(text) and _JSON_SEPARATOR not in text and "$" not in text:
            if found := _YAML_AFTER_JSON.search(text):
                raise unseparated(text.count("\n", 0, found.end()) + 1) from None
            load_json(text)  # says what is wrong in JSON's own terms
        raise
    if ("{{" in text or "{%" in text) and any(_is_template(document) for document in documents):
        raise _unrendered()
    objects = list(_objects(documents))
    if len(objects) > MAX_OBJECTS:
        raise TooLarge(f"A file is limited to {MAX_OBJECTS:,} objects. Split it.", "text")
    if not objects:
        message = "The text holds no Kubernetes object. Paste a whole manifest, with its kind and spec."
        if any(map(_has_values_keys, documents)):
            message = (
                "This looks like Helm values, which are no manifest. Render the chart with them, and check the "
                "output: helm template CHART -f values.yaml | nodefit check -"
            )
        raise BadInput(message, "text", "not_a_manifest")
    return objects, [each for each in documents if isinstance(each, Map) and not each.get("kind")]


def _has_values_keys(value: Any) -> bool:
    if not isinstance(value, Map) or "containers" in value or "spec" in value:  # part of a manifest
        return False
    return not _VALUES_KEYS.isdisjoint(value) or any(map(_has_values_keys, value.values()))


def _documents(text: str) -> list[Any]:
    return load_documents(mask(text), MAX_ENTRIES, "Split the file, or leave its CustomResourceDefinitions out.")


def _refuse_placeholder_lines(text: str) -> None:
    """Names the cause where the text is valid but for placeholders that stand for whole lines."""
    if found := _PLACEHOLDER_LINE.search(text):
        _documents(_PLACEHOLDER_LINE.sub("", text))
        line = text.count("\n", 0, found.start()) + 1
        message = f"Line {line}: {found[0].strip()} stands for whole lines. Fill it in first, as envsubst does."
        raise BadInput(message, "text", "unrendered_template")


def _unrendered() -> BadInput:
    message = "This is an unrendered template. Render it first (for Helm, with `helm template`) and check the output."
    return BadInput(message, "text", "unrendered_template")


def _is_template(value: Any) -> bool:
    """Scripts and config files inside a manifest may hold templates of their own."""
    if isinstance(value, str):
        text = unmask(value)
        return "\n" not in text and bool(_HELM_VALUE.search(text) or _TEMPLATE_LOGIC.match(text))
    if isinstance(value, dict):
        return any(_is_template(key) or _is_template(inner) for key, inner in value.items() if key not in _FREE_TEXT)
    return isinstance(value, list) and any(_is_template(item) for item in value)


def _objects(value: Any, kind: str = "") -> Iterator[Map]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, kind)
    elif isinstance(value, Map):
        require_one_object(value)
        stated = value.get("kind") or kind
        if not isinstance(stated, str) or (not stated and "apiVersion" in value and "spec" in value):
            raise invalid(value.line, "this object needs a kind, such as Pod.")
        if stated.endswith("List") and "items" in value:
            yield from _objects(value["items"], stated.removesuffix("List"))  # the API leaves items' kinds out
        elif stated:
            value["kind"] = stated
            yield value
