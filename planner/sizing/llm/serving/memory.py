"""How vLLM spends one GPU's memory. What a dummy batch and the weights leave of its budget becomes the KV cache."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import HOPPER, Gpu
from planner.sizing.llm.memory import Memory
from planner.sizing.llm.serving.kv_cache import Cache
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.weights import Stage, stages
from planner.sizing.quantities import GIB, MIB

# From the start-up logs in tests/data/vllm_runs.csv.
CONTEXT_AT_START = 520 * MIB  # taken before vLLM measures, so outside its budget
LIBRARIES = 128 * MIB  # twice this from Hopper on
BUFFERS_A_SEQUENCE = MIB // 8
NCCL_OVER_NVLINK = 1900 * MIB
NCCL_OTHERWISE = 256 * MIB
GRAPHS_A_LAYER = 24 * MIB
GRAPHS_OF_EXPERTS = 256 * MIB
ENCODER_CACHE, ENCODER_PROFILE = 256 * MIB, 1024 * MIB  # for images of the largest size
# From vLLM's source.
LEAST_MARGIN, MARGIN_SHARE = GIB, 0.75
EXPERTS_CHUNK = 32768  # tokens; VLLM_FUSED_MOE_CHUNK_SIZE
DOUBT_OF_GATHERED = 0.5  # of the activations, since the buffers of each all-to-all backend differ; a judgement
# How far the cache may be off. See "Models" in docs/accuracy.md.
ERROR_BYTES, ERROR_OF_WEIGHTS, ERROR_OF_ACTIVATIONS = 512 * MIB, 0.005, 0.1


@dataclass(frozen=True)
class GpuBudget:
    """Of the GPU that holds the fewest requests, in bytes."""

    length: int
    concurrency: int
    utilization: float
    total: int
    weights: int
    activations: int
    outside: int  # of PyTorch: libraries and NCCL
    nccl: int
    graphs: int
    room: int  # for the cache; below 0 where the rest does not fit
    cache: Cache
    counts_by_request: bool
    typical: int  # tokens of each of the `concurrency` requests
    doubt: int = 0  # more error, from what no start-up log shows

    @cached_property
    def request(self) -> int:
        return max(1, self.cache.request_bytes(self.length))

    @property
    def requests(self) -> float:
        """Of the whole context, at once."""
        return max(0, self.room) / self.request

    @property
    def spare(self) -> int:
        """Beyond one whole context, which vLLM needs to start, and beyond the requests at their typical length."""
        return self.room - max(self.request, self.concurrency * self.cache.request_bytes(self.typical))

    def holds(self, length: int) -> int:
        """Requests of this length at once, whatever our error."""
        return max(0, self.room - self.error) // max(1, self.cache.request_bytes(length))

    @property
    def error(self) -> int:
        return int(ERROR_BYTES + ERROR_OF_WEIGHTS * self.weights + ERROR_OF_ACTIVATIONS * self.activations) + self.doubt

    @property
    def tokens(self) -> int:
        """As that release's log counts them."""
        if self.counts_by_request or not self.cache.token_bytes:
            return int(self.requests * self.length)
        return max(0, self.room) // (self.cache.token_bytes * self.cache.block) * self.cache.block

    def longest(self, most: int, margin: int = 0) -> int:
        """The longest context at which `concurrency` requests fit."""
        whole = self.concurrency if self.typical == self.length else 1
        return bisect_right(range(1, most + 1), (self.room - margin) // whole, key=self.cache.request_bytes)

    @property
    def memory(self) -> Memory:
        held_back = self.total - self.room - self.weights - self.activations - self.outside - self.graphs
        tensors = {"weights": self.weights, "activations": self.activations, "kv_cache": self.room - self.spare}
        context = self.outside - self.nccl + min(CONTEXT_AT_START, held_back)
        beside = {"cuda_graphs": self.graphs, "cuda_context": context, "nccl": self.nccl}
        return Memory.of(tensors, {**beside, "held_back": held_back - CONTEXT_AT_START})


def serving_budget(architecture: Architecture, serving: Serving, gpu: Gpu) -> GpuBudget:
    dtype_bytes = serving.widths_on(architecture, gpu)[0]
    quantization = architecture.quantization or serving.quantization
    count = min(serving.pipeline_parallel, len(architecture.layers))  # vLLM refuses a longer pipeline
    parts = stages(architecture, serving.tensor_parallel, count, dtype_bytes, quantization, serving.data_parallel)
    budgets = [_budget(architecture, serving, gpu, stage, dtype_bytes) for stage in parts]
    return min(budgets, key=lambda each: each.room / each.request)


def _budget(architecture: Architecture, serving: Serving, gpu: Gpu, stage: Stage, dtype_bytes: int) -> GpuBudget:
    release, (tokens, sequences) = serving.release, serving.batch_on(gpu)
    utilization = serving.utilization or release.utilization
    activations = _activations(architecture, serving, stage, dtype_bytes, tokens, sequences)
    has_buffers = gpu.has_nvlink and release.has_nvlink_buffers and serving.tensor_parallel > 1
    nccl = NCCL_OVER_NVLINK if has_buffers else NCCL_OTHERWISE if serving.gpus > 1 else 0
    graphs = 0
    if not serving.is_eager:
        graphs = GRAPHS_A_LAYER * sum(stage.layers.values()) + GRAPHS_OF_EXPERTS * architecture.has_experts
    outside = nccl + LIBRARIES * (2 if gpu.capability >= HOPPER else 1)
    used = stage.weights + outside + (graphs if release.counts_graphs else 0)
    left = int(gpu.memory * utilization) - used
    if release.is_extensible:
        margin = max(LEAST_MARGIN, int(MARGIN_SHARE * activations))
        left = min(left, gpu.memory - CONTEXT_AT_START - used - margin)
    if serving.cache_bytes:
        left = min(serving.cache_bytes + activations, gpu.memory - CONTEXT_AT_START - used)
    in_flight = tokens * (serving.pipeline_parallel + release.batches_in_flight - 1)
    cache_bytes, length = serving.widths_on(architecture, gpu)[1], serving.context or architecture.usual_length
    shares_experts = serving.data_parallel > 1 and architecture.has_experts
    return GpuBudget(
        length=length,
        concurrency=serving.concurrency,
        utilization=utilization,
        total=gpu.memory,
        weights=stage.weights,
        activations=activations,
        outside=outside,
        nccl=nccl,
        graphs=graphs,
        room=left - activations,
        cache=_cache_of(stage, serving.tensor_parallel, dtype_bytes, cache_bytes, release.block, in_flight),
        counts_by_request=release.counts_by_request,
        typical=min(length, serving.typical or length),
        doubt=int(DOUBT_OF_GATHERED * activations) if shares_experts else 0,
    )


@lru_cache(1024)
def _cache_of(stage: Stage, parallel: int, dtype_bytes: int, cache_bytes: int, block: int, in_flight: int) -> Cache:
    return Cache.of(stage.layers, parallel, dtype_bytes, cache_bytes, block, in_flight)


def _activations(
    architecture: Architecture, serving: Serving, stage: Stage, dtype_bytes: int, tokens: int, sequences: int
) -> int:
    """The dummy batch peaks in its widest MLP or in the sampler. The experts' workspace is alive in both."""
    hidden, parallel = architecture.hidden, serving.tensor_parallel
    widest = max((layer.width for layer in stage.layers), default=0)
    forward = tokens * (3 * widest // parallel + 4 * hidden) * dtype_bytes
    sampler = tokens * hidden * dtype_bytes + sequences * architecture.vocabulary * serving.release.sampler_bytes
    quantization = architecture.quantization
    workspace = 0
    if not (quantization and quantization.name == "mxfp4"):
        for experts in {layer.experts for layer in stage.layers if layer.experts}:
            width = experts.width // parallel
            gathered = max(tokens, min(tokens * serving.data_parallel, EXPERTS_CHUNK))  # from every rank
            workspace = gathered * experts.active * (max(2 * width, hidden) + max(width, hidden)) * dtype_bytes
    images, cached = (ENCODER_PROFILE, ENCODER_CACHE) if architecture.encoder else (0, 0)
    return BUFFERS_A_SEQUENCE * sequences + workspace + cached + max(forward, sampler * stage.is_last, images)
