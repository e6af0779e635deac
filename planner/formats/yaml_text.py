"""YAML as plain data that remembers where each value stood, within limits on nesting and aliases.

Scalars follow YAML 1.1, as kubectl and ParallelCluster do. Dates, unknown tags and base-60
numbers such as 22:22 stay text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from planner.sizing.errors import BadInput, TooLarge

MAX_CHARACTERS = 16 * 2**20
MAX_ENTRIES = 600_000  # lines, commas and opening brackets; kubectl's YAML for 5,000 nodes has 450,000 lines
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 200_000  # values that aliases may add to a text
_VALUES_AN_ENTRY = 3  # a list item, its key and its value
_MAX_NUMBER_LENGTH = 64  # characters; a longer "number" stays text
_USE_JSON = "For kubectl's output, use -o json."

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_SCALARS = yaml.constructor.SafeConstructor()
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float"))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a mapping's entry stands. Lines count from 1, columns from 0."""

    line: int  # of the key
    start: tuple[int, int]  # line and column of the value
    end: tuple[int, int]
    text: str | None  # a scalar as written, without its quotes


class Map(dict[str, Any]):
    """A mapping that knows its place in the text. Keys are always text."""

    __slots__ = ("first_key", "flow", "line", "places", "repeated")

    def __init__(self, line: int = 0, flow: bool = False) -> None:
        super().__init__()
        self.line = line
        self.flow = flow
        self.first_key: tuple[int, int] | None = None  # line and column: where a new entry can go
        self.places: dict[str, Place] = {}
        self.repeated: tuple[str, ...] = ()  # keys written twice; the last one won


def line_of(mapping: object, key: str | None = None) -> int | None:
    """The line of a key, else of its mapping; None for data that did not come from YAML."""
    if not isinstance(mapping, Map):
        return None
    return mapping.places[key].line if key in mapping.places else mapping.line or None


def is_plainly_text(place: Place) -> bool:
    """False for a date or a number in base 60 with no quotes, which PyYAML's own loader would not leave as text."""
    text = place.text or ""
    is_bare = place.start[0] == place.end[0] and place.end[1] - place.start[1] == len(text)
    return not is_bare or _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) == _RESOLVER.DEFAULT_SCALAR_TAG


def limit_length(text: str, remedy: str = _USE_JSON, field: str = "text") -> str:
    """Call it before anything searches or copies the text."""
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"YAML is limited to {MAX_CHARACTERS // 2**20} MiB. {remedy}", field)
    return text


def load_documents(text: str, most: int = MAX_ENTRIES, remedy: str = _USE_JSON) -> list[Any]:
    """Every document that is not empty. `text` has been through `text.clean`."""
    limit_length(text, remedy)
    too_long = TooLarge(f"The text is limited to {most:,} lines and entries. {remedy}", "text")
    if sum(map(text.count, "\n,[{")) > most:  # counted first, since parsing that many takes seconds
        raise too_long
    try:
        return _Builder(yaml.parse(text, Loader=_Loader), most * _VALUES_AN_ENTRY, too_long).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    except (yaml.YAMLError, ValueError):
        message = "The text holds a control character that YAML does not allow. Remove it."
        raise BadInput(message, "text", "invalid_yaml") from None


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> BadInput:
    index = error.problem_mark.line if error.problem_mark else 0
    before, line = ["", "", *text.split("\n", index + 1)[: index + 1]][-2:]
    indent = line[: len(line) - len(line.lstrip())]
    if "nesting depth" in str(error.problem):  # libyaml's scanner reads ahead, and has its own limit
        return BadInput(f"Line {index + 1}: nesting is limited to {MAX_DEPTH} levels. Flatten it.", "text", "too_deep")
    if "\t" in indent:
        cause = "it is indented with a tab. Indent with spaces"
    elif "\xa0" in line:
        cause = "it holds a no-break space. Retype its spaces"
    elif "\xa0" in before:
        cause = "the line before it holds a no-break space. Retype its spaces"
    else:
        cause = f"{error.problem}. Check its indentation, colons and quotes"
    return BadInput(f"Line {index + 1} is not valid YAML: {cause}.", "text", "invalid_yaml")


def _refuse(event: Any, cause: str, code: str = "invalid_yaml") -> BadInput:
    return BadInput(f"Line {event.start_mark.line + 1}: {cause}", "text", code)


class _Builder:
    def __init__(self, events: Iterator[Any], most_values: int, too_long: TooLarge) -> None:
        self._events = events
        self._most_values, self._too_long = most_values, too_long
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self._size = 0  # values so far, with aliases expanded
        self._aliased = 0
        self._deepest = 0
        self._last: Any = None  # the event that ended the latest value

    def documents(self) -> list[Any]:
        found = [self._value(next(self._events), 0) for e in self._events if type(e) is yaml.DocumentStartEvent]
        return [document for document in found if document is not None]

    def _value(self, event: Any, depth: int) -> Any:
        self._last = event
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        before, outer_deepest, self._deepest = self._size, self._deepest, 0
        self._size += 1
        if self._size - self._aliased > self._most_values:  # one line can open many lists: "- - - a"
            raise self._too_long
        self._reach(event, depth)
        value: Any
        if type(event) is yaml.ScalarEvent:
            value = _scalar(event)
        elif type(event) is yaml.MappingStartEvent:
            value = self._mapping(event, depth)
        else:
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - before, self._deepest - depth)
        self._deepest = max(self._deepest, outer_deepest)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _refuse(event, f"nesting is limited to {MAX_DEPTH} levels. Flatten it.", "too_deep")
        self._deepest = max(self._deepest, depth)

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := next(self._events)) is not end:
            yield event
        self._last = event

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _refuse(event, "this alias has no finished anchor before it. Define the anchor first.")
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            cause = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values. Use fewer."
            raise _refuse(event, cause, "too_many_aliases")
        return value

    def _mapping(self, start: Any, depth: int) -> Map:
        mapping = Map(start.start_mark.line + 1, bool(start.flow_style))
        written: set[str] = set()
        repeated: dict[str, None] = {}
        for key_event in self._until(yaml.MappingEndEvent):
            mapping.first_key = mapping.first_key or (key_event.start_mark.line + 1, key_event.start_mark.column)
            key = self._value(key_event, depth + 1)
            if isinstance(key, dict | list):
                raise _refuse(key_event, "a key must be text. If this is a template, render it first.")
            key = key_event.value if type(key_event) is yaml.ScalarEvent else str(key)
            event = next(self._events)
            value = self._value(event, depth + 1)
            if key == "<<":
                _merge(mapping, value, event)
                continue
            if key in written:
                repeated[key] = None
            written.add(key)
            mapping[key] = value
            first, last = event.start_mark, self._last.end_mark
            mapping.places[key] = Place(
                key_event.start_mark.line + 1,
                (first.line + 1, first.column),
                (last.line + 1, last.column),
                getattr(event, "value", None),
            )
        mapping.repeated = tuple(repeated)
        return mapping


def _merge(mapping: Map, value: Any, event: Any) -> None:
    for source in value if isinstance(value, list) else [value]:
        if not isinstance(source, Map):
            raise _refuse(event, "<< takes a mapping, or a list of mappings.")
        for key in source:
            if key not in mapping:
                mapping[key], mapping.places[key] = source[key], source.places[key]


def _scalar(event: Any) -> Any:
    if len(event.value) > _MAX_NUMBER_LENGTH or ":" in event.value:
        return event.value
    tag = event.tag or _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)
    if tag not in _TYPED_TAGS:
        return event.value
    try:
        return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, event.value))
    except (ValueError, LookupError):
        return event.value


def require_one_object(document: object) -> None:
    """Two Kubernetes objects with no `---` between them are one mapping, in which only the last is left."""
    if isinstance(document, Map) and "kind" in document.repeated and {"metadata", "items"} & {*document.repeated}:
        raise unseparated(min(document.places[key].line for key in document.repeated))


def unseparated(line: int) -> BadInput:
    message = f"Line {line}: another object starts here with no `---` before it. Put `---` on a line between the two."
    return BadInput(message, "text", "invalid_yaml")
