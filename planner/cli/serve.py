"""nodefit serve, and Django's own commands."""

import os
import shutil
import socket
import sys
from typing import Annotated

import typer

from planner.cli.runtime import start_with_database
from planner.data_dir import data_dir

app = typer.Typer()
THREADS = 4


@app.command()
def serve(
    host: Annotated[str, typer.Option(envvar="NODEFIT_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(envvar="NODEFIT_WORKERS", min=1, help="Server processes.")] = 2,
) -> None:
    """Migrate, load the bundled catalogue if none is stored, and serve the pages and the API."""
    start_with_database()
    typer.echo(f"Nodefit is at http://{host}:{port}/")
    options = [f"--bind={host}:{port}", f"--workers={workers}", f"--threads={THREADS}", "--no-control-socket"]
    os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", _empty_metrics_dir(port))
    os.execv(sys.executable, [sys.executable, "-m", "gunicorn", *options, "planner.wsgi"])


def _empty_metrics_dir(port: int) -> str:
    """Where the server's processes add their metrics up."""
    directory = data_dir() / f"metrics-{socket.gethostname()}-{port}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return str(directory)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)
def manage(context: typer.Context) -> None:
    """Run one of Django's commands, such as createsuperuser, on a migrated database."""
    from django.core.management import execute_from_command_line

    start_with_database()
    execute_from_command_line(["nodefit manage", *context.args])
