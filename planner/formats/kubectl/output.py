"""The objects in kubectl's JSON or YAML, however they were wrapped or copied from a terminal."""

import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from planner.formats.json_text import DECODER, limit_values, load_json
from planner.formats.text import clean
from planner.formats.yaml_text import limit_length, load_documents, require_one_object
from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted

# A copied command line, or what kubectl wrote to standard error before its output.
_SAID = r"(?:(?:(?:[^\s#][^\n]{0,200})?[$%>#❯] ?)?(?:kubectl|k) |Warning:|[EWI]\d{4} )[^\n]*\n"
_CHATTER = re.compile(rf"(?:[ \t]*\n|{_SAID}){{1,200}}")
# Where one command's YAML ends and the next one's starts. As one document, the last list would replace the others.
_NEXT_YAML = re.compile(rf"\n(?:{_SAID}|(?=apiVersion: v1\nitems:))")
_PROMPT = re.compile(r"\n(?:(?:[^\s#\"'{}][^\n]{0,200})?[$%❯]|(?:PS |[A-Z]:\\)[^\n]{0,200}>)\s*\Z")
_TAIL = 256  # characters in which a last prompt is looked for
_KIND = re.compile(r"[A-Z][A-Za-z0-9]{0,62}")
_JSON_START = re.compile(r"\s*[\[{]")
_JSON_GAP = re.compile(rf"\s*(?:(?![\[{{]){_SAID}\s*){{0,200}}(---\s*)?")


@contextmanager
def collector_paused() -> Iterator[None]:
    """A parsed list has no cycles, and scanning it again as it grows makes the time grow faster than its size."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def without_chatter(text: str) -> str:
    """Clean text with the terminal's own lines blanked, so that line numbers hold."""
    text = clean(text)
    if found := _CHATTER.match(text):
        text = "\n" * found[0].count("\n") + text[found.end() :]
    if found := _PROMPT.search(text, max(0, len(text) - _TAIL)):
        text = text[: found.start() + 1]
    return text


def documents(text: str) -> list[Any]:
    """`text` has been through `without_chatter`."""
    return _json_documents(text) if _JSON_START.match(text) else _yaml_documents(text)


def _yaml_documents(text: str) -> list[Any]:
    loaded = load_documents(_NEXT_YAML.sub("\n---\n", limit_length(text)))
    for document in loaded:
        require_one_object(document)
    return loaded


def _json_documents(text: str) -> list[Any]:
    """One value, or several in a row as `jq '.items[]'` and `>>` write them."""
    limit_values(text)
    found: list[Any] = []
    position = 0
    try:
        while (gap := _JSON_GAP.match(text, position)) and gap.end() < len(text):
            may_be_yaml = gap[1] or text.startswith(("apiVersion:", "kind:", "#"), gap.end())
            if may_be_yaml and not _JSON_START.match(text, gap.end()):
                return found + _yaml_documents("\n" * text.count("\n", 0, gap.end()) + text[gap.end() :])
            value, position = DECODER.raw_decode(text, gap.end())
            found.append(value)
    except (ValueError, RecursionError):
        return [load_json("\n" * text.count("\n", 0, position) + text[position:])]  # for its message
    return found


def by_kind(loaded: list[Any], usual: str, command: str) -> dict[str, list[dict[str, Any]]]:
    """Objects that do not say their kind are of the `usual` one. An empty PodList says that there is no pod."""
    found: dict[str, list[dict[str, Any]]] = {}
    for document in loaded:
        items, implied = _items(document, usual)
        if not items and implied != "Node" and _KIND.fullmatch(implied):
            found.setdefault(implied, [])
        for item in items:
            if not isinstance(item, dict):
                raise BadInput(f"This is not a list of {usual}s. Give the output of `{command}`.", "text", "wrong_kind")
            stated = item.get("kind") or implied
            is_valid = isinstance(stated, str) and (stated in found or _KIND.fullmatch(stated))
            if not is_valid or (stated != usual and stated.lower() == usual.lower()):  # or it would be lost unnoticed
                cause = f"has the kind {quoted(stated)}, not {usual}" if stated else "has no kind"
                raise BadInput(f"An object {cause}. Give the output of `{command}`.", "text", "wrong_kind")
            found.setdefault(stated, []).append(item)
    return found


def require_kind(objects: Mapping[str, list[dict[str, Any]]], kind: str, command: str) -> None:
    if not objects.get(kind) and (other := next((name for name, items in objects.items() if items), None)):
        message = f"This holds {other} objects, not {kind}s. Give the output of `{command}`."
        raise BadInput(message, "text", "wrong_kind")


def _items(document: Any, kind: str) -> tuple[list[Any], str]:
    """With the kind of items that do not say: the API's own NodeList and PodList leave it out."""
    if isinstance(document, list):
        return document, kind
    if not isinstance(document, dict):
        return [document], kind
    if "items" not in document:
        return [document], kind if "metadata" in document else ""
    items, wrapper = document["items"] or [], document.get("kind")
    implied = wrapper.removesuffix("List") if isinstance(wrapper, str) else ""
    return items if isinstance(items, list) else [None], implied or kind
