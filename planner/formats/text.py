"""Users' files as clean text, however they were saved or pasted. Line numbers never change."""

import codecs
import re

from planner.sizing.errors import BadInput

_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SNIFF = 512  # bytes
_FENCE = re.compile(r"[ \t]*(?:```|~~~)[\w+-]*[ \t]*")
BOM = "\ufeff"


def decode(data: bytes) -> str:
    """The text of a file, with its byte-order mark and line ends kept: sbatch minds both."""
    try:
        return data.decode(_encoding(data))
    except UnicodeDecodeError:
        if b"\0" in data:
            raise BadInput("This is not a text file. Save it as UTF-8 text.", "text", "not_text") from None
        return data.decode("cp1252", errors="replace")


def _encoding(data: bytes) -> str:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    head = data[:_SNIFF]
    if head.count(0) * 3 > len(head):  # UTF-16 with no mark: every other byte of ASCII is 0
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return "utf-8"


def clean(text: str) -> str:
    """No byte-order mark, Unix line ends, and a Markdown fence around the whole text blanked."""
    if "\0" in text:
        raise BadInput("The text holds NUL characters. Save it as UTF-8 text.", "text", "not_text")
    text = text.lstrip(BOM).removesuffix("\x1a")
    if "\r" in text:
        text = re.sub(r"\r{1,2}\n|\r", "\n", text)
    if text[:_SNIFF].lstrip().startswith(("```", "~~~")):
        lines = text.split("\n")
        filled = [index for index, line in enumerate(lines) if line.strip()]
        for index in (filled[0], filled[-1]):
            if _FENCE.fullmatch(lines[index]):
                lines[index] = ""
        text = "\n".join(lines)
    return text
