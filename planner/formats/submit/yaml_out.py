"""Kubernetes objects as YAML. libyaml is given events: `yaml.dump` would first build a tree of its own, slowly."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import yaml

Data = dict[str, Any]  # an entry that is None is not written
# Other texts are quoted. Kubernetes reads YAML 1.1, where y and n are booleans too, and takes 1e3 for a number.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][\w./-]*|/[\w/]+|\d+(?:m|[KMG]i)", re.ASCII)
_SCALARS = (str, int)
_MAPPING, _MAPPING_END = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_LIST, _LIST_END = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_WORDS = yaml.SequenceStartEvent(None, None, True, flow_style=True)


def yaml_documents(objects: Iterable[Data]) -> str:
    events: list[yaml.Event] = [yaml.StreamStartEvent()]
    for each in objects:
        events.append(yaml.DocumentStartEvent())
        _add(events, each)
        events.append(yaml.DocumentEndEvent())
    text = yaml.emit([*events, yaml.StreamEndEvent()], Dumper=yaml.CSafeDumper, allow_unicode=True, width=-1)
    return "".join(_lists_indented(text.splitlines(keepends=True)))


def _lists_indented(lines: list[str]) -> Iterator[str]:
    """As most manifests and yamllint have them. libyaml has no option for it."""
    dashes: list[int] = []  # the column of each list that is open
    for line in lines:
        column = len(line) - len(line.lstrip(" "))
        while dashes and dashes[-1] >= column:
            dashes.pop()
        if line[column] == "-" and column:
            dashes.append(column)
        yield "  " * len(dashes) + line


def _add(events: list[yaml.Event], value: Any) -> None:
    if isinstance(value, Mapping):
        events.append(_MAPPING)
        for name, inner in value.items():
            if isinstance(inner, _SCALARS):
                events += (_scalar(name), _scalar(inner))
            elif inner is not None:
                events.append(_scalar(name))
                _add(events, inner)
        events.append(_MAPPING_END)
    elif value and isinstance(value[0], Mapping):
        events.append(_LIST)
        for inner in value:
            _add(events, inner)
        events.append(_LIST_END)
    else:
        events += [_WORDS, *(_scalar(word, quoted=True) for word in value), _LIST_END]


@lru_cache(maxsize=1024, typed=True)
def _scalar(value: str | int, quoted: bool = False) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, True), str(value).lower())
    style = "" if _PLAIN.fullmatch(value) and not quoted else '"'
    return yaml.ScalarEvent(None, None, (True, True), value, style=style)
