"""Are these capacity blocks usable, and what topology do they give?"""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from planner.catalogue.store import current
from planner.formats.capacity_blocks import read_records
from planner.formats.slurm_conf import conf_text, topology_lines
from planner.services.access import Caller
from planner.services.questions import Answer, Copies, Name, Part, Question
from planner.sizing.capacity_blocks.blocks import Block, blocks_of
from planner.sizing.capacity_blocks.health import DomainFit, Health, domain_fit, domains, health, marked
from planner.sizing.capacity_blocks.matching import type_findings
from planner.sizing.capacity_blocks.survey import (
    ASSUMED_FAMILY,
    Known,
    chosen_blocks,
    stand_in_names,
    survey_findings,
    survey_summary,
    verdict,
)
from planner.sizing.catalogue import CatalogueStatus
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import worst_first

MAX_IDS = 1000
MAX_PER_BLOCK = 200  # reservations

Records = Annotated[
    Any,
    WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": "object"}}, {"type": "object"}, {"type": "string"}]}),
]


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class CapacityFields(Question):
    statuses: Records | None = Field(
        None, description="EC2's CapacityBlockStatuses: bare, in its wrapper, or as the AWS CLI's JSON text."
    )
    reservations: Records | None = Field(None, description="EC2's CapacityReservations, in the same forms.")
    nodes: Copies | None = Field(
        None, title="Job size, in nodes", description="The size of a job that should fit in one NVLink domain."
    )
    region: Name | None = Field(
        None, title="Region", description="The region whose catalogue, subnets and reservations are used."
    )


class CapacityBlocksQuestion(CapacityFields):
    """Pasted records need no login. Reservation ids alone are looked up in the last refresh, which needs one."""

    instance_type: Name | None = Field(None, description="The type that the blocks should hold.")
    capacity_reservation_ids: Annotated[list[Name], Field(max_length=MAX_IDS), BeforeValidator(_words)] = Field(
        [], title="Reservation ids", description="Reservations (cr-…) to check. By default, all those pasted."
    )
    max_count: Copies | None = Field(None, description="How many nodes are configured for these reservations in all.")


class BlockReport(Part):
    capacity_block_id: str | None = Field(description="Null for a reservation that names no block.")
    capacity_reservation_ids: tuple[str, ...] = Field(description="Every reservation of the block.")
    instance_type: str | None = Field(description="The reserved type, or what it was taken to be.")
    zone: str | None = Field(description="The zone's name, else its id.")
    start: datetime | None = Field(description="When the block starts.")
    end: datetime | None = Field(description="When the block ends.")
    health: Health = Field(
        description="A busy block is healthy and in use. A degraded one has unavailable instances. "
        "A rejected one has a size that is not allowed, or does not match what is to run in it."
    )
    interconnect: str | None = Field(description="EC2's InterconnectStatus.")
    size: int | None = Field(description="Instances in the block.")
    healthy: int | None = Field(description="Instances that pass status checks, in use or not. Null without a status.")
    unavailable: int = Field(description="Instances that failed status checks.")
    in_use: int = Field(description="Instances that are running.")


class CapacityBlocksAnswer(Answer):
    fits: bool | None = Field(description="Whether the blocks can take nodes now. Null if their health is unknown.")
    summary: str = Field(description="The verdict in one sentence.")
    blocks: tuple[BlockReport, ...] = Field(description="Each block that was checked.")
    block_sizes: tuple[int, ...] = Field(description="The distinct allowed UltraServer sizes: Slurm's BlockSizes.")
    topology_conf: str = Field(description="Slurm's topology.conf. Empty without UltraServers.")
    job: DomainFit | None = Field(description="Set when `nodes` was given and there are blocks.")
    source: Literal["pasted", "cache"] = Field(description="Where the records came from.")
    fetched_at: datetime | None = Field(description="When the cached records were fetched from EC2.")
    catalogue: CatalogueStatus


def known_blocks(question: CapacityFields, caller: Caller, region: str) -> Known:
    """What was pasted; else, for a signed-in caller only, the last refresh."""
    fields = {"statuses": question.statuses, "reservations": question.reservations}
    if pasted := [read_records(value, field) for field, value in fields.items() if value is not None]:
        blocks = blocks_of((r for one in pasted for r in one.reservations), (s for one in pasted for s in one.statuses))
        if any(len(block.capacity_reservation_ids) > MAX_PER_BLOCK for block in blocks):
            raise TooLarge(f"A pasted block is limited to {MAX_PER_BLOCK} reservations. Send fewer.", "statuses")
        return Known(blocks, datetime.now(UTC), "pasted", more_pages=any(one.more_pages for one in pasted))
    if not caller.signed_in:
        return Known((), datetime.now(UTC), "nothing")
    from planner.catalogue import reservations  # models, which an anonymous answer does without

    cache = reservations.cached(region)
    blocks = blocks_of(cache.reservations, cache.statuses)
    return Known(blocks, datetime.now(UTC), "cache", region, cache.fetched_at, cache.stale)


def check_capacity_blocks(question: CapacityBlocksQuestion, caller: Caller) -> CapacityBlocksAnswer:
    """Check capacity blocks: dates, sizes, health and topology."""
    if question.statuses is None and question.reservations is None and not question.capacity_reservation_ids:
        message = "Give statuses, as `aws ec2 describe-capacity-block-status` prints them, or capacity_reservation_ids."
        raise BadInput(message, "statuses", "required")
    return survey_capacity_blocks(question, caller)


def survey_capacity_blocks(question: CapacityBlocksQuestion, caller: Caller) -> CapacityBlocksAnswer:
    """The same check, which covers every block of the account when the question names none."""
    if question.statuses is None and question.reservations is None:
        caller.require_login("look up the account's capacity reservations")
    catalogue = current(question.region)
    instance_type = catalogue.hardware(question.instance_type).name if question.instance_type else ""
    known = known_blocks(question, caller, catalogue.status.region)
    chosen, findings = chosen_blocks(known, question.capacity_reservation_ids)
    blocks = [replace(block, assumed_type=instance_type or ASSUMED_FAMILY) for block in chosen]
    blocks = [marked(block, type_findings(block, [instance_type] if instance_type else [])) for block in blocks]
    findings += survey_findings(
        blocks, question.capacity_reservation_ids, question.max_count, question.nodes, instance_type, known.now
    )
    job = None
    if question.nodes and blocks:
        job, finding = domain_fit(blocks, question.nodes, known.now)
        findings.append(finding)
    usable = domains(blocks, known.now)
    sizes = sorted({block.size or 0 for block in usable})
    hostlists, assumed = stand_in_names(usable)
    findings += assumed
    fits = verdict(findings, complete=bool(blocks) and not any(f.code == "reservation_unchecked" for f in findings))
    reports = tuple(block_report(block, known.now) for block in blocks)
    return CapacityBlocksAnswer(
        fits=fits,
        summary=survey_summary(fits, [each.health for each in reports], findings),
        blocks=reports,
        block_sizes=tuple(sizes),
        topology_conf=conf_text(topology_lines(hostlists, sizes)),
        job=job,
        source="pasted" if known.source == "pasted" else "cache",
        fetched_at=known.fetched_at,
        catalogue=catalogue.status,
        findings=worst_first([*findings, *known.age_findings()]),
    )


def block_report(block: Block, now: datetime) -> BlockReport:
    return BlockReport(
        capacity_block_id=block.capacity_block_id or None,
        capacity_reservation_ids=block.capacity_reservation_ids,
        instance_type=block.instance_type or None,
        zone=next((one.zone_name or one.zone_id for one in block.reservations), None) or None,
        start=min((one.start for one in block.reservations if one.start), default=None),
        end=min((one.end for one in block.reservations if one.end), default=None),
        health=health(block, now),
        interconnect=block.interconnect or None,
        size=block.size,
        healthy=block.healthy,
        unavailable=block.unavailable,
        in_use=block.in_use,
    )
