"""nodefit plan."""

from typing import Annotated

import typer

from planner.cli import options, output
from planner.cli.answers import say_plan
from planner.cli.options import text_option
from planner.cli.output import Cluster, Json, Region
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR
from planner.sizing.errors import BadInput
from planner.sizing.kubernetes.planning.job import KINDS

app = typer.Typer()
KUBERNETES, SLURM = "Kubernetes", "Slurm"
_NOT_FIELDS = ("platform", "as_json", "emit", "explain", "named_type", "inventory", "live")


@app.command()
def plan(
    context: typer.Context,
    instance_type: Annotated[str | None, typer.Argument(help="Such as g5.12xlarge or ml.p5.48xlarge.")] = None,
    named_type: Annotated[str | None, typer.Option("--instance-type", help="The same, as an option.")] = None,
    accelerators: Annotated[str | None, typer.Option("--accelerators", "--gpus", help="For each pod or node.")] = None,
    vcpu: Annotated[str | None, text_option("By default, the job's share.")] = None,
    memory: Annotated[str | None, text_option("GiB, or with a unit. By default, the job's share.")] = None,
    platform: Annotated[
        str | None, text_option("kubernetes or slurm. By default kubernetes, or the cluster's.")
    ] = None,
    region: Region = None,
    cluster: Cluster = None,
    replicas: Annotated[str | None, text_option("Pods.", KUBERNETES)] = None,
    policy: Annotated[str | None, text_option("packed or hyperpod.", KUBERNETES)] = None,
    efa: Annotated[str | None, text_option("EFA devices; 0 for none.", KUBERNETES)] = None,
    accelerators_limit: Annotated[str | None, text_option("Must equal the request.", KUBERNETES)] = None,
    vcpu_limit: Annotated[str | None, text_option("By default, none.", KUBERNETES)] = None,
    memory_limit: Annotated[str | None, text_option("By default, the request.", KUBERNETES)] = None,
    efa_limit: Annotated[str | None, text_option("Must equal the request.", KUBERNETES)] = None,
    neuron_cores: Annotated[str | None, text_option("Instead of whole devices.", KUBERNETES)] = None,
    accelerator_partition_type: Annotated[str | None, text_option("A MIG profile.", KUBERNETES)] = None,
    accelerator_partition_count: Annotated[str | None, text_option("MIG slices.", KUBERNETES)] = None,
    job_name: Annotated[str | None, text_option("For the manifest.", KUBERNETES)] = None,
    image: Annotated[str | None, text_option("For the manifest.", KUBERNETES)] = None,
    provisioner: options.Provisioner = None,
    max_pods: options.MaxPods = None,
    reserved_cpu: options.ReservedCpu = None,
    reserved_memory: options.ReservedMemory = None,
    hugepages: options.Hugepages = None,
    daemon_cpu: options.DaemonCpu = None,
    daemon_memory: options.DaemonMemory = None,
    daemon_pods: options.DaemonPods = None,
    nodes: Annotated[str | None, text_option("Nodes of the job.", SLURM)] = None,
    partition: Annotated[str | None, text_option("By default, the default one.", SLURM)] = None,
    exclusive: Annotated[bool | None, typer.Option(help="Take whole nodes.", rich_help_panel=SLURM)] = None,
    memory_scheduling: Annotated[bool | None, typer.Option(help="CR_CPU_Memory.", rich_help_panel=SLURM)] = None,
    emit: Annotated[bool, typer.Option("--emit", help="Print only the manifest or the sbatch script.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show the arithmetic too.")] = False,
    as_json: Json = False,
    inventory: options.Inventory = None,
    namespace: options.Namespace = None,
    queue: Annotated[str | None, text_option("Kueue's LocalQueue, or NAMESPACE/NAME.", KUBERNETES)] = None,
    node_kind: options.NodeKind = None,
    threads_per_core: options.ThreadsPerCore = None,
    kind: Annotated[str | None, text_option(f"Of the manifest: {', '.join(KINDS)}.", KUBERNETES)] = None,
    command: Annotated[str | None, text_option("A shell command line, for the manifest or the script.")] = None,
    user: options.User = None,
    account: Annotated[str | None, text_option("By default, the user's own.", SLURM)] = None,
    qos: Annotated[str | None, text_option("By default, the account's.", SLURM)] = None,
    time: Annotated[str | None, text_option("The time limit, such as 04:00:00.", SLURM)] = None,
    live: options.Live = False,
    weights_claim: Annotated[str | None, text_option("The claim that holds a server's weights.", KUBERNETES)] = None,
    vllm_version: Annotated[str | None, text_option("The release that the nodes have.", SLURM)] = None,
) -> None:
    """Size a job for an instance type, and say whether it schedules."""
    start_for_answers(catalogue_only=platform in (None, "kubernetes") and not cluster)
    from planner.services.plans.platforms import platform_named

    fields = {name: value for name, value in context.params.items() if value is not None and name not in _NOT_FIELDS}
    with output.reporting_errors(as_json):
        server = output.server_with(cluster)
        if cluster and not platform:
            from planner.services.clusters.lookup import cluster_kind

            platform = server.cluster_kind(cluster) if server else cluster_kind(cluster, OPERATOR)
        fields |= {"inventory": output.read_inventory(inventory)} if inventory else {}
        if live:
            from planner.cli.slurm_live import live_inventory

            fields["inventory"], platform = live_inventory(inventory, cluster, user), platform or "slurm"
        elif inventory and not platform:
            from planner.formats.cluster_source import source_of

            platform = None if source_of(fields["inventory"]) == "node_list" else "slurm"
        chosen = platform_named(platform)
        for name in fields.keys() - chosen.question.model_fields.keys():
            flag = f"--{name.replace('_', '-')}"
            raise BadInput(f"{flag} does not apply to {chosen.name}. Drop it, or set --platform.", name)
        if instance_type and named_type and instance_type.lower() != named_type.lower():
            raise BadInput("Two instance types are named. Give one.", "instance_type")
        fields = {"instance_type": named_type, **fields}
        question = chosen.question.read(fields)
        answer = server.answer(chosen.path, fields, chosen.answer) if server else chosen.service(question, OPERATOR)
    if as_json:
        output.say_json(answer)
    elif emit:
        typer.echo(getattr(answer, "manifest", None) or answer.script or "", nl=False)
        if not answer.fits:
            typer.echo(f"nodefit: {answer.summary}", err=True)
    else:
        say_plan(answer, explain)
    output.finish(answer.fits)
