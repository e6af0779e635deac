"""Shortens kubectl's JSON as it is read, an object at a time. Read whole, a large cluster's pods take gigabytes."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO, Any

from planner.formats.kubectl.pods import pod_items, pods_of
from planner.formats.text import decode, encoding_of
from planner.sizing.errors import BadInput

CHUNK = 8 * 2**20  # bytes
_LONGEST = 4 * 2**20  # characters of one object: etcd holds 1.5 MiB, and kubectl indents it
_ITEMS = re.compile(r'"items"\s*:\s*\[')
_BEFORE_OBJECT = re.compile(r"[\s,\[]*+(?=\{)")
_DECODER = json.JSONDecoder()
_ENDED = {"status": {"phase": "Succeeded"}}


def shortened(stream: IO[bytes]) -> str:
    """A text that the readers of nodes and pods read as they would the stream's own, with the same line numbers."""
    head = stream.read(CHUNK)
    if len(head) < CHUNK:
        return decode(head)
    encoding = encoding_of(head).replace("ascii", "utf-8")  # which the rest may need
    chunks = codecs.iterdecode(chain([head], iter(partial(stream.read, CHUNK), b"")), encoding, errors="replace")
    return "".join(_pieces(chunks))


def _pieces(chunks: Iterator[str]) -> Iterator[str]:
    """Whatever is no node or pod, or cannot be read, stays as it is for the readers to judge."""
    text, start = "", 0
    for chunk in chain(chunks, [""]):
        text, start = text[start:] + chunk, 0
        end = len(text) - _LONGEST if chunk else len(text)  # an object that starts later may be cut off
        while start < end:
            piece, start = _next_object(text, start) or _up_to_items(text, start, end)
            yield piece


def _next_object(text: str, start: int) -> tuple[str, int] | None:
    if before := _BEFORE_OBJECT.match(text, start):
        with suppress(ValueError, RecursionError, BadInput):
            item, after = _DECODER.raw_decode(text, before.end())
            if not (short := _short(item)):
                return text[start:after], after
            lines = "\n" * text.count("\n", before.end(), after)
            return before[0] + json.dumps(short, separators=(",", ":")) + lines, after
    return None


def _up_to_items(text: str, start: int, end: int) -> tuple[str, int]:
    after = found.end() if (found := _ITEMS.search(text, start)) else end
    return text[start:after], after


def _short(item: dict[str, Any]) -> dict[str, Any] | None:
    kind = {"kind": item["kind"]} if "kind" in item else {}
    metadata, spec, status = (item.get(part) for part in ("metadata", "spec", "status"))
    if item.get("kind", "Pod") == "Pod" and isinstance(spec, dict) and "containers" in spec:
        return kind | next(pod_items(pods_of([item])), _ENDED)
    if item.get("kind") == "Node" and isinstance(metadata, dict) and isinstance(status, dict):
        metadata = {key: metadata.get(key) for key in ("name", "labels")}
        status = {key: status.get(key) for key in ("capacity", "allocatable", "conditions")}
        return {**kind, "metadata": metadata, "spec": spec, "status": status}
    return None
