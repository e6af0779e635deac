"""A layout's speed in words: the targets, the error, and what was not measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from planner.sizing.findings import Action, Finding, info, warning
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.serving.task import ServingTask
from planner.sizing.llm.serving.traffic import PLANNED_LOAD
from planner.sizing.wording import counted, listed, quoted


@dataclass(frozen=True, slots=True)
class Saving:
    label: str
    set: dict[str, str]  # the fields that ask for it
    instance_type: str
    gpus: int
    replicas: int
    hourly: Decimal
    share: float  # of the first option's cost, that it saves


def speed_findings(task: ServingTask, layout: Layout, model: str, has_faster: bool) -> Iterator[Finding]:
    """`has_faster` is whether any option meets the targets."""
    if (load := layout.load) is None:
        return
    traffic, pace, gpu = task.traffic, load.pace, layout.host.gpu
    shape = f"{traffic.input_tokens:,} tokens in and {traffic.output_tokens:,} out"
    targets = f"a first token in {traffic.max_ttft_ms:,g} ms and {traffic.min_tokens_per_second:g} tokens a second"
    if not load.meets_targets:
        gets = f"a first token in {1000 * pace.first_token:,.0f} ms and {1 / pace.next_token:,.1f} tokens a second"
        fix = "Choose an option that meets them" if has_faster else "No layout meets them. Run fewer requests at once"
        message = f"On {layout.title} a user gets {gets}. The targets are {targets}."
        yield warning("speed_target_missed", message, f"{fix}, or loosen max_ttft_ms or min_tokens_per_second.")
    error, unlike = task.confidence(layout.setup, gpu, layout.wiring, pace.concurrency)
    message = (
        f"Speed is estimated for {shape}, with no prefix cached, against targets of {targets} for each user. "
        f"The time per token may be off by {error:.0%}, and the time to the first token by more."
    )
    fix = "Give the JSON of your own `vllm bench serve` as benchmark, with the type that it ran on."
    yield info("speed_estimated", message, "" if task.calibration else fix)
    if unlike:
        yield info("speed_unmeasured", f"No run that was compared had {listed(unlike, 'or')}, so the error is wider.")
    yield from _of_calibration(task, model)
    if traffic.requests_per_second:
        replicas = f"{counted(load.replicas, 'replica')} of {pace.concurrency:,.0f} at once"
        spare = "" if traffic.concurrency else f" Each has {1 - PLANNED_LOAD:.0%} or more to spare, for bursts."
        yield info("traffic_carried", f"{traffic.requests_per_second:,g} requests a second take {replicas}.{spare}")


def _of_calibration(task: ServingTask, model: str) -> Iterator[Finding]:
    if (calibration := task.calibration) is None:
        return
    run, scale, gpus = calibration.run, calibration.scale, calibration.split[0] * calibration.split[1]
    message = (
        f"Your run of {run.concurrency:,.0f} requests at once, taken to be on {gpus} × {calibration.gpu}, had "
        f"{scale.next_token:.2f} times our time per token and {scale.first_token:.2f} times our time to the first. "
        f"Every layout on the {calibration.gpu} is scaled by those."
    )
    yield info("speed_calibrated", message, "If it ran on other GPUs, give instance_type and tensor_parallel.")
    if run.model and run.model.lower().rstrip("/").rpartition("/")[2] != model.lower().rpartition("/")[2]:
        message = f"The benchmark is of {quoted(run.model)}, and the question of {quoted(model)}."
        yield warning("benchmark_differs", message, "Name the model that was measured, unless they are one.")


def jobs_note(layout: Layout) -> Iterator[Finding]:
    if layout.replicas > 1:
        message = f"The plan's script is one replica. Submit it {layout.replicas:,} times"
        yield info("traffic_carried", f"{message}, with a --port of its own for each that shares a node.")


def savings_note(savings: Sequence[Saving]) -> Iterator[Finding]:
    if savings:
        told = (
            f"With {each.label}, {counted(each.replicas, 'replica')} on {each.instance_type} would cost "
            f"${each.hourly:,.2f} an hour, {each.share:.0%} less."
            for each in savings
        )
        actions = (Action(f"Use {each.label}", dict(each.set)) for each in savings)
        yield info("fp8_saves", " ".join(told), "Check the answers' quality on your own prompts first.", *actions)
