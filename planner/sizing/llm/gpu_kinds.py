"""A verdict over each kind of GPU that a job may get."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.sizing.findings import warning
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.processes import doubted
from planner.sizing.wording import listed

MODEL_UNCHECKED = "Its model was not checked."
UNKNOWN_GPUS = "The memory of its GPUs is not known. Name an instance type with whole NVIDIA GPUs."


def on_each_kind(kinds: Sequence[Gpu | None], judge: Callable[[Gpu], Gate]) -> Gate:
    """None is a kind whose memory is not known."""
    gate = _on_all({gpu: judge(gpu) for gpu in kinds if gpu})
    if None not in kinds or gate.state not in ("passes", "fails"):
        return gate
    why, findings = (
        f"{gate.reason} It may also land on GPUs whose memory is not known.",
        tuple(map(doubted, gate.findings)),
    )
    return (
        Gate("unknown", why, findings)
        if gate.state == "fails"
        else Gate("unchecked", why, findings, caveat=MODEL_UNCHECKED)
    )


def _on_all(by_gpu: dict[Gpu, Gate]) -> Gate:
    """The scheduler may take any of them, so only what holds on all is a verdict."""
    gates = [by_gpu[gpu] for gpu in sorted(by_gpu, key=lambda each: each.memory)]
    names = {state: listed(gpu.name for gpu in by_gpu if by_gpu[gpu].state == state) for state in ("fails", "passes")}
    if len({each.state for each in gates}) == 1:
        gate = gates[-1 if gates[0].state == "fails" else 0]
        others = f" The same goes for each GPU that it may get: {listed(each.name for each in by_gpu)}."
        return replace(gate, reason=gate.reason + others * (len(gates) > 1))
    if not names["fails"]:
        return next(each for each in gates if each.state != "passes")
    failed = next(each for each in reversed(gates) if each.state == "fails")
    message = f"It may land on {names['fails']}, where it does not fit. {failed.reason}"
    fix = f"Select only {names['passes']}, where it fits." if names["passes"] else "Select a type with larger GPUs."
    found = warning("gpu_kinds_differ", message, fix, line=failed.findings[0].line)
    return Gate("unknown", first_sentence(found), (found,))
