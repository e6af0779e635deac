"""What differs between a plan's answer as saved and today's, field by field. Both are plain JSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from planner.sizing.resources import noun

# Drawn from the other fields, or saying only when and where the figures were fetched.
_NOT_COMPARED = (
    "catalogue",
    "picture",
    "explanation",
    "findings",
    "as_of",
    "summary",
    "reason",
    "codes",
    "caveat",
    "cluster",
)
_PASSING_FINDINGS = ("catalogue_stale",)
# In these maps a key that comes or goes is a change. Anywhere else it is a field that a release added or dropped.
_OPEN_MAPS = ("requests", "limits", "stranded", "allocatable", "daemons", "node_selector")
_WORDS = {  # where a field's name with spaces would not do
    "cost": "cost an hour",
    "job": "this job",
    "cpus_per_node": "CPUs per node",
    "cpus": "CPUs",
    "daemons": "taken by daemons",
    "eventually": "pods with room once jobs end",
    "findings": "finding",
    "gates": "gate",
    "gpu_memory": "GPU memory",
    "gpus_per_node": "GPUs per node",
    "gpus": "GPUs",
    "limits": "limit",
    "memory_mib_per_node": "MiB of memory per node",
    "memory_mib": "MiB of memory",
    "now": "pods with room now",
    "requests": "request",
}
_LONGEST_VALUE = 2000  # characters shown


@dataclass(frozen=True)
class PlanDifference:
    """`field` is a path such as "requests.memory". Of a text of several lines, only those that differ are given."""

    field: str
    saved: str | None
    today: str | None


def differences(saved: dict[str, Any], today: dict[str, Any]) -> tuple[PlanDifference, ...]:
    found = list(_walk((), saved, today))
    if "findings" in saved:
        before, after = _findings(saved), _findings(today)
        changed = [code for code in {**before, **after} if (code in before) != (code in after)]
        found += [PlanDifference(f"findings.{code}", before.get(code), after.get(code)) for code in changed]
    return tuple(found)


def change_title(path: str) -> str:
    """For people: "Cost an hour, on demand, this job" for cost.on_demand.job."""
    first, _, rest = path.partition(".")
    if first in _OPEN_MAPS or path.startswith(("node.allocatable.", "node.daemons.")):  # resource names hold dots
        *keys, name = path.split(".", 2 if first == "node" else 1)
        words = [*(_WORDS.get(key, key.replace("_", " ")) for key in keys), noun(name)]
    else:
        keys = [first, *(key for key in rest.split(".") if key not in ("", "state") and not key.isdigit())]
        words = [_WORDS.get(key, key.replace("_", " ")) for key in keys]
    title = ", ".join(words)
    return title[:1].upper() + title[1:]


def _walk(path: tuple[str, ...], saved: Any, today: Any) -> Iterator[PlanDifference]:
    if saved == today:
        return
    if isinstance(saved, dict) and isinstance(today, dict):
        keys = {**today, **saved} if path and path[-1] in _OPEN_MAPS else [key for key in today if key in saved]
        for key in keys:
            if key not in _NOT_COMPARED and not (key == "source" and "cost" in path):
                yield from _walk((*path, key), saved.get(key), today.get(key))
    elif isinstance(saved, dict) and today is None:  # a price that is no longer known, say
        yield from _walk(path, saved, dict.fromkeys(saved))
    elif saved is None and isinstance(today, dict):
        yield from _walk(path, dict.fromkeys(today), today)
    elif isinstance(saved, list) and isinstance(today, list) and len(saved) == len(today):
        for index, pair in enumerate(zip(saved, today, strict=True)):
            if found := list(_walk((*path, str(index)), *pair)):
                yield from found  # the first item stands for the rest, which may be thousands of nodes
                return
    else:
        yield PlanDifference(".".join(path), _text(saved, today), _text(today, saved))


def _text(value: Any, other: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, str) and isinstance(other, str) and "\n" in value:
        common = set(other.splitlines())
        value = "\n".join(dict.fromkeys(line.strip() for line in value.splitlines() if line not in common))
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _findings(answer: dict[str, Any]) -> dict[str, str]:
    """By code, which is stable; a message's wording is not."""
    findings = answer["findings"] if isinstance(answer.get("findings"), list) else []
    by_code = {str(each.get("code")): str(each.get("message")) for each in findings if isinstance(each, dict)}
    cluster = answer["cluster"] if isinstance(answer.get("cluster"), dict) else {}
    of_cluster = [each.get("code") for each in cluster.get("findings", ())]  # its age and the like, not the plan's
    return {code: message for code, message in by_code.items() if code not in (*_PASSING_FINDINGS, *of_cluster)}
