"""How fast a server answers: from its steps to the time to the first token, the time per token and the throughput."""

from dataclasses import dataclass
from math import ceil

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.step import OVERHEADS, Overheads, Steps
from planner.sizing.llm.wiring import Wiring

ROUNDS = 10  # requests that each client of a benchmark sends. The first of each come together, and wait for each other


@dataclass(frozen=True, slots=True)
class Pace:
    """Means, in seconds, with a number of requests always under way, as `vllm bench serve` keeps them."""

    concurrency: float
    first_token: float
    next_token: float
    output_tokens: float  # of one request

    @property
    def requests_per_second(self) -> float:
        return self.concurrency / (self.first_token + self.next_token * (self.output_tokens - 1))

    @property
    def tokens_per_second(self) -> float:
        return self.requests_per_second * self.output_tokens


@dataclass(frozen=True, slots=True)
class Scale:
    """From our times to those that the user measured."""

    first_token: float = 1
    next_token: float = 1
    rounds: float = ROUNDS


UNSCALED = Scale()


class Server:
    """One replica, under requests of one shape."""

    def __init__(
        self,
        architecture: Architecture,
        serving: Serving,
        gpu: Gpu,
        wiring: Wiring,
        lengths: tuple[float, float],
        overheads: Overheads = OVERHEADS,
        scale: Scale = UNSCALED,
    ) -> None:
        self._prompt, self._output = prompt, output = lengths
        self._steps = Steps(architecture, serving, gpu, wiring, (prompt, prompt + output / 2), overheads)
        self._stages, self._overheads, self._scale = serving.pipeline_parallel, overheads, scale
        self._chunks = ceil(prompt / serving.batch_on(gpu)[0])

    def pace(self, concurrency: float, room: float | None = None, rounds: float | None = None) -> Pace:
        """Requests beyond its `room` wait for one to end."""
        running, overheads, chunks = min(concurrency, room or concurrency), self._overheads, self._chunks
        batch = max(1, running / self._stages)  # a pipeline keeps one in each stage
        decode = self._steps.seconds(batch)
        prefill = chunks * self._steps.seconds(batch - 1, self._prompt / chunks)
        delay = max(0, prefill - chunks * decode) / self._stages  # that one prompt puts on each other request
        ahead = overheads.prompts_ahead * (1 - 1 / running) + (running - 1) / 2 / max(1, rounds or self._scale.rounds)
        first = overheads.front_ms / 1000 + prefill + ahead * (delay + decode)
        # While a request runs, each other one is replaced once. It has already waited for those that were ahead of it.
        following = decode + max(0, running - 1 - ahead) * delay / max(self._output, (running - 1) * chunks, 1)
        following = min(following, prefill / chunks) if chunks > 1 else following
        # The prompts cannot be read faster than one after another.
        latency = max(first + following * (self._output - 1), running * delay)
        first = latency * concurrency / running - following * (self._output - 1)
        return Pace(concurrency, first * self._scale.first_token, following * self._scale.next_token, self._output)
