"""Weighs instance types for a job by running the real plan on each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from heapq import heapify, heappop, heappush

from planner.sizing.catalogue import Catalogue
from planner.sizing.cost import NO_NODES, Usage
from planner.sizing.facts import NEURON_DEVICE_COUNTS
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.kubernetes.planning.on_type import estimated_nodes, packed_verdict
from planner.sizing.kubernetes.verdict.node_fit import shortfall_text
from planner.sizing.quantities import MIB, MILLI, readable
from planner.sizing.resources import EFA, MEMORY, noun
from planner.sizing.slurm.planning.header import JobNeeds, weigh
from planner.sizing.wording import counted

NEAR_SHARE = 0.5  # of a need: the next size down
_MAKER_NAMES = {"annapurna": "aws", "amazon": "aws", "intel": "habana"}  # one maker under two names


@dataclass(frozen=True, slots=True)
class Needs:
    """For one replica, in devices, millicores and bytes. 0 accelerators asks for types without any."""

    accelerators: int | None = None
    total_accelerator_memory: int | None = None
    min_accelerator_memory: int | None = None
    maker: str | None = None
    model: str | None = None
    cpu: int | None = None
    memory: int | None = None
    efa: int | bool | None = None  # True is the pod's share of the node's
    replicas: int = 1

    @property
    def cpu_only(self) -> bool:
        return self.accelerators == 0


@dataclass(frozen=True, slots=True)
class Trial:
    """The job's plan on one type. With `reasons`, the type is ruled out."""

    hardware: Hardware
    accelerators: int
    efa: int | None
    reasons: tuple[str, ...]
    per_node: int = 0
    idle: int = 0  # accelerators on all the job's nodes that it does not use
    usage: Usage = NO_NODES
    stranded: int = 0  # of those, the ones that more copies could not use either


@dataclass(frozen=True, slots=True)
class TypeResult:
    """What a scheduler's rules make of the job on one type."""

    per_node: int
    usage: Usage
    reasons: tuple[str, ...] = ()
    stranded: int = 0  # accelerators, on all the job's nodes


Order = tuple[bool, bool, Decimal, int, int, str]
Scheduler = Callable[[AskedJob, Hardware], TypeResult]


def maker_key(maker: str) -> str:
    return _MAKER_NAMES.get(maker.lower(), maker.lower())


def candidates(needs: Needs, types: Iterable[Hardware]) -> list[Hardware]:
    """The types of the kind asked for. Others are neither results nor near misses."""
    cpu_only = needs.cpu_only
    return [found for found in types if (found.accelerator is None) == cpu_only and _is_wanted(needs, found)]


def _is_wanted(needs: Needs, hardware: Hardware) -> bool:
    device = hardware.accelerator
    if not hardware.vcpus or not hardware.memory_mib or hardware.architecture.endswith("_mac"):
        return False
    if device is None:
        return True
    if needs.maker and maker_key(needs.maker) != maker_key(device.maker):
        return False
    return device.resource is not None and (not needs.model or needs.model.lower() == device.model.lower())


def trial(needs: Needs, hardware: Hardware, scheduler: Scheduler) -> Trial:
    count, reasons = _accelerators(needs, hardware)
    efa = _efa(needs, hardware, count)
    if efa and efa > hardware.efa_interfaces:
        reasons.append(f"has {counted(hardware.efa_interfaces, noun(EFA))}, not {efa}")
    if reasons:
        return Trial(hardware, count, efa, tuple(reasons))
    job = AskedJob(count, cpu=needs.cpu, memory=needs.memory, efa=efa, replicas=needs.replicas)
    outcome = scheduler(job, hardware)
    idle = outcome.usage.nodes * hardware.accelerator_count - count * needs.replicas
    return Trial(hardware, count, efa, outcome.reasons, outcome.per_node, max(0, idle), outcome.usage, outcome.stranded)


def _accelerators(needs: Needs, hardware: Hardware) -> tuple[int, list[str]]:
    device = hardware.accelerator
    if device is None:
        return 0, []
    reasons, each = [], device.memory_mib * MIB
    count = needs.accelerators or 1
    if needs.total_accelerator_memory:
        if not each:
            return count, ["has accelerators of unknown memory"]
        count = max(count, -(-needs.total_accelerator_memory // each))
        count = next((n for n in NEURON_DEVICE_COUNTS.get(hardware.name, ()) if n >= count), count)
    if needs.min_accelerator_memory and each < needs.min_accelerator_memory:
        least = readable(MEMORY, needs.min_accelerator_memory)
        reasons.append(f"has {readable(MEMORY, each)} an accelerator, not {least}")
    if count > device.count:
        reasons.append(f"has {counted(device.count, 'accelerator')}, and the job needs {count}")
    return count, reasons


def _efa(needs: Needs, hardware: Hardware, count: int) -> int | None:
    if needs.efa is True:
        return max(
            1, hardware.efa_interfaces * min(count, hardware.accelerator_count) // (hardware.accelerator_count or 1)
        )
    return None if needs.efa is None else int(needs.efa)


def is_near(needs: Needs, found: Trial) -> bool:
    """Whether the type lacks at most one thing, and has at least half of that."""
    hardware, device = found.hardware, found.hardware.accelerator
    pairs = (
        (hardware.accelerator_count, found.accelerators),
        (device.memory_mib * MIB if device else 0, needs.min_accelerator_memory),
        (hardware.vcpus * MILLI, needs.cpu),
        (hardware.memory_mib * MIB, needs.memory),
        (hardware.efa_interfaces, None if needs.efa is True else found.efa),
    )
    lacking = [has >= NEAR_SHARE * wanted for has, wanted in pairs if wanted and has < wanted]
    lacking += [True] * (needs.efa is True and not hardware.efa_interfaces)
    return lacking in ([], [True])


def on_kubernetes(setup: NodeSetup, prefix: str = "") -> Scheduler:
    def weigh_packed(job: AskedJob, hardware: Hardware) -> TypeResult:
        verdict = packed_verdict(job, hardware, estimated_nodes(hardware, prefix + hardware.name, setup))
        if verdict.fits:
            return TypeResult(verdict.per_node, verdict.usage, stranded=verdict.idle_on_its_nodes.stranded)
        short = shortfall_text(verdict)
        reason = f"is short of {short}" if short else f"cannot place {job.accelerators} Neuron devices together"
        return TypeResult(0, verdict.usage, (reason,))

    return weigh_packed


def on_slurm(job: AskedJob, hardware: Hardware) -> TypeResult:
    """The replicas are the nodes of one job."""
    weighed = weigh(hardware, JobNeeds(job.accelerators, job.cpu, job.memory, job.replicas))
    causes = [finding.message.partition(". ")[0].rstrip(".") for finding in weighed.findings[:1]]
    reasons = tuple(f"is refused by Slurm: {cause[0].lower()}{cause[1:]}" for cause in causes)
    return TypeResult(weighed.jobs_per_node, weighed.usage, reasons, weighed.idle * weighed.usage.nodes)


def cheapest_first(trials: Iterable[Trial], catalogue: Catalogue, market: str = "on-demand") -> list[Trial]:
    """By what all the job's nodes cost. Types with no price in the market come last, by their on-demand one if any."""
    return sorted(trials, key=lambda found: _order(found.hardware, found.usage.nodes, found.idle, catalogue, market))


def cheapest_that_fit(
    needs: Needs, types: Iterable[Hardware], scheduler: Scheduler, catalogue: Catalogue
) -> Iterator[Trial]:
    """In the order of `cheapest_first`, on demand. A type is tried only once its fewest nodes could be the cheapest."""

    def fewest_nodes(hardware: Hardware) -> int:
        return -(-needs.replicas // (hardware.accelerator_count // (needs.accelerators or 1) or needs.replicas))

    waiting: list[tuple[Order, Hardware | Trial]] = [
        (_order(each, fewest_nodes(each), -1, catalogue), each) for each in types
    ]
    heapify(waiting)
    while waiting:
        if isinstance(first := heappop(waiting)[1], Trial):
            yield first
        elif not (found := trial(needs, first, scheduler)).reasons:
            heappush(waiting, (_order(first, found.usage.nodes, found.idle, catalogue), found))


def _order(hardware: Hardware, nodes: int, idle: int, catalogue: Catalogue, market: str = "on-demand") -> Order:
    prices = catalogue.prices_of(hardware.name)
    own = prices.in_market(market)
    price = own or prices.best
    hourly = price.hourly * (nodes or 1) if price else Decimal(0)
    return not own, not price, hourly, idle, hardware.memory_mib * nodes, hardware.name
