"""Training a model: the layouts to try, whether each fits, how fast it is, and what to change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.hosting import process_bytes
from planner.sizing.llm.task import TaskChange, powers_of_two
from planner.sizing.llm.training.fit import job_notes, needs_plain_copy, text_only, training_fit
from planner.sizing.llm.training.host import host_use
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.memory import training_memory, unmeasured
from planner.sizing.llm.training.setup import ADAMW_8BIT, STRATEGY_NAMES, Strategy, Training
from planner.sizing.llm.training.speed import speed_error, step_seconds, unlike_the_runs
from planner.sizing.llm.wiring import Wiring
from planner.sizing.wording import listed

MOST_NODES = 64
SHORTEST_SEQUENCE = 512  # that is offered as a change
_SHARDED: tuple[Strategy, ...] = ("fsdp", "zero3")


@dataclass(frozen=True)
class TrainingTask:
    architecture: Architecture
    base: Training
    gpus: int | None = None
    strategy: Strategy | None = None
    job: TrainerJob | None = None  # where a trainer's own config was given

    carries_traffic = False
    least_bytes = 0

    @property
    def is_pinned(self) -> bool:
        """Whether the user said how many GPUs."""
        return self.gpus is not None or self.strategy == "single"

    def setups(self, node_gpus: int, may_span: bool) -> Iterator[Training]:
        nodes = powers_of_two(MOST_NODES if may_span else 1)
        counts = sorted({*powers_of_two(node_gpus), *(node_gpus * each for each in nodes)})
        if self.strategy and not self.base.offload:
            counts = counts[1:] or counts  # a strategy is for several GPUs, where there are several
        for gpus in [self.gpus or 1] if self.is_pinned else counts:
            yield from (replace(self.base, gpus=gpus, strategy=each) for each in self._strategies(gpus))

    def _strategies(self, gpus: int) -> tuple[Strategy, ...]:
        """The simplest first. A trainer's own config is sharded only if it says so."""
        offload = self.base.offload
        if self.strategy:
            return (self.strategy,)
        if offload:
            return ("zero2", "zero3") if offload == "optimizer" else ("zero3",)
        if gpus == 1 or self.job:
            return ("single" if gpus == 1 else "ddp",)
        return ("ddp", "zero3") if self.base.optimizer.package == "bitsandbytes" else ("ddp", "fsdp", "zero3")

    def fit(self, setup: Training, gpu: Gpu) -> Fit:
        return training_fit(training_memory(self.architecture, setup), setup, gpu, self.job.savers if self.job else ())

    def unpinned(self) -> "TrainingTask":
        """Whatever a trainer's config says stays, but for the number of GPUs."""
        is_free = self.strategy == "single" or (self.is_pinned and not self.job)
        return replace(self, gpus=None, strategy=None if is_free else self.strategy)

    def pins(self, setup: Training) -> Mapping[str, str | int]:
        return {"gpus": setup.gpus, "strategy": setup.strategy}

    def changes(self, setup: Training, fit: Fit) -> Iterator[TaskChange]:
        base = self.base

        def change(label: str, **fields: Any) -> TaskChange:
            return TaskChange(label, fields, replace(self, base=replace(base, **fields)))

        if not base.checkpointing:
            yield change("gradient checkpointing", checkpointing=True)
        if not base.fused_loss:
            yield change("a fused loss", fused_loss=True)
        if (self.strategy or self.job) and self.strategy != "single" and self.gpus != 1 and not setup.is_sharded:
            for each in _SHARDED[bool(setup.zero_stage) :]:
                yield TaskChange(STRATEGY_NAMES[each], {"strategy": each}, replace(self, strategy=each))
        elif self.strategy == "fsdp":
            yield TaskChange(STRATEGY_NAMES["zero3"], {"strategy": "zero3"}, replace(self, strategy="zero3"))
        for size in reversed(powers_of_two(base.micro_batch - 1)):
            steps = -(-base.micro_batch * base.accumulation // size)
            yield change(f"batches of {size}, {steps} to a step", micro_batch=size, accumulation=steps)
        if base.precision == "mixed":
            yield change("bf16 weights", precision="bf16")
        if base.trains_all and not base.optimizer.is_narrow and not base.offload:
            narrow = replace(self, base=replace(base, optimizer=ADAMW_8BIT))
            yield TaskChange("8-bit AdamW", {"optimizer": "adamw_8bit"}, narrow)
        if base.trains_all:
            yield change("LoRA", method="lora")
        if base.method != "qlora" and not self.architecture.has_experts and base.offload != "all":
            yield change("QLoRA", method="qlora")
        for length in reversed([each for each in powers_of_two(base.sequence - 1) if each >= SHORTEST_SEQUENCE]):
            yield change(f"sequences of {length:,}", sequence=length)

    def host_bytes(self, setup: Training, ranks: int) -> int:
        return host_use(self.architecture, setup, ranks).memory + process_bytes(ranks)

    def speed(self, setup: Training, gpu: Gpu, wiring: Wiring) -> float | None:
        if not gpu.teraflops:
            return None
        return setup.gpus * setup.tokens * setup.accumulation / step_seconds(self.architecture, setup, gpu, wiring)

    def load(self, setup: Training, gpu: Gpu, fit: Fit, wiring: Wiring) -> None:
        return None

    def notes(self, setup: Training, gpu: Gpu, fit: Fit) -> Iterator[Finding]:
        architecture = self.architecture
        yield from job_notes(self.job, setup) if self.job else ()
        stack = "transformers with SDPA and full-length sequences"
        if missing := unmeasured(architecture, setup):
            message = f"Not measured on a GPU: {listed(missing)}. It is worked out tensor by tensor, for {stack}."
            yield info("training_unmeasured", message, "The slack is wider for that. Try a few steps first.")
        else:
            yield info("training_measured", f"Settings of this kind were measured on a GPU, for {stack}.")
        if architecture.quantization:
            message = "The checkpoint is quantized. Training is sized from its 16-bit form."
            fix = "TRL refuses it as it is, so the plans read a 16-bit copy from a folder."
            yield info("training_dequantizes", message, fix * needs_plain_copy(architecture, setup))
        if setup.method == "qlora" and architecture.has_experts and (setup.packing.expert_bytes or 2) >= 2:
            yield info("training_dequantizes", "bitsandbytes leaves the experts as they are, so QLoRA saves little.")
        if setup.trains_all and setup.weight_bytes == 2 and not setup.zero_stage:
            message = "The weights have no float32 copy, so updates at a small learning rate are rounded away."
            told = warning if setup.objective == "dpo" else info  # whose rate is twenty times smaller
            yield told("training_rounds_updates", message, "If it learns too little, set precision to mixed.")
        yield from text_only(architecture, setup)
        if setup.sequence > architecture.longest:
            message = f"Sequences of {setup.sequence:,} are longer than the model's {architecture.longest:,} tokens."
            yield warning("sequence_too_long", message, "Shorten them, unless you are extending its context.")
        unlike = unlike_the_runs(setup, gpu)
        message = (
            f"Hours and the cost of the work may be {speed_error(setup, gpu):.0%} off, and take every sequence as full."
        )
        yield info(
            "work_cost_rough",
            message + f" No published run had {listed(unlike, 'or')}." * bool(unlike),
            "Time a short run.",
        )
