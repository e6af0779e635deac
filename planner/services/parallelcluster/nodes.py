"""What does ParallelCluster make of a compute resource, or of a whole config?"""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints, WithJsonSchema

from planner.catalogue.store import current
from planner.formats.cluster_config.reader import read_compute_resource, read_config
from planner.formats.cluster_config.values import has_placeholder
from planner.formats.slurm_conf import cluster_lines, conf_text, gres_lines, topology_lines
from planner.services.access import ANONYMOUS, Caller
from planner.services.checks.question import MAX_VARIABLES
from planner.services.gates import GateAnswers, gate_answers, gates_of
from planner.services.parallelcluster.capacity_blocks import BlockReport, CapacityFields, block_report, known_blocks
from planner.services.parallelcluster.fleet import FleetAnswer, Launcher, LaunchFields, ResourceFields, fleet_answer
from planner.services.parallelcluster.resource_plans import ComputeResourcePlan, resource_plan
from planner.services.questions import Answer, Name, Part
from planner.sizing.capacity_blocks.blocks import Block
from planner.sizing.capacity_blocks.health import DomainFit, domain_fit, marked
from planner.sizing.capacity_blocks.in_config import BlocksInConfig
from planner.sizing.capacity_blocks.survey import verdict
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, all_fit, distinct
from planner.sizing.gates import worst_of
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, ReadConfig
from planner.sizing.slurm.parallelcluster.config_region import other_node_findings, without_milder
from planner.sizing.slurm.parallelcluster.config_standing import (
    BLOCKS_UNUSED,
    config_gates,
    in_other_region,
    summary_of,
    unsaid,
    with_refusals,
)
from planner.sizing.slurm.parallelcluster.nodes import DEFAULT_MEMORY_RATIO
from planner.sizing.slurm.parallelcluster.partitions import schedules_memory
from planner.sizing.slurm.parallelcluster.sized_config import (
    SizedResource,
    require_types,
    size_config,
    with_memory_scheduling,
)
from planner.sizing.wording import counted, listed, quoted

MAX_PAIRS = 20_000  # of type and subnet in one config; 50 resources of 20 types in 6 zones have 6,000
_RATIO = re.compile(r"[01]?\.\d{1,20}|1", re.ASCII)


def _ratio(value: object) -> Decimal:
    text = str(value).strip()
    if not _RATIO.fullmatch(text) or not 0 < Decimal(text) <= 1:
        raise ValueError(f"must be above 0 and at most 1, such as 0.95, not {quoted(value)}")
    return Decimal(text)


Ratio = Annotated[
    Decimal, BeforeValidator(_ratio), WithJsonSchema({"type": "number", "exclusiveMinimum": 0, "maximum": 1})
]


class ClusterFields(LaunchFields, CapacityFields):
    memory_ratio: Ratio | None = Field(None, description="RealMemory as a share of EC2's memory figure. Default: 0.95.")
    memory_scheduling: bool | None = Field(None, description="Overrides EnableMemoryBasedScheduling.")


class SlurmNodesQuestion(ClusterFields, ResourceFields):
    """Slurm's settings for one compute resource; with subnets, its launch too; with a reservation, its block."""


class ClusterConfigQuestion(ClusterFields):
    """Node settings, launches and capacity blocks for every compute resource of a config."""

    text: str = Field(min_length=1, description="A ParallelCluster config, or a queue or compute resource of one.")
    variables: dict[Name, Annotated[str, StringConstraints(max_length=1000), Field(coerce_numbers_to_str=True)]] = (
        Field({}, max_length=MAX_VARIABLES, description="Values for placeholders such as ${MAX_COUNT}.")
    )


class TopologyFields(Part):
    block_sizes: tuple[int, ...] = Field(description="Slurm's BlockSizes.")
    topology_conf: str = Field(description="Slurm's topology.conf. Empty without UltraServers.")
    job: DomainFit | None = Field(description="Set when `nodes` was given and a block is known.")
    catalogue: CatalogueStatus


class SlurmNodesAnswer(TopologyFields, ComputeResourcePlan):
    """One compute resource, as the only one of its cluster."""


class ClusterConfigAnswer(Answer, TopologyFields):
    """`findings` are about the config as a whole. Each workload is a compute resource, with its own."""

    fits: bool | None = Field(description="False if ParallelCluster refuses the config or its nodes cannot launch.")
    summary: str = Field(description="The verdict in one sentence.")
    workloads: tuple[ComputeResourcePlan, ...] = Field(description="Every compute resource, in order.")
    memory_scheduling: bool = Field(description="Whether Slurm schedules memory.")
    slurm_conf: str = Field(description="What the config adds to slurm.conf.")
    gres_conf: str = Field(description="Slurm's gres.conf.")
    blocks: tuple[BlockReport, ...] = Field(description="The capacity blocks that the config names, where known.")
    variables: tuple[str, ...] = Field(description="Placeholders in the values that were read, given or not.")
    gates: GateAnswers = {}


def plan_slurm_nodes(question: SlurmNodesQuestion, caller: Caller) -> SlurmNodesAnswer:
    """Give the Slurm node settings of a compute resource."""
    catalogue = current(question.region)
    read = read_compute_resource(question.compute_resource, question.queue)
    require_types(catalogue, read, "compute_resource")
    cluster = plan_cluster(read, question, caller, catalogue)
    [plan] = cluster.workloads
    findings = distinct([*plan.findings, *cluster.findings])
    of_cluster = {name: getattr(cluster, name) for name in ("fits", "summary", "gates", *TopologyFields.model_fields)}
    return SlurmNodesAnswer(**dict(plan) | of_cluster | {"findings": findings})


def plan_cluster_config(question: ClusterConfigQuestion, caller: Caller) -> ClusterConfigAnswer:
    """Check a ParallelCluster config, with pasted capacity blocks if need be."""
    read, catalogue = with_catalogue(read_config(question.text, question.variables), question.region)
    return plan_cluster(read, question, caller, catalogue)


def plan_config_fleet(question: ClusterConfigQuestion, name: str | None, caller: Caller) -> FleetAnswer:
    """The launch of the compute resource called NAME or QUEUE/NAME, or of the config's only one."""
    read, catalogue = with_catalogue(read_config(question.text, question.variables), question.region)
    names = [f"{queue.name}/{resource.name}" for queue, resource in read.config.resources]
    chosen = [index for index, full in enumerate(names) if name in (None, full, full.partition("/")[2])]
    if len(chosen) != 1:
        raise BadInput(f"Choose one compute resource with --resource: {listed(names, 'or')}.", "resource")
    return fleet_answer(read, chosen[0], Launcher(question, caller, catalogue))


def with_catalogue(read: ReadConfig, asked: str | None, usual: Catalogue | None = None) -> tuple[ReadConfig, Catalogue]:
    """The catalogue of the region that was asked for, else of the config's own Region, else the usual one."""
    own = read.config.region
    if own and not asked:
        with suppress(BadInput):
            return read, current(own)
    catalogue = usual or current(asked)
    if own in ("", catalogue.status.region):
        return read, catalogue
    return in_other_region(read, catalogue, bool(asked))


def plan_cluster(
    read: ReadConfig, question: ClusterFields, caller: Caller, catalogue: Catalogue
) -> ClusterConfigAnswer:
    read = with_memory_scheduling(read, question.memory_scheduling)
    config = read.config
    _bound(config)
    names_reservation = any(resource.capacity_reservation_id for _, resource in config.resources)
    # The cache is left alone when it is not needed, or is that of a region which only stands in for the config's.
    wants_cache = names_reservation and (question.region or config.region in ("", catalogue.status.region))
    known = known_blocks(question, caller if wants_cache else ANONYMOUS, catalogue.status.region)
    reserved_types = {one: block.instance_type for one, block in known.by_reservation_id.items()}
    sized = size_config(catalogue, read, question.memory_ratio or DEFAULT_MEMORY_RATIO, reserved_types)
    blocks, launcher = BlocksInConfig(sized, known, has_placeholder), Launcher(question, caller, catalogue)
    workloads = tuple(_workload(one, launcher, blocks) for one in sized.resources)
    findings, job = [*with_refusals(sized.findings, config), *known.age_findings()], None
    findings += other_node_findings(config, catalogue, bool(question.region))
    of_workloads = [found for one in workloads for found in one.findings]
    findings += unsaid(read.of_schema, [*findings, *of_workloads])
    judged = [marked(block, _findings_on(block, workloads)) for block in blocks.blocks]
    if question.nodes and judged:
        job, finding = domain_fit(judged, question.nodes, known.now)
        findings.append(finding)
    elif question.nodes or (known.source == "pasted" and not names_reservation):
        findings.append(BLOCKS_UNUSED)
    complete = not any(finding.code == "config_value_needed" for finding in findings)
    fits = all_fit([verdict(findings, complete), *(workload.fits for workload in workloads)])
    gates = worst_of([config_gates(findings, (), complete), *(gates_of(one.gates, one.findings) for one in workloads)])
    every = distinct([*findings, *of_workloads])
    return ClusterConfigAnswer(
        fits=fits,
        summary=summary_of(fits, _description(config, workloads), every),
        workloads=workloads,
        memory_scheduling=schedules_memory(config),
        slurm_conf=conf_text(cluster_lines(config, sized.queues, block_topology=bool(blocks.hostlists))),
        gres_conf=conf_text(line for one in sized.resources if one.node for line in gres_lines(one.node)),
        topology_conf=conf_text(topology_lines(blocks.hostlists, blocks.block_sizes)),
        block_sizes=blocks.block_sizes,
        blocks=tuple(block_report(block, known.now) for block in judged),
        job=job,
        gates=gate_answers(gates),
        variables=read.placeholders,
        catalogue=catalogue.status,
        findings=distinct(findings),
    )


def _findings_on(block: Block, workloads: tuple[ComputeResourcePlan, ...]) -> list[Finding]:
    ids = block.capacity_reservation_ids
    using = (one for one in workloads if one.capacity_block and one.capacity_block.capacity_reservation_ids == ids)
    return [found for one in using for found in one.findings]


def _bound(config: ClusterConfig) -> None:
    if sum(len(r.instance_types) * max(1, len(queue.subnet_ids)) for queue, r in config.resources) > MAX_PAIRS:
        raise TooLarge(f"A config is limited to {MAX_PAIRS:,} pairs of instance type and subnet. Send fewer.", "text")


def _workload(one: SizedResource, launcher: Launcher, blocks: BlocksInConfig) -> ComputeResourcePlan:
    config, findings, launch = blocks.sized.config, [], None
    if one.node:
        launch, own = launcher.plan(config, one.queue, one.resource)
        # A part of a config need not have subnets to have node settings.
        findings += [finding for finding in own if config.whole or finding.code != "subnets_missing"]
    subnets = launch.grid.subnets if launch else ()
    findings += blocks.findings(one, subnets[0] if subnets else None)
    block = blocks.block_of(one)
    lacking = launcher.lacking(config, one.resource) if one.node and not block else []  # a reservation is proof enough
    written, launching = (
        [*with_refusals(without_milder(each, lacking), config, has_subnets=bool(subnets)), *lacking]
        for each in (one.findings, findings)
    )
    plan = resource_plan(
        one,
        default_queue=one.queue is config.queues[0],
        launch=launch if subnets else None,
        block=block_report(marked(block, launching), blocks.known.now) if block else None,
        findings=distinct([*written, *launching]),
    )
    return plan.model_copy(update={"gates": gate_answers(config_gates(written, launching, one.node is not None))})


def _description(config: ClusterConfig, workloads: tuple[ComputeResourcePlan, ...]) -> str:
    if len(workloads) == 1:
        return workloads[0].description
    nodes = sum(workload.static_nodes + workload.dynamic_nodes for workload in workloads)
    resources = f"{len(workloads)} compute resources in {counted(len(config.queues), 'queue')}"
    return resources + ("." if any(one.cpus is None for one in workloads) else f", up to {counted(nodes, 'node')}.")
