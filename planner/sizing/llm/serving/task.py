"""Serving a model with vLLM: the layouts to try, whether each fits, and what to change."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.fit import serving_fit, unsplittable
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.vllm_releases import NEWEST, OLDEST
from planner.sizing.llm.task import Fields, TaskChange, powers_of_two
from planner.sizing.wording import counted

MOST_NODES = 8
CONTEXT_STEP = 1024  # a shorter context is offered in whole ones


@dataclass(frozen=True)
class ServingTask:
    architecture: Architecture
    base: Serving
    is_pinned: bool = False

    def setups(self, node_gpus: int, may_span: bool) -> Iterator[Serving]:
        """Tensor parallelism as far as vLLM takes it within a node, and a pipeline for the rest."""
        if self.is_pinned:
            yield self.base
            return
        sizes = [each for each in powers_of_two(node_gpus) if not unsplittable(self.architecture, self.base, each)]
        nodes = range(2, MOST_NODES + 1) if may_span else ()
        for gpus in (*powers_of_two(node_gpus), *(node_gpus * each for each in nodes)):
            ways = max(each for each in sizes if gpus % each == 0)
            yield replace(self.base, tensor_parallel=ways, pipeline_parallel=gpus // ways)

    def fit(self, setup: Serving, gpu: Gpu) -> Fit:
        return serving_fit(self.architecture, setup, gpu)

    def unpinned(self) -> "ServingTask":
        return replace(self, is_pinned=False)

    def pins(self, setup: Serving) -> Mapping[str, str | int]:
        return {"tensor_parallel": setup.tensor_parallel, "pipeline_parallel": setup.pipeline_parallel}

    def changes(self, setup: Serving, fit: Fit) -> Iterator[TaskChange]:
        base, budget = self.base, fit.budget
        assert budget is not None

        def change(label: str, fields: Fields, **settings: Any) -> TaskChange:
            return TaskChange(label, fields, replace(self, base=replace(base, **settings)))

        if base.utilization:
            yield change("vLLM's own utilization", {"gpu_memory_utilization": None}, utilization=None)
        if base.dtype:
            yield change("the checkpoint's own type", {"dtype": None}, dtype=None)
        if not base.caches_fp8:
            yield change("an fp8 cache", {"kv_cache_dtype": "fp8"}, caches_fp8=True)
        if 0 < (requests := (budget.room - budget.error) // budget.request) < base.concurrency:
            yield change(f"{counted(requests, 'request')} at once", {"concurrency": requests}, concurrency=requests)
        length = budget.longest(self.architecture.longest, budget.error) // CONTEXT_STEP * CONTEXT_STEP
        if 0 < length < budget.length:
            yield change(f"a context of {length:,}", {"context": length}, context=length)
        if not (base.quantization or self.architecture.quantization):
            yield change("fp8 weights", {"quantization": "fp8"}, quantization=FP8)

    def speed(self, setup: Serving, gpu: Gpu) -> None:
        return None

    def command(self, model: str, revision: str | None, setup: Serving, fit: Fit) -> str:
        own = self.architecture.quantization
        options = {
            "--revision": revision,
            "--tensor-parallel-size": setup.tensor_parallel > 1 and setup.tensor_parallel,
            "--pipeline-parallel-size": setup.pipeline_parallel > 1 and setup.pipeline_parallel,
            "--max-model-len": fit.budget and fit.budget.length,
            "--gpu-memory-utilization": setup.utilization,
            "--dtype": setup.dtype,
            "--quantization": setup.quantization == FP8 and not own and "fp8",
            "--kv-cache-dtype": setup.caches_fp8 and "fp8",
        }
        given = (str(word) for flag, value in options.items() if value for word in (flag, value))
        return shlex.join(["vllm", "serve", model, *given])

    def notes(self, setup: Serving, gpu: Gpu, fit: Fit) -> Iterator[Finding]:
        release, own, (tokens, sequences) = setup.release, self.architecture.quantization, setup.batch_on(gpu)
        dtype, utilization = setup.dtype_on(self.architecture, gpu), setup.utilization or release.utilization
        batch = f"batches of up to {tokens:,} tokens and {sequences:,} sequences"
        message = f"Sized for vLLM {release.name}: {dtype}, a utilization of {utilization:g}, and {batch}."
        if release.is_extensible:
            message += " No start-up log of a release that sizes its cache after warm-up was compared."
        yield info("vllm_settings", message)
        if not release.was_read:
            message = f"Only vLLM {OLDEST} to {NEWEST} were read. The nearest of those stands in for {release.name}."
            yield warning("vllm_release_unread", message, "Leave more room than this says, or use one of those.")
        if setup.quantization and own and setup.quantization.name != own.name:
            yield info("quantization_assumed", f"The checkpoint's own {own.name} weights count, whatever is asked.")
        elif setup.quantization and not own and setup.quantization != FP8:
            message = f"vLLM cannot make {setup.quantization.name} weights itself, so such a checkpoint is assumed."
            yield warning("quantization_assumed", message, "Name that checkpoint, here and in the command.")
