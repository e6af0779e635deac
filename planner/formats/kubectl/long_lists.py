"""Shortens kubectl's JSON as it is read, an object at a time. Read whole, a large cluster's pods take gigabytes."""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO, Any

import ijson

from planner.formats.kubectl.pods import pod_items, pods_of
from planner.formats.text import decode
from planner.sizing.errors import BadInput

CHUNK = 8 * 2**20  # bytes
_KUBECTLS_LIST = re.compile(rb'\s*\{\s*"apiVersion": "v1",\s*"items": \[')
_ENDED = {"status": {"phase": "Succeeded"}}


def shortened(stream: IO[bytes]) -> str:
    """A text that the readers of nodes and pods read as they would the stream's own."""
    head = stream.read(CHUNK)
    if len(head) < CHUNK or not _KUBECTLS_LIST.match(head):
        return decode(head + stream.read())
    chunks = ijson.from_iter(chain([head], iter(partial(stream.read, CHUNK), b"")))
    try:
        items = [_short(item) for item in ijson.items(chunks, "items.item", use_float=True)]
    except ijson.JSONError:
        if not stream.seekable():
            raise BadInput("The JSON is cut off, or other text follows it. Save it to a file.", "text") from None
        stream.seek(0)  # the readers know what else may follow a list, and name the line of a fault
        return decode(stream.read())
    return f'{{"kind": "List", "items": [{", ".join(items)}]}}'


def _short(item: Any) -> str:
    """Whatever is no node or pod, or cannot be read, stays as it is for the readers to judge."""
    with suppress(BadInput):
        match item:
            case {"kind": "Pod", "spec": {"containers": _}}:
                item = {"kind": "Pod"} | next(pod_items(pods_of([item])), _ENDED)
            case {"kind": "Node", "metadata": dict(metadata), "status": dict(status)}:
                item["metadata"] = {key: metadata.get(key) for key in ("name", "labels")}
                item["status"] = {key: status.get(key) for key in ("capacity", "allocatable", "conditions")}
    return json.dumps(item, separators=(",", ":"))
