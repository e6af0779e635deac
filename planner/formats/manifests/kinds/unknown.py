"""A kind that Nodefit does not know: any pod spec in it is read, and its count is assumed."""

from collections.abc import Iterator
from typing import Any

from planner.formats.manifests.fields import Fields, items_of_type
from planner.formats.manifests.kinds.role import Role, as_template
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.wording import counted

_WRAPPERS = ("spec", "template", "podTemplate", "podSpec", "jobTemplate")  # keys that name no role


def unknown_roles(found: Map, fields: Fields) -> Iterator[Role]:
    for name, spec, around in _pod_specs(found, "", ()):
        own = fields.fork()
        counting = next((owner for owner in reversed(around) if isinstance(owner.get("replicas"), int | str)), None)
        pods = own.count(counting, "replicas") if counting else 1
        source = f"from replicas on line {line_of(counting, 'replicas')}" if counting else "since it states none"
        message = f"Nodefit does not know the kind {own.label(found, 'kind')}. Its replica count was assumed: "
        message += f"{counted(pods, 'pod')}, {source}."
        fix = "If it runs another number of pods, the node count and cost change with it."
        own.findings.append(info("replicas_assumed", message, fix, line=spec.line))
        template = around[-2] if len(around) > 1 and around[-2].get("spec") is spec else as_template(spec)
        yield Role(name, template, pods, own, spec.line, strict=False)


def _pod_specs(value: Any, name: str, around: tuple[Map, ...]) -> Iterator[tuple[str, Map, tuple[Map, ...]]]:
    """Each mapping with a list of containers: its role's name, itself, and the mappings down to it."""
    if isinstance(value, list):
        for item in value:
            own = item.get("name") if isinstance(item, Map) else None
            yield from _pod_specs(item, own if isinstance(own, str) else name, around)
    elif isinstance(value, Map):
        if any("image" in each or "resources" in each for each in items_of_type(value, "containers", Map)):
            yield name, value, (*around, value)
            return
        for key, inner in value.items():
            if key not in ("status", "metadata"):
                yield from _pod_specs(inner, name if key in _WRAPPERS else key, (*around, value))
