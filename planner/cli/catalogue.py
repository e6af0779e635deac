"""nodefit refresh and nodefit import-prices."""

import json
import logging
import sys
import time
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from planner.cli.output import (
    Json,
    error_body,
    read_file,
    reporting_errors,
    say,
    say_block,
    say_findings,
    say_json,
    say_table,
)
from planner.cli.runtime import start_with_database
from planner.services.access import OPERATOR, Unavailable
from planner.sizing.errors import Problem

if TYPE_CHECKING:
    from planner.services.catalogue.refreshes import PartReport, RefreshReport

app = typer.Typer()
FAILED = 1
POLL_SECONDS = 0.3
SKIPPED_SHOWN = 5  # malformed records of each part


@app.command()
def refresh(
    region: Annotated[list[str] | None, typer.Option(help="Only this region. Can be repeated.")] = None,
    part: Annotated[
        list[str] | None, typer.Option(help="Only this part, such as spot_prices. Can be repeated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Accept an answer much smaller than what is stored.")] = False,
    here: Annotated[bool, typer.Option("--here", help="Run in this process, even if REDIS_URL is set.")] = False,
    as_json: Json = False,
    public_prices: Annotated[
        bool,
        typer.Option("--public-prices", help="Only list prices, from AWS's public files: no credentials, any region."),
    ] = False,
) -> None:
    """Refresh the catalogue from AWS. Exit status 1 if any part fails."""
    with reporting_errors(as_json):
        start_with_database()

        from planner.services.catalogue import refreshes

        logging.getLogger("planner.catalogue.refresh").setLevel(logging.ERROR)  # the report has each failure
        asked = {"regions": region, "parts": part, "force": force, "public_prices": public_prices}
        question = refreshes.RefreshQuestion.read(asked)
        try:
            refresh_id = refreshes.start_refresh(question, refreshes.Trigger.COMMAND, here=here)
        except (Unavailable, refreshes.AlreadyRunning) as error:
            _cannot_start(str(error), "unavailable" if isinstance(error, Unavailable) else "already_running", as_json)
        try:
            report = _follow(refresh_id)
        except KeyboardInterrupt:
            refreshes.interrupt(refresh_id)
            raise
    if as_json:
        say_json(report)
    else:
        _say_report(report)
    raise typer.Exit(FAILED if report.errors else 0)


@app.command("import-prices")
def import_prices(
    file: Annotated[str, typer.Argument(help="CSV with the columns instance_type and price, or - for standard input.")],
    region: Annotated[str | None, typer.Option(help="For rows that name no region.")] = None,
    as_json: Json = False,
) -> None:
    """Import your own prices. They outrank AWS's, and no refresh overwrites them."""
    with reporting_errors(as_json):
        start_with_database()
        from planner.services.catalogue import price_imports

        question = price_imports.PriceImportQuestion.read({"text": read_file(file), "region": region})
        answer = price_imports.import_prices(question, OPERATOR)
    if as_json:
        say_json(answer)
    else:
        say(answer.summary, bold=True)
        say_findings(answer.findings)


def _cannot_start(message: str, code: str, as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(json.dumps(error_body([Problem(message, code=code)]), indent=2))
    else:
        typer.echo(f"nodefit: {message}", err=True)
    raise typer.Exit(FAILED)


def _follow(refresh_id: int) -> "RefreshReport":
    """Polls the refresh's rows, so it works the same wherever the refresh runs."""
    report = _report(refresh_id)
    with typer.progressbar(
        range(report.parts_total),
        label="Refreshing",
        file=sys.stderr,
        show_eta=False,
        item_show_func=lambda _: _doing(report),
    ) as bar:
        while report.finished_at is None:
            time.sleep(POLL_SECONDS)
            report = _report(refresh_id)
            bar.update(report.parts_done - bar.pos)
            bar.render_progress()
    return report


def _report(refresh_id: int) -> "RefreshReport":
    from planner.services.catalogue import refreshes

    if report := refreshes.report(refresh_id):
        return report
    raise Unavailable(f"Refresh {refresh_id} was deleted while it ran.")


def _doing(report: "RefreshReport") -> str:
    for run in report.runs:
        for part in run.parts:
            if part.state == "running":
                return f"{run.region} {part.label.lower()}: {part.records:,}"
    return "waiting" if report.state == "queued" else ""


def _say_report(report: "RefreshReport") -> None:
    outcome = "partly failed" if report.state == "partial" else report.state
    say(f"Refresh {report.id} {outcome} in {report.duration_seconds} s.", bold=True)
    for run in report.runs:
        say()
        say_table([(run.region, "state", "records", "added", "removed", "altered", "skipped"), *map(_row, run.parts)])
        for part in run.parts:
            for change in [change for change in part.changes if change.kind == "skipped"][:SKIPPED_SHOWN]:
                say(f"{part.label}: skipped {change.name or 'a record'}: {change.detail}.")
        for note in dict.fromkeys(part.error for part in run.parts if part.error and part.state == "skipped"):
            say(f"{note.message} {note.fix}".strip())
    for error in report.errors:
        say_block(f"\n{error.message} {error.fix} [{error.code}]")


def _row(part: "PartReport") -> tuple[object, ...]:
    counts = (part.records, part.added, part.removed, part.altered, part.skipped)
    return (part.label, part.state, *(count if part.state == "succeeded" else "" for count in counts))
