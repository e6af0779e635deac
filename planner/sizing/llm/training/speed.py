"""How long a training step takes: its arithmetic, the bytes that it moves, the host's launches, and communication."""

from dataclasses import dataclass
from functools import lru_cache

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.gpus import ADA, BLACKWELL, Gpu
from planner.sizing.llm.training.activations import LayerTape, adapted
from planner.sizing.llm.training.setup import Training
from planner.sizing.llm.training.state import State
from planner.sizing.llm.wiring import GIGA, MICRO, TERA, Wiring

# Judgements, since the published runs say little of them.
LINK_SHARE = 0.8  # of NVLink's or the network's bandwidth, in a large collective
PCIE_SHARE = 0.286  # the same of PCIe's: that of serving's all-reduce
BLACKWELL_SHARE = 0.9  # of Hopper's, so that a B200 trains about twice as fast as an H100
HOST_LINK_SHARE = 0.4  # of PCIe's, between a GPU and its host, whose links its neighbours share
HOST_UPDATES = 2 * GIGA  # numbers a second that one node's CPUs take through AdamW
HOST_LINK = 32  # GB a second each way, of a GPU that has NVLink
ERROR, UNMEASURED_ERROR = 0.20, 0.35  # see "Speed" in docs/training.md
MEASURED_GPUS = ("A100 40GB", "A100 80GB", "H100", "H200")
_SHARPNESS = 4  # of the smooth maximum, for times that overlap unevenly
_UPDATE_PASSES = 7  # AdamW reads a weight, its gradient and two moments, and writes three of them


@dataclass(frozen=True, slots=True)
class Efficiency:
    """How far real runs are from the data sheet. `python -m tests.llm.training_speeds` fits these."""

    ampere_share: float = 0.826  # of the peak, in large matrix products
    hopper_share: float = 0.557  # the same on every later GPU, which its power limit holds back
    half_width: float = 168  # the hidden size at which products reach half of those
    attention_share: float = 0.475  # of those again, in attention
    experts_share: float = 0.724  # of those again, where a product is split among experts
    tape_passes: float = 1.41  # times that a pass moves the bytes that a layer keeps
    adapter_passes: float = 2.36  # times that it moves an adapted projection's input and output
    logit_bytes: float = 27.9  # moved for each logit, in an unfused loss
    layer_us: float = 2700  # of the host's, to launch one pass of a layer
    adapter_us: float = 206  # more, for each adapted projection
    sharding_us: float = 733  # more, to gather it
    exposed_share: float = 0.2  # of communication, which no arithmetic hides
    shared_loss: float = 0.107  # of the arithmetic's speed, while collectives take a part of the GPU


EFFICIENCY = Efficiency()


@dataclass(frozen=True, slots=True)
class Work:
    """Of one GPU, in one batch."""

    products: float  # operations
    expert_products: float
    attention: float
    tape: float  # bytes, over all passes
    adapted: float
    unpacked: float
    logits: float  # numbers
    layer_passes: float
    adapter_passes: float
    sent: float  # bytes of each collective's whole buffer
    sent_at_step: float  # the same, once for all batches of a step
    fetched: float  # bytes between the GPU and its host
    updated: float  # bytes of the numbers that its optimizer updates
    trained: float  # numbers


@lru_cache(256)
def work_of(architecture: Architecture, training: Training) -> Work:
    state, tokens, length = State(architecture, training), training.tokens, training.sequence
    again = training.checkpointing + (training.objective == "dpo")  # forward passes, beyond the first
    passes, multiplied = 2 + again, 2 + again + training.trains_all
    dense = routed = attention = tape = adapted_bytes = projections = unpacked = launched = 0.0
    for layer, count in architecture.kinds.items():
        own = sum(each.size for each in layer.tensors if each.part != "experts")
        dense, routed = dense + count * own, routed + count * (layer.active_parameters - own)
        layer_tape = LayerTape(architecture, layer, training)
        if heads := layer.attention:
            seen = min(length, heads.window or length)
            sees_all = training.is_masked(heads.window) or layer_tape.is_eager
            scores = 2 * training.row if sees_all else seen * (2 - seen / length)
            attention += count * heads.heads * (heads.key_size + heads.value_size) * scores
        tape += count * layer_tape.kept
        launched += count * (layer.norms + 2 * bool(heads and heads.normed) + 6 + 6 * bool(layer.experts)) / 8
        tensors = adapted(architecture, layer, training)
        adapted_bytes += count * sum(2 * sum(each.shape[-2:]) for each in tensors)
        projections += count * len(tensors)
        unpacked += count * 2 * own * (training.method == "qlora")
    head = architecture.vocabulary * architecture.hidden * (multiplied - training.checkpointing + training.fused_loss)
    trained = state.total("trained")
    gradients = 2 * trained if training.casts_layers else state.gradients
    gathers = (1 if training.keeps_gathered else 2) + (training.objective == "dpo")
    is_reduced_once = training.holds_whole_gradients or not (training.is_sharded or training.zero_stage == 2)
    sent = gathers * state.total("gathered") + gradients * (not is_reduced_once)
    return Work(
        products=2 * tokens * (dense * multiplied + head + 3 * trained * (not training.trains_all)),
        expert_products=2 * tokens * routed * multiplied,
        attention=tokens * attention * (3.5 + again),  # its backward pass works the scores out again
        tape=tape * (passes + 1),
        adapted=tokens * adapted_bytes * (passes + 1) * (1 + training.has_dropout / 2),
        unpacked=(2 * unpacked + 3 * state.total("cast")) * passes,
        logits=tokens * architecture.vocabulary,
        layer_passes=launched * passes,
        adapter_passes=projections * passes,
        sent=sent,
        sent_at_step=gradients * (is_reduced_once + (not training.is_sharded)),  # the unsharded gather them again
        fetched=state.gradients * bool(training.offload) + gathers * state.weights * (training.offload == "all"),
        updated=2 * state.gradients if training.zero_stage else state.gradients,
        trained=trained,
    )


def step_seconds(
    architecture: Architecture, training: Training, gpu: Gpu, wiring: Wiring | None, efficiency: Efficiency = EFFICIENCY
) -> float:
    """Of one step of the optimizer, with all its batches. Without `wiring`, nothing is sent."""
    work, peak, bandwidth = work_of(architecture, training), gpu.teraflops * TERA, gpu.bandwidth * GIGA
    products = peak * (efficiency.ampere_share if gpu.capability < ADA else efficiency.hopper_share)
    products *= BLACKWELL_SHARE if gpu.capability >= BLACKWELL else 1
    products *= architecture.hidden / (architecture.hidden + efficiency.half_width)
    moved = work.tape * efficiency.tape_passes + work.adapted * efficiency.adapter_passes + work.unpacked
    moved += work.logits * efficiency.logit_bytes * (1 - training.fused_loss / 2)
    busy = (work.products + work.expert_products / efficiency.experts_share) / products
    busy += work.attention / efficiency.attention_share / products + moved / bandwidth
    busy *= 1 + efficiency.shared_loss * bool(wiring and work.sent and training.gpus > 1)
    launches = work.layer_passes * (efficiency.layer_us + efficiency.sharding_us * training.is_sharded)
    batch = _overlapped(busy, (launches + work.adapter_passes * efficiency.adapter_us) * MICRO)

    a_byte = _seconds_a_byte(training.gpus, gpu, wiring) if wiring else 0
    host_link = (HOST_LINK if gpu.has_nvlink else gpu.link) * GIGA * HOST_LINK_SHARE

    def with_sending(sent: float) -> float:
        exposed = sent * a_byte * efficiency.exposed_share
        return _overlapped(batch, sent * a_byte - exposed) + exposed + work.fetched / host_link

    update = work.updated * _UPDATE_PASSES / bandwidth
    if training.offload:
        update = work.trained * min(1, (wiring.per_node if wiring else 1) / training.gpus) / HOST_UPDATES
    return (training.accumulation - 1) * with_sending(work.sent) + with_sending(work.sent + work.sent_at_step) + update


def _overlapped(one: float, other: float) -> float:
    return float((one**_SHARPNESS + other**_SHARPNESS) ** (1 / _SHARPNESS))


def _seconds_a_byte(gpus: int, gpu: Gpu, wiring: Wiring) -> float:
    """Of a buffer that is gathered or scattered in a ring, which is as slow as its slowest link."""
    rate = gpu.link * GIGA * (LINK_SHARE if gpu.has_nvlink else PCIE_SHARE)
    if gpus > wiring.per_node:
        rate = min(rate, wiring.network[1] * LINK_SHARE)
    return (gpus - 1) / gpus / rate


def unlike_the_runs(training: Training, gpu: Gpu) -> list[str]:
    """What none of the runs had that the speed was fitted to."""
    found = {
        f"the {gpu.name}": gpu.name not in MEASURED_GPUS,
        "several GPUs without NVLink": training.gpus > 1 and not gpu.has_nvlink,
        "DeepSpeed": training.zero_stage,
        "offloading": training.offload or training.offloads_activations,
        "DPO": training.objective == "dpo",
        "images": training.has_images,
    }
    return [name for name, applies in found.items() if applies]


def speed_error(training: Training, gpu: Gpu) -> float:
    return UNMEASURED_ERROR if unlike_the_runs(training, gpu) else ERROR
