"""Writes new resource values into a manifest's own text, and leaves every other character alone."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from planner.formats.manifests.fields import child
from planner.formats.manifests.objects import rejoin_json
from planner.formats.manifests.reader import Manifest
from planner.formats.manifests.resource_blocks import ReadResources, ResourceEdit
from planner.formats.placeholders import unmask
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.checking.cuts import Changed
from planner.sizing.kubernetes.cluster.pod_resources import SIDES, PodResources, written

_LINE = re.compile(r"[^\n\x85\u2028\u2029]*.?", re.DOTALL)  # YAML 1.1 ends lines at all of these
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # an anchor or tag before a value
_RESOURCE_KEYS = ("resources", "resourcesPerNode")
_Edit = tuple[int, int, str]  # start, end and replacement


def changes_between(source: ReadResources, better: PodResources) -> Iterator[ResourceEdit]:
    for block, before, after in zip(source.sources, source.resources.blocks, better.blocks, strict=True):
        for side in SIDES:
            for name, value in after.side(side).items():
                if before.side(side).get(name) != value:
                    yield ResourceEdit(block, side, name, written(name, value))


def changed_values(before: ReadResources, after: ReadResources) -> Iterator[tuple[Map, list[Changed]]]:
    """For each block of `before`. A request and a limit that change alike are one change."""
    blocks = zip(before.sources, after.sources, before.resources.blocks, after.resources.blocks, strict=False)
    for old, new, old_amounts, new_amounts in blocks:
        found: dict[tuple[str, str | None, str], Changed] = {}
        for side in SIDES:
            stated = child(old, side)
            for name, value in child(new, side).items():
                was, now = unmask(str(stated[name])) if stated.get(name) is not None else None, unmask(str(value))
                if was != now and value is not None:
                    is_lower = new_amounts.side(side).get(name, 0) < old_amounts.defaulted.get(name, 0)
                    change = found.get((name, was, now)) or Changed(name, (), was, now, is_lower, line_of(stated, name))
                    found[name, was, now] = replace(change, sides=(*change.sides, side.removesuffix("s")))
        yield old, list(found.values())


def can_write(change: ResourceEdit) -> bool:
    """Not into what an operator adds, or another file holds."""
    stated = child(change.block, change.side)
    is_new_side = change.block.first_key and not (stated and change.side in change.block.places)
    return bool(change.resource in stated.places or stated.first_key or is_new_side)


def edited(manifest: Manifest, changes: Iterable[ResourceEdit]) -> str:
    """Where aliases make two changes meet in one place, the first wins."""
    editor = _Editor(manifest.text)
    edits: dict[tuple[int, int, str], str] = {}
    absent: dict[tuple[int, str], tuple[ResourceEdit, dict[str, str]]] = {}
    for change in changes:
        stated = child(change.block, change.side)
        if not can_write(change):
            continue
        if change.resource in stated.places:
            start, end, text = editor.replacement(stated, change.resource, change.value)
            edits.setdefault((start, end, ""), text)
        else:
            key = (id(stated), "") if stated.first_key else (id(change.block), change.side)
            absent.setdefault(key, (change, {}))[1].setdefault(change.resource, change.value)
    for change, entries in absent.values():
        start, end, text = editor.addition(change.block, change.side, entries)
        edits.setdefault((start, end, change.side), text)
    pieces, position = [], 0
    for (start, end, _), text in sorted(edits.items()):
        pieces += [manifest.text[position:start], text]
        position = end
    return rejoin_json("".join([*pieces, manifest.text[position:]]))


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *accumulate(len(line) for line in _LINE.findall(text))]

    def _offset(self, position: tuple[int, int]) -> int:
        return self._starts[position[0] - 1] + position[1]

    def replacement(self, mapping: Map, key: str, value: str) -> _Edit:
        place = mapping.places[key]
        start, end = self._offset(place.start), self._offset(place.end)
        properties = _PROPERTIES.match(self._text, start, end)
        start = properties.end() if properties else start
        quote = self._text[start] if self._text[start:end].startswith(("'", '"')) else ""
        if self._is_json(mapping) and not value.isdigit():
            quote = '"'
        return start, end, f"{'' if end > start else ' '}{quote}{value}{quote}"

    def addition(self, block: Map, side: str, entries: dict[str, str]) -> _Edit:
        stated = child(block, side)
        if stated.first_key:
            return self._insertion(stated, self._entries(stated, entries))
        inline = "{" + ", ".join(self._entries(block, entries)) + "}"
        if side in block.places:  # as {} or null
            start, end = self._offset(block.places[side].start), self._offset(block.places[side].end)
            return start, end, inline if end > start else f" {inline}"
        if block.flow:
            return self._insertion(block, [f"{json.dumps(side) if self._is_json(block) else side}: {inline}"])
        other = next(
            (inner for inner in block.values() if isinstance(inner, Map) and inner.first_key and not inner.flow), None
        )
        step = other.first_key[1] - block.first_key[1] if other and other.first_key and block.first_key else 0
        indent = " " * (step if step > 0 else 2)
        return self._insertion(block, [f"{side}:", *(indent + entry for entry in self._entries(block, entries))])

    def _entries(self, mapping: Map, entries: dict[str, str]) -> list[str]:
        spell = json.dumps if self._is_json(mapping) else str
        return [f"{spell(name)}: {spell(value)}" for name, value in entries.items()]

    def _insertion(self, mapping: Map, entries: list[str]) -> _Edit:
        """Before the first key, the one place that needs no knowledge of where a value ends."""
        line, column = mapping.first_key or (mapping.line, 0)
        at = self._offset((line, column))
        before = self._text[at - column : at]
        separator = ", " if before.strip() else f",\n{before}"
        return at, at, "".join(entry + (separator if mapping.flow else "\n" + " " * column) for entry in entries)

    def _is_json(self, mapping: Map) -> bool:
        return mapping.flow and mapping.first_key is not None and self._text[self._offset(mapping.first_key)] == '"'


def same_but_for_resources(before: Manifest, after: Manifest) -> bool:
    """False when an anchor carried a change to some other field, such as an environment variable."""
    return _without_resources(list(before.objects)) == _without_resources(list(after.objects))


def _without_resources(value: Any) -> object:
    if isinstance(value, dict):
        # Keys that start with "x-" or "." only hold anchors.
        kept = (key for key in value if key not in _RESOURCE_KEYS and not key.startswith(("x-", ".")))
        return {key: _without_resources(value[key]) for key in kept}
    if isinstance(value, list):
        return [_without_resources(item) for item in value]
    return str(value)  # NaN is unequal to itself
