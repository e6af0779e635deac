import random

import pytest

from planner.formats.text import BOM, clean, decode
from planner.sizing.errors import BadInput
from tests.conftest import ROOT

TEXTS = ["#!/bin/sh\n#SBATCH -n1\n", *(path.read_text() for path in sorted((ROOT / "examples").glob("*.*")))]
WESTERN = ["", "é", "# Größe – “x” €", "\xa0\xa0", "\x1a", "\x1b[0m\x1b[1m", "# coding: latin-1 é", "+AOk- ~{"]
OTHERS = ["# 训练任务", "# задача", "🚀", "✅ ─── →"]


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [
        *((name, BOM) for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
        *((name, "") for name in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
    ],
)
def test_a_file_gives_back_the_text_that_was_saved_with_its_mark_and_line_ends(encoding, mark):
    chance = random.Random(1)
    for text in TEXTS:
        for extra in WESTERN if encoding == "cp1252" else WESTERN + OTHERS:
            lines = text.split("\n")
            lines.insert(chance.randrange(len(lines)), extra)
            saved = mark + chance.choice(("\n", "\r\n")).join(lines)
            assert decode(saved.encode(encoding)) == saved


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_far_into_a_file_decides_too(encoding):
    saved = "a: b\n" * 100_000 + "# café\n"
    assert decode(saved.encode(encoding)) == saved


def test_an_empty_file_is_empty_text_and_a_picture_is_none():
    assert decode(b"") == ""
    with pytest.raises(BadInput, match="not a text file"):
        decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("a\r\r\nb\r\nc\rd\r\r\r\ne", "a\nb\nc\nd\n\ne"),
        ("\n  ```yaml\na: b\n```\n\n", "\n\na: b\n\n\n"),
        ("~~~\na: ```\n", "\na: ```\n"),
        ("```", ""),
        ("a: |\n  ```\n", "a: |\n  ```\n"),
    ],
)
def test_cleaning_keeps_every_line_where_it_was(text, cleaned):
    assert clean(text) == cleaned
