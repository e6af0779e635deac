"""Whether vLLM starts: what it refuses outright, and whether one request's cache fits."""

from collections.abc import Iterator
from dataclasses import replace

from planner.sizing.findings import Finding, error, warning
from planner.sizing.llm.architecture import Architecture, Part
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import ADA, AMPERE, CLIENT_BLACKWELL, HOPPER, Gpu, gibibytes
from planner.sizing.llm.quantization import FP8, LEAST_CAPABILITY, USUAL_CAPABILITY
from planner.sizing.llm.serving.accepted import accepted
from planner.sizing.llm.serving.memory import CONTEXT_AT_START, GpuBudget, serving_budget
from planner.sizing.llm.serving.setup import REFUSE_FLOAT16, Serving
from planner.sizing.llm.serving.weights import VOCABULARY_PADDING, padded
from planner.sizing.wording import counted, listed

_LARGEST_PARALLEL = 16  # that a message offers
_MXFP4_UTILIZATION = 0.92  # gpt-oss-20b ran out of memory after its cache was sized at 0.95, and started at 0.90
_FINEST_BLOCK = 32


def serving_fit(architecture: Architecture, serving: Serving, gpu: Gpu) -> Fit:
    budget = serving_budget(architecture, serving, gpu)
    problems = [*length_refusals(architecture, budget.length), *split_refusals(architecture, serving)]
    problems += _refusals(architecture, serving, gpu, budget)
    if budget.length <= architecture.longest or budget.weights > gpu.memory:  # no memory would hold a longer context
        problems += _shortage(budget, gpu)
    if not any(each.code == "weights_too_large" for each in problems):
        problems += _beyond_the_gpu(architecture, serving, gpu, budget)
    return Fit(budget.memory, tuple(problems or _doubts(architecture, serving, gpu, budget)), budget)


def unsplittable(architecture: Architecture, serving: Serving, ways: int) -> str:
    """What tensor parallelism of this size does not divide; empty if vLLM takes it."""
    for attention in architecture.attentions:
        if attention.heads % ways:
            return f"its {attention.heads} attention heads"
        if not attention.latent and max(attention.kv_heads, ways) % min(attention.kv_heads, ways):
            return f"its {attention.kv_heads} KV heads"
    if padded(architecture.vocabulary, VOCABULARY_PADDING) % ways:
        return "its vocabulary"
    quantization = architecture.quantization or serving.quantization
    for layer in architecture.kinds:
        sliced = layer.experts.width // serving.data_parallel if layer.experts and not serving.deals_experts else 0
        widths: dict[Part, int] = {"shared" if layer.experts else "mlp": layer.width, "experts": sliced}
        for part, width in widths.items():
            block = quantization.block if quantization and quantization.kept.get(part, 0) < 1 else 0
            block = min(block, _FINEST_BLOCK) if part == "experts" and serving.release.refines_blocks else block
            if ways > 1 and width % (ways * (block or 1)):
                return f"its MLP of {width}" + (f" into whole quantized blocks of {block}" if block else "")
    return ""


def split_refusals(architecture: Architecture, serving: Serving) -> Iterator[Finding]:
    if what := unsplittable(architecture, serving, serving.tensor_parallel):
        sizes = [ways for ways in range(1, _LARGEST_PARALLEL + 1) if not unsplittable(architecture, serving, ways)]
        message = f"A tensor-parallel size of {serving.tensor_parallel} does not divide {what}."
        yield error("parallel_size_refused", message, f"Use {listed(sizes, 'or')}.")
    if serving.pipeline_parallel > len(architecture.layers):
        message = f"A pipeline of {serving.pipeline_parallel} is longer than its {len(architecture.layers)} layers."
        yield error("parallel_size_refused", message, "Use a shorter one.")


def length_refusals(architecture: Architecture, length: int) -> Iterator[Finding]:
    if length > architecture.longest:
        message = f"A context of {length:,} is longer than the model's {architecture.longest:,} tokens."
        yield error("context_too_long", message, "Shorten it, or give a config whose rope scaling allows it.")


def _refusals(architecture: Architecture, serving: Serving, gpu: Gpu, budget: GpuBudget) -> Iterator[Finding]:
    dtype, quantization = serving.dtype_on(architecture, gpu), architecture.quantization or serving.quantization
    release, is_fp8 = serving.release, quantization is not None and quantization.name == "fp8"
    lacks = {
        "vLLM": gpu.capability < USUAL_CAPABILITY,
        "bfloat16": dtype == "bfloat16" and gpu.capability < AMPERE,
        f"{quantization and quantization.name} weights": bool(
            quantization and gpu.capability < LEAST_CAPABILITY.get(quantization.name, USUAL_CAPABILITY)
        ),
        f"fp8 weights in vLLM {release.name}": is_fp8 and gpu.capability < release.least_for_fp8,
        f"fp8 experts in vLLM {release.name}": (
            is_fp8 and architecture.has_experts and gpu.capability < ADA and not release.widens_fp8_experts
        ),
        "an fp8 cache": serving.caches_fp8 and gpu.capability < AMPERE,
        "sparse attention": any(each.index_size for each in architecture.attentions) and gpu.capability < HOPPER,
    }
    if what := next((name for name, is_lacking in lacks.items() if is_lacking), None):
        yield error("gpu_too_old", f"The {gpu.name} is too old for {what}.", "Choose a newer GPU.")
    if dtype == "float16" and architecture.family in REFUSE_FLOAT16:
        yield error("dtype_refused", f"vLLM refuses float16 for {architecture.family} models.", "Use bfloat16.")
    if (known := accepted().get(f"model={architecture.family}")) and not known.is_in(release.name):
        message = f"vLLM {release.name} cannot run {architecture.family} models, which came in {known.since}."
        yield error("model_too_new", message, f"Use vLLM {known.since} or later.")
    if not serving.release.is_extensible and budget.utilization * gpu.memory > gpu.memory - CONTEXT_AT_START // 2:
        message = f"A utilization of {budget.utilization:g} is more than is free once CUDA has started."
        yield error("utilization_refused", message, "Use 0.95 or less.")


def weights_beyond(weights: int, gpu: Gpu) -> Finding:
    message = f"The weights alone take {gibibytes(weights)} GiB of each {gpu.name}, which has {gibibytes(gpu.memory)}."
    return error("weights_too_large", message, "Use more or larger GPUs, or a quantized checkpoint.")


def _beyond_the_gpu(architecture: Architecture, serving: Serving, gpu: Gpu, budget: GpuBudget) -> Iterator[Finding]:
    """What vLLM puts on a GPU without asking whether there is room."""
    if serving.quantization == FP8 and not (architecture.quantization or serving.release.quantizes_by_layer):
        loaded = serving_budget(architecture, replace(serving, quantization=None), gpu).weights
        if loaded > gpu.memory:
            loads = f"vLLM {serving.release.name} loads all {gibibytes(loaded)} GiB of 16-bit weights"
            message = f"{loads} on each {gpu.name} before it quantizes them."
            yield error("weights_too_large", message, "Name an fp8 checkpoint, or use a newer vLLM.")
    if serving.cache_bytes and serving.cache_bytes > budget.room:
        asked = f"It asks for a KV cache of {gibibytes(serving.cache_bytes)} GiB"
        message = f"{asked}, and {gibibytes(max(0, budget.room))} of each {gpu.name} is left."
        is_sure = serving.cache_bytes > budget.room + budget.error + budget.activations
        found = (error, "kv_cache_too_large") if is_sure else (warning, "gpu_memory_tight")
        yield found[0](found[1], message, "Lower --kv-cache-memory-bytes, or leave it out.")


def _shortage(budget: GpuBudget, gpu: Gpu) -> Iterator[Finding]:
    if budget.weights > gpu.memory:
        yield weights_beyond(budget.weights, gpu)
    elif budget.spare < budget.error:
        is_one = budget.room - budget.spare == budget.request
        count, length = (1, budget.length) if is_one else (budget.concurrency, budget.typical)
        requests = f"{counted(count, 'request')} of {length:,} tokens"
        needs = f"{requests} {'needs' if is_one else 'need'} {gibibytes(budget.room - budget.spare)}"
        message = f"{gibibytes(max(0, budget.room))} GiB of each {gpu.name} is left for the KV cache, and {needs}."
        fix = "Use a shorter context, an fp8 cache or more GPUs."
        if budget.spare < -budget.error:
            yield error("kv_cache_too_small", message, fix)
        else:
            yield warning("gpu_memory_tight", f"{message} That is within the error of this estimate.", fix)


def _doubts(architecture: Architecture, serving: Serving, gpu: Gpu, budget: GpuBudget) -> Iterator[Finding]:
    is_mxfp4 = architecture.quantization is not None and architecture.quantization.name == "mxfp4"
    outside = gpu.memory * (1 - budget.utilization) - CONTEXT_AT_START
    uncounted = 0 if serving.release.counts_graphs else budget.graphs
    is_full = outside < uncounted or (is_mxfp4 and budget.utilization > _MXFP4_UTILIZATION)
    if is_full and not serving.release.is_extensible:
        message = f"At a utilization of {budget.utilization:g}, warm-up may run out of memory after the cache is sized."
        yield warning("gpu_memory_tight", message, "Use 0.9.")
    kernels = {
        "an fp8 cache": serving.caches_fp8 and gpu.capability < ADA,
        "latent attention": any(each.latent for each in architecture.attentions) and gpu.capability < AMPERE,
        "sparse attention": any(each.index_size for each in architecture.attentions)
        and gpu.capability >= CLIENT_BLACKWELL,
    }
    for what in (name for name, is_open in kernels.items() if is_open):
        message = f"Whether the {gpu.name} runs {what} depends on the attention kernel that vLLM picks."
        yield warning("gpu_kernel_unknown", message, "Choose another GPU, or try it first.")
