"""nodefit usage."""

from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli import output
from planner.cli.options import text_option
from planner.cli.output import Cluster, Json, Region
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR
from planner.sizing.errors import BadInput
from planner.sizing.quantities import amount, readable

if TYPE_CHECKING:
    from planner.services.usage import UsageAnswer, UsageWorkload

app = typer.Typer()


@app.command()
def usage(
    context: typer.Context,
    file: Annotated[
        str | None, typer.Argument(help="sacct's output, or an export. By default, standard input.")
    ] = None,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Ask this Prometheus.")] = None,
    sigv4_region: Annotated[str | None, text_option("Sign for Amazon's Prometheus, if the URL does not tell.")] = None,
    live: Annotated[bool, typer.Option("--live", help="On a Slurm login node: ask sacct.")] = False,
    user: Annotated[str | None, text_option("With --live, only this user's jobs.")] = None,
    days: Annotated[int, typer.Option(min=1, max=366, help="How far back to ask.")] = 30,
    export: Annotated[bool, typer.Option("--export", help="Print only the record, for the page or a check.")] = False,
    instance_type: Annotated[str | None, text_option("For runs whose record names none.")] = None,
    cluster: Cluster = None,
    region: Region = None,
    top: Annotated[int, typer.Option(min=1, help="Workloads to print. JSON has more.")] = 10,
    as_json: Json = False,
) -> None:
    """Recommend requests from what jobs really used, and total what their idle GPUs cost."""
    start_for_answers()
    from planner.services.usage import UsageAnswer, UsageQuestion
    from planner.services.usage import usage as advise

    with output.reporting_errors(as_json):
        if sum(map(bool, (file, prometheus, live))) > 1:
            raise BadInput("Give only one of a file, --prometheus and --live.")
        if prometheus:
            from planner.cli.prometheus import prometheus_export

            text = prometheus_export(prometheus, days, sigv4_region)
        elif live:
            from planner.cli.slurm_live import live_usage

            text = live_usage(days, user)
        else:
            text = output.read_file(file or "-")
        if export:
            typer.echo(text.encode(), nl=False)
            return
        fields = {name: value for name, value in context.params.items() if name in UsageQuestion.model_fields}
        question = UsageQuestion.read(fields := fields | {"text": text})
        server = output.server_with(question.cluster)
        answer = server.answer("usage/", fields, UsageAnswer) if server else advise(question, OPERATOR)
    if as_json:
        output.say_json(answer)
    else:
        _say(answer, top)


def _say(answer: "UsageAnswer", top: int) -> None:
    output.say(answer.summary, bold=True)
    for workload in answer.workloads[:top]:
        output.say()
        _say_workload(workload)
    output.say()
    if len(answer.workloads) > top:
        output.say(f"{len(answer.workloads) - top} more are shown with --top or --json.")
    output.say_findings(answer.findings)


def _say_workload(workload: "UsageWorkload") -> None:
    saving = f"saves ${workload.monthly_saving:,.0f} a month" if workload.monthly_saving else None
    output.say(", ".join(filter(None, (workload.name, workload.owner, workload.instance_type, saving))), bold=True)
    maps = {"Requested": workload.requested, "Used at most": workload.used, "Recommended": workload.recommended or {}}
    columns = {"cpu": "CPU", "memory": "Memory", "accelerators": "Accelerators"}
    rows = [
        (title, *(readable(name, amount(name, own[name])) if name in own else "-" for name in columns))
        for title, own in maps.items()
    ]
    output.say_table([("", *columns.values()), *rows])
    output.say_findings(workload.findings)
