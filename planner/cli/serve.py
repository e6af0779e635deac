"""nodefit serve and webhook, and Django's own commands."""

import errno
import gc
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from planner import gunicorn_config
from planner.cli.output import reporting_errors
from planner.cli.runtime import start_with_database
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(envvar="NODEFIT_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(envvar="NODEFIT_WORKERS", min=1, help="Server processes.")] = 2,
) -> None:
    """Migrate, load the bundled catalogue if none is stored, and serve the pages and the API."""
    with _starting():
        listener = _listening(host, port)  # first, so that a second server on the port changes nothing
        start_with_database()
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = os.environ[gunicorn_config.OWN_METRICS_DIR] = _metrics_dir()
    typer.echo(f"Nodefit is at http://{host}:{port}/")
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # or glibc keeps freed memory apart for up to 8 threads a core
    options = ["--config=python:planner.gunicorn_config", f"--bind=fd://{listener.fileno()}", f"--workers={workers}"]
    os.execv(sys.executable, [sys.executable, "-m", "gunicorn", *options])


@app.command()
def webhook(
    cluster: Annotated[str, typer.Option(help="The saved cluster that this API server is.")],
    cert: Annotated[Path, typer.Option(exists=True, help="The certificate that the API server trusts.")],
    key: Annotated[Path, typer.Option(exists=True, help="Its private key.")],
    url: Annotated[str, typer.Option(envvar="NODEFIT_URL", help="The Nodefit server.")],
    host: Annotated[str, typer.Option(envvar="NODEFIT_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=1, max=65535)] = 8443,
) -> None:
    """Pass a Kubernetes API server's admission reviews to a Nodefit server. The Helm chart runs this."""
    from planner.cli.server import Server
    from planner.cli.webhook import Webhook

    gc.enable()  # see main()
    with reporting_errors(False):
        server, path = Server.at(url), os.environ.get("NODEFIT_WEBHOOK_PATH", "").strip("/\n")
        if len(path) < 16:
            raise BadInput("Set NODEFIT_WEBHOOK_PATH to 16 or more random letters, and register the webhook there.")
    with _starting():
        listener = _listening(host, port)
    options = {"bind": f"fd://{listener.detach()}", "certfile": str(cert), "keyfile": str(key)}
    Webhook(server, cluster, path, options).run()


@contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        typer.echo(f"nodefit: {error}", err=True)
        raise typer.Exit(1) from None


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, address = socket.AF_INET6 if ":" in host else socket.AF_INET, host.strip("[]")
        listener = socket.create_server((address, port), family=family, dualstack_ipv6=address == "::")
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        fix = "Stop the server that has it, or choose another --port." if taken else "Check --host and --port."
        cause = str(error.strerror).partition(" (")[0]
        raise Unavailable(f"Cannot listen on {host}:{port}: {cause}. {fix}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # gunicorn sets it only on sockets that it opens
    listener.set_inheritable(True)
    return listener


def _metrics_dir() -> str:
    """Where this server's processes add their metrics up."""
    try:
        return tempfile.mkdtemp(prefix="nodefit-metrics-")
    except OSError as error:
        raise Unavailable(f"No temporary folder can be made: {error.strerror}. Set TMPDIR to a writable one.") from None


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)
def manage(context: typer.Context) -> None:
    """Run one of Django's commands, such as createsuperuser, on a migrated database."""
    from django.core.management import execute_from_command_line

    with _starting():
        start_with_database()
    execute_from_command_line(["nodefit manage", *context.args])
