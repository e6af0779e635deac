"""A layout in words and as a picture."""

from collections.abc import Iterator, Sequence

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.llm.gpus import gibibytes
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.memory import PART_NAMES
from planner.sizing.llm.processes import doubted
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.training.setup import STRATEGY_NAMES, Training
from planner.sizing.picture import Step
from planner.sizing.wording import counted, listed

_METHODS = {"full": "all weights", "lora": "LoRA", "qlora": "QLoRA"}
_OFFLOADS = {None: "", "optimizer": ", optimizer offloaded", "all": ", all offloaded"}
_NOTES = {
    "gradients": "those alive at the peak, with the buffers from which they are sent",
    "optimizer": "AdamW's two moments; DeepSpeed adds float32 weights",
    "logits": "with their gradients, in float32",
    "gathered_layers": "whole copies of the layers in use",
    "cast_weights": "16-bit copies for the arithmetic",
    "allocator_slack": "gaps between tensors that a large one cannot use",
    "held_back": "what its utilization or its margin leaves free",
}
_OF_PLANS = "The plans start TRL with these, and leave most other settings out. To keep all, give a plan your command."
ONLY_NVIDIA = info("llm_nvidia_only", "Only NVIDIA GPUs are sized. Neuron and other accelerators are not covered.")


def figures(layout: Layout) -> str:
    """Such as "2 × H100: 61.0 of 79.2 GiB each"."""
    where = f" in {layout.nodes} nodes" if layout.nodes > 1 else ""
    amounts = f"{gibibytes(layout.fit.memory.needed)} of {gibibytes(layout.host.gpu.memory)} GiB"
    copies = f"{layout.replicas:,} replicas of " * (layout.replicas > 1)
    return f"{copies}{layout.title}{where}: {amounts}{' each' if layout.gpus > 1 else ''}"


def arrangement(setup: Training | Serving) -> str:
    if isinstance(setup, Training):
        return STRATEGY_NAMES[setup.strategy] + _OFFLOADS[setup.offload]
    ways = (("Tensor", setup.tensor_parallel), ("pipeline", setup.pipeline_parallel))
    return ", ".join(f"{name} {size}" for name, size in ways if size > 1).capitalize() or "One GPU"


def described(training: Training) -> str:
    rank = "" if training.trains_all else f" of rank {training.lora_rank}"
    return listed(
        [
            f"{training.objective.upper()} {'of' if training.trains_all else 'with'} {_METHODS[training.method]}{rank}",
            "float32 weights" if training.weight_bytes == 4 else "16-bit weights",
            f"batches of {training.micro_batch} × {training.sequence:,} tokens, {training.accumulation} to a step",
            f"{'' if training.checkpointing else 'no '}gradient checkpointing",
            "a fused loss" if training.fused_loss else "an unfused loss",
            training.optimizer.name,
        ]
    )


def not_certain(layout: Layout, gate: Gate, why: Finding) -> Gate:
    """For a job with a setting that is not modelled."""
    without = "fits" if gate.state == "passes" else "does not fit" if gate.state == "fails" else "may not fit"
    lead = f"{why.message} Without that, it {without} on {figures(layout)}."
    return Gate("unknown", why.message, (why, *map(doubted, gate.findings)), lead)


def memory_gate(layout: Layout, is_asked: bool) -> Gate:
    """Unless it `is_asked`, a layout that does not pass is the nearest of them all."""
    fit = layout.fit
    if fit.state == "passes":
        return Gate("passes", f"It fits on {figures(layout)}.", lead=f"Fits on {figures(layout)}.")
    cause = first_sentence(next(each for each in fit.problems if each.severity == "error" or fit.state == "unknown"))
    if fit.state == "unknown":
        return Gate("unknown", cause, fit.problems, lead=f"It may not fit on {figures(layout)}.")
    lead = f"Does not fit on {layout.title}." if is_asked else f"Fits no layout. The nearest is {layout.title}."
    if fit.problems[0].code == "context_too_long":  # on any GPUs
        lead = "Does not fit."
    return Gate("fails", cause, fit.problems, lead=f"{lead} {cause}")


def no_rules(name: str, why: str) -> Gate:
    found = warning("llm_not_understood", f"Nodefit cannot size {name}: {why}.", "Try it on a GPU, or name another.")
    return Gate("unknown", found.message, (found,))


def no_gpus(name: str, has_accelerators: bool) -> Gate:
    fix = "Choose a type with NVIDIA GPUs, or leave it to be chosen."
    if not has_accelerators:
        found = error("llm_no_gpu", f"{name} has no GPU.", fix)
        return Gate("fails", found.message, (found,))
    message = f"The accelerators of {name} are not covered: only NVIDIA GPUs whose memory is known are sized."
    return Gate("unknown", message, (warning("llm_accelerator_not_covered", message, fix),))


def assumptions(layout: Layout, given: Sequence[str], trainer: str = "") -> Iterator[Finding]:
    """`given` are the fields that the question set, and `trainer` is whose config gave the rest."""
    setup, gpu, budget = layout.setup, layout.host.gpu, layout.fit.budget
    if trainer:
        taken = {}
        yield info("training_read", f"Read as {trainer}: {described(setup)}.", _OF_PLANS)
    elif isinstance(setup, Training):
        taken = {
            "method": f"training {_METHODS[setup.method]}",
            "precision": "bf16" if setup.precision == "bf16" else "mixed precision",
            "micro_batch": "batches of 1",
            "sequence": f"sequences of {setup.sequence:,} tokens",
            "checkpointing": "gradient checkpointing",
            "fused_loss": "a chunked loss" if setup.fused_loss else "an unfused loss",
        }
        if not setup.trains_all:
            taken |= {"lora_rank": f"rank {setup.lora_rank}", "lora_targets": "adapters on every linear module"}
    else:
        assert budget is not None
        taken = {"context": f"the model's own context of {budget.length:,} tokens", "concurrency": "1 request at once"}
        given = [*given, *["concurrency"] * ("requests_per_second" in given)]
    if assumed := [text for name, text in taken.items() if name not in given]:
        yield info("llm_settings_assumed", f"Assumed: {listed(assumed)}.")
    if not gpu.is_reported:
        message = f"What CUDA reports for the {gpu.name} is not known, so {gibibytes(gpu.memory)} GiB is assumed."
        yield info("gpu_memory_assumed", message, "Give its figure as gpu_memory_mib.")


def explanation(layout: Layout, longest: int) -> list[Step]:
    memory, budget = layout.fit.memory, layout.fit.budget

    def step(label: str, size: int, note: str = "") -> Step:
        return Step(label, f"{gibibytes(size)} GiB", note)

    steps = [step(PART_NAMES[name], size, _NOTES.get(name, "")) for name, size in memory.tensors.items()]
    steps.append(step("Peak of live tensors", memory.peak, memory.phase and f"during {memory.phase}"))
    steps += [step(PART_NAMES[name], size, _NOTES.get(name, "")) for name, size in memory.beside.items()]
    steps += [step("Needed", memory.needed), step("Available", layout.host.gpu.memory, "CUDA's total for one GPU")]
    if budget:
        whole = budget.concurrency if budget.typical == budget.length else 1
        steps += [
            step("KV cache", max(0, budget.room), "all that vLLM's budget leaves"),
            Step("Requests at once", f"{budget.requests:,.1f}", f"of {budget.length:,} tokens each"),
            Step("Longest context", f"{budget.longest(longest):,}", f"for {counted(whole, 'request')}"),
        ]
    return steps
