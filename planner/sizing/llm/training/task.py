"""Training a model: the layouts to try, whether each fits, how fast it is, and what to change."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import AMPERE, Gpu, gibibytes
from planner.sizing.llm.memory import Memory
from planner.sizing.llm.task import TaskChange, powers_of_two
from planner.sizing.llm.training.memory import CUDA_CONTEXT, training_memory, unmeasured
from planner.sizing.llm.training.setup import Strategy, Training
from planner.sizing.wording import listed

MOST_NODES = 64
SHORTEST_SEQUENCE = 512  # that is offered as a change
# The share of a GPU's published speed that training is taken to reach. Meta reports 38% to 43% for Llama 3 on H100s.
UTILISATION = 0.40
UTILISATION_OVER_PCIE = 0.25  # a judgement, for several GPUs without NVLink


@dataclass(frozen=True)
class TrainingTask:
    architecture: Architecture
    base: Training
    gpus: int | None = None
    strategy: Strategy | None = None
    _memories: dict[Training, Memory] = field(default_factory=dict, init=False, compare=False)  # alike on every GPU

    carries_traffic = False
    least_bytes = 0

    @property
    def is_pinned(self) -> bool:
        """Whether the user said how many GPUs."""
        return self.gpus is not None or self.strategy == "single"

    def setups(self, node_gpus: int, may_span: bool) -> Iterator[Training]:
        nodes = powers_of_two(MOST_NODES if may_span else 1)
        counts = sorted({*powers_of_two(node_gpus), *(node_gpus * each for each in nodes)})
        for gpus in [self.gpus or 1] if self.is_pinned else counts:
            unsaid: tuple[Strategy, ...] = ("single",) if gpus == 1 else ("ddp", "fsdp")
            for strategy in (self.strategy,) if self.strategy else unsaid:
                if gpus > 1 or self.is_pinned or not self.strategy:
                    yield replace(self.base, gpus=gpus, strategy=strategy)

    def fit(self, setup: Training, gpu: Gpu) -> Fit:
        if setup not in self._memories:
            self._memories[setup] = training_memory(self.architecture, setup)
        memory = self._memories[setup]
        return Fit(memory, tuple(_problems(memory, gpu)))

    def unpinned(self) -> "TrainingTask":
        return replace(self, gpus=None, strategy=None if self.is_pinned else self.strategy)

    def pins(self, setup: Training) -> Mapping[str, str | int]:
        return {"gpus": setup.gpus, "strategy": setup.strategy}

    def changes(self, setup: Training, fit: Fit) -> Iterator[TaskChange]:
        base = self.base

        def change(label: str, **fields: Any) -> TaskChange:
            return TaskChange(label, fields, replace(self, base=replace(base, **fields)))

        if not base.checkpointing:
            yield change("gradient checkpointing", checkpointing=True)
        if self.strategy == "ddp":
            yield TaskChange("FSDP", {"strategy": "fsdp"}, replace(self, strategy="fsdp"))
        for size in reversed(powers_of_two(base.micro_batch - 1)):
            steps = -(-base.micro_batch * base.accumulation // size)
            yield change(f"batches of {size}, {steps} to a step", micro_batch=size, accumulation=steps)
        if base.precision == "mixed":
            yield change("bf16 weights", precision="bf16")
        if base.trains_all:
            yield change("LoRA", method="lora")
        if base.method != "qlora" and not self.architecture.has_experts:
            yield change("QLoRA", method="qlora")
        for length in reversed([each for each in powers_of_two(base.sequence - 1) if each >= SHORTEST_SEQUENCE]):
            yield change(f"sequences of {length:,}", sequence=length)

    def speed(self, setup: Training, gpu: Gpu) -> float | None:
        """A pass multiplies and adds each weight once: forward, for each kind of gradient, and to recompute."""
        passes, length = 2 + setup.trains_all + setup.checkpointing, setup.sequence
        attention = sum(
            count * each.heads * (each.key_size + each.value_size) * min(length, 2 * each.window or length)
            for layer, count in self.architecture.kinds.items()
            if (each := layer.attention)
        )
        operations = passes * (2 * self.architecture.active_parameters + attention)
        utilisation = UTILISATION if setup.gpus == 1 or gpu.has_nvlink else UTILISATION_OVER_PCIE
        return setup.gpus * gpu.teraflops * 1e12 * utilisation / operations or None

    def load(self, setup: Training, gpu: Gpu, fit: Fit, wiring: object) -> None:
        return None

    def command(self, model: str, revision: str | None, setup: Training, fit: Fit) -> str:
        """With the flags of transformers' TrainingArguments and TRL's ModelConfig."""
        words: list[object] = ["python", "train.py", "--model_name_or_path", model, "--bf16"]
        words += ["--model_revision", revision] if revision else []
        words += ["--dtype", "float32" if setup.precision == "mixed" else "bfloat16", "--max_length", setup.sequence]
        words += ["--per_device_train_batch_size", setup.micro_batch]
        words += ["--gradient_accumulation_steps", setup.accumulation] if setup.accumulation > 1 else []
        words += ["--gradient_checkpointing"] if setup.checkpointing else []
        words += ["--fsdp"] if setup.is_sharded else []
        if not setup.trains_all:
            words += ["--use_peft", "--lora_r", setup.lora_rank, "--lora_target_modules", *setup.lora_targets]
        words += ["--load_in_4bit", "--use_bnb_nested_quant"] if setup.method == "qlora" else []
        return shlex.join(map(str, words))

    def notes(self, setup: Training, gpu: Gpu, fit: Fit) -> Iterator[Finding]:
        architecture = self.architecture
        stack = "PyTorch and transformers, with SDPA, fused AdamW, an unfused loss and full-length sequences"
        sharded = ", and FSDP2 around each layer" if setup.is_sharded else ""
        if missing := unmeasured(architecture, setup):
            message = f"Not measured on a GPU: {listed(missing)}. It is worked out for {stack}{sharded}."
            yield info("training_unmeasured", message, "The slack is wider for that. Try a few steps first.")
        else:
            message = f"Settings of this kind were measured on a GPU, for {stack}{sharded}."
            others = "DeepSpeed, tensor parallelism, fused losses, torch.compile and expandable_segments were not."
            yield info("training_measured", f"{message} {others}")
        if architecture.quantization:
            yield info("training_dequantizes", "The checkpoint is quantized. Training is sized from its 16-bit form.")
        if setup.method == "qlora" and architecture.has_experts:
            yield info("training_dequantizes", "bitsandbytes leaves the experts as they are, so QLoRA saves little.")
        if architecture.encoder:
            yield info("training_text_only", "The vision tower's weights are counted, and no images.")
        if setup.sequence > architecture.longest:
            message = f"Sequences of {setup.sequence:,} are longer than the model's {architecture.longest:,} tokens."
            yield warning("sequence_too_long", message, "Shorten them, unless you are extending its context.")
        rates = f"{UTILISATION:.0%} of a GPU's published speed, or {UTILISATION_OVER_PCIE:.0%} without NVLink"
        yield info(
            "work_cost_rough", f"Hours and the cost of the work are rough. They take {rates}.", "Time a short run."
        )


def _problems(memory: Memory, gpu: Gpu) -> Iterator[Finding]:
    if gpu.capability < AMPERE:
        yield error("gpu_too_old", f"The {gpu.name} is too old for bfloat16.", "Choose a newer GPU.")
    if memory.needed <= gpu.memory:
        return
    figures = f"peak at {gibibytes(memory.peak)} GiB and need {gibibytes(memory.needed)}"
    message = f"Its tensors {figures}, and each {gpu.name} has {gibibytes(gpu.memory)}."
    fix = "Use more or larger GPUs, or settings that need less."
    if memory.peak + CUDA_CONTEXT > gpu.memory:
        yield error("gpu_memory_short", message, fix)
    else:
        yield warning("gpu_memory_tight", f"{message} Runs with so little slack often run out of memory.", fix)
