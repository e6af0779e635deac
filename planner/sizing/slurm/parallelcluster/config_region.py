"""Whether the region of a config has the instance types that it names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from planner.sizing.catalogue import Catalogue
from planner.sizing.catalogue_notes import catalogue_findings
from planner.sizing.findings import Finding, error, warning
from planner.sizing.hardware import ec2_name
from planner.sizing.slurm.parallelcluster.config import ClusterConfig, ComputeResource

_LACKING = ("type_not_offered", "type_retired")


def lacking_findings(
    config: ClusterConfig, resource: ComputeResource, catalogue: Catalogue, was_asked: bool
) -> list[Finding]:
    """ParallelCluster looks up every type of a whole config in its region. A launch by itself needs only one."""
    found = _lacking(resource.instance_types, catalogue)
    if not config.whole and len(found) < len(resource.instance_types):
        return []
    return _judged(found, config, was_asked, resource.types_line)


def other_node_findings(config: ClusterConfig, catalogue: Catalogue, was_asked: bool) -> Iterator[Finding]:
    """Of the head node and the login nodes."""
    for name, line in config.other_types:
        if name in catalogue.types:
            yield from _judged(_lacking([name], catalogue), config, was_asked, line)
        elif ec2_name(name) in catalogue.types:
            message = f"ParallelCluster knows the type {name} only as {ec2_name(name)}."
            yield error("config_spelling", message, f"Write {ec2_name(name)}.", line=line)
        else:
            fix = "Correct it. If the type is new, ask an admin to refresh the catalogue."
            yield error("instance_type_unknown", catalogue.unknown_type_message(name), fix, line=line)


def without_milder(findings: Iterable[Finding], judged: Sequence[Finding]) -> list[Finding]:
    """The catalogue's own warnings give way to the errors that were made of them."""
    said = {each.message for each in judged if each.severity == "error"}
    return [each for each in findings if each.message not in said]


def _lacking(names: Iterable[str], catalogue: Catalogue) -> list[Finding]:
    notes = (found for name in names for found in catalogue_findings(catalogue, catalogue.types[name]))
    return [found for found in notes if found.code in _LACKING]


def _judged(lacking: list[Finding], config: ClusterConfig, was_asked: bool, line: int | None) -> list[Finding]:
    if was_asked or config.region:
        return [replace(each, severity="error", line=line) for each in lacking]
    if lacking and config.whole:
        message = f"The config names no Region, and the default one will not do. {lacking[0].message}"
        return [warning("config_region_needed", message, "Add Region to the config, or choose a region.", line=line)]
    return []
