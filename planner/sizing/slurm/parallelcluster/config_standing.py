"""How a ParallelCluster config stands as a whole: which findings refuse it, and at which gate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.sizing.capacity_blocks.survey import verdict
from planner.sizing.catalogue import Catalogue
from planner.sizing.findings import Finding, info, warning, worst_first
from planner.sizing.gates import Gate, Gates, first_sentence
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, ReadConfig
from planner.sizing.wording import counted, quoted

# A launch that someone sends themselves survives these, but ParallelCluster refuses a queue that has them.
_REFUSED_IN_A_QUEUE = frozenset(("efa_across_zones", "placement_group_across_zones", "placement_group_unset"))


# These are forgiven in a part of a config, which may have been retyped, but not in the file itself.
_REFUSED_IN_A_FILE = frozenset(("config_key_unknown", "config_key_repeated", "config_value_null", "config_spelling"))

_OTHER_PARTITIONS = ("us-gov-", "us-iso", "eu-isoe-", "cn-", "eusc-")  # the bundled catalogue has none of their regions


def with_refusals(findings: Iterable[Finding], config: ClusterConfig, has_subnets: bool = False) -> list[Finding]:
    codes = {*(_REFUSED_IN_A_FILE if config.whole else ()), *(_REFUSED_IN_A_QUEUE if has_subnets else ())}
    return [replace(finding, severity="error") if finding.code in codes else finding for finding in findings]


def unsaid(of_schema: Iterable[Finding], said: Iterable[Finding]) -> list[Finding]:
    """Where sizing has an error on the same line, its own is the more exact."""
    lines = {each.line for each in said if each.severity == "error"} - {None}
    return [each for each in of_schema if each.line not in lines]


def in_other_region(read: ReadConfig, catalogue: Catalogue, was_asked: bool) -> tuple[ReadConfig, Catalogue]:
    """For a config whose Region is not the catalogue's."""
    own, line = read.config.region, read.config.line("Region")
    if was_asked:
        message = f"The config is for {quoted(own)}, but is checked in {catalogue.status.region}, as asked."
        return replace(read, findings=(*read.findings, info("config_region_overridden", message, line=line))), catalogue
    message = f"There is no catalogue for {quoted(own)}, so zones and prices are not checked."
    found = [warning("config_region_unknown", message, "Check Region, or ask an admin to refresh it.", line=line)]
    if not own.startswith(_OTHER_PARTITIONS):
        message = f"{quoted(own)} may be misspelt, and ParallelCluster refuses a region that it does not know."
        found.append(warning("config_region_needed", message, "Check Region.", line=line))
    catalogue = replace(catalogue, zones={}, prices={}, spot_by_zone={}, retired=frozenset(), subnets={})
    return replace(read, findings=(*read.findings, *found)), catalogue


BLOCKS_UNUSED = info(
    "blocks_unused",
    "No compute resource names a known capacity reservation, so no block or job size is checked.",
    "Set CapacityReservationTarget.CapacityReservationId.",
)
_ACCEPTED = Gate("passes", "ParallelCluster's checks of sizes, types and networks pass.")
_LAUNCHES = Gate(
    "unchecked", "Nothing is wrong with the request. Spare capacity and the account's quota are not known."
)


def config_gates(written: Sequence[Finding], launching: Sequence[Finding], complete: bool = True) -> Gates:
    """From the findings about what is `written`, and those about `launching` its nodes."""
    return {"accepted": _gate(written, complete, _ACCEPTED), "launch": _gate(launching, True, _LAUNCHES)}


def _gate(findings: Sequence[Finding], complete: bool, otherwise: Gate) -> Gate:
    fits, causes = verdict(findings, complete), worst_first(each for each in findings if each.severity != "info")
    if fits:
        return otherwise
    reason = first_sentence(causes[0]) if causes else "A value that it needs is missing."
    return Gate("unknown" if fits is None else "fails", reason, causes)


def summary_of(fits: bool | None, description: str, findings: Sequence[Finding]) -> str:
    if fits is False:
        errors = sum(finding.severity == "error" for finding in findings)
        return f"{counted(errors, 'problem')} to fix. {description}"
    return f"{'Valid' if fits else 'No verdict'}. {description}"
