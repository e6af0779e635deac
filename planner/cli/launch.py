"""nodefit slurm-nodes, fleet and capacity-blocks."""

from typing import Annotated, Any

import typer

from planner.cli.output import Json, Region, finish, read_file, reporting_errors, say_json
from planner.cli.runtime import start_for_answers
from planner.services.access import OPERATOR
from planner.sizing.errors import BadInput

app = typer.Typer()

ConfigFile = Annotated[
    str | None,
    typer.Argument(help="A cluster config, queue or compute resource, in YAML or JSON; - for standard input."),
]
Types = Annotated[
    list[str] | None, typer.Option("--instance-type", "-t", help="Instead of a file. Repeat for several.")
]
Subnets = Annotated[
    list[str] | None,
    typer.Option("--subnet", help="SUBNET=ZONE_ID. With --instance-type, the zone is optional. Repeatable."),
]
Variables = Annotated[list[str] | None, typer.Option("--var", help="NAME=VALUE for a placeholder. Repeatable.")]
Statuses = Annotated[str | None, typer.Option(help="A file from `aws ec2 describe-capacity-block-status`.")]
Reservations = Annotated[str | None, typer.Option(help="A file from `aws ec2 describe-capacity-reservations`.")]
JobNodes = Annotated[str | None, typer.Option(metavar="N", help="A job's size, to fit in one NVLink domain.")]


@app.command("slurm-nodes")
def slurm_nodes(
    file: ConfigFile = None,
    instance_type: Types = None,
    queue: Annotated[str | None, typer.Option(help="The queue's name, with --instance-type.")] = None,
    memory_ratio: Annotated[
        str | None, typer.Option(metavar="RATIO", help="RealMemory's share. Default: 0.95.")
    ] = None,
    memory_scheduling: Annotated[bool | None, typer.Option(help="Override EnableMemoryBasedScheduling.")] = None,
    subnet: Subnets = None,
    statuses: Statuses = None,
    reservations: Reservations = None,
    nodes: JobNodes = None,
    var: Variables = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Slurm's node settings for a ParallelCluster config or compute resource."""
    start_for_answers()
    from planner.cli import launch_text
    from planner.services.parallelcluster import nodes as service

    with reporting_errors(as_json):
        _one_source(file, instance_type, {"--queue": queue})
        values: dict[str, Any] = {
            "memory_ratio": memory_ratio,
            "memory_scheduling": memory_scheduling,
            "statuses": statuses and read_file(statuses),
            "reservations": reservations and read_file(reservations),
            "nodes": nodes,
            "region": region,
        }
        answer: service.ClusterConfigAnswer | service.SlurmNodesAnswer
        if file:
            values |= _file_values(file, subnet, var)
            answer = service.plan_cluster_config(service.ClusterConfigQuestion.read(values), OPERATOR)
        else:
            values |= {"queue": queue, **_resource(instance_type, subnet, {})}
            answer = service.plan_slurm_nodes(service.SlurmNodesQuestion.read(values), OPERATOR)
    (say_json if as_json else launch_text.say_nodes)(answer)
    finish(answer.fits)


@app.command()
def fleet(
    file: ConfigFile = None,
    instance_type: Types = None,
    subnet: Subnets = None,
    capacity_type: Annotated[str | None, typer.Option(help="ONDEMAND, SPOT or CAPACITY_BLOCK.")] = None,
    allocation_strategy: Annotated[str | None, typer.Option(help="Such as lowest-price or prioritized.")] = None,
    spot_price: Annotated[str | None, typer.Option(metavar="USD", help="The most to pay per node and hour.")] = None,
    single_zone: Annotated[bool, typer.Option("--single-zone", help="Set Networking.SingleAvailabilityZone.")] = False,
    resource: Annotated[
        str | None, typer.Option(help="Which of the file's compute resources: NAME or QUEUE/NAME.")
    ] = None,
    count: Annotated[str | None, typer.Option(metavar="N", help="Nodes to launch at once.")] = None,
    scaling_strategy: Annotated[
        str | None, typer.Option(help="all-or-nothing, greedy-all-or-nothing or best-effort.")
    ] = None,
    cluster_name: Annotated[str | None, typer.Option(help="The first part of the launch template's name.")] = None,
    var: Variables = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """The EC2 request that launches a compute resource, and its order. Nothing is launched."""
    start_for_answers()
    from planner.cli import launch_text
    from planner.services.parallelcluster.fleet import FleetQuestion, plan_fleet
    from planner.services.parallelcluster.nodes import ClusterConfigQuestion, plan_config_fleet

    with reporting_errors(as_json):
        flags = {"--capacity-type": capacity_type, "--allocation-strategy": allocation_strategy}
        _one_source(file, instance_type, {**flags, "--spot-price": spot_price, "--single-zone": single_zone})
        values = {"count": count, "scaling_strategy": scaling_strategy, "cluster_name": cluster_name, "region": region}
        if file:
            question = ClusterConfigQuestion.read({**values, **_file_values(file, subnet, var)})
            answer = plan_config_fleet(question, resource, OPERATOR)
        else:
            keys = {"CapacityType": capacity_type, "AllocationStrategy": allocation_strategy, "SpotPrice": spot_price}
            answer = plan_fleet(
                FleetQuestion.read(values | _resource(instance_type, subnet, keys, single_zone)), OPERATOR
            )
    (say_json if as_json else launch_text.say_fleet)(answer)
    finish(answer.fits)


@app.command("capacity-blocks")
def capacity_blocks(
    reservation_ids: Annotated[list[str] | None, typer.Argument(help="Reservation ids (cr-…). Default: all.")] = None,
    statuses: Statuses = None,
    reservations: Reservations = None,
    instance_type: Annotated[
        str | None, typer.Option("--instance-type", "-t", help="The type they should hold.")
    ] = None,
    nodes: JobNodes = None,
    max_count: Annotated[str | None, typer.Option(metavar="N", help="Nodes configured for them in all.")] = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Dates, sizes, health and topology of capacity blocks, from the AWS CLI's JSON or the last refresh."""
    start_for_answers()
    from planner.cli import launch_text
    from planner.services.parallelcluster.capacity_blocks import CapacityBlocksQuestion, survey_capacity_blocks

    with reporting_errors(as_json):
        if files := [word for word in reservation_ids or () if word == "-" or word.endswith(".json")]:
            raise BadInput(f"Arguments are reservation ids. To read a file, write --statuses {files[0]}.")
        values = {
            "capacity_reservation_ids": " ".join(reservation_ids or ()),
            "statuses": statuses and read_file(statuses),
            "reservations": reservations and read_file(reservations),
            "instance_type": instance_type,
            "nodes": nodes,
            "max_count": max_count,
            "region": region,
        }
        answer = survey_capacity_blocks(CapacityBlocksQuestion.read(values), OPERATOR)
    (say_json if as_json else launch_text.say_blocks)(answer)
    finish(answer.fits)


def _one_source(file: str | None, instance_types: list[str] | None, flags: dict[str, object]) -> None:
    """`flags` describe a compute resource, so a file would silently outrank them."""
    if bool(file) == bool(instance_types):
        raise BadInput("Give either a file or --instance-type.")
    if file and (given := [flag for flag, value in flags.items() if value]):
        raise BadInput(f"{given[0]} goes with --instance-type. With a file, set it there.")


def _file_values(file: str, subnets: list[str] | None, variables: list[str] | None) -> dict[str, Any]:
    if not (text := read_file(file)).strip():
        raise BadInput(f"{file} is empty.")
    return {"text": text, "subnet_zones": _pairs("--subnet", subnets), "variables": _pairs("--var", variables)}


def _pairs(flag: str, words: list[str] | None) -> dict[str, str]:
    if any("=" not in word for word in words or ()):
        raise BadInput(f"With a file, {flag} takes NAME=VALUE.")
    return dict(word.split("=", 1) for word in words or ())


def _resource(
    types: list[str] | None, subnets: list[str] | None, keys: dict[str, str | None], single_zone: bool = False
) -> dict[str, Any]:
    entries = [entry.partition("=") for entry in _split(subnets)]
    networking = {"SubnetIds": [subnet_id for subnet_id, _, _ in entries], "SingleAvailabilityZone": single_zone}
    resource = {"Instances": [{"InstanceType": name} for name in _split(types)], "Networking": networking}
    return {
        "compute_resource": resource | {key: value for key, value in keys.items() if value is not None},
        "subnet_zones": {subnet_id: zone for subnet_id, _, zone in entries if zone},
    }


def _split(values: list[str] | None) -> list[str]:
    return " ".join(values or ()).replace(",", " ").split()
