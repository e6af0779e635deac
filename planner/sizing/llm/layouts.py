"""A task spread over the GPUs of real instance types, and those layouts in order of cost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from math import ceil, log2
from operator import itemgetter
from typing import Any

from planner.sizing.catalogue import Catalogue
from planner.sizing.codes import SERVER_REFUSES
from planner.sizing.findings import Action, Finding, error, info, warning
from planner.sizing.hardware import Hardware, ec2_name
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import Gpu, gpu_of
from planner.sizing.llm.serving.traffic import Load
from planner.sizing.llm.task import Task
from planner.sizing.llm.wiring import Wiring
from planner.sizing.quantities import GIB, MIB
from planner.sizing.suggestions import unavailable
from planner.sizing.wording import counted

SPANNING_SAVES = 1 / 3  # of the cost, at least, before a server is spread over nodes that it could do without
SPANNING_SAVES_WORK = 0.1  # the same for training, whose speed is not known more closely than that
# Of a node's memory, a plan with all its GPUs gets at least this share, less these bytes.
USABLE_SHARE, UNUSABLE_BYTES = 0.9, 3 * GIB
LEAST_TO_SPAN = 4  # GPUs a node; nobody joins smaller ones unless they ask to


@dataclass(frozen=True, slots=True)
class Host:
    name: str  # as a plan takes it, perhaps with "ml."
    hardware: Hardware
    gpu: Gpu
    hourly: Decimal | None  # of a node, on demand

    @property
    def memory_a_gpu(self) -> int:
        return int((self.hardware.memory_mib * MIB * USABLE_SHARE - UNUSABLE_BYTES) / self.hardware.accelerator_count)


@dataclass(frozen=True, slots=True)
class Layout:
    host: Host
    setup: Any
    fit: Fit
    speed: float | None  # of training
    load: Load | None = None  # of serving, unless the weights do not fit

    @property
    def gpus(self) -> int:
        return int(self.setup.gpus)

    @property
    def per_node(self) -> int:
        """Launchers start as many processes on every node."""
        return _per_node(self.gpus, self.host.hardware.accelerator_count)

    @property
    def nodes(self) -> int:
        return self.gpus // self.per_node

    @property
    def replicas(self) -> int:
        return self.load.replicas if self.load else 1

    @property
    def all_nodes(self) -> int:
        """Replicas share a node where they can."""
        sharing = self.host.hardware.accelerator_count // self.gpus
        return -(-self.replicas // sharing) if sharing else self.replicas * self.nodes

    @property
    def hourly(self) -> Decimal | None:
        return self.host.hourly and self.host.hourly * self.all_nodes

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.per_node, self.host.hardware.efa_interfaces if self.nodes > 1 else 0)

    @property
    def lateness(self) -> float:
        """0 where it meets its targets. Layouts that miss them by about as much are alike."""
        return 0 if self.load is None or self.load.meets_targets else ceil(4 * log2(self.load.strain))

    def under_load(self) -> "Layout":
        """With the cache in use that its share of the traffic takes."""
        budget = self.fit.budget
        if not (
            self.load and budget and self.fit.state == "passes" and self.load.pace.concurrency > budget.concurrency
        ):
            return self
        budget = replace(budget, concurrency=ceil(self.load.pace.concurrency))
        return replace(self, fit=Fit(budget.memory, (), budget))

    @property
    def lacks_efa(self) -> bool:
        return self.nodes > 1 and not self.host.hardware.efa_interfaces

    @property
    def title(self) -> str:
        return f"{self.gpus} × {self.host.gpu.name}"

    @property
    def cost(self) -> float:
        return float(self.hourly or 0) / (self.speed or 1)

    @property
    def order(self) -> tuple[float, bool, float, int, int]:
        """By the cost of training's work, or of an hour that meets serving's targets. Unpriced ones come last."""
        return self.lateness, self.host.hourly is None, float(f"{self.cost:.4g}"), self.nodes, self.gpus * self.replicas


@lru_cache(1024)
def _per_node(gpus: int, most: int) -> int:
    return next(each for each in range(most, 0, -1) if gpus % each == 0)


def host_of(catalogue: Catalogue, name: str) -> Host | None:
    hardware = catalogue.types.get(ec2_name(name))
    if hardware is None or (gpu := gpu_of(hardware)) is None:
        return None
    price = catalogue.prices_of(name).best
    return Host(name, hardware, gpu, price.hourly if price else None)


def offered_names(catalogue: Catalogue) -> list[str]:
    """Parts of a GPU, and Arm hosts that the usual images lack a build for, are sized only when they are named."""
    return [
        each.name
        for each in catalogue.accelerator_types
        if each.accelerator
        and not each.accelerator.fraction
        and each.architecture != "arm64"
        and not unavailable(catalogue, each, "on-demand")
    ]


@dataclass
class Search:
    """Types with the same GPUs are weighed once."""

    task: Task
    may_span: bool = True
    _setups: dict[tuple[int, bool], list[Any]] = field(default_factory=dict)
    _chosen: dict[tuple[Gpu, int, bool, int], list[tuple[Any, Fit]]] = field(default_factory=dict)
    _fits: dict[tuple[Gpu, Any], Fit] = field(default_factory=dict)
    _paces: dict[tuple[Gpu, Any, Wiring], tuple[float | None, Load | None]] = field(default_factory=dict)

    def on(self, host: Host) -> list[Layout]:
        """Those that the task finds worth weighing, or else the nearest."""
        if layouts := self._holding(host):
            return layouts
        tried = ((setup, self._fit(setup, host.gpu)) for setup in self._setups_for(*self._key(host)[1:3]))
        return [
            self._layout(host, *min(tried, key=lambda each: (_miss(each[1], host.gpu), self._crowding(each[0], host))))
        ]

    def holds_on(self, host: Host) -> bool:
        return any(each.fit.state == "passes" for each in self._holding(host))

    def best_on(self, host: Host) -> Layout:
        layouts = self.on(host)
        return min(layouts, key=lambda each: each.order) if layouts[0].load else layouts[0]

    def ranked(self, hosts: Sequence[Host]) -> list[Layout]:
        """Among several types, a server has only its best layout on each."""
        most = 1 if self.task.carries_traffic and len(hosts) > 1 else None
        found = []
        for host in hosts:
            ordered = [(each.order, each) for each in self._holding(host) if not each.lacks_efa]
            found += sorted(ordered, key=itemgetter(0))[:most]
        return [each for _, each in sorted(found, key=itemgetter(0))]

    def nearest(self, hosts: Iterable[Host]) -> Layout:
        layouts = (layout for host in hosts for layout in self.on(host))
        return min(
            layouts,
            key=lambda each: (_miss(each.fit, each.host.gpu), self._crowding(each.setup, each.host), each.order),
        )

    def _crowding(self, setup: Any, host: Host) -> float:
        """1 where the host's memory holds it, and otherwise how many times it is too small."""
        ranks = _per_node(setup.gpus, host.hardware.accelerator_count)
        return round(max(1, self.task.host_bytes(setup, ranks) / (ranks * host.memory_a_gpu)), 1)

    def _key(self, host: Host) -> tuple[Gpu, int, bool, int]:
        """The last is the host's memory for each GPU, where that counts."""
        hardware, count = host.hardware, host.hardware.accelerator_count
        memory = 0 if self.task.carries_traffic else host.memory_a_gpu
        return host.gpu, count, self.may_span and count >= LEAST_TO_SPAN and bool(hardware.efa_interfaces), memory

    def _holding(self, host: Host) -> list[Layout]:
        if (key := self._key(host)) not in self._chosen:
            self._chosen[key] = self._choose(*key)
        return [self._layout(host, setup, fit) for setup, fit in self._chosen[key]]

    def _setups_for(self, count: int, may_span: bool) -> list[Any]:
        if (count, may_span) not in self._setups:
            self._setups[count, may_span] = list(self.task.setups(count, may_span))
        return self._setups[count, may_span]

    def _fit(self, setup: Any, gpu: Gpu) -> Fit:
        if (fit := self._fits.get((gpu, setup))) is None:
            fit = self._fits[gpu, setup] = self.task.fit(setup, gpu)
        return fit

    def _choose(self, gpu: Gpu, count: int, may_span: bool, memory: int) -> list[tuple[Any, Fit]]:
        found: list[tuple[Any, Fit]] = []
        least = self.task.least_bytes
        for setup in self._setups_for(count, may_span):
            if found and setup.gpus > count:
                break
            is_moot = found and not self.task.carries_traffic and (setup.gpus != count or found[-1][0].gpus == count)
            if is_moot or setup.gpus * gpu.memory <= least or (fit := self._fit(setup, gpu)).state != "passes":
                continue
            if self.task.host_bytes(setup, ranks := _per_node(setup.gpus, count)) <= ranks * memory:
                found.append((setup, fit))
        return found

    def _layout(self, host: Host, setup: Any, fit: Fit) -> Layout:
        layout = Layout(host, setup, fit, None)
        key = host.gpu, setup, layout.wiring
        if key not in self._paces:
            self._paces[key] = self.task.speed(setup, host.gpu, key[2]), self.task.load(setup, host.gpu, fit, key[2])
        layout = Layout(host, setup, fit, *self._paces[key])
        if layout.lacks_efa:
            return replace(layout, fit=replace(fit, problems=(*fit.problems, *_split_badly(layout))))
        return layout


def without_needless_spans(ranked: Sequence[Layout]) -> tuple[list[Layout], Layout | None]:
    """With the cheapest that was left out although it costs less than the first that stays.

    A job on several nodes stops when any does, so they come before one node only if they save much. Where one node
    meets a server's targets, only nodes with NVLink are joined.
    """
    single = next(
        (each for each in ranked if each.nodes == 1 and (each.load or each.speed) and not each.lateness), None
    )
    if single is None:
        return list(ranked), None

    def stays(layout: Layout) -> bool:
        saves = SPANNING_SAVES if single.load else SPANNING_SAVES_WORK
        is_worth_it = not 1 - saves < layout.cost / (single.cost or 1) < 1
        return layout.nodes == 1 or ((layout.host.gpu.has_nvlink or not single.load) and is_worth_it)

    return list(filter(stays, ranked)), None if stays(ranked[0]) else ranked[0]


def spanning_note(layout: Layout | None) -> Iterator[Finding]:
    if layout and layout.hourly:
        cost = f"${layout.hourly:,.2f} an hour" if layout.load else "a little less"
        cheaper = f"{layout.title} on {layout.nodes} {layout.host.name} nodes would cost {cost}"
        meets = "meets the targets and " * bool(layout.load)
        message = f"{cheaper}. It is left out, since one node {meets}is simpler to run."
        yield info(
            "spanning_left_out", message, "", Action(f"Use {layout.host.name}", {"instance_type": layout.host.name})
        )


def _miss(fit: Fit, gpu: Gpu) -> tuple[bool, int, float]:
    refusals = sum(each.code in SERVER_REFUSES for each in fit.problems)
    return fit.state == "fails", refusals, round(max(1, _needed(fit) / gpu.memory), 1)


def _needed(fit: Fit) -> int:
    """No layout cures a context that is too long, so there only the weights count."""
    is_too_long = any(each.code == "context_too_long" for each in fit.problems)
    return fit.budget.weights if fit.budget and is_too_long else fit.memory.needed


def _split_badly(layout: Layout) -> Iterator[Finding]:
    if (ways := getattr(layout.setup, "tensor_parallel", 1)) > layout.per_node:
        has = counted(layout.host.hardware.accelerator_count, "GPU")
        message = f"A tensor-parallel size of {ways} is more than a {layout.host.name}'s {has}, and it has no EFA."
        yield error("layout_without_efa", message, "Choose a type with more GPUs.")


def slow_network(layout: Layout) -> Iterator[Finding]:
    if layout.lacks_efa and layout.fit.state != "fails":
        message = f"It takes {layout.nodes} nodes, and a {layout.host.name} has no EFA, so they talk over slow TCP."
        yield warning("layout_without_efa", message, "Choose a type with more GPUs, or one with EFA.")
