"""What a server that does not fit its GPUs would fit with: other flags on the same ones, or other GPUs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from urllib.parse import urlencode

from planner.sizing.findings import Finding
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.layouts import Host, Layout, Search, host_of, offered_names
from planner.sizing.llm.model import Model
from planner.sizing.llm.processes import Elsewhere, Gpus
from planner.sizing.llm.programs import Program
from planner.sizing.llm.serving.fit import serving_fit
from planner.sizing.llm.serving.options import Reading
from planner.sizing.llm.serving.refusals import releases_of
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.task import CONTEXT_STEP, ServingTask
from planner.sizing.quantities import MIB, MILLI

MOST_TYPES = 2
USABLE_SHARE = 0.85  # of a node's memory and CPU, that a pod can have on any type
_FLAGS = {
    "vLLM": ("--tensor-parallel-size", "--pipeline-parallel-size", "--max-model-len"),
    "SGLang": ("--tp-size", "--pp-size", "--context-length"),
}
_CURABLE = frozenset(("weights_too_large", "kv_cache_too_small", "context_too_long", "gpu_too_old", "gpu_kinds_differ"))


def what_would_fit(
    program: Program, model: Model, reading: Reading, gpus: Gpus, kinds: Sequence[Gpu], problems: Sequence[Finding]
) -> Iterator[Finding]:
    """Always with the way to the Model page, which weighs speed and cost too."""
    assert reading.serving
    releases = releases_of(program) if program.name == "vLLM" else [reading.serving.release]
    servings = tuple(replace(reading.serving, release=each) for each in releases)
    ways: list[str] = []
    codes = {each.code for each in problems if each.severity != "info"}
    if codes & _CURABLE and codes <= {*_CURABLE, "processes_above_gpus", "parallel_size_refused"}:
        ways += _on_the_same(program, reading.architecture, servings, gpus, kinds) if codes <= _CURABLE else ()
        if gpus.elsewhere and servings[0].data_parallel == 1:
            layouts = _on_others(reading.architecture, servings, _hosts(gpus.elsewhere))
            ways += [f"{each.title} on {each.host.name} and {_split(program, each.setup)}" for each in layouts]
    message = f"It fits with {', or with '.join(ways)}." if ways else "The Model page ranks the layouts that hold it."
    fields = {"llm": model.like or model.name, "task": "serve", "context": servings[0].context}
    fields |= {
        "vllm_version": program.release * (program.name == "vLLM"),
        "kv_cache_dtype": "fp8" * servings[0].caches_fp8,
    }
    asked = None if "quantization_refused" in codes else servings[0].quantization
    if quantization := (model.architecture.quantization if model.like else None) or asked:
        fields["quantization"] = quantization.name if quantization.name != "nf4" else "bitsandbytes"
    query = "" if model.origin == "config" else urlencode({name: value for name, value in fields.items() if value})
    yield Finding("info", "llm_change_fits", message, line=program.line, link=f"/model/?{query}".rstrip("?"))


def _passes(architecture: Architecture, servings: Sequence[Serving], kinds: Sequence[Gpu], **changes: int) -> bool:
    tried = (serving_fit(architecture, replace(each, **changes), gpu) for each in servings for gpu in kinds)  # type: ignore[arg-type]
    return all(each.state == "passes" for each in tried)


def _on_the_same(
    program: Program, architecture: Architecture, servings: Sequence[Serving], gpus: Gpus, kinds: Sequence[Gpu]
) -> Iterator[str]:
    tensor, _, context = _FLAGS[program.name]
    if servings[0].gpus == 1 < gpus.each and _passes(architecture, servings, kinds, tensor_parallel=gpus.each):
        yield f"{tensor} {gpus.each}"
    budgets = (serving_fit(architecture, each, gpu).budget for each in servings for gpu in kinds)
    longest = min(each.longest(architecture.longest, each.error) for each in budgets if each)
    length = longest if longest == architecture.longest else longest // CONTEXT_STEP * CONTEXT_STEP
    if length and _passes(architecture, servings, kinds, context=length):
        yield f"{context} {length}"


def _hosts(elsewhere: Elsewhere) -> tuple[Host, ...]:
    """Those that also hold the CPU and memory that it asks for."""
    names = elsewhere.names()
    hosts = (
        host_of(elsewhere.catalogue, name) for name in (offered_names(elsewhere.catalogue) if names is None else names)
    )
    return tuple(
        each
        for each in hosts
        if each
        and elsewhere.memory <= each.hardware.memory_mib * MIB * USABLE_SHARE
        and elsewhere.cpu <= each.hardware.vcpus * MILLI * USABLE_SHARE
    )


@lru_cache(64)  # a plan asks again for each fix that it proves
def _on_others(architecture: Architecture, servings: tuple[Serving, ...], hosts: tuple[Host, ...]) -> list[Layout]:
    found: dict[str, Layout] = {}
    for each in Search(ServingTask(architecture, servings[0]), may_span=False).ranked(hosts):
        split = {"tensor_parallel": each.setup.tensor_parallel, "pipeline_parallel": each.setup.pipeline_parallel}
        if each.nodes == 1 and len(found) < MOST_TYPES and _passes(architecture, servings, [each.host.gpu], **split):
            found.setdefault(each.title, each)
    return list(found.values())


def _split(program: Program, serving: Serving) -> str:
    tensor, pipeline, _ = _FLAGS[program.name]
    has_stages = serving.pipeline_parallel > 1 or program.count("pipeline-parallel-size") != 1
    return f"{tensor} {serving.tensor_parallel}" + f" {pipeline} {serving.pipeline_parallel}" * has_stages
