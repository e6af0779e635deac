"""nodefit check."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from planner.cli import options, output
from planner.cli.options import text_option
from planner.cli.output import Cluster, Json, Region
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR, Unavailable
from planner.sizing.codes import STALE
from planner.sizing.errors import BadInput
from planner.sizing.findings import all_fit
from planner.sizing.wording import listed, quoted

if TYPE_CHECKING:
    from planner.services.checks.files import CheckAnswer

app = typer.Typer()


@app.command()
def check(
    context: typer.Context,
    files: Annotated[
        list[str] | None, typer.Argument(help="Files or directories. By default, or for -, standard input.")
    ] = None,
    instance_type: Annotated[str | None, text_option("The type to check against.")] = None,
    cluster: Cluster = None,
    inventory: options.Inventory = None,
    var: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A placeholder's value.")] = None,
    subnet_zone: Annotated[list[str] | None, typer.Option(metavar="SUBNET=ZONE", help="A subnet's zone.")] = None,
    memory_scheduling: Annotated[bool | None, typer.Option(help="Whether Slurm schedules memory.")] = None,
    slurm_version: Annotated[str | None, text_option("The cluster's Slurm release, such as 25.11.")] = None,
    region: Region = None,
    provisioner: options.Provisioner = None,
    max_pods: options.MaxPods = None,
    reserved_cpu: options.ReservedCpu = None,
    reserved_memory: options.ReservedMemory = None,
    hugepages: options.Hugepages = None,
    daemon_cpu: options.DaemonCpu = None,
    daemon_memory: options.DaemonMemory = None,
    daemon_pods: options.DaemonPods = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    fixed: Annotated[bool, typer.Option("--fixed", help="Print only the corrected file.")] = False,
    as_json: Json = False,
    namespace: options.Namespace = None,
    node_kind: options.NodeKind = None,
    threads_per_core: options.ThreadsPerCore = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Hide a warning or note.")] = None,
    form: Annotated[str, typer.Option("--format", help="text, line, github, sarif or json.")] = "text",
    config: Annotated[str | None, typer.Option(metavar="FILE", help="By default, the nearest nodefit.toml.")] = None,
    user: options.User = None,
    live: options.Live = False,
    usage: Annotated[
        str | None, typer.Option(metavar="EXPORT", help="Correct requests from sacct's output, or an export.")
    ] = None,
    usage_workload: Annotated[str | None, text_option("Whose runs to go by, if not the job's own name.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME=MODEL", help="What a served name is: a model, or a config.json.")
    ] = None,
) -> None:
    """Check manifests, sbatch scripts or ParallelCluster configs. Every file is checked; the worst sets the status."""
    start_for_answers()
    from planner.cli import check_config, ignores, reports, repository, trainer_files
    from planner.cli.shared_objects import SharedObjects
    from planner.cli.slurm_live import live_inventory
    from planner.services.checks.question import CheckQuestion

    paths, form = files or ["-"], "json" if as_json else form.lower()
    is_one = len(paths) == 1 and not Path(paths[0]).is_dir()
    with output.reporting_errors(form == "json"):
        if form not in reports.FORMATS:
            raise BadInput(f"There is no format {quoted(form)}. Choose {listed(reports.FORMATS, 'or')}.", "format")
        if fixed and not is_one:
            raise BadInput("--fixed prints one file. Name only one.")
        given = {name: value for name, value in context.params.items() if name in CheckQuestion.model_fields}
        given |= {
            "inventory": live_inventory(inventory, cluster, user) if live else output.read_inventory(inventory),
            "usage": usage and output.read_file(usage),
            "variables": _pairs(var, "--var"),
            "subnet_zones": _pairs(subnet_zone, "--subnet-zone"),
            "models": check_config.with_configs_read(_pairs(model, "--model"), Path()),
        }
        configs, results, warned = check_config.Configs(config), [], False
        found = repository.gather(paths, configs.is_excluded, configs.releases_of)
        if any(file.sources for file in found):
            if fixed:
                raise BadInput(
                    "--fixed cannot edit what Kustomize or Helm renders. Check their output, and edit by hand."
                )
            is_one = False
        shared = SharedObjects(found)
        maps = trainer_files.in_config_maps(each for file in found for each in file.objects)
        outage: BadInput | None = None
        gc.enable()  # see main(); a repository's files would otherwise leave all their garbage
        for file in found:
            if file.passed_over:
                typer.echo(output.printable(f"nodefit: passed over {file.path!r}: {file.passed_over}."), err=True)
                continue
            own = configs.of(file.path)
            fields = _fields(given, own.fields | ({"namespace": file.namespace} if file.namespace else {}))
            fields |= {"file_name": output.printable(Path(file.path).name)} if usage and file.path != "-" else {}
            fields["configs"] = trainer_files.configs_of(file, maps) or None
            try:
                is_held_up = outage if fields.get("cluster") else None  # the server is not asked again for each file
                result = (
                    file.problem
                    or is_held_up
                    or _answer(fields | {"text": file.text, "beside": shared.beside(file, fields)})
                )
            except Unavailable as error:
                if is_one and form in ("text", "json"):
                    raise
                result = outage = BadInput(f"No verdict. {error}", code=reports.UNAVAILABLE)
            if not isinstance(result, BadInput):
                if not is_one and _has_no_workload(result):
                    continue
                text = file.text + (file.sources.comments if file.sources else "")
                result = ignores.without_ignored(result, text, ignores.codes_in([*own.ignore, *(ignore or ())]))
                result = file.sources.located(result) if file.sources else result
                warned = warned or ((strict or own.strict) and _warns(result))
            elif is_one and form in ("text", "json"):
                raise result
            results.append((file.path, result))
    answers = [result for _, result in results if not isinstance(result, BadInput)]
    if fixed and answers:
        typer.echo((answers[0].fixed_text or found[0].text).encode(), nl=False)
    if form == "json":
        reports.say_json(results, as_list=not is_one)
    elif not (fixed and answers):
        reports.FORMATS[form](results)
    if not results:
        typer.echo("nodefit: No verdict. No file holds a workload.", err=True)
    problems = [result.problems[0].code for _, result in results if isinstance(result, BadInput)]
    if any(code not in reports.NO_VERDICT for code in problems):
        raise typer.Exit(output.BAD_INPUT)
    output.finish(False if warned else all_fit([*(answer.fits for answer in answers), *[None] * len(problems)]))


def _has_no_workload(answer: "CheckAnswer") -> bool:
    """A runtime only serves the jobs that name it."""
    from planner.formats.manifests.train_job import RUNTIME_KINDS

    is_unread = any(each.code == "accelerator_request_unread" for each in answer.findings)
    return (
        answer.format == "kubernetes"
        and not is_unread
        and all(getattr(each, "kind", "") in RUNTIME_KINDS for each in answer.workloads)
    )


def _warns(answer: "CheckAnswer") -> bool:
    """The catalogue's age and a cluster's own warnings are no fault of a file, and must not fail a pipeline."""
    of_cluster = answer.cluster.findings if answer.cluster else ()
    own = (each for each in answer.findings if each not in of_cluster and each.code not in STALE)
    return any(finding.severity != "info" for finding in own)


def _pairs(given: list[str] | None, option: str) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise BadInput(f"{option} takes NAME=VALUE, not {quoted(pair)}.")
    return dict(pair.split("=", 1) for pair in given or ())


def _fields(given: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Options win over the repository's settings."""
    fields = {name: value for name, value in settings.items() if name != "cluster" or not given["inventory"]}
    for name, value in given.items():
        if value is not None:
            fields[name] = {**fields.get(name, {}), **value} if isinstance(value, dict) else value
    return fields


def _answer(fields: dict[str, Any]) -> "CheckAnswer | BadInput":
    from planner.services.checks.files import CheckAnswer, check
    from planner.services.checks.question import CheckQuestion

    try:
        question = CheckQuestion.read(fields)
        if server := output.server_with(question.cluster):
            return server.answer("checks/", fields, CheckAnswer)
        return check(question, OPERATOR)
    except BadInput as error:
        if error.problems[0].code == "not_authenticated":
            raise
        return error
