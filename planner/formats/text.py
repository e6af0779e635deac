"""Users' files as clean text, however they were saved or pasted. Line numbers never change."""

import re

from planner.sizing.errors import BadInput

_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # these codecs drop the byte-order mark that they start with
_ENCODINGS = (*_MARKED, "ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252")
_HEAD = 512  # characters in which a fence must start
_OPENING = re.compile(r"\s*(?=```|~~~)")
_FENCE = re.compile(r"[ \t]*(?:```|~~~)[\w+-]*[ \t]*")
BOM = "\ufeff"


def decode(data: bytes) -> str:
    """The text of a file, with its byte-order mark and line ends kept: sbatch minds both."""
    encoding = encoding_of(data)
    text = BOM * (encoding in _MARKED) + data.decode(encoding, errors="replace")
    if "\0" in text:
        raise BadInput("This is not a text file. Save it as UTF-8 text.", "text", "not_text")
    return text


def encoding_of(data: bytes) -> str:
    from chardet import detect  # slow to import, and a plan reads no file

    found = detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"  # it names none where there are many control characters


def clean(text: str) -> str:
    """No byte-order mark, Unix line ends, and a Markdown fence around the whole text blanked."""
    if "\0" in text:
        raise BadInput("The text holds NUL characters. Save it as UTF-8 text.", "text", "not_text")
    text = text.lstrip(BOM).removesuffix("\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\r\n").replace("\r\n", "\n").replace("\r", "\n")
    if opening := _OPENING.match(text, 0, _HEAD):
        text = _without_fence(text, len(text.rstrip()))
        text = _without_fence(text, opening.end())
    return text


def _without_fence(text: str, position: int) -> str:
    """With the line at `position` blanked, if it is a fence."""
    start, end = text.rfind("\n", 0, position) + 1, text.find("\n", position)
    fence = _FENCE.fullmatch(text, start, len(text) if end < 0 else end)
    return text[:start] + text[fence.end() :] if fence else text
