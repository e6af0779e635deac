"""Which instance type a run was on. Few records name it, so it is worked out from what they do say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from planner.sizing.catalogue import Catalogue
from planner.sizing.facts import MIG_PROFILES
from planner.sizing.hardware import HYPERPOD_PREFIX, Hardware, ec2_name
from planner.sizing.llm.gpus import gpu_of
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.usage.model import Amounts, Run, Where

_TYPE_IN_A_NAME = re.compile(r"(?<![a-z0-9])(ml[._-])?([a-z]{1,4}\d[a-z0-9._-]{0,20}?large)(?![a-z])")
_PROFILE = re.compile(r"mig-([1-7])g\.(\d{1,3})gb")


@dataclass(frozen=True, slots=True)
class RanOn:
    name: str  # with "ml." where that was its name
    hardware: Hardware
    is_assumed: bool = False


@dataclass
class TypeFinder:
    """`known` holds a saved cluster's types, by node and by partition. `given` is for runs that tell none."""

    catalogue: Catalogue
    known: Mapping[str, str] = field(default_factory=dict)
    given: str | None = None

    def __post_init__(self) -> None:
        self._by_letters = {_letters(name): name for name in self.catalogue.types}
        self._found: dict[tuple[Where, Amounts], RanOn | None] = {}

    def of(self, run: Run) -> RanOn | None:
        key = run.where, run.requested
        if key not in self._found:
            self._found[key] = self._named(run) or self._like(replace(run.where, node=""), run.requested)
        return self._found[key]

    def _named(self, run: Run) -> RanOn | None:
        where = run.where
        places = (where.node, where.partition)
        for name in (where.instance_type, *map(self.known.get, places), *map(self._within, places), self.given):
            hardware = self.catalogue.types.get(ec2_name(name or ""))
            if name and hardware and (where.mig_profile or hardware.accelerator_count >= run.accelerators):
                return RanOn(name.lower(), hardware)
        return None

    def _within(self, name: str) -> str | None:
        """ParallelCluster's nodes and HyperPod's partitions are often named for their type."""
        found = _TYPE_IN_A_NAME.search(name.lower())
        own = found and self._by_letters.get(_letters(found[2]))
        return HYPERPOD_PREFIX * bool(found[1]) + own if found and own else None

    def _like(self, where: Where, requested: Amounts) -> RanOn | None:
        """The cheapest type that has its GPU, and its node's vCPUs or else room for it."""
        if not where.gpu_model:
            return None
        if (where, requested) not in self._found:
            alike = [each for each in self.catalogue.accelerator_types if _could_be(each, where, requested)]
            prices = {each: price.hourly for each in alike if (price := self.catalogue.prices_of(each.name).best)}
            first = min(prices, key=prices.__getitem__, default=next(iter(alike), None))
            self._found[where, requested] = RanOn(first.name, first, len(alike) > 1) if first else None
        return self._found[where, requested]


def _letters(name: str) -> str:
    return re.sub(r"[._-]", "", name)


def _could_be(hardware: Hardware, where: Where, requested: Amounts) -> bool:
    device, words = hardware.accelerator, re.findall(r"[a-z0-9]+", where.gpu_model.lower())
    if not device or device.fraction or not set(device.model.lower().split()) <= set(words):
        return False
    sizes = [word for word in words if word in ("40gb", "80gb")]  # the two A100s have one name
    return (
        sizes in ([], [f"{device.memory_mib // 1024}gb"])
        and where.vcpus in (0, hardware.vcpus)
        and (bool(where.mig_profile) or hardware.accelerator_count >= (requested.accelerators or 0))
        and hardware.vcpus * MILLI >= (requested.cpu or 0)
        and hardware.memory_mib * MIB >= (requested.memory or 0)
    )


def slice_size(profile: str) -> int | None:
    """A little under the memory in its name, as CUDA reports it."""
    found = _PROFILE.match(profile)
    return int(found[2]) * 10**9 if found else None


def gpu_size(run: Run, on: RanOn | None) -> int | None:
    if run.where.mig_profile:
        return slice_size(run.where.mig_profile)
    gpu = on and gpu_of(on.hardware)
    return gpu.memory if gpu else None


def whole_share(profile: str, on: RanOn | None) -> Fraction:
    """The part of a GPU that one device stands for."""
    if not profile:
        return Fraction(1)
    tables = (MIG_PROFILES.get(on.hardware.family, {}) if on else {}, *MIG_PROFILES.values())
    return Fraction(1, next((table[profile] for table in tables if profile in table), 7))
