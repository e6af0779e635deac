"""Users' files as clean text, however they were saved or pasted. Line numbers never change."""

import codecs
import re

import chardet

from planner.sizing.errors import BadInput

_HEAD = 512  # characters in which a fence must start
_OPENING = re.compile(r"\s*(?=```|~~~)")
_FENCE = re.compile(r"[ \t]*(?:```|~~~)[\w+-]*[ \t]*")
BOM = "\ufeff"
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def decode(data: bytes) -> str:
    """The text of a file, with its line ends and any byte-order mark kept: sbatch minds both."""
    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    text = BOM * data.startswith(_MARKS) + data.decode(found["encoding"] or "utf-8", errors="replace")
    if "\0" in text:
        raise BadInput("This is not a text file. Save it as UTF-8 text.", "text", "not_text")
    return text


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
