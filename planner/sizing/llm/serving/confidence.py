"""How far a speed may be off: from the published runs, or from the user's own."""

from collections.abc import Iterator
from dataclasses import dataclass

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.speed import ROUNDS, Scale, Server
from planner.sizing.llm.wiring import Wiring

# Of the time per token. They cover four published runs in five; see "Serving speed" in docs/accuracy.md.
DENSE_ERROR, MIXTURE_ERROR = 0.15, 0.35
UNMEASURED_ERROR, MOST_ERROR = 0.15, 0.8  # more, for each way in which a layout is unlike all of those; a judgement
REPEAT_ERROR = 0.1  # repeats of one setting in those runs differ by 8.6%
# What tests/data/serving_speed.csv has.
MEASURED_GPUS = frozenset(("A10G", "L40S", "RTX PRO 6000", "A100 80GB", "H100", "H200", "B200", "B300"))
MOST_REQUESTS, LONGEST_PROMPT, WIDEST_OVER_PCIE = 256, 8192, 4
NEAR = 2  # times: how far from the user's own run a question may be, and still have its error


@dataclass(frozen=True, slots=True)
class Run:
    """What `vllm bench serve` measured. Times are means, in seconds."""

    model: str
    input_tokens: float
    output_tokens: float
    concurrency: float
    rounds: float | None  # requests for each client; None where they came at a rate
    first_token: float
    next_token: float


@dataclass(frozen=True, slots=True)
class Calibration:
    run: Run
    gpu: str
    split: tuple[int, int]  # tensor and pipeline
    scale: Scale

    def is_near(self, serving: Serving, lengths: tuple[int, int], concurrency: float) -> bool:
        pairs = ((self.run.input_tokens, lengths[0]), (self.run.output_tokens, lengths[1]))
        is_alike = all(1 / NEAR <= ran / asked <= NEAR for ran, asked in (*pairs, (self.run.concurrency, concurrency)))
        return is_alike and self.split == (serving.tensor_parallel, serving.pipeline_parallel)


def calibrated(run: Run, server: Server, serving: Serving, gpu: Gpu, room: int) -> Calibration:
    """`server` is the one that was measured, under the run's own lengths."""
    rounds = run.rounds or float("inf")
    ours = server.pace(run.concurrency, room, rounds)
    # A run's own first burst counts only where it was an ordinary closed loop.
    scale = Scale(
        run.first_token / ours.first_token, run.next_token / ours.next_token, rounds if rounds >= 2 else ROUNDS
    )
    return Calibration(run, gpu.name, (serving.tensor_parallel, serving.pipeline_parallel), scale)


def unmeasured(
    architecture: Architecture, serving: Serving, gpu: Gpu, wiring: Wiring, prompt: int, concurrency: float
) -> Iterator[str]:
    """What no published run had."""
    ways = {
        f"the {gpu.name}": gpu.name not in MEASURED_GPUS,
        "a pipeline": serving.pipeline_parallel > 1,
        "several nodes": serving.gpus > wiring.per_node,
        f"a dense model on over {WIDEST_OVER_PCIE} GPUs without NVLink": (
            serving.tensor_parallel > WIDEST_OVER_PCIE and not gpu.has_nvlink and not architecture.has_experts
        ),
        "sparse attention": any(each.index_size for each in architecture.attentions),
        f"over {MOST_REQUESTS} requests at once": concurrency > MOST_REQUESTS,
        f"prompts of over {LONGEST_PROMPT:,} tokens": prompt > LONGEST_PROMPT,
        "a dense model's integer weights": (
            not architecture.has_experts
            and (each := architecture.quantization or serving.quantization) is not None
            and each.name not in ("fp8", "nvfp4")
        ),
    }
    return (name for name, applies in ways.items() if applies)


def error_of(architecture: Architecture, unlike: int) -> float:
    usual = MIXTURE_ERROR if architecture.has_experts else DENSE_ERROR
    return round(min(MOST_ERROR, usual + UNMEASURED_ERROR * unlike), 2)
