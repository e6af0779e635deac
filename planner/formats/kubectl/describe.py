"""`kubectl describe nodes` as the Node objects that it was printed from."""

import re
from typing import Any

from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.wording import quoted

_START = re.compile(r"^([ \t]*)Name:[ \t]+\S+[ \t]*\n\s{0,200}(?:Roles?|Labels|Taints|Capacity):", re.MULTILINE)
_YAML_KEY = re.compile(r"\b(?:apiVersion|items|metadata):")
_HEAD = 4096  # characters in which the first node must start
_WANTED = "Name|Labels|Taints|Unschedulable|Conditions|Capacity|Allocatable|System Info"
# A heading at the margin, with the indented lines under it. An annotation's lines never reach the margin.
_SECTION = re.compile(rf"^({_WANTED}):(.*(?:\n(?:[ \t].*|(?=\n)))*+)", re.MULTILINE)
_READY = re.compile(r"^[ \t]+Ready[ \t]+(\w+)", re.MULTILINE)
_NONE = "<none>"


def looks_like_description(text: str) -> bool:
    start = _START.search(text[:_HEAD].replace("\xa0", " "))
    return start is not None and not _YAML_KEY.search(text, 0, start.start())  # else it is inside an annotation


def described_nodes(text: str, most: int) -> list[dict[str, Any]]:
    """`text` is clean, and `looks_like_description`."""
    text = text.replace("\xa0", " ")
    start = _START.search(text)
    if start and start[1]:  # indented as a whole, as in a ticket or a Markdown block
        text = f"\n{text}".replace(f"\n{start[1]}", "\n")
    nodes: list[dict[str, str]] = []
    for heading, body in map(re.Match.groups, _SECTION.finditer(text)):
        if heading == "Name":
            if len(nodes) == most:
                raise too_many_nodes(most)
            nodes.append({})
        if nodes:
            nodes[-1][heading] = body
    if nodes and _ends_early(nodes[-1]):
        raise _cut_off(_name(nodes[-1]), "Allocatable")
    return [_node(sections) for sections in nodes]


def too_many_nodes(most: int) -> TooLarge:
    return TooLarge(f"A node list is limited to {most:,} nodes. Select some with kubectl's -l.", "text")


def _ends_early(last: dict[str, str]) -> bool:
    """kubectl prints System Info after the resources, and a kubelet lists the same names in both sections."""
    allocatable = _words(last, "Allocatable")
    return "System Info" not in last and (not allocatable or len(allocatable) < len(_words(last, "Capacity")))


def _name(sections: dict[str, str]) -> str:
    return sections["Name"].strip().partition("\n")[0].strip()


def _node(sections: dict[str, str]) -> dict[str, Any]:
    name = _name(sections)
    if "Capacity" in sections and "Allocatable" not in sections:
        raise _cut_off(name, "Allocatable")
    ready = _READY.search(sections.get("Conditions", ""))
    return {
        "metadata": {"name": name, "labels": dict(word.partition("=")[::2] for word in _words(sections, "Labels"))},
        "spec": {
            "taints": [_taint(word) for word in _words(sections, "Taints")],
            "unschedulable": _words(sections, "Unschedulable") == ["true"],
        },
        "status": {
            "conditions": [{"type": "Ready", "status": ready[1] if ready else "Unknown"}],
            "capacity": _resources(sections, "Capacity", name),
            "allocatable": _resources(sections, "Allocatable", name),
        },
    }


def _cut_off(name: str, section: str) -> BadInput:
    message = f"The {section} section of node {quoted(name)} is missing or cut off. Give all of kubectl's output."
    return BadInput(message, "text", "invalid_node")


def _words(sections: dict[str, str], heading: str) -> list[str]:
    return [word for word in sections.get(heading, "").split() if word != _NONE]


def _taint(word: str) -> dict[str, str]:
    pair, _, effect = word.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def _resources(sections: dict[str, str], heading: str, name: str) -> dict[str, str]:
    words = _words(sections, heading)
    if len(words) % 2 or not all(word.endswith(":") for word in words[::2]):
        raise _cut_off(name, heading)
    return {key[:-1]: value for key, value in zip(words[::2], words[1::2], strict=True)}
