"""Serving a model with vLLM: the layouts to try, whether each fits, and what to change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import Gpu
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.confidence import REPEAT_ERROR, Calibration, Run, calibrated, error_of, unmeasured
from planner.sizing.llm.serving.fit import serving_fit, unsplittable
from planner.sizing.llm.serving.setup import BRING_CODE, Serving
from planner.sizing.llm.serving.speed import UNSCALED, Server
from planner.sizing.llm.serving.traffic import Load, Traffic, load_on
from planner.sizing.llm.serving.vllm_releases import NEWEST, OLDEST
from planner.sizing.llm.serving.weights import stages
from planner.sizing.llm.task import Fields, TaskChange, powers_of_two
from planner.sizing.llm.wiring import Wiring
from planner.sizing.wording import counted

MOST_NODES = 8
CONTEXT_STEP = 1024  # a shorter context is offered in whole ones
_server = lru_cache(1024)(Server)


@dataclass(frozen=True)
class ServingTask:
    architecture: Architecture
    base: Serving
    is_pinned: bool = False
    traffic: Traffic = field(default_factory=Traffic)
    calibration: Calibration | None = None
    carries_traffic = True

    @property
    def least_bytes(self) -> int:
        return stages(self.architecture, 1, 1, 2, self.architecture.quantization or self.base.quantization)[0].weights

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
        if 0 < (requests := budget.holds(budget.typical)) < base.concurrency:
            yield change(f"{counted(requests, 'request')} at once", {"concurrency": requests}, concurrency=requests)
        length = budget.longest(self.architecture.longest, budget.error) // CONTEXT_STEP * CONTEXT_STEP
        if (base.typical or 1) <= length < budget.length:
            yield change(f"a context of {length:,}", {"context": length}, context=length)
        if not (base.quantization or self.architecture.quantization):
            yield change("fp8 weights", {"quantization": "fp8"}, quantization=FP8)

    def host_bytes(self, setup: Serving, ranks: int) -> int:
        return 0

    def speed(self, setup: Serving, gpu: Gpu, wiring: Wiring) -> None:
        return None

    def load(self, setup: Serving, gpu: Gpu, fit: Fit, wiring: Wiring) -> Load | None:
        """Also of a layout whose cache is too small, so long as the weights fit."""
        if fit.budget is None or fit.budget.weights > gpu.memory or not gpu.teraflops:
            return None
        lengths, calibration = self.traffic.lengths, self.calibration
        scale = calibration.scale if calibration and calibration.gpu == gpu.name else UNSCALED
        server = _server(self.architecture, replace(setup, context=None), gpu, wiring, lengths, scale=scale)
        return load_on(server, self.traffic, _room(setup, gpu, fit, sum(lengths)))

    def calibrated_to(self, run: Run, setup: Serving, gpu: Gpu, fit: Fit, wiring: Wiring) -> "ServingTask":
        lengths = run.input_tokens, run.output_tokens
        server, room = Server(self.architecture, setup, gpu, wiring, lengths), _room(setup, gpu, fit, int(sum(lengths)))
        return replace(self, calibration=calibrated(run, server, setup, gpu, room))

    def confidence(self, setup: Serving, gpu: Gpu, wiring: Wiring, concurrency: float) -> tuple[float, list[str]]:
        """The error of its speed, and the ways in which it is unlike every measured run."""
        unlike = list(unmeasured(self.architecture, setup, gpu, wiring, self.traffic.input_tokens, concurrency))
        if self.calibration and self.calibration.gpu == gpu.name:
            if self.calibration.is_near(setup, self.traffic.lengths, concurrency):
                return REPEAT_ERROR, []
            unlike = [each for each in unlike if gpu.name not in each]
        return error_of(self.architecture, len(unlike)), unlike

    def spelt_out(self, setup: Serving, gpu: Gpu, fit: Fit) -> Serving:
        """With vLLM's defaults filled in. Where it measures its cache, its source advises giving no utilization."""
        tokens, sequences = setup.batch_on(gpu)
        return replace(
            setup,
            context=fit.budget.length if fit.budget else setup.context,
            batched_tokens=tokens,
            sequences=sequences,
            dtype=setup.dtype_on(self.architecture, gpu),
            utilization=setup.utilization or (None if setup.release.is_extensible else setup.release.utilization),
            quantization=None if self.architecture.quantization else setup.quantization,
        )

    def notes(self, setup: Serving, gpu: Gpu, fit: Fit) -> Iterator[Finding]:
        release, own, (tokens, sequences) = setup.release, self.architecture.quantization, setup.batch_on(gpu)
        dtype, utilization = setup.dtype_on(self.architecture, gpu), setup.utilization or release.utilization
        batch = f"batches of up to {tokens:,} tokens and {sequences:,} sequences"
        message = f"Sized for vLLM {release.name}: {dtype}, a utilization of {utilization:g}, and {batch}."
        if release.is_extensible:
            message += " No start-up log of a release that sizes its cache after warm-up was compared."
        if self.architecture.family in BRING_CODE:
            message += " The command has --trust-remote-code, since this model runs code from its own repository."
        yield info("vllm_settings", message)
        if not release.was_read:
            message = f"Only vLLM {OLDEST} to {NEWEST} were read. The nearest of those stands in for {release.name}."
            yield warning("vllm_release_unread", message, "Leave more room than this says, or use one of those.")
        if setup.quantization and own and setup.quantization.name != own.name:
            yield info("quantization_assumed", f"The checkpoint's own {own.name} weights count, whatever is asked.")
        elif setup.quantization and not own and setup.quantization != FP8:
            message = f"vLLM cannot make {setup.quantization.name} weights itself, so such a checkpoint is assumed."
            fix = "The command loads it from a claim. Better, name that checkpoint's Hub id here."
            yield warning("quantization_assumed", message, fix)


def _room(setup: Serving, gpu: Gpu, fit: Fit, length: int) -> int:
    """How many requests of this length it runs at once."""
    assert fit.budget is not None
    return max(1, min(setup.batch_on(gpu)[1], fit.budget.holds(length)))
