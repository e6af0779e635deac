"""Every command. Each subject's module holds its own, and imports Django only when one runs."""

from importlib import import_module
from typing import Annotated

import typer

SUBJECTS = ("plan", "llm", "check", "compare", "usage", "launch", "clusters", "catalogue", "serve")


def application(command: str | None = None) -> typer.Typer:
    """A command that is named for its module loads no other."""
    app = typer.Typer(
        help="What an accelerator job on AWS will get, before you submit it.\n\n"
        "Exit status: 0 fits, 1 does not fit, 2 bad input, 3 no verdict.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold pasted text
    )
    app.callback()(_options)
    for subject in [command] if command in ("plan", "llm", "check", "compare", "usage") else SUBJECTS:
        app.add_typer(import_module(f"planner.cli.{subject}").app)
    return app


def _say_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        typer.echo(f"nodefit {version('nodefit')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_say_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Of the command itself."""
