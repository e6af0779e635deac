"""What a server is asked to carry, and the replicas of one layout that carry it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import ceil, sqrt

from planner.sizing.llm.serving.speed import Pace, Server

INPUT_TOKENS, OUTPUT_TOKENS, MAX_TTFT_MS, MIN_TOKENS_PER_SECOND = 1024, 256, 2000, 20
PLANNED_LOAD = 0.85  # of the most that a replica carries within the targets; the rest is for bursts. A judgement
_STEPS = 8  # of a search between two concurrencies, which ends within 3%


@dataclass(frozen=True, slots=True)
class Traffic:
    input_tokens: int = INPUT_TOKENS
    output_tokens: int = OUTPUT_TOKENS
    requests_per_second: float | None = None
    max_ttft_ms: float = MAX_TTFT_MS
    min_tokens_per_second: float = MIN_TOKENS_PER_SECOND  # for one user
    concurrency: int | None = None  # on each replica, where the user has fixed it

    @property
    def lengths(self) -> tuple[int, int]:
        return self.input_tokens, self.output_tokens

    def strain(self, pace: Pace) -> float:
        """Up to 1 where both targets are met, and otherwise how many times too slow the worse one is."""
        return max(1000 * pace.first_token / self.max_ttft_ms, pace.next_token * self.min_tokens_per_second)


@dataclass(frozen=True, eq=False)
class Load:
    replicas: int
    strain: float  # at the least load that it could be given
    _pace: Callable[[], Pace]  # only the layouts that are shown need it
    _demand: float | None

    @property
    def meets_targets(self) -> bool:
        return self.strain <= 1

    @cached_property
    def pace(self) -> Pace:
        """Of each replica."""
        return self._pace()

    @property
    def tokens_per_second(self) -> float:
        """That all of them put out."""
        return self._demand or self.pace.tokens_per_second


def load_on(server: Server, traffic: Traffic, room: int) -> Load:
    """`room` is how many requests one replica can run at once."""
    rate, least = traffic.requests_per_second, server.pace(traffic.concurrency or 1, room)
    demand = rate and rate * traffic.output_tokens
    if rate is None or traffic.concurrency:
        return Load(ceil(rate / least.requests_per_second) if rate else 1, traffic.strain(least), lambda: least, demand)
    most = _most(server, traffic.max_ttft_ms, traffic.min_tokens_per_second, room)
    replicas = ceil(rate / (most.requests_per_second * PLANNED_LOAD))
    return Load(replicas, traffic.strain(least), partial(_at_rate, server, rate / replicas, most), demand)


@lru_cache(1024)  # it does not hang on the rate or the context, which are what people vary
def _most(server: Server, max_ttft_ms: float, min_tokens_per_second: float, room: int) -> Pace:
    """At the most requests that meet the targets, or that are little slower than one alone where none does."""
    traffic = Traffic(max_ttft_ms=max_ttft_ms, min_tokens_per_second=min_tokens_per_second)
    low, high = server.pace(1), server.pace(room)
    allowed = 1 if traffic.strain(low) <= 1 else 1.25 * traffic.strain(low)
    if traffic.strain(high) <= allowed:
        return high
    for _ in range(_STEPS):
        middle = server.pace(sqrt(low.concurrency * high.concurrency))
        low, high = (middle, high) if traffic.strain(middle) <= allowed else (low, middle)
    return low


def _at_rate(server: Server, rate: float, most: Pace) -> Pace:
    """With the fewest requests at once that carry this many a second."""
    low, high = server.pace(1), most
    if low.requests_per_second >= rate:
        return low
    for _ in range(_STEPS):
        middle = server.pace(sqrt(low.concurrency * high.concurrency))
        low, high = (low, middle) if middle.requests_per_second >= rate else (middle, high)
    return high
