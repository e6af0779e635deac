"""How long one step of a model server takes: the bytes that it reads, its arithmetic, and what its GPUs exchange."""

from dataclasses import dataclass
from functools import lru_cache
from math import hypot, log2

from planner.sizing.llm.architecture import Architecture, Attention, Layer, Quantization
from planner.sizing.llm.gpus import ADA, BLACKWELL, CLIENT_BLACKWELL, Gpu
from planner.sizing.llm.serving.kv_cache import state_bytes, token_bytes
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.serving.weights import shard_bytes
from planner.sizing.llm.wiring import GIGA, MICRO, TERA, Wiring

SPARSE_TOKENS = 2048  # that sparse attention picks: index_topk, in every model that has it
FLOAT32_SHARE = 1 / 8  # of the 16-bit speed, without tensor cores: the T4's 8.1 of 65 TFLOPS


@dataclass(frozen=True, slots=True)
class Overheads:
    """How far real kernels are from the data sheet. `python -m tests.llm.speeds` fits these to published runs."""

    bandwidth_share: float = 0.914  # of the memory's, in reading weights
    cache_share: float = 0.782  # the same, in reading the KV cache
    arithmetic_share: float = 0.72  # of the peak, in a large matrix product
    narrow_share: float = 0.813  # of that again, each time that the numbers' width is halved
    widening_share: float = 0.738  # of that again, for weights that the GPU must widen before it multiplies them
    experts_share: float = 0.505  # of that again, where the product is split among experts
    attention_share: float = 0.488  # of the peak, in attention
    routing_spread: float = 0.828  # a batch's tokens choose experts like this power of their number, chosen at random
    layer_us: float = 43.3  # a layer's small kernels
    experts_layer_us: float = 38.9  # more, to route and gather
    fused_share: float = 0.579  # of that, on the B200 and B300, whose kernel for experts routes too
    branch_us: float = 17.8  # more, for each of latent attention, a recurrence and a shared expert
    scaling_us: float = 11.2  # more, to quantize a layer's activations
    host_ms: float = 1.06  # between two steps, on releases that do not overlap them
    launch_us: float = 476  # the host's time for a layer, in a step too large for a CUDA graph
    request_us: float = 20.6  # to schedule and sample one request
    hidden_passes: float = 20.1  # times that a layer reads or writes a token's hidden state
    nvlink_us: float = 4.36  # one round of an all-reduce
    pcie_us: float = 22.8
    nvlink_share: float = 0.572  # of the link's bandwidth, in a large all-reduce
    pcie_share: float = 0.286
    front_ms: float = 22.4  # to take a request, tokenize it and send its first token
    prompts_ahead: float = 0.718  # that a request finds under way, on a server with many


OVERHEADS = Overheads()


@dataclass(frozen=True, slots=True)
class Work:
    """One GPU's part of a pass through every layer."""

    layers: int
    expert_layers: int
    branches: int  # layers with latent attention, a recurrence or a shared expert, once for each
    hidden_bytes: int  # of one token
    weights: float  # bytes outside the experts, with the head
    operations: float  # for one token, outside the experts and the head
    head_operations: float
    expert_weights: float
    expert_operations: float
    routed_share: float  # of the experts, that one token uses
    state_bytes: int  # of one request's recurrent layers
    attentions: tuple[tuple[Attention, int, int], ...]  # each kind, its layers, and the bytes that one caches a token


@lru_cache(512)
def work_of(
    architecture: Architecture, parallel: int, widths: tuple[int, int], quantization: Quantization | None
) -> Work:
    sizes, operations, routed, states = {False: 0.0, True: 0.0}, {False: 0.0, True: 0.0}, 0.0, 0
    for layer, count in architecture.kinds.items():
        routed = layer.experts.active / layer.experts.count if layer.experts else routed
        states += count * state_bytes(layer.recurrence, parallel, widths[0]) if layer.recurrence else 0
        for tensor in layer.tensors:
            is_routed = tensor.part == "experts"
            sizes[is_routed] += count * shard_bytes(tensor, layer, parallel, widths[0], quantization)
            shard = tensor.size / (1 if tensor.split == "whole" else parallel)
            operations[is_routed] += 2 * count * shard * (routed if is_routed else 1)
    head, kinds = architecture.vocabulary * architecture.hidden / parallel, architecture.kinds.items()
    return Work(
        layers=len(architecture.layers),
        expert_layers=sum(count for layer, count in kinds if layer.experts),
        branches=sum(count * _branches(layer) for layer, count in kinds),
        hidden_bytes=architecture.hidden * widths[0],
        weights=sizes[False] * architecture.stored_ratio + head * widths[0],
        operations=operations[False],
        head_operations=2 * head,
        expert_weights=sizes[True] * architecture.stored_ratio,
        expert_operations=operations[True],
        routed_share=routed,
        state_bytes=states,
        attentions=tuple(
            (each.attention, count, token_bytes(each.attention, parallel, widths[1]))
            for each, count in kinds
            if each.attention
        ),
    )


def _branches(layer: Layer) -> int:
    return sum(map(bool, (layer.attention and layer.attention.latent, layer.recurrence, layer.experts and layer.width)))


def _halvings(quantization: Quantization | None, gpu: Gpu) -> int:
    """How often the GPU's own arithmetic for these weights halves 16 bits. Without any, they are widened."""
    name = quantization.name if quantization else ""
    if name in ("nvfp4", "mxfp4") and gpu.capability >= BLACKWELL:
        return 2 if name == "nvfp4" else 1  # mxfp4 weights meet 8-bit activations
    return int(name == "fp8" and gpu.capability >= ADA)


class Steps:
    """The steps of one server whose requests have prompts of `prompt` tokens and hold `held` on average. In seconds."""

    def __init__(
        self,
        architecture: Architecture,
        serving: Serving,
        gpu: Gpu,
        wiring: Wiring,
        lengths: tuple[float, float],
        overheads: Overheads,
    ) -> None:
        quantization, widths = architecture.quantization or serving.quantization, serving.widths_on(architecture, gpu)
        self._work = work = work_of(architecture, serving.tensor_parallel, widths, quantization)
        self._overheads, self._is_eager = overheads, serving.is_eager
        bandwidth, peak = gpu.bandwidth * GIGA, max(1, gpu.teraflops) * TERA * (FLOAT32_SHARE if widths[0] > 2 else 1)
        halvings = _halvings(quantization, gpu)
        read, plain_rate = bandwidth * overheads.bandwidth_share, peak * overheads.arithmetic_share
        rate = plain_rate * (2 * overheads.narrow_share) ** halvings
        rate *= overheads.widening_share if quantization and not halvings else 1
        is_kept = quantization is not None and quantization.kept.get("attention", 0) >= 1
        self._dense = work.weights / read, work.operations / (plain_rate if is_kept else rate)
        self._experts = work.expert_weights / read, work.expert_operations / (rate * overheads.experts_share)
        self._head = work.head_operations / plain_rate
        attending = bandwidth * overheads.cache_share, peak * overheads.attention_share / 2
        self._prompt_token, request = _attention(work, serving.tensor_parallel, *lengths, *attending)
        self._request = request + 2 * work.state_bytes / attending[0] + overheads.request_us * MICRO
        waits, token = _exchanges(work, serving, gpu, wiring, overheads)
        routing = overheads.experts_layer_us * (
            overheads.fused_share if BLACKWELL <= gpu.capability < CLIENT_BLACKWELL else 1
        )
        small = work.layers * overheads.layer_us + work.expert_layers * routing + work.branches * overheads.branch_us
        small += work.layers * overheads.scaling_us * bool(halvings and not is_kept)
        self._fixed = waits + small * MICRO + (0 if serving.release.overlaps_steps else overheads.host_ms / 1000)
        self._token = token + work.layers * work.hidden_bytes * overheads.hidden_passes / bandwidth

    def seconds(self, requests: float, prompt_tokens: float = 0) -> float:
        """Of a step that gives each of `requests` a token, and reads `prompt_tokens` beside them."""
        work, overheads, tokens = self._work, self._overheads, requests + prompt_tokens
        # Reading and arithmetic overlap, but not wholly.
        total = hypot(self._dense[0], tokens * self._dense[1] + requests * self._head)
        if work.routed_share:
            total += hypot(self._experts[0] * self._touched(tokens), tokens * self._experts[1])
        total += self._fixed + tokens * self._token + requests * self._request + prompt_tokens * self._prompt_token
        launching = work.layers * overheads.launch_us * MICRO
        return max(total, launching) if prompt_tokens or self._is_eager else total

    def _touched(self, tokens: float) -> float:
        """The share of the experts that a batch reads."""
        routed = self._work.routed_share
        return float(1 - (1 - routed) ** max(1, tokens) ** self._overheads.routing_spread)


def _attention(work: Work, parallel: int, prompt: float, held: float, read: float, rate: float) -> tuple[float, float]:
    """For one token of a prompt, and for one request's next token. `rate` is in multiply-adds."""
    of_prompt = of_request = 0.0
    for attention, layers, size in work.attentions:
        reach = attention.window or (SPARSE_TOKENS if attention.index_size else max(prompt, held))
        heads, width = attention.heads / parallel, attention.key_size + attention.value_size
        seen = min(prompt, reach)
        of_prompt += layers * heads * width * seen * (1 - seen / prompt / 2) / rate
        # In decoding, each head of latent attention works on the whole latent.
        each = max(size / read, heads * (2 * attention.latent or width) / rate)
        of_request += layers * (min(held, reach) * each + held * attention.index_size / read)
    return of_prompt, of_request


def _exchanges(work: Work, serving: Serving, gpu: Gpu, wiring: Wiring, overheads: Overheads) -> tuple[float, float]:
    """For a step, and for each of its tokens: two all-reduces a layer, and a hop between a pipeline's stages."""
    ways, hops = serving.tensor_parallel, serving.pipeline_parallel - 1
    if gpu.has_nvlink:
        inside = overheads.nvlink_us * MICRO, gpu.link * GIGA * overheads.nvlink_share
    else:
        inside = overheads.pcie_us * MICRO, gpu.link * GIGA * overheads.pcie_share
    between = inside[0] + wiring.network[0], min(inside[1], wiring.network[1])
    reduce, hop = (between if count > wiring.per_node else inside for count in (ways, serving.gpus))
    waits = 2 * work.layers * log2(ways) * reduce[0] + hops * hop[0]
    return waits, work.hidden_bytes * (2 * work.layers * 2 * (ways - 1) / ways / reduce[1] + 2 * hops / hop[1])
