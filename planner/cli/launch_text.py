"""Node settings, launches and capacity blocks, for a terminal."""

from collections.abc import Sequence

from planner.cli.output import say, say_block, say_findings, say_table
from planner.services.parallelcluster.capacity_blocks import BlockReport, CapacityBlocksAnswer
from planner.services.parallelcluster.fleet import FleetAnswer, LaunchPlan
from planner.services.parallelcluster.nodes import ClusterConfigAnswer, SlurmNodesAnswer
from planner.services.parallelcluster.resource_plans import ComputeResourcePlan
from planner.sizing.findings import Finding
from planner.sizing.fleet.grid import LaunchCell

_OFFERED = {True: "offered", False: "NOT OFFERED", None: "not checked"}


def say_nodes(answer: ClusterConfigAnswer | SlurmNodesAnswer) -> None:
    say(answer.summary, bold=True)
    if isinstance(answer, SlurmNodesAnswer):
        say_resource(answer)
    else:
        _say_findings(answer.findings)
        for workload in answer.workloads:
            say()
            say(f"{workload.name}: {workload.summary}", bold=True)
            say_resource(workload)
    _say_file("slurm.conf", answer.slurm_conf)
    _say_file("gres.conf", answer.gres_conf)
    _say_file("topology.conf", answer.topology_conf)


def say_resource(plan: ComputeResourcePlan) -> None:
    if plan.set_by and len(plan.types) > 1:
        rows = [
            (
                one.instance_type,
                _share(one.vcpus, one.lost_vcpus, one.instance_type == plan.set_by.vcpus),
                _share(one.threads_per_core, 0, one.instance_type == plan.set_by.threads_per_core),
                _share(one.memory_mib, one.lost_memory_mib, one.instance_type == plan.set_by.memory),
                _share(one.gpu_count, one.lost_gpus, one.instance_type == plan.set_by.gpus),
            )
            for one in plan.types
        ]
        say()
        say_table([("Type", "vCPUs", "Threads", "Memory, MiB", "GPUs"), *rows])
    if plan.launch:
        say()
        say(plan.launch.order)
        _say_grid(plan.launch)
    _say_reports([plan.capacity_block] if plan.capacity_block else [])
    _say_findings(plan.findings)


def say_fleet(answer: FleetAnswer) -> None:
    say(answer.summary, bold=True)
    if answer.grid.subnets:
        say()
        _say_grid(answer)
    _say_findings(answer.findings)
    _say_file(answer.operation, answer.request_json)


def say_blocks(answer: CapacityBlocksAnswer) -> None:
    say(answer.summary, bold=True)
    _say_reports(answer.blocks)
    _say_findings(answer.findings)
    _say_file("topology.conf", answer.topology_conf)


def _share(value: int, lost: int, sets_it: bool) -> str:
    if sets_it:
        return f"{value} (sets it)"
    return f"{value} (loses {lost})" if lost else str(value)


def _say_grid(launch: LaunchPlan) -> None:
    head = [
        f"{subnet.subnet_id} ({subnet.zone})" if subnet.zone else subnet.subnet_id for subnet in launch.grid.subnets
    ]
    say_table([("Type", *head), *((row.instance_type, *map(_cell, row.cells)) for row in launch.grid.rows)])


def _cell(cell: LaunchCell) -> str:
    priority = "" if cell.priority is None else f"#{cell.priority} "
    return priority + _OFFERED[cell.offered] + (f" ${cell.price:.4f}/h" if cell.price else "")


def _say_reports(blocks: Sequence[BlockReport]) -> None:
    if not blocks:
        return
    rows = [
        (
            block.capacity_block_id or "-",
            ",".join(block.capacity_reservation_ids) or "-",
            block.health,
            *("?" if count is None else count for count in (block.size, block.healthy, block.in_use)),
            *(f"{moment:%Y-%m-%d %H:%M}" if moment else "?" for moment in (block.start, block.end)),
        )
        for block in blocks
    ]
    say()
    say_table([("Block", "Reservations", "Health", "Size", "Healthy", "In use", "From (UTC)", "To (UTC)"), *rows])


def _say_findings(findings: Sequence[Finding]) -> None:
    if findings:
        say()
        say_findings(findings)


def _say_file(name: str, text: str) -> None:
    if text:
        say()
        say(f"# {name}", bold=True)
        say_block(text.rstrip("\n"))
