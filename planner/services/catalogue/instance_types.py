"""Instance types: search, filter and sort them, or look one up."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from planner.catalogue import store
from planner.services.access import Caller
from planner.services.questions import Answer, AnyCase, Bytes, Devices, Name, Part, Question, whole_number
from planner.sizing.account_quota import Unit, charges, unit_of
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.catalogue_notes import catalogue_findings, region_findings, unpriced_region
from planner.sizing.cost import Price, Prices
from planner.sizing.facts import HYPERPOD_TYPES, MIG_PROFILES
from planner.sizing.findings import Finding
from planner.sizing.hardware import HYPERPOD_PREFIX, AcceleratorKind, Hardware, ec2_name
from planner.sizing.quantities import GIB, MIB
from planner.sizing.wording import listed, quoted

MOST_VCPUS = 100_000
_SIZE = re.compile(r"(?:^|[\s-])([0-9]{1,5}) ?(?:gi?b|gi|g)(?=\s|$)")
_COUNT = re.compile(r"(?:^|\s)([0-9]{1,2}) ?[x×](?!l)")  # but not the size "8xlarge"
_SIZE_TOLERANCE = 0.03  # a "180 GB" B200 is listed with 179 GiB
# A key of None is a figure that is not known, which sorts last in either direction.
_SORT_KEYS: dict[str, Callable[[Hardware, Catalogue], Any]] = {
    "name": lambda hardware, _: hardware.name,
    "vcpus": lambda hardware, _: hardware.vcpus,
    "memory_mib": lambda hardware, _: hardware.memory_mib,
    "accelerator_model": lambda hardware, _: hardware.accelerator and hardware.accelerator.model.lower(),
    "accelerator_count": lambda hardware, _: hardware.accelerator_count,
    "accelerator_memory_mib": lambda hardware, _: hardware.accelerator and hardware.accelerator.memory_mib,
    "efa_interfaces": lambda hardware, _: hardware.efa_interfaces,
    "price": lambda hardware, catalogue: _hourly(catalogue.prices_of(hardware.name).on_demand),
    "spot_price": lambda hardware, catalogue: _hourly(catalogue.prices_of(hardware.name).spot),
}


def _known_ordering(ordering: str) -> str:
    for term in ordering.split(","):
        if term.strip().removeprefix("-") not in _SORT_KEYS:
            raise ValueError(f"must be {listed(_SORT_KEYS, 'or')}, with - in front to reverse, not {quoted(term)}")
    return ordering


class UnknownInstanceType(LookupError):
    """A 404. The message has the nearest names."""


class InstanceTypeSearch(Question):
    """Every filter is optional."""

    search: Name | None = Field(
        None, title="Search", description="Words of the name, maker or model, and figures: 8x A100 80GB."
    )
    accelerator_kind: Annotated[Literal[AcceleratorKind, "any", "none"], AnyCase] | None = Field(
        None, title="Accelerator", description="A kind of accelerator, `any` for all types that have one, or `none`."
    )
    accelerator_model: Name | None = Field(None, title="Model", description="Such as H100, in any case.")
    accelerator_count: Devices | None = Field(None, description="Exactly this many accelerators.")
    min_accelerator_count: Devices | None = Field(
        None, title="Count, at least", description="At least this many accelerators."
    )
    min_accelerator_memory: Bytes | None = Field(
        None, title="GiB each, at least", description="Of one accelerator. A bare number is GiB."
    )
    min_vcpus: Annotated[int, Field(ge=0, le=MOST_VCPUS), whole_number(0, MOST_VCPUS)] | None = Field(
        None, title="vCPUs, at least", description="At least this many vCPUs."
    )
    min_memory: Bytes | None = Field(None, title="Memory, at least", description="Of the node. A bare number is GiB.")
    efa: bool | None = Field(None, title="EFA", description="Whether the type has EFA.")
    architecture: Annotated[Name, AnyCase] | None = Field(None, description="x86_64 or arm64.")
    region: Name | None = Field(
        None,
        title="Offered in",
        description="Only types that this region offers, with its zones and prices. "
        "Without it: every type, with the default region's.",
    )
    ordering: Annotated[Name, AfterValidator(_known_ordering)] | None = Field(
        None,
        description=f"Any of {', '.join(_SORT_KEYS)}, with commas between and - to reverse. "
        "By default, accelerator types come first, by family and size.",
    )


class InstanceTypeLookup(Question):
    region: Name | None = Field(None, description="The region whose zones and prices are given.")


class AcceleratorFigures(Part):
    kind: AcceleratorKind
    maker: str
    model: str
    count: int = Field(description="Schedulable devices. A fraction of a GPU is one.")
    memory_mib: int = Field(description="Of one device; 0 if unknown.")
    cores: int = Field(description="Neuron cores of one device, as the device plugin advertises them.")
    fraction: Decimal | None = Field(description="The part of a physical GPU, if not a whole one.")
    resource: str | None = Field(description="The Kubernetes resource name, if a device plugin documents one.")


class InstanceTypeFigures(Part):
    """A figure that EC2 left out is 0."""

    name: str = Field(description="EC2's name.")
    vcpus: int
    memory_mib: int
    threads_per_core: int
    architecture: str
    accelerator: AcceleratorFigures | None
    efa_interfaces: int
    usage_classes: tuple[str, ...] = Field(description="How it can be bought: on-demand, spot, capacity-block.")
    region: str = Field(description="The region that `zones`, `prices` and `retired` are for.")
    zones: tuple[str, ...] = Field(description="Ids of the zones that offer it, which all accounts share.")
    prices: Prices = Field(description="US dollars an hour; null where unknown. Spot is the cheapest zone's.")
    retired: bool = Field(description="The region listed it once and no longer does.")
    origin: str = Field(description="Where the figures are from: ec2, published or manual.")


class QuotaFigures(Part):
    name: str = Field(description="As in Service Quotas.")
    value: int
    unit: Unit
    nodes: int = Field(description="Of this type, that it allows if nothing else counts against it.")
    as_of: date


class InstanceTypeAnswer(InstanceTypeFigures, Answer):
    network_cards: int
    default_card_interfaces: int = Field(description="Network interfaces that count for max pods.")
    ipv4_per_interface: int
    mig_profiles: dict[str, int] = Field(description="Slices per GPU, by MIG profile.")
    spot_by_zone: dict[str, Price] = Field(description="By zone id.")
    zone_names: dict[str, str] = Field(description="This account's name for each zone id. Signed-in callers only.")
    hyperpod_name: str | None = Field(description="Its name in SageMaker HyperPod, if it has one.")
    hyperpod_prices: Prices = Field(description="Until `on_demand` is known, `ec2_on_demand` has EC2's lower price.")
    corrected_fields: tuple[str, ...] = Field(description="Those that an admin has set.")
    quotas: tuple[QuotaFigures, ...] = Field((), description="The account's, for this type. Signed-in callers only.")
    catalogue: CatalogueStatus


@dataclass(frozen=True)
class Matches:
    """Only the page that is shown gets described."""

    catalogue: Catalogue
    types: Sequence[Hardware]
    findings: tuple[Finding, ...]

    def described(self, page: Sequence[Hardware]) -> list[InstanceTypeFigures]:
        return [InstanceTypeFigures(**_figures(hardware, self.catalogue)) for hardware in page]

    @property
    def models(self) -> list[str]:
        """Of every accelerator in the catalogue."""
        devices = (hardware.accelerator for hardware in self.catalogue.types.values())
        return sorted({device.model for device in devices if device and device.model}, key=str.lower)


def search_instance_types(question: InstanceTypeSearch, caller: Caller) -> Matches:
    catalogue = store.current(question.region)
    types = list(catalogue.types.values())
    for wanted in _filters(question, catalogue):
        types = list(filter(wanted, types))
    types.sort(key=lambda it: (it.accelerator is None, it.accelerator and it.accelerator.kind != "gpu", *_by_size(it)))
    for term in reversed(question.ordering.split(",") if question.ordering else []):
        types = _sorted(types, term.strip(), catalogue)
    return Matches(catalogue, types, (*region_findings(catalogue), *unpriced_region(catalogue)))


def describe_instance_type(name: str, question: InstanceTypeLookup, caller: Caller) -> InstanceTypeAnswer:
    catalogue = store.current(question.region)
    hardware = catalogue.types.get(ec2_name(name))
    if hardware is None:
        raise UnknownInstanceType(catalogue.unknown_type_message(name))
    hyperpod_name = HYPERPOD_PREFIX + hardware.name
    on_hyperpod = hardware.name in HYPERPOD_TYPES or hyperpod_name in catalogue.prices
    names = (hardware.name, hyperpod_name) if on_hyperpod else (hardware.name,)
    return InstanceTypeAnswer(
        **_figures(hardware, catalogue),
        mig_profiles=MIG_PROFILES.get(hardware.family, {}),
        spot_by_zone=dict(sorted(catalogue.spot_by_zone.get(hardware.name, {}).items())),
        zone_names={zone_id: zone for zone, zone_id in catalogue.zone_ids.items() if caller.signed_in},
        hyperpod_name=hyperpod_name if on_hyperpod else None,
        hyperpod_prices=catalogue.prices_of(hyperpod_name),
        corrected_fields=catalogue.corrections.get(hardware.name, ()),
        quotas=_quotas(catalogue, names) if caller.signed_in else (),
        catalogue=catalogue.status,
        findings=(*catalogue_findings(catalogue, hardware), *unpriced_region(catalogue)),
    )


def _quotas(catalogue: Catalogue, names: Sequence[str]) -> tuple[QuotaFigures, ...]:
    taken = (charges(catalogue, name, spot) for name in names for spot in (False, True))
    return tuple(
        QuotaFigures(name=it.name, value=it.value, unit=unit_of(it), nodes=it.value // each, as_of=it.as_of)
        for it, each in dict(pair for charged in taken for pair in charged.items()).items()
    )


def _filters(question: InstanceTypeSearch, catalogue: Catalogue) -> Iterator[Callable[[Hardware], object]]:
    yield from _searched(question.search or "")
    if kind := question.accelerator_kind:
        yield lambda it: kind in ((it.accelerator.kind, "any") if it.accelerator else ("none",))
    if model := question.accelerator_model:
        yield lambda it: it.accelerator and it.accelerator.model.lower() == model.lower()
    if question.accelerator_count is not None:
        yield lambda it: it.accelerator_count == question.accelerator_count
    if devices := question.min_accelerator_count:
        yield lambda it: it.accelerator_count >= devices
    if device_memory := question.min_accelerator_memory:
        yield lambda it: it.accelerator and it.accelerator.memory_mib * MIB >= device_memory
    if vcpus := question.min_vcpus:
        yield lambda it: it.vcpus >= vcpus
    if memory := question.min_memory:
        yield lambda it: it.memory_mib * MIB >= memory
    if question.efa is not None:
        yield lambda it: bool(it.efa_interfaces) == question.efa
    if question.architecture:
        yield lambda it: it.architecture == question.architecture
    if question.region and catalogue.zones:  # a region with no offerings stored may have any type
        yield lambda it: it.name in catalogue.zones


def _searched(search: str) -> Iterator[Callable[[Hardware], object]]:
    """Words, and figures as people write them: "8x A100-80GB"."""
    search = search.lower()
    if sizes := [int(size) for size in _SIZE.findall(search)]:
        yield lambda it: all(_has_size(it, size) for size in sizes)
    if counts := [int(count) for count in _COUNT.findall(search)]:
        yield lambda it: all(it.accelerator_count == count for count in counts)
    if words := [ec2_name(word) for word in _COUNT.sub(" ", _SIZE.sub(" ", search)).split()]:
        yield lambda it: all(word in _searched_text(it) for word in words)


def _has_size(hardware: Hardware, size: int) -> bool:
    """Of one accelerator, or else of the node. Makers' "GB" are GiB for some models and decimal for others."""
    memory = (hardware.accelerator.memory_mib if hardware.accelerator else hardware.memory_mib) * MIB
    return any(abs(memory / unit - size) <= size * _SIZE_TOLERANCE for unit in (GIB, 10**9))


def _searched_text(hardware: Hardware) -> str:
    device = hardware.accelerator
    return f"{hardware.name} {device.maker} {device.model} {device.kind}".lower() if device else hardware.name


def _by_size(hardware: Hardware) -> tuple[str, int, str]:
    return hardware.family, hardware.vcpus, hardware.name


def _sorted(types: list[Hardware], term: str, catalogue: Catalogue) -> list[Hardware]:
    keys = {hardware.name: _SORT_KEYS[term.removeprefix("-")](hardware, catalogue) for hardware in types}
    known = [hardware for hardware in types if keys[hardware.name] is not None]
    known.sort(key=lambda hardware: keys[hardware.name], reverse=term.startswith("-"))
    return known + [hardware for hardware in types if keys[hardware.name] is None]


def _hourly(price: Price | None) -> Decimal | None:
    return price.hourly if price else None


def _figures(hardware: Hardware, catalogue: Catalogue) -> dict[str, Any]:
    """Each answer takes those that it has a field for."""
    name, device = hardware.name, hardware.accelerator
    return {
        **{field.name: getattr(hardware, field.name) for field in fields(hardware)},
        "accelerator": device and AcceleratorFigures.model_validate(device, from_attributes=True),
        "region": catalogue.status.region,
        "zones": catalogue.zones.get(name, ()),
        "prices": catalogue.prices_of(name),
        "retired": name in catalogue.retired,
        "origin": catalogue.origins.get(name, "ec2"),
    }
