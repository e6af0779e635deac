"""The `resources:` blocks of a pod template, with the quantities that were not written as meant."""

import math
import re
from dataclasses import dataclass

from planner.formats.kubectl.pod_spec import MAX_RESOURCE_NAMES, init_kind
from planner.formats.manifests.fields import Fields, child, children, misshapen
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import error, warning
from planner.sizing.kubernetes.cluster.pod_resources import (
    SIDES,
    BlockKind,
    PodResources,
    ResourceBlock,
    Side,
    is_hugepages,
    thousandths,
)
from planner.sizing.quantities import INT64_MAX, MIB, MILLI, is_bytes, parse_quantity, readable
from planner.sizing.resources import CPU
from planner.sizing.wording import quoted

_LOOSE_SIZE = re.compile(r"(\d[\d.]*)\s*([kmgt])(i?)b?", re.ASCII | re.IGNORECASE)
_LOOSE_CPU = re.compile(r"(\d[\d.]*)\s*(?:(m)|v?cpus?|cores?)", re.ASCII | re.IGNORECASE)
_LARGEST_BARE_GIB = 512  # a bare number up to this was meant as GiB, and a larger one as MiB


@dataclass(frozen=True, slots=True)
class ResourceEdit:
    """A value to write into a `resources:` block."""

    block: Map
    side: Side
    resource: str
    value: str


@dataclass(frozen=True, slots=True)
class ReadResources:
    resources: PodResources
    sources: tuple[Map, ...]  # one for each of `resources.blocks`
    respellings: tuple[ResourceEdit, ...]

    @property
    def is_whole(self) -> bool:
        """Whether every entry could be read."""
        pairs = zip(self.sources, self.resources.blocks, strict=True)
        return all(len(child(source, side)) == len(block.side(side)) for source, block in pairs for side in SIDES)


def read_resources(spec: Map, overhead: Map, fields: Fields) -> ReadResources:
    owners: list[tuple[BlockKind, Map]] = [(init_kind(each), each) for each in children(spec, "initContainers")]
    owners += [("main", each) for each in children(spec, "containers")]
    respellings: list[ResourceEdit] = []
    containers = tuple(_block(kind, owner, fields, respellings) for kind, owner in owners)
    pod_level = _block("pod", spec, fields, respellings) if spec.get("resources") else None
    sources = [child(owner, "resources") for _, owner in owners] + ([child(spec, "resources")] if pod_level else [])
    extra = {name: max(0, read_quantity(overhead, name, name, fields)[0] or 0) for name in _names(overhead)}
    return ReadResources(PodResources(containers, pod_level, extra), tuple(sources), tuple(respellings))


def _names(stated: Map) -> list[str]:
    if len(stated) > MAX_RESOURCE_NAMES:
        raise misshapen(stated, next(iter(stated)), f"one of at most {MAX_RESOURCE_NAMES} resources")
    return list(stated)


def _block(kind: BlockKind, owner: Map, fields: Fields, respellings: list[ResourceEdit]) -> ResourceBlock:
    source = child(owner, "resources")
    amounts: dict[Side, dict[str, int]] = {side: {} for side in SIDES}
    lines: dict[tuple[Side, str], int | None] = {}
    billionths: dict[str, int] = {}
    for side in SIDES:
        stated = child(source, side)
        for key in _names(stated):
            name = fields.filled(key, line_of(stated, key))
            value, better = read_quantity(stated, key, name or key, fields)
            if name is not None and value is not None:
                amounts[side][name], lines[side, name] = value, line_of(stated, key)
                billionths.setdefault(name, _billionths(fields.label(stated, key), value))
            if better:
                respellings.append(ResourceEdit(source, side, key, better))
    name = "" if kind == "pod" else fields.label(owner, "name")
    return ResourceBlock(
        kind, amounts["requests"], amounts["limits"], name, line_of(owner, "resources"), lines, billionths
    )


def _billionths(text: str, rounded: int) -> int:
    try:
        return math.ceil(parse_quantity(text) * MILLI**3)
    except ValueError:
        return rounded * MILLI**2


def read_quantity(owner: Map, key: str, resource: str, fields: Fields) -> tuple[int | None, str | None]:
    """Thousandths, or None when unknown; and the spelling that was probably meant, if another."""
    text, line = fields.number(owner, key), line_of(owner, key)
    if text is None:
        return None, None
    if owner[key] is None:
        message = f"{quoted(key)} has no value, which Kubernetes reads as 0."
        fields.findings.append(warning("empty_quantity", message, "Give it a value, or remove the line.", line=line))
        return 0, None
    try:
        value = thousandths(text)
    except ValueError:
        return _misspelled(text, resource, fields, line)
    if abs(value) > INT64_MAX * MILLI:
        raise misshapen(owner, key, f"a quantity that fits in 64 bits, not {quoted(text)}")
    is_tiny = is_bytes(resource) and 0 < value < MIB * MILLI
    if is_tiny and resource.endswith(("Mi", "Gi")) and is_hugepages(resource) and text.strip().isdigit():
        meant = text.strip() + resource[-2:]
        message = f"{resource} of {text} counts bytes, and the API server takes only whole pages."
        fields.findings.append(error("hugepages_not_whole", message, f"Add a unit, as in {meant}.", line=line))
        return thousandths(meant), meant
    return value, _unit_meant(text.strip(), resource, value, fields, line) if is_tiny else None


def _misspelled(text: str, resource: str, fields: Fields, line: int | None) -> tuple[int | None, str | None]:
    meant = _respelled(text.strip(), resource)
    examples = "16Gi or 512Mi" if is_bytes(resource) else "4 or 500m" if resource == CPU else "1 or 8"
    message = f"The API server refuses {quoted(text)} for {quoted(resource)}: it is not a Kubernetes quantity."
    fix = f"Write {meant}." if meant else f"Write a quantity such as {examples}."
    fields.findings.append(error("invalid_quantity", message, fix, line=line))
    fields.complete = fields.complete and meant is not None
    return (thousandths(meant), meant) if meant else (None, None)


def _respelled(text: str, resource: str) -> str | None:
    if is_bytes(resource) and (size := _LOOSE_SIZE.fullmatch(text)):
        unit = size[2].upper() + size[3].lower()
        meant = size[1] + ("k" if unit == "K" else unit)
    elif resource == CPU and (cores := _LOOSE_CPU.fullmatch(text)):
        meant = cores[1] + ("m" if cores[2] else "")
    else:
        return None
    try:
        return meant if thousandths(meant) <= INT64_MAX else None
    except ValueError:
        return None


def _unit_meant(text: str, resource: str, value: int, fields: Fields, line: int | None) -> str | None:
    size = "under one byte" if value < MILLI else readable(resource, value // MILLI)
    if text.endswith("m"):
        meant = f"{text[:-1]}Mi"
        message = f"{resource} of {text} is {size}: m means thousandths, not megabytes."
        fields.findings.append(warning("memory_in_millibytes", message, f"Write {meant}.", line=line))
        return meant
    if text[-1].isdigit() and "e" not in text.lower():
        meant = text + ("Gi" if value <= _LARGEST_BARE_GIB * MILLI else "Mi")
        message = f"{resource} of {text} is {size}: a number with no unit counts bytes."
        fields.findings.append(warning("memory_without_unit", message, f"Add a unit, as in {meant}.", line=line))
        return meant
    return None
