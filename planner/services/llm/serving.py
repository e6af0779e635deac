"""What an answer about serving has beyond memory: the user's own benchmark, and what fp8 saves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from planner.formats.servers.benchmark import FIELD, read_run
from planner.services.llm.hosts import Hosts
from planner.services.llm.options import Planner
from planner.services.llm.question import LlmQuestion
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding
from planner.sizing.llm.gpus import ADA
from planner.sizing.llm.layouts import Layout, Search
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.speed_report import Saving, jobs_note, savings_note, speed_findings
from planner.sizing.llm.serving.task import ServingTask
from planner.sizing.llm.task import Task

MOST_OFF = 10  # times; a run that is further from the estimate was of something else
LEAST_SAVED = Decimal("0.05")  # of the hour's cost, to be worth a word
_FP8_WEIGHTS, _FP8_CACHE = {"quantization": "fp8"}, {"kv_cache_dtype": "fp8"}


def with_benchmark(task: Task, question: LlmQuestion, hosts: Hosts) -> Task:
    """The run is taken to be on the split that was given, or else on the fewest GPUs that hold the model."""
    if question.benchmark is None or not isinstance(task, ServingTask):
        return task
    run = read_run(question.benchmark)
    length = int(run.input_tokens + run.output_tokens)
    as_run = replace(task, base=replace(task.base, concurrency=1, context=min(length, task.architecture.longest)))
    ran = Search(as_run).on(hosts.asked[0])[0]
    if ran.load is None:
        raise BadInput(f"The model's weights do not fit {ran.title}, so it did not run there. Check the type.", FIELD)
    task = task.calibrated_to(run, ran.setup, ran.host.gpu, ran.fit, ran.wiring)
    assert task.calibration
    if not 1 / MOST_OFF < (scale := task.calibration.scale.next_token) < MOST_OFF:
        message = f"The benchmark's time per token is {scale:.2g} times what {ran.title} would give."
        raise BadInput(f"{message} Check the model, instance_type and tensor_parallel.", FIELD)
    return task


def savings_of(planner: Planner, hosts: Hosts, best: Layout, plan: Any) -> tuple[Saving, ...]:
    """Only on GPUs with fp8 arithmetic, and only what saves more than each of its parts alone."""
    task, hourly = planner.task, planner.hourly(best, plan)
    if not isinstance(task, ServingTask) or not hourly or best.lateness:
        return ()
    has_own = task.base.quantization or task.architecture.quantization
    weights, cache = not has_own, task.base.widths_on(task.architecture, best.host.gpu)[1] > 1
    ways = {"fp8 weights": (weights, _FP8_WEIGHTS), "an fp8 cache": (cache, _FP8_CACHE)}
    ways["fp8 weights and cache"] = weights and cache, _FP8_WEIGHTS | _FP8_CACHE
    found: list[Saving] = []
    for label, fields in ((label, fields) for label, (applies, fields) in ways.items() if applies):
        most = min([hourly, *(each.hourly for each in found if len(fields) > 1)]) * (1 - LEAST_SAVED)
        base = replace(task.base, quantization=FP8) if "quantization" in fields else task.base
        changed = replace(task, base=replace(base, caches_fp8=base.caches_fp8 or "kv_cache_dtype" in fields))
        if layout := _cheaper(replace(planner, task=changed), hosts, most, best.nodes):
            cost = layout.hourly or hourly
            share = round(float(1 - cost / hourly), 2)
            found.append(Saving(label, fields, layout.host.name, layout.gpus, layout.replicas, cost, share))
    return tuple(found)


def _cheaper(planner: Planner, hosts: Hosts, most: Decimal, nodes: int) -> Layout | None:
    able = [each for each in hosts.asked if each.gpu.capability >= ADA and each.hourly and each.hourly <= most]
    if not planner.question.cluster:  # only there can a dearer type with the same GPUs be the one that passes
        dearest_first = sorted(able, key=lambda each: each.hourly or most, reverse=True)
        able = list({(each.gpu, each.hardware.accelerator_count): each for each in dearest_first}.values())
    ranked = (each for each in Search(planner.task, nodes > 1).ranked(able) if not each.lateness)
    cheaper = (each for each in ranked if (each.hourly or most) <= most and each.nodes <= nodes)
    return next((each for each in cheaper if not planner.question.cluster or planner.plan(each).fits), None)


def serving_findings(
    planner: Planner, shown: Layout, options: Sequence[Layout], savings: Sequence[Saving]
) -> Iterator[Finding]:
    if not isinstance(task := planner.task, ServingTask):
        return
    if shown.fit.state != "fails":
        yield from speed_findings(task, shown, planner.model.name, any(not each.lateness for each in options))
    if planner.platform.name == "slurm":
        yield from jobs_note(shown)
    yield from savings_note(savings)
