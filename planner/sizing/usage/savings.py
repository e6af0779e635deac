"""What a workload's idle accelerators cost, and what a recommendation would save."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from planner.sizing.catalogue import Catalogue
from planner.sizing.facts import MIG_PROFILES
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.llm.gpus import AMPERE, gpu_of
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.ranking import on_kubernetes, on_slurm
from planner.sizing.suggestions import unavailable
from planner.sizing.usage.model import Amounts, Platform, Run
from planner.sizing.usage.nodes import RanOn, TypeFinder, slice_size, whole_share

MONTH_HOURS = 730  # as AWS's pricing calculator has it
LEAST_PERIOD_HOURS = 7 * 24  # a job that was seen for less is not taken to run at that rate all month
CENT = Decimal("0.01")


@dataclass(frozen=True, slots=True)
class Waste:
    """In hours of whole accelerators. One is idle while no kernel runs on it."""

    accelerator_hours: float
    idle_accelerator_hours: float
    unmeasured_accelerator_hours: float  # these are not counted as idle
    unpriced_accelerator_hours: float  # of the idle ones, those that `idle_cost` leaves out
    idle_cost: Decimal | None  # US dollars, on demand; null where no idle one has a price


def dollars(amount: float) -> Decimal:
    return Decimal(amount).quantize(CENT)


def hourly(catalogue: Catalogue, name: str) -> float | None:
    price = catalogue.prices_of(name).best
    return float(price.hourly) if price else None


def waste_of(runs: Iterable[Run], types: TypeFinder) -> Waste:
    """Each whole accelerator stands for an equal share of its node's price."""
    held = idle = unmeasured = unpriced = cost = 0.0
    for run in runs:
        if not run.accelerators:
            continue
        on = types.of(run)
        hours = run.hours * run.nodes * run.accelerators * float(whole_share(run.where.mig_profile, on))
        own = hours * (1 - run.gpus.busy) if run.gpus else 0
        held, idle, unmeasured = held + hours, idle + own, unmeasured + (0 if run.gpus else hours)
        if on and on.hardware.accelerator_count and (price := hourly(types.catalogue, on.name)):
            cost += own * price / on.hardware.accelerator_count
        else:
            unpriced += own
    is_known = unpriced < idle or (not idle and (unmeasured < held or not held))
    held, idle, unmeasured, unpriced = (round(each, 2) for each in (held, idle, unmeasured, unpriced))
    return Waste(held, idle, unmeasured, unpriced, dollars(cost) if is_known else None)


@dataclass(frozen=True, slots=True)
class Shape:
    """One pod, or one node of a Slurm job, as a scheduler sees it."""

    platform: Platform
    amounts: Amounts
    mig_profile: str = ""


@lru_cache(maxsize=4096)
def copies_on(hardware: Hardware, shape: Shape) -> int:
    """How many one node holds, by the rules of a plan. What is not requested takes next to no room."""
    amounts, count = shape.amounts, shape.amounts.accelerators or 0
    cpu, memory = amounts.cpu or 1, amounts.memory or MIB
    if cpu > hardware.vcpus * MILLI or memory > hardware.memory_mib * MIB:
        return 0
    if shape.mig_profile:
        job = AskedJob(mig_profile=shape.mig_profile, mig_count=count, cpu=cpu, memory=memory)
        is_offered = shape.platform == "kubernetes" and shape.mig_profile in MIG_PROFILES.get(hardware.family, ())
    else:
        job, is_offered = AskedJob(count, cpu=cpu, memory=memory), count <= hardware.accelerator_count
    scheduler = on_slurm if shape.platform == "slurm" else on_kubernetes(NodeSetup())
    return scheduler(job, hardware).per_node if is_offered else 0


def node_share(hardware: Hardware, shape: Shape, at_once: int) -> float | None:
    """The part of a node that one copy keeps from others. None if the node does not hold it.

    Accelerators that it leaves free are worth their share. Spare CPUs and memory are worth nothing until they empty a
    node, so a job without accelerators is charged for whole ones.
    """
    if not (copies := copies_on(hardware, shape)):
        return None
    return 1 / copies if shape.amounts.accelerators else math.ceil(at_once / copies) / at_once


@dataclass(frozen=True, slots=True)
class Smaller:
    """Another GPU that holds the workload's peak."""

    instance_type: str
    gpu: str
    mig_profile: str
    hourly: float  # of one copy


def smaller_gpus(
    shape: Shape, need: int, size: int, on: RanOn, at_once: int, catalogue: Catalogue
) -> Iterator[Smaller]:
    """The cheapest type whose GPUs hold `need` and are smaller than `size`; then the smallest such MIG slice."""
    own = gpu_of(on.hardware)
    if not own:
        return
    whole, options = Shape(shape.platform, shape.amounts), []
    for other in catalogue.accelerator_types:
        gpu, price = gpu_of(other), hourly(catalogue, other.name)
        # A program that runs on Ampere or later may need bfloat16, and its image is built for one architecture.
        if (
            gpu
            and price
            and need <= gpu.memory < max(size, own.memory)
            and gpu.capability >= min(own.capability, AMPERE)
            and other.architecture == on.hardware.architecture
            and not unavailable(catalogue, other, "on-demand")
            and (copies := copies_on(other, whole))
        ):
            options.append(Smaller(other.name, gpu.name, "", price * math.ceil(at_once / copies) / at_once))
    yield from sorted(options, key=lambda each: (each.hourly, each.instance_type))[:1]
    price = hourly(catalogue, on.name)
    for profile in MIG_PROFILES.get(on.hardware.family, ()) if price and shape.amounts.accelerators == 1 else ():
        if need <= (slice_size(profile) or 0) < size and whole_share(profile, on) < 1:
            if copies := copies_on(on.hardware, Shape("kubernetes", shape.amounts, profile)):
                yield Smaller(on.name, f"{profile.removeprefix('mig-')} slice", profile, (price or 0) / copies)
            return
