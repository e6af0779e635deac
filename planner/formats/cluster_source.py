"""Tells apart the files that a cluster can be saved from."""

import re
from collections.abc import Sequence
from typing import Literal

from planner.formats.kubectl.cluster import joined
from planner.formats.kubectl.nodes import looks_like_node_list
from planner.formats.scontrol.records import looks_like_scontrol
from planner.formats.text import clean

Source = Literal["node_list", "scontrol", "config"]
_CONFIG_HEAD = 2**20  # characters in which a config shows what it is
_CONFIG_KEY = re.compile(r"""\b(?:SlurmQueues|HeadNode|ComputeResources)["']?[ \t]*:""")
_OBJECTS = re.compile(r"""\A[\s\ufeff]*[{\[]|\b(?:apiVersion|kind)["']?[ \t]*:""")


def source_of(text: str) -> Source:
    """Text that looks like nothing goes to the node list's reader, whose errors say what to give."""
    if looks_like_node_list(text):
        return "node_list"
    if looks_like_scontrol(text):
        return "scontrol"
    return "config" if _CONFIG_KEY.search(text, 0, _CONFIG_HEAD) else "node_list"


def is_of_kubernetes(text: str) -> bool:
    """Nodes, or any other objects."""
    return looks_like_node_list(text) or (source_of(text) == "node_list" and bool(_OBJECTS.search(text)))


def as_one(texts: Sequence[str]) -> str:
    """Several files about one cluster."""
    if any(source_of(text) == "scontrol" for text in texts):
        return "\n".join(map(clean, texts))
    return joined(texts)
