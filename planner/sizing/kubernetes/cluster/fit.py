"""The scheduler's resource filter. Plans, checks, clusters and rankings all ask here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from planner.sizing.resources import PODS, Resources


@dataclass(frozen=True, slots=True)
class Shortfall:
    resource: str
    requested: int
    available: int


def with_slot(requests: Resources) -> dict[str, int]:
    """All that a pod takes: its requests and one pod slot."""
    return {**requests, PODS: 1}


def shortfalls(requests: Resources, free: Resources) -> tuple[Shortfall, ...]:
    """Every resource that keeps the pod off the node. A request of 0 is never short."""
    return tuple(
        Shortfall(name, wanted, free.get(name, 0))
        for name, wanted in with_slot(requests).items()
        if wanted > 0 and wanted > free.get(name, 0)
    )


def copies(requests: Resources, free: Resources) -> int:
    """How many of the pod fit at once."""
    most = free.get(PODS, 0)
    for name, wanted in requests.items():
        if wanted > 0 and name != PODS and (count := free.get(name, 0) // wanted) < most:
            most = count
    return max(0, most)


def asked(requests: Resources) -> dict[str, int]:
    """What a pod needs some of."""
    return {name: wanted for name, wanted in with_slot(requests).items() if wanted > 0}


def copies_on(requests: Resources, left: Callable[[str], Sequence[int]], nodes: Sequence[int]) -> dict[int, int]:
    """`copies` for thousands of nodes at once, without the zeros. `left` gives what each has of a resource."""
    columns = [(left(name), wanted) for name, wanted in asked(requests).items()]
    counts = [[column[node] // wanted for node in nodes] for column, wanted in columns]
    fewest = map(min, *counts) if len(counts) > 1 else counts[0]
    return {node: count for node, count in zip(nodes, fewest, strict=True) if count > 0}
