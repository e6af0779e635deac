"""What every command does with files, answers and errors."""

import json
import os
import sqlite3
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from planner.formats.text import decode
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput, Problem
from planner.sizing.findings import Finding

if TYPE_CHECKING:
    from planner.cli.server import Server
    from planner.services.questions import Part

EXIT_STATUS = {True: 0, False: 1, None: 3}
BAD_INPUT = 2
WIDTH = 100
_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}

Json = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]
Region = Annotated[str | None, typer.Option(help="AWS region, for zones and prices.")]
Cluster = Annotated[str | None, typer.Option(help="A saved cluster's name or id; with NODEFIT_URL, that server's.")]


def read_file(path: str, read: Callable[[IO[bytes]], str] = lambda stream: decode(stream.read())) -> str:
    """A user's file, or standard input for "-"."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            return read(stream)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def read_inventory(paths: Sequence[str] | str | None) -> str | None:
    texts = [read_file(path) for path in ([paths] if isinstance(paths, str) else paths or ())]
    if not all(map(str.strip, texts)):
        raise BadInput("An inventory file is empty. Check the command that wrote it, or leave it out.", "inventory")
    if len(texts) < 2:
        return texts[0] if texts else None
    from planner.formats.cluster_source import as_one

    return as_one(texts)


def server_with(cluster: str | None) -> "Server | None":
    """The server that holds the saved cluster, unless that is this machine's own database."""
    if not cluster or not (url := os.environ.get("NODEFIT_URL", "").strip()):
        return None
    from planner.cli.server import Server

    return Server.at(url)


def error_body(problems: Iterable[Problem]) -> dict[str, Any]:
    return {
        "type": "validation_error",
        "errors": [{"code": problem.code, "detail": problem.message, "attr": problem.field} for problem in problems],
    }


@contextmanager
def reporting_errors(as_json: bool) -> Iterator[None]:
    """Bad input ends the command with its message and exit status 2; an outage gives no verdict."""
    from django.db import Error as DatabaseError

    try:
        yield
    except BadInput as error:
        _fail(error.problems, as_json, BAD_INPUT)
    except Unavailable as error:
        _fail([Problem(str(error), code="unavailable")], as_json, EXIT_STATUS[None])
    except (DatabaseError, sqlite3.Error) as error:
        message = f"The database cannot be read ({error}). Check DATABASE_URL, or run `nodefit manage migrate`."
        _fail([Problem(message, code="database_unavailable")], as_json, EXIT_STATUS[None])


def _fail(problems: Sequence[Problem], as_json: bool, status: int) -> NoReturn:
    if as_json:
        typer.echo(json.dumps(error_body(problems), indent=2))
    else:
        for problem in problems:
            typer.echo(printable(f"nodefit: {problem.message}"), err=True)
    raise typer.Exit(status)


def printable(text: str) -> str:
    """On one line. Users' text cannot send a terminal control codes, or start a line of its own in a log."""
    return "".join(c if c.isprintable() or c == "\t" else "\ufffd" for c in text)


def say(text: str = "", bold: bool = False) -> None:
    typer.secho(printable(text), bold=bold or None)


def say_block(text: str) -> None:
    """Text that has lines of its own, such as a script."""
    for line in text.split("\n"):
        say(line)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        place = f"line {finding.line}: " if finding.line else ""
        if path := getattr(finding, "path", ""):  # of a file that went into a rendered one
            place = f"{path}:{finding.line or 1}: "
        text = printable(f"{place}{finding.message} {finding.fix} {finding.link}".strip() + f" [{finding.code}]")
        wrapped = textwrap.wrap(text, WIDTH - 9, break_long_words=False, break_on_hyphens=False)
        typer.echo(typer.style(finding.severity.ljust(9), fg=_COLOURS[finding.severity]) + "\n         ".join(wrapped))


def say_json(answer: "Part") -> None:
    typer.echo(answer.model_dump_json(indent=2))


def finish(fits: bool | None) -> NoReturn:
    raise typer.Exit(EXIT_STATUS[fits])
