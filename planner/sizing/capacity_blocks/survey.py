"""Which capacity blocks a question is about, and what there is to say of them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from planner.sizing.capacity_blocks.blocks import RESERVATION_PREFIX, Block
from planner.sizing.capacity_blocks.health import Health, block_findings, size_findings
from planner.sizing.capacity_blocks.matching import count_findings, type_findings
from planner.sizing.facts import ULTRASERVER_SIZES
from planner.sizing.findings import Finding, error, has_error, info, warning
from planner.sizing.slurm.parallelcluster.config import ASSUMED_QUEUE_NAME
from planner.sizing.slurm.parallelcluster.nodes import hostlist
from planner.sizing.wording import ago, counted, listed, quoted

ASSUMED_FAMILY = next(iter(ULTRASERVER_SIZES))
_LOOK_UP = "`aws ec2 describe-capacity-reservations` lists each CapacityReservationId with its CapacityBlockId."
_NO_VERDICT = frozenset(
    (
        *("capacity_block_not_active", "block_status_missing", "interconnect_unknown", "job_domain_unknown"),
        *("reservations_not_fetched", "reservation_not_on_page", "config_region_needed"),
    )
)


@dataclass(frozen=True)
class Known:
    """The reservations and statuses that a question may draw on."""

    blocks: Sequence[Block]
    now: datetime
    source: Literal["pasted", "cache", "nothing"]
    region: str = ""
    fetched_at: datetime | None = None
    stale: bool = False
    more_pages: bool = False

    @cached_property
    def by_reservation_id(self) -> dict[str, Block]:
        return {one: block for block in self.blocks for one in block.capacity_reservation_ids}

    @cached_property
    def _by_block_id(self) -> dict[str, Block]:
        return {block.capacity_block_id: block for block in self.blocks if block.capacity_block_id}

    def missing(self, given: str) -> Finding:
        """Why an id matches no reservation."""
        if block := self._by_block_id.get(given):
            message = f"{given} is a capacity block id. A capacity reservation id (cr-…) is needed."
            ids = block.capacity_reservation_ids
            return error("reservation_id_wrong_kind", message, f"Use {listed(ids, 'or')}." if ids else _LOOK_UP)
        name = quoted(given)
        if not given.startswith(RESERVATION_PREFIX):
            message = f"{name} is not a capacity reservation id. One that starts with cr- is needed, not a block id."
            return error("reservation_id_wrong_kind", message, _LOOK_UP)
        if self.source == "nothing" or (self.source == "cache" and not self.fetched_at):
            message = f"The reservation {name} is not checked: its type, size, dates and health are unknown here."
            first = "Sign in" if self.source == "nothing" else "Ask an admin to refresh the catalogue"
            return warning("reservation_unchecked", message, f"{first}, or paste its record from the AWS CLI.")
        if self.more_pages:
            message = f"The reservation {name} is not in the pasted output, which ends with a NextToken."
            return warning("reservation_not_on_page", message, "Paste the other pages too.")
        source = "the pasted records" if self.source == "pasted" else f"{self.region}'s cache"
        fix = "Check the id and the region. A block that has not started has a reservation record, but no status."
        return error("reservation_unknown", f"There is no capacity reservation {name} in {source}.", fix)

    def age_findings(self) -> list[Finding]:
        if not self.fetched_at:
            return []
        message = f"Reservations and their health were fetched {ago(self.now - self.fetched_at)}."
        if self.stale:
            return [warning("reservations_stale", message, "Ask an admin to refresh the catalogue.")]
        return [info("reservations_cached", message)]


def verdict(findings: Sequence[Finding], complete: bool = True) -> bool | None:
    if has_error(findings):
        return False
    return True if complete and not any(finding.code in _NO_VERDICT for finding in findings) else None


def chosen_blocks(known: Known, reservation_ids: Sequence[str]) -> tuple[list[Block], list[Finding]]:
    if reservation_ids:
        found = {id(block): block for one in reservation_ids if (block := known.by_reservation_id.get(one))}
        missing = [one for one in dict.fromkeys(reservation_ids) if one not in known.by_reservation_id]
        return list(found.values()), [known.missing(one) for one in missing]
    blocks = [b for b in known.blocks if b.status or any(r.reservation_type != "default" for r in b.reservations)]
    if known.source == "cache" and not known.fetched_at:
        message = f"No refresh has fetched the reservations of {known.region} yet."
        fix = "Ask an admin to refresh, or paste the AWS CLI's JSON."
        return [], [warning("reservations_not_fetched", message, fix)]
    if known.more_pages:
        message = "The pasted output ends with a NextToken, so there are more blocks than those checked."
        return blocks, [warning("records_incomplete", message, "Paste the other pages too.")]
    return blocks, [] if blocks else [info("no_capacity_blocks", "The records hold no capacity block.")]


def survey_findings(
    blocks: list[Block],
    reservation_ids: Sequence[str],
    max_count: int | None,
    nodes: int | None,
    instance_type: str,
    now: datetime,
) -> list[Finding]:
    findings = list(size_findings(blocks))
    configured = max_count if len(blocks) == 1 else None  # of several blocks, the split is not known
    needed = max(nodes or 0, configured or 0) or None
    for block in blocks:
        findings += block_findings(block, now, needed)
        findings += type_findings(block, [instance_type] if instance_type else [])
    if max_count and blocks:
        named = set(reservation_ids)
        sizes = [size for block in blocks for size in _reserved(block, named)]
        label = listed(block.label for block in blocks) + (" together" if len(blocks) > 1 else "")
        findings += count_findings(label, None if None in sizes else sum(filter(None, sizes)), max_count)
    if not instance_type and any(not any(one.instance_type for one in block.reservations) for block in blocks):
        message = (
            f"A status does not name its instance type, so blocks with no reservation are taken to be {ASSUMED_FAMILY}."
        )
        findings.append(info("block_type_assumed", message, "Give the instance type, or paste the reservations too."))
    if unruled := sorted({block.instance_type for block in blocks if block.status and not block.allowed_sizes}):
        message = f"No UltraServer sizes are known for {listed(unruled)}, so there is no size check and no topology."
        findings.append(info("block_sizes_unknown", message))
    return findings


def _reserved(block: Block, named: set[str]) -> list[int | None]:
    return [block.reserved(one) for one in block.capacity_reservation_ids if one in named] or [block.size]


def survey_summary(fits: bool | None, states: Sequence[Health], findings: Sequence[Finding]) -> str:
    tally = listed(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    found = f"{counted(len(states), 'block')}: {tally}." if states else "No capacity block was found."
    if fits is False:
        return f"{counted(sum(finding.severity == 'error' for finding in findings), 'problem')}. {found}"
    return f"{'Ready' if fits else 'No verdict'}. {found}"


def stand_in_names(usable: Sequence[Block]) -> tuple[list[str], list[Finding]]:
    """Host lists for topology.conf, where no config gives the real ones."""
    hostlists = [hostlist(ASSUMED_QUEUE_NAME, f"block{n}", block.size or 0) for n, block in enumerate(usable, 1)]
    if not hostlists:
        return [], []
    message = f"topology.conf uses stand-in node names, such as {hostlists[0]}."
    return hostlists, [info("topology_names_assumed", message, "Check the cluster config to get the real ones.")]
