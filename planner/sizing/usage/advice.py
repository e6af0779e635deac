"""One workload's whole advice: its recommendation, what that saves, and the evidence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from planner.sizing.findings import Finding, info, warning, worst_first
from planner.sizing.quantities import readable
from planner.sizing.resources import CPU, MEMORY
from planner.sizing.usage import savings, strategy, workloads
from planner.sizing.usage.model import Amounts, Measured, Run
from planner.sizing.usage.nodes import RanOn, TypeFinder, gpu_size
from planner.sizing.usage.savings import Shape, Smaller, Waste, dollars
from planner.sizing.usage.strategy import Recommendation
from planner.sizing.wording import counted, listed, quoted

MOSTLY_IDLE = 0.5  # of the measured hours, from which idle GPUs are a finding
FILLED = 0.85  # of a GPU's memory, from which a peak may be only a reservation: vLLM takes 0.9 by default
_RESERVING = re.compile(r"vllm|sglang|text-generation-inference|tensorrt|trtllm|djl-inference|/nim/", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Advice:
    """`requested`, `used` and `recommended` are of the whole pod. `own` is of the container that is sized."""

    name: str
    runs: Sequence[Run]
    on: RanOn | None
    requested: Amounts
    used: Amounts
    recommended: Amounts | None
    own: Recommendation | None
    waste: Waste
    monthly_saving: Decimal | None
    smaller: tuple[tuple[Smaller, Decimal], ...]  # each with what it saves a month in all
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Adviser:
    measured: Measured
    types: TypeFinder
    period: float | None  # hours
    schedules_memory: bool = True

    def advise(self, name: str, runs: Sequence[Run]) -> Advice:
        platform, latest = self.measured.platform, runs[-1]
        hours = Counter[RanOn]()
        for run in runs:
            if found := self.types.of(run):
                hours[found] += run.hours  # type: ignore[assignment]
        on = hours.most_common(1)[0][0] if hours else None
        size, is_nameless = gpu_size(latest, on), platform == "slurm" and name in workloads.NAMELESS
        own = None if is_nameless else strategy.recommend(runs, platform, size)
        advice = Advice(
            name,
            runs,
            on,
            latest.requested.with_beside(latest.beside),
            strategy.peaks(runs, size).with_beside(latest.used_beside),
            own.amounts.with_beside(latest.beside) if own else None,
            own,
            savings.waste_of(runs, self.types),
            None,
            (),
            (),
        )
        findings = [*_idle(advice), *_out_of_memory(advice)]
        if own is None:
            return replace(advice, findings=worst_first([*findings, _nameless(name) if is_nameless else _short(runs)]))
        findings += _evidence(advice, own, platform)
        is_reserved = bool(own.gpu_memory) and (
            bool(_RESERVING.search(f"{latest.image} {name}")) or (own.gpu_memory or 0) >= FILLED * (size or 2**62)
        )
        if on:
            advice = self._priced(advice, on, None if is_reserved else own.gpu_memory, size)
        findings += [_reserved(own)] if is_reserved else []
        return replace(advice, findings=worst_first([*findings, *advice.findings]))

    def _priced(self, advice: Advice, on: RanOn, gpu_memory: int | None, size: int | None) -> Advice:
        assert advice.recommended
        runs, catalogue, at_once = advice.runs, self.types.catalogue, workloads.most_at_once(advice.runs)
        before, after = (self._shape(each, runs[-1]) for each in (advice.requested, advice.recommended))
        share_before, share_after = (savings.node_share(on.hardware, each, at_once) for each in (before, after))
        share_before = share_before or 1  # it did run there, so it takes the node
        if share_after is None and _grows(advice):
            message = f"The recommendation does not fit a node of {on.name}."
            return replace(advice, findings=(warning("usage_outgrows_type", message, "Its plan offers other types."),))
        if not (price := savings.hourly(catalogue, on.name)):
            return advice
        month = sum(run.hours * run.nodes for run in runs) * self._to_a_month(runs)
        now, then = price * share_before, price * min(share_before, share_after or 1)
        need = round((gpu_memory or 0) * (1 + strategy.GPU_MEMORY_MARGIN))
        options = savings.smaller_gpus(after, need, size, on, at_once, catalogue) if need and size else ()
        smaller = tuple((each, dollars((now - each.hourly) * month)) for each in options if each.hourly < then)
        advice = replace(advice, monthly_saving=dollars((now - then) * month), smaller=smaller)
        return replace(advice, findings=tuple(_smaller(advice, gpu_memory or 0)))

    def _shape(self, amounts: Amounts, latest: Run) -> Shape:
        amounts = amounts if self.schedules_memory else replace(amounts, memory=None)
        return Shape(self.measured.platform, amounts, latest.where.mig_profile)

    def _to_a_month(self, runs: Sequence[Run]) -> float:
        if not self.period:
            return 1
        least = 0 if runs[-1].is_server else savings.LEAST_PERIOD_HOURS
        return savings.MONTH_HOURS / max(self.period, least)


def _grows(advice: Advice) -> bool:
    old, new = advice.requested, advice.recommended or advice.requested
    return (new.cpu or 0) > (old.cpu or 0) or (new.memory or 0) > (old.memory or 0)


def _idle_share(waste: Waste) -> float:
    return waste.idle_accelerator_hours / ((waste.accelerator_hours - waste.unmeasured_accelerator_hours) or 1)


def _idle(advice: Advice) -> Iterator[Finding]:
    held, used, waste = advice.runs[-1].accelerators, advice.used.accelerators, advice.waste
    if not held or used is None:
        return
    cost = f", which cost ${waste.idle_cost:,.2f}" if waste.idle_cost else ""
    idle = f"{waste.idle_accelerator_hours:,.1f} GPU-hours were idle{cost}."
    if not used:
        fix = "Check that the program finds its GPU. If it needs none, run it on a node without any."
        yield warning("usage_gpus_idle", f"No GPU did any work in any run: {idle}", fix)
    elif used < held:
        message = f"{counted(used, 'GPU')} of its {held} would have held all its work: {idle}"
        yield warning("usage_gpus_idle", message, "Ask for fewer, or have the program use them all.")
    elif (share := _idle_share(waste)) >= MOSTLY_IDLE:
        fix = "Give it more work at a time, load its data faster, or stop it when it is not needed."
        yield warning("usage_gpus_idle", f"Its GPUs were idle for {share:.0%} of the time: {idle}", fix)


def _out_of_memory(advice: Advice) -> Iterator[Finding]:
    if killed := [run for run in advice.runs if run.out_of_memory]:
        most = max(run.memory_ceiling or run.memory or 0 for run in killed)
        message = f"{counted(len(killed), 'run')} ran out of memory{f', with {readable(MEMORY, most)}' * bool(most)}."
        fix = f"Its true need was never seen, so give it at least {strategy.OUT_OF_MEMORY_MARGIN:.0%} more than that."
        yield warning("usage_out_of_memory", message, fix)


def _nameless(name: str) -> Finding:
    message = f"Jobs named {quoted(name)} need have nothing in common, so there is no recommendation."
    return info("usage_too_little_history", message, "Give each script a --job-name.")


def _short(runs: Sequence[Run]) -> Finding:
    measured = [run for run in runs if run.cpu is not None or run.memory is not None or run.gpus]
    seen = f"{workloads.hours_seen(measured):,.1f} hours"
    if runs[-1].is_server:
        message = f"It was measured for {seen}, and a server needs {workloads.LEAST_SERVER_HOURS}."
    else:
        message = (
            f"It has {counted(workloads.launches(measured), 'measured run')} of five minutes or more, and {seen}. "
            f"A job needs {workloads.LEAST_RUNS} such runs, or {workloads.LEAST_JOB_HOURS} hours."
        )
    return info(
        "usage_too_little_history", f"There is no recommendation. {message}", "Look again once it has run more."
    )


def _evidence(advice: Advice, own: Recommendation, platform: str) -> Iterator[Finding]:
    runs, latest, parts = advice.runs, advice.runs[-1], []
    if own.sizes_cpu:
        what = "its runs' means" if platform == "slurm" else "its five-minute rates"
        margin = strategy.CPU_MARGIN["slurm" if platform == "slurm" else "kubernetes"]
        parts.append(
            f"CPU: the 95th percentile of {what} is {readable(CPU, own.cpu_percentile or 0)}, plus {margin:.0%}, "
            "with at least one for each GPU and task."
        )
    if own.sizes_memory:
        peak = readable(MEMORY, max(run.memory or 0 for run in runs))
        killed = ", or more after running out" * bool(own.killed_at)
        parts.append(f"Memory: the peak is {peak}, plus {own.memory_margin:.0%}{killed}, as samples can miss a peak.")
    if latest.beside.cpu or latest.beside.memory:
        parts.append(f"That is for the container {quoted(latest.container)}. The others keep their requests.")
    seen = f"{counted(len(runs), 'pod' if platform == 'kubernetes' else 'run')} over {workloads.hours_seen(runs):,.1f}"
    yield info("usage_evidence", f"From {seen} hours. {' '.join(parts)}".strip())
    kept = {"CPU": own.sizes_cpu, "memory": own.sizes_memory, "GPUs": own.sizes_gpus or not latest.accelerators}
    if names := [name for name, is_sized in kept.items() if not is_sized]:
        yield info("usage_not_measured", f"Too little was measured of its {listed(names)}, so those requests stay.")
    if own.is_cpu_bound:
        message = f"It used nearly all of the {readable(CPU, latest.cpu_ceiling or 0)} CPUs that it was allowed."
        yield warning("usage_cpu_bound", message, "Try more: its GPUs may be waiting for them.")


def _reserved(own: Recommendation) -> Finding:
    message = (
        f"It held {readable(MEMORY, own.gpu_memory or 0)} of a GPU. Model servers such as vLLM take a set share, and "
        "PyTorch keeps what it has freed, so it may need much less."
    )
    return info("usage_gpu_memory_reserved", message, "Size the model itself on the Model page, or with `nodefit llm`.")


def _smaller(advice: Advice, peak: int) -> Iterator[Finding]:
    if advice.smaller:
        options = [
            f"{each.gpu} on {each.instance_type} (${saving:,.0f} a month less)" for each, saving in advice.smaller
        ]
        message = (
            f"A GPU's memory peaked at {readable(MEMORY, peak)}. With {strategy.GPU_MEMORY_MARGIN:.0%} to spare, "
            f"that fits a smaller one: {listed(options, 'or')}."
        )
        busy = 1 - _idle_share(advice.waste)
        fix = f"Time one run there first: a smaller GPU is slower, and this one was busy for {busy:.0%} of the time."
        yield info("usage_smaller_gpu", message, fix)
