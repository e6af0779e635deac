"""Every command. Each subject's module holds its own commands and imports Django only when one runs."""

import typer

from planner.cli import catalogue, check, clusters, compare, launch, plan, serve

app = typer.Typer(
    help="What an accelerator job on AWS will get, before you submit it.\n\n"
    "Exit status: 0 fits, 1 does not fit, 2 bad input, 3 no verdict.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold pasted text
)
for subject in (plan, check, compare, launch, clusters, catalogue, serve):
    app.add_typer(subject.app)
