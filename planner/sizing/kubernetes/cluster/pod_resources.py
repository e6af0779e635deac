"""A pod's requests as Kubernetes 1.34 works them out: defaults first, then the scheduler's sum.

The API server keeps every quantity to a thousandth, and the scheduler rounds only the pod's total.
So amounts here are thousandths of a core, byte or device until `effective_requests` rounds them.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from planner.sizing.quantities import MILLI, parse_quantity, quantity
from planner.sizing.resources import CPU, MEMORY, plus

Thousandths = Mapping[str, int]
Side = Literal["requests", "limits"]
BlockKind = Literal["main", "init", "sidecar", "pod"]
SIDES: tuple[Side, ...] = ("requests", "limits")
HUGEPAGES_PREFIX = "hugepages-"


@dataclass(frozen=True, slots=True)
class ResourceBlock:
    """One `resources:` block, of a container or of the pod itself."""

    kind: BlockKind
    requests: Thousandths
    limits: Thousandths
    name: str = ""
    line: int | None = None
    lines: Mapping[tuple[Side, str], int | None] = field(default_factory=dict)
    billionths: Mapping[str, int] = field(default_factory=dict)  # `defaulted` as written, before its rounding

    @property
    def defaulted(self) -> Thousandths:
        """A container's limit stands in for a request that it left out."""
        return {**self.limits, **self.requests}

    @property
    def title(self) -> str:
        if self.kind == "pod":
            return "The pod"
        return f"Container {self.name}" if self.name else "A container"

    def side(self, side: Side) -> Thousandths:
        return self.requests if side == "requests" else self.limits

    def line_of(self, resource: str) -> int | None:
        return self.lines.get(("requests", resource)) or self.lines.get(("limits", resource)) or self.line


@dataclass(frozen=True, slots=True)
class PodResources:
    containers: tuple[ResourceBlock, ...]  # init containers first, in their order
    pod_level: ResourceBlock | None = None
    overhead: Thousandths = field(default_factory=dict)
    is_defaulted: bool = False  # the pod's own figures were filled in before its containers' last changed

    @classmethod
    def of(cls, requests: Mapping[str, int], limits: Mapping[str, int]) -> "PodResources":
        """Of one container, from millicores, bytes and devices."""
        asked, most = (
            {name: in_thousandths(name, value) for name, value in side.items()} for side in (requests, limits)
        )
        return cls((ResourceBlock("main", asked, most, "main"),))

    @property
    def line(self) -> int | None:
        return next((block.line for block in self.blocks if block.kind in ("main", "pod")), None)

    @property
    def blocks(self) -> tuple[ResourceBlock, ...]:
        return (*self.containers, self.pod_level) if self.pod_level else self.containers

    def line_of(self, resource: str) -> int | None:
        """Where the largest request for a resource stands."""
        asking = [block for block in self.blocks if resource in block.defaulted]
        return max(asking, key=lambda block: block.defaulted[resource]).line_of(resource) if asking else None


@lru_cache(maxsize=4096)  # a pod list repeats the same few values thousands of times
def thousandths(text: str) -> int:
    """ValueError where the API server would refuse the quantity. It rounds away from zero."""
    exact = parse_quantity(text) * MILLI
    return math.ceil(exact) if exact > 0 else math.floor(exact)


def whole(resource: str, value: int) -> int:
    """Thousandths as the millicores, bytes or devices that the scheduler counts."""
    return value if resource == CPU else -(-value // MILLI)


def in_thousandths(resource: str, value: int) -> int:
    return value if resource == CPU else value * MILLI


def written(resource: str, value: int) -> str:
    """The exact quantity string for thousandths."""
    return f"{value}m" if value % MILLI else quantity(resource, whole(resource, value))


def is_hugepages(resource: str) -> bool:
    return resource.startswith(HUGEPAGES_PREFIX)


def is_extended(resource: str) -> bool:
    """Whether a device plugin, not Kubernetes itself, would own this name."""
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def allowed_at_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or is_hugepages(resource)


def peak(parts: Iterable[tuple[BlockKind, Thousandths]]) -> dict[str, int]:
    """The most that containers hold at once. An init container runs beside the sidecars before it."""
    steady: dict[str, int] = {}
    starting: dict[str, int] = {}
    for kind, amounts in parts:
        if kind == "init":
            for name, value in plus(steady, amounts).items():
                starting[name] = max(value, starting.get(name, value))
        else:
            steady = plus(steady, amounts)
    for name, value in starting.items():
        steady[name] = max(value, steady.get(name, value))
    return steady


def container_requests(pod: PodResources) -> dict[str, int]:
    return peak((block.kind, block.defaulted) for block in pod.containers)


def container_limits(pod: PodResources) -> dict[str, int]:
    return peak((block.kind, block.limits) for block in pod.containers)


def pod_level_defaults(pod: PodResources) -> tuple[dict[str, int], dict[str, int]]:
    """The pod's own requests and limits, once the API server has filled them in."""
    if pod.pod_level is None or not pod.pod_level.defaulted:
        return {}, {}
    requests, limits = dict(pod.pod_level.requests), dict(pod.pod_level.limits)
    if pod.is_defaulted:
        return requests, limits
    for name, value in container_limits(pod).items():
        if is_hugepages(name) and name not in requests:
            limits.setdefault(name, value)
    if limits:
        asked = {name: value for name, value in _summed_before_rounding(pod).items() if name in (CPU, MEMORY)}
        supported = {name: value for name, value in limits.items() if allowed_at_pod_level(name)}
        requests = {**supported, **asked, **requests}
    return requests, limits


def _summed_before_rounding(pod: PodResources) -> dict[str, int]:
    """The API server fills pod-level requests in first and rounds after, so its own default can be too low."""
    finer = MILLI * MILLI
    total = peak(
        (block.kind, {name: block.billionths.get(name, value * finer) for name, value in block.defaulted.items()})
        for block in pod.containers
    )
    return {name: -(-value // finer) for name, value in total.items()}


def pod_totals(pod: PodResources) -> tuple[dict[str, int], dict[str, int]]:
    """Requests and limits without the overhead, as quotas and LimitRanges add them up."""
    requests, limits = pod_level_defaults(pod)
    return _over(container_requests(pod), requests), _over(container_limits(pod), limits)


def _over(summed: dict[str, int], own: Thousandths) -> dict[str, int]:
    return summed | {name: value for name, value in own.items() if allowed_at_pod_level(name)}


def effective_requests(pod: PodResources) -> dict[str, int]:
    """What the scheduler looks for on a node, in millicores, bytes and devices."""
    total = _over(container_requests(pod), pod_level_defaults(pod)[0])
    amounts = sorted(plus(total, pod.overhead).items(), key=lambda item: ("/" in item[0], item[0]))
    return {name: whole(name, value) for name, value in amounts}


def effective_limits(pod: PodResources) -> dict[str, int]:
    """The pod's ceilings. It has none for CPU or memory while one container goes without."""
    total = container_limits(pod)
    lasting = [block for block in pod.containers if block.kind != "init"]
    for name in (CPU, MEMORY):
        if any(name not in block.limits for block in lasting):
            total.pop(name, None)
    total.update(pod_level_defaults(pod)[1])
    return {name: whole(name, value + pod.overhead.get(name, 0)) for name, value in total.items()}
