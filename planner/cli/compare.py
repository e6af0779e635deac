"""nodefit compare."""

from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli import output
from planner.cli.options import text_option
from planner.cli.output import Json, Region
from planner.cli.runtime import start_for_answers

if TYPE_CHECKING:
    from planner.services.plans.rankings import RankingAnswer

app = typer.Typer()


@app.command()
def compare(
    context: typer.Context,
    accelerators: Annotated[str | None, typer.Option("--accelerators", "--gpus", help="For each replica.")] = None,
    total_accelerator_memory: Annotated[str | None, text_option("GiB for each replica.")] = None,
    min_accelerator_memory: Annotated[str | None, text_option("GiB of one accelerator.")] = None,
    maker: Annotated[str | None, text_option("Such as NVIDIA or AWS.")] = None,
    model: Annotated[str | None, text_option("Such as H100.")] = None,
    vcpu: Annotated[str | None, text_option("For each replica.")] = None,
    memory: Annotated[str | None, text_option("GiB of RAM for each replica.")] = None,
    efa: Annotated[bool | None, typer.Option("--efa", help="The job needs EFA.")] = None,
    replicas: Annotated[str | None, text_option("Pods; on Slurm, the nodes of one job.")] = None,
    hours: Annotated[str | None, text_option("How long the job runs.")] = None,
    region: Region = None,
    capacity_type: Annotated[str | None, text_option("on-demand or spot.")] = None,
    platform: Annotated[str | None, text_option("kubernetes or slurm.")] = None,
    top: Annotated[int, typer.Option(min=1, help="Rows of the table. CSV and JSON have them all.")] = 10,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
) -> None:
    """Rank instance types by what the job's nodes cost once it is packed."""
    start_for_answers()
    from planner.services.plans.ranking_csv import ranking_csv
    from planner.services.plans.rankings import RankingQuestion, rank

    with output.reporting_errors(as_json):
        answer = rank(
            RankingQuestion.read({k: v for k, v in context.params.items() if k in RankingQuestion.model_fields})
        )
    if as_json:
        output.say_json(answer)
    elif as_csv:
        typer.echo(ranking_csv(answer), nl=False)
    else:
        _say_ranking(answer, top)
    output.finish(bool(answer.results))


def _say_ranking(answer: "RankingAnswer", top: int) -> None:
    output.say(answer.summary, bold=True)
    output.say()
    rows: list[tuple[object, ...]] = [("Type", "Each replica", "Nodes", "Idle", "Zones", "Cost", "Free", "Stranded")]
    for row in answer.results[:top]:
        cost = row.total_cost
        dollars = (
            (f"${cost.total:,.2f}", f"${cost.free:,.2f}", f"${cost.stranded:,.2f}")
            if cost
            else ("no known price", "", "")
        )
        devices = f"{row.accelerators} x {row.accelerator_model}" if row.accelerator_model else "-"
        rows.append((row.instance_type, devices, row.nodes, row.idle_accelerators, len(row.zones), *dollars))
    misses = [("Near miss", "Why"), *((miss.instance_type, miss.reason) for miss in answer.near_misses[:top])]
    for table in (rows, misses):
        if len(table) > 1:
            output.say_table(table)
            output.say()
    output.say_findings(answer.findings)
