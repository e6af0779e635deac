"""Pod templates as an operator builds them. What the user wrote keeps its place in the text; the rest has none."""

from collections.abc import Iterable, Mapping
from typing import Any

from planner.formats.manifests.fields import MAX_VALUES, child, children
from planner.formats.yaml_text import Map

OPERATORS_IMAGE = "(the operator's)"
# The key by which a strategic merge patch matches the items of a list. It replaces any other list.
_MERGE_KEYS = {**dict.fromkeys(("containers", "initContainers", "volumes", "env"), "name"), "volumeMounts": "mountPath"}


class Built(Map):
    __slots__ = ("origins",)

    def __init__(self, like: Map, *others: Map) -> None:
        super().__init__(like.line, like.flow)
        self.first_key, self.repeated = like.first_key, like.repeated
        self.origins: tuple[Map, ...] = tuple(each for one in (like, *others) for each in origins_of(one))

    def take(self, owner: Map, key: str, name: str | None = None) -> None:
        self[name or key] = owner[key]
        self.places.pop(name or key, None)
        if key in owner.places:
            self.places[name or key] = owner.places[key]


def origins_of(mapping: Map) -> tuple[Map, ...]:
    """The mappings of the text that it was made of."""
    return mapping.origins if isinstance(mapping, Built) else (mapping,)


def made(line: int, data: Mapping[str, Any]) -> Map:
    """Plain data as if it stood on that line. Entries that are None are left out."""

    def value(inner: Any) -> Any:
        if isinstance(inner, list):
            return [value(item) for item in inner]
        return made(line, inner) if isinstance(inner, dict) and not isinstance(inner, Map) else inner

    mapping = Map(line)
    mapping.update({key: value(inner) for key, inner in data.items() if inner is not None})
    return mapping


def picked(owner: Map, keys: Iterable[str], **renamed: str) -> Built:
    """Some of its entries. `renamed` gives, for a new name, the old."""
    part = Built(owner)
    for name, key in {**{key: key for key in keys}, **renamed}.items():
        if owner.get(key) is not None:
            part.take(owner, key, name)
    return part


def merged(base: Map, *patches: Map) -> Map:
    """As a strategic merge patch: later values win."""
    for patch in filter(None, patches):
        both = Built(patch, base) if patch.first_key or not base.first_key else Built(base, patch)
        for key in base:
            both.take(base, key)
        for key, value in patch.items():
            if value is not None or key not in base:
                both.take(patch, key)
            if isinstance(value, Map) and isinstance(base.get(key), Map):
                both[key] = merged(base[key], value)
            elif key in _MERGE_KEYS and value and base.get(key):
                both[key] = _merged_items(base, patch, key)
        base = both
    return base


def _merged_items(base: Map, patch: Map, key: str) -> list[Map]:
    old, new, by = children(base, key, MAX_VALUES), children(patch, key, MAX_VALUES), _MERGE_KEYS[key]
    changes, known = {str(each.get(by)): each for each in new}, {str(each.get(by)) for each in old}
    kept = [merged(each, changes.get(str(each.get(by)), Map())) for each in old]
    return [*kept, *(each for each in new if str(each.get(by)) not in known)]


def container(name: str, requests: tuple[str, str], limits: tuple[str, str] | None = None) -> dict[str, Any]:
    """One of the operator's own. Amounts are CPU and memory."""
    sides = {"requests": requests, "limits": limits or requests}
    resources = {side: {"cpu": cpu, "memory": memory} for side, (cpu, memory) in sides.items()}
    return {"name": name, "image": OPERATORS_IMAGE, "resources": resources}


def injected(template: Map, key: str, *containers: Mapping[str, Any]) -> Map:
    """With more containers or init containers, after the template's own."""
    spec = picked(child(template, "spec"), child(template, "spec"))
    spec[key] = [*children(spec, key), *(made(spec.line, each) for each in containers)]
    return with_spec(template, spec)


def with_spec(template: Map, spec: Map) -> Map:
    changed = picked(template, template)
    changed["spec"] = spec
    return changed
