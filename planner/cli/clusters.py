"""nodefit inventory, nodefit why, and nodefit cluster for the clusters saved on a server."""

import json
import shutil
from contextlib import redirect_stdout
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from planner.cli.options import Live
from planner.cli.output import (
    Json,
    Region,
    finish,
    read_file,
    reporting_errors,
    say,
    say_block,
    say_findings,
    say_json,
    say_table,
)
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, has_error

if TYPE_CHECKING:
    from planner.services.clusters.inventory import InventoryAnswer

app = typer.Typer()
cluster_app = typer.Typer(help="Clusters saved on a Nodefit server. The token is NODEFIT_TOKEN.", no_args_is_help=True)
app.add_typer(cluster_app, name="cluster")

Url = Annotated[str, typer.Option(envvar="NODEFIT_URL", help="The Nodefit server.")]
LOCAL_SERVER = "http://127.0.0.1:8000"  # where `nodefit serve` listens


class Output(StrEnum):
    env = "env"
    mpijob = "mpijob"
    pytorchjob = "pytorchjob"


@app.command()
def inventory(
    file: Annotated[str, typer.Argument(help="`kubectl get nodes -o json`, YAML or describe text; - is stdin.")] = "-",
    instance_type: Annotated[str | None, typer.Option(help="The type for the figures per node.")] = None,
    workers: Annotated[str | None, typer.Option(metavar="N", help="Default: every usable node of the type.")] = None,
    image: Annotated[str | None, typer.Option(help="The container image of the offered jobs.")] = None,
    output: Annotated[
        Output | None, typer.Option("--output", "-o", help="Print only shell variables, or a job's YAML.")
    ] = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Add up a Kubernetes node list. Exit status 1 when it has no usable accelerator node."""
    start_for_answers()
    from planner.services.clusters.inventory import InventoryQuestion, read_inventory

    with reporting_errors(as_json):
        if output and as_json:
            raise BadInput("Give --output or --json, not both.", "output")
        fields = {"instance_type": instance_type, "workers": workers, "image": image, "region": region}
        answer = read_inventory(InventoryQuestion.read({"text": read_file(file), **fields}), OPERATOR)
    if as_json:
        say_json(answer)
    elif output:
        _say_only(answer, output)
    else:
        _say_inventory(answer)
    finish(not has_error(answer.findings))


def _say_inventory(answer: "InventoryAnswer") -> None:
    from planner.services.clusters.table import HEADINGS, group_row, long_problems

    say(answer.summary, bold=True)
    say()
    say_table([HEADINGS, *((group.instance_type, *group_row(group).cells) for group in answer.groups)])
    if answer.env:
        say_block("\n" + "\n".join(f"{name}={value}" for name, value in answer.env.items()))
    say()
    say_findings(answer.findings)
    for problem, names in long_problems(answer):
        say_block(f"\nAll nodes with this problem, {problem}:\n  " + "\n  ".join(names))
    if answer.launchers:
        say_block("\nFor a job on these nodes, add -o pytorchjob or -o mpijob.")


def _say_only(answer: "InventoryAnswer", output: Output) -> None:
    """Standard output is for `eval` or `kubectl apply`, so findings go to standard error."""

    from planner.services.clusters.table import exports

    text = exports(answer.env) if output is Output.env else getattr(answer.launchers, output, "")
    with redirect_stdout(typer.get_text_stream("stderr")):
        say_findings(answer.findings)
        if not text:
            say(f"nodefit: There is no {output} to print: it needs usable nodes that all have whole accelerators.")
            finish(False)
    say_block(text.rstrip())


@app.command()
def why(
    job_id: Annotated[
        str, typer.Argument(metavar="JOBID|POD", help="A Slurm job as squeue shows it, a pod's name, or KIND/NAME.")
    ],
    as_json: Json = False,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="The pod's. Default: kubectl's.")] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig context. Default: the current one.")] = None,
    kubeconfig: Annotated[str | None, typer.Option(help="The kubeconfig file. Default: kubectl's.")] = None,
) -> None:
    """Say why a Slurm job or a pod is stuck, with read-only commands. Exit status 1 when waiting will not help."""
    start_for_answers()
    from planner.cli.kube_live import live_pod
    from planner.cli.slurm_live import live_job
    from planner.services.checks.files import check
    from planner.services.checks.question import CheckQuestion

    with reporting_errors(as_json):
        is_pod = namespace or context or kubeconfig or (job_id[:1].isalpha() and shutil.which("kubectl"))
        fields = live_pod(job_id, namespace, context, kubeconfig) if is_pod else {"text": live_job(job_id)}
        answer = check(CheckQuestion.read(fields), OPERATOR)
    if as_json:
        say_json(answer)
    for workload in () if as_json else answer.workloads:
        say(workload.summary, bold=True)
        say_findings(workload.findings)
    finish(answer.fits)


@cluster_app.command()
def push(
    name: Annotated[str, typer.Argument(help="Your cluster of this name is updated, if there is one.")],
    file: Annotated[
        str | None,
        typer.Argument(
            help="A node list, a ParallelCluster config, or the output of scontrol and sacctmgr; - is stdin. "
            "Default: ask kubectl."
        ),
    ] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig context. Default: the current one.")] = None,
    kubeconfig: Annotated[str | None, typer.Option(help="The kubeconfig file. Default: kubectl's.")] = None,
    pods: Annotated[str | None, typer.Option(help="With a node list: `kubectl get pods -A -o json`.")] = None,
    no_pods: Annotated[bool, typer.Option("--no-pods", help="Do not ask kubectl for the pods.")] = False,
    partitions: Annotated[str | None, typer.Option(help="With scontrol's nodes: `scontrol show partition`.")] = None,
    memory_scheduling: Annotated[bool | None, typer.Option(help="Whether Slurm schedules memory.")] = None,
    shared: Annotated[bool | None, typer.Option("--shared/--private", help="Let every signed-in user use it.")] = None,
    team: Annotated[list[str] | None, typer.Option(help="A team that may use it. Repeat it for each.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be sent, and send nothing.")] = False,
    url: Url = LOCAL_SERVER,
    as_json: Json = False,
    live: Live = False,
    region: Region = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="A saved part to forget, such as pods or nodepools.")
    ] = None,
) -> None:
    """Save a cluster on a server. The cluster's own tools only read, and only what scheduling reads is sent."""
    from planner.cli.cluster_sources import from_files, from_kubectl
    from planner.cli.server import Server
    from planner.cli.slurm_live import live_cluster

    with reporting_errors(as_json):
        server = None if dry_run else Server.at(url)
        if (file is None and (pods or partitions)) or (file is not None and (context or kubeconfig)):
            raise BadInput("Give files, or --context and --kubeconfig. --pods and --partitions go with a file.")
        if live and (file or context or kubeconfig):
            raise BadInput("--live asks Slurm itself. Leave out the file, --context and --kubeconfig.")
        if live:
            texts = {"text": live_cluster()}
        else:
            texts = from_files(file, pods, partitions) if file else from_kubectl(context, kubeconfig, not no_pods)
        fields: dict[str, Any] = {"name": name, **texts, "memory_scheduling": memory_scheduling, "shared": shared}
        fields |= {"region": region, "remove": remove, "teams": team or ([] if shared is False else None)}
        body = {key: value for key, value in fields.items() if value is not None}
        if server is None:
            typer.echo(json.dumps(body, indent=2))
            return
        own = [cluster for cluster in server.every("clusters/", name=name) if cluster["owned"]]
        saved = server.call("PUT", f"clusters/{own[0]['id']}/", body) if own else server.call("POST", "clusters/", body)
    if as_json:
        typer.echo(json.dumps(saved, indent=2))
        return
    say(f"{'Updated' if own else 'Saved'} {saved['name']}: {saved['summary']}", bold=True)
    say_findings(map(_finding, saved["findings"]))
    say(f"{server.url}/clusters/{saved['id']}/")


def _finding(data: dict[str, Any]) -> Finding:
    return Finding(data["severity"], data["code"], data["message"], data["fix"], data["line"])


@cluster_app.command("list")
def list_clusters(url: Url = LOCAL_SERVER, as_json: Json = False) -> None:
    """List your own and shared clusters on a server."""
    from planner.cli.server import Server

    with reporting_errors(as_json):
        clusters = Server.at(url).every("clusters/")
    if as_json:
        typer.echo(json.dumps(clusters, indent=2))
        return
    columns = {"Name": "name", "Kind": "kind", "Nodes": "node_count", "Owner": "owner", "Id": "id"}
    say_table([list(columns), *([cluster[key] for key in columns.values()] for cluster in clusters)])
