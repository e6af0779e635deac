"""One GPU's memory in a training step: the tensors that are alive at each of its phases, and what comes on top."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from planner.sizing.llm.architecture import Architecture, Layer, NotUnderstood
from planner.sizing.llm.memory import Memory
from planner.sizing.llm.quantization import NF4
from planner.sizing.llm.training.activations import LayerTape, adapted, adapters, norm_kept
from planner.sizing.llm.training.setup import Training
from planner.sizing.quantities import MIB

CUDA_CONTEXT = 900 * MIB  # with its libraries; 767 to 873 in the measured runs
NCCL_BUFFERS = 2048 * MIB  # not in those runs; vLLM's logs show about this much once it uses several GPUs
CUBLAS_WORKSPACES = 65 * MIB  # one for the forward thread and one for autograd's, on Hopper
# The allocator cannot move a live tensor, so a large one may find no gap. See "Slack" in docs/models.md.
SLACK_SHARE = 0.08
MOST_SLACK_SHARE = 0.30
UNMEASURED_SHARE = 0.10  # more, for settings that no run has measured


@dataclass(frozen=True, slots=True)
class Phase:
    """Bytes that are alive beside the weights and the optimizer's state."""

    name: str
    gradients: float
    activations: float = 0
    logits: float = 0
    copies: float = 0  # weights that are gathered, cast or dequantized

    @property
    def total(self) -> float:
        return self.gradients + self.activations + self.logits + self.copies


@dataclass(frozen=True, slots=True)
class LayerBytes:
    """A layer, or the model's ends, in bytes on one GPU."""

    stored: float
    gradients: float = 0
    gathered: float = 0  # FSDP's whole 16-bit copy
    whole_gradients: float = 0  # FSDP's, until they are reduced
    reduced: float = 0  # the buffer from which they are
    cast: float = 0  # autocast's 16-bit copies
    unpacked: float = 0  # its largest matrix, dequantized
    kept: float = 0
    working: float = 0


def training_memory(architecture: Architecture, training: Training) -> Memory:
    if architecture.has_recurrence:
        raise NotUnderstood("what its linear attention keeps in training depends on which kernels are installed")
    if any(each.index_size for each in architecture.attentions):
        raise NotUnderstood("what its sparse attention keeps in training is not modelled")
    step = _Step(architecture, training)
    peak = max(step.phases(), key=lambda phase: phase.total)
    tensors = {
        "weights": step.weights,
        "gradients": peak.gradients + (step.gradients if training.strategy == "ddp" else 0),  # DDP's buckets
        "optimizer": 2 * step.gradients,
        "activations": peak.activations + CUBLAS_WORKSPACES,
        "logits": peak.logits,
        "gathered_layers" if training.is_sharded else "cast_weights": peak.copies,
    }
    total = sum(tensors.values())
    slack = min(MOST_SLACK_SHARE * total, SLACK_SHARE * total + step.large_blocks)
    slack += UNMEASURED_SHARE * total if unmeasured(architecture, training) else 0
    beside = {"allocator_slack": slack, "cuda_context": CUDA_CONTEXT, "nccl": NCCL_BUFFERS if training.gpus > 1 else 0}
    return Memory.of(tensors, beside, peak.name)


def unmeasured(architecture: Architecture, training: Training) -> list[str]:
    """What this run has that none of the measured ones had."""
    habits, layers = architecture.habits, architecture.kinds
    on_experts = any(each.part == "experts" for layer in layers for each in adapted(architecture, layer, training))
    found = {
        "QLoRA": training.method == "qlora",
        "LoRA on a float32 base": training.method == "lora" and training.precision == "mixed",
        "LoRA on experts": on_experts,
        "latent attention": any(each.latent for each in architecture.attentions),
        "attention without SDPA": habits.eager_attention,
        "shared experts": any(layer.experts and layer.width for layer in layers),
    }
    return [name for name, applies in found.items() if applies]


class _Step:
    def __init__(self, architecture: Architecture, training: Training) -> None:
        self.architecture, self.training = architecture, training
        self.shards = training.gpus if training.is_sharded else 1
        by_kind = {layer: self._layer(layer) for layer in architecture.kinds}
        self.layers = [by_kind[layer] for layer in architecture.layers]
        shapes = [*(each.shape for each in architecture.ends), (architecture.encoder,)]
        self.ends = self._block([(shape, training.weight_bytes, training.trains_all) for shape in shapes])
        self.weights = self.ends.stored + sum(each.stored for each in self.layers)
        self.gradients = self.ends.gradients + sum(each.gradients for each in self.layers)
        self.table = architecture.vocabulary * architecture.hidden
        self.logits = training.tokens * architecture.vocabulary

    @property
    def large_blocks(self) -> float:
        """The tensors that are too large for a gap: the logits in their two types, or an embedding's gradient."""
        table = self.table * self.training.weight_bytes if self.training.trains_all else 0
        gathered = max(each.reduced + each.gathered for each in (self.ends, *self.layers))
        return max(6 * self.logits, table) + gathered

    def _layer(self, layer: Layer) -> LayerBytes:
        training, tape = self.training, LayerTape(self.architecture, layer, self.training)
        # bitsandbytes replaces Linear modules, and transformers holds all of a layer's experts in one tensor.
        packed = [
            each for each in layer.tensors if training.method == "qlora" and each.part not in ("other", "experts")
        ]
        tensors = [
            (each.shape, NF4.bytes_each if each in packed else training.weight_bytes, training.trains_all)
            for each in layer.tensors
        ]
        extra = adapters(adapted(self.architecture, layer, training), training.lora_rank)
        return self._block(
            [*tensors, *((shape, 4, True) for shape in extra)],
            kept=tape.kept,
            working=tape.working,
            unpacked=2 * max((each.size for each in packed), default=0),
        )

    def _block(self, tensors: Iterable[tuple[Sequence[int], float, bool]], **more: float) -> LayerBytes:
        """Each tensor is its shape, the bytes of one number, and whether it is trained."""
        stored = gradients = gathered = whole = cast = 0.0
        for shape, size, is_trained in tensors:
            share = -(-shape[0] // self.shards) * prod(shape[1:])  # FSDP pads the first dimension
            stored += share * size
            gradients += share * size if is_trained else 0
            gathered += share * self.shards * min(2, size)
            whole += 2 * share * self.shards if is_trained else 0
            cast += 2 * prod(shape) if size == 4 and len(shape) > 1 else 0
        if not self.training.is_sharded:
            return LayerBytes(stored, gradients, cast=cast, **more)
        reduced = whole * (2 if self.training.precision == "mixed" else 1)
        return LayerBytes(stored, gradients, gathered, whole, reduced, **more)

    def phases(self) -> Iterator[Phase]:
        training, ends, hidden = self.training, self.ends, self.architecture.hidden
        held = self.gradients if training.accumulation > 1 else 0  # from the passes before this one
        stream = training.tokens * hidden * training.stream_bytes
        kept = [stream if training.checkpointing else each.kept for each in self.layers]
        casts = sum(each.cast for each in self.layers)
        kept_casts = 0 if training.checkpointing else casts
        head_cast = 2 * self.table if training.stream_bytes == 4 else 0
        last_norm = norm_kept(self.architecture, training, hidden, training.stream_bytes)
        forward = sum(kept) + training.tokens * (last_norm + (2 * hidden if training.trains_all else 0))
        capped = 2 if self.architecture.habits.capped_logits else 0
        first, last = self.layers[0], self.layers[-1]

        # FSDP keeps the buffer of one gather until the next is done, and the ends gathered all through the pass.
        yield Phase("the first layer's gather", held, stream, copies=2 * ends.gathered + 2 * first.gathered)
        yield Phase("the last layer", held, forward + last.working, copies=ends.gathered + 3 * last.gathered + casts)
        # The logits in 16 bits, in float32, and their log-softmax. Then that, its gradient and the logits' gradient.
        yield Phase("the loss", held, forward, (10 + capped) * self.logits, ends.gathered + casts + head_cast)
        beside = ends.gathered + last.gathered + kept_casts
        yield Phase("the loss's gradient", held, forward, (12 + capped) * self.logits, beside + head_cast)
        head = self.table * training.stream_bytes if training.trains_all else 0
        yield Phase("the head's gradient", held + head, forward, 2 * self.logits, beside + head_cast)
        yield from self._backward(held, head, kept)
        yield from self._embedding(held, head)
        yield Phase("the optimizer's step", self.gradients)

    def _backward(self, held: float, head: float, kept: list[float]) -> Iterator[Phase]:
        """From the last layer to the first, each frees its activations and leaves its gradients."""
        training, ends = self.training, self.ends
        is_added_in = held and not training.is_sharded and not self.architecture.tied
        gradients = held + (0 if is_added_in else head)
        activations, casts = sum(kept), 0 if training.checkpointing else sum(each.cast for each in self.layers)
        reducing = 0.0
        for index in reversed(range(len(self.layers))):
            layer, coming = self.layers[index], self.layers[index - 1].gathered if index else 0
            name = f"the backward pass of layer {index + 1}"
            again = (layer.kept, layer.cast) if training.checkpointing else (0, 0)
            own = layer.whole_gradients or layer.gradients
            copies = ends.gathered + layer.gathered + coming + casts + again[1] + layer.unpacked
            begun = own / 3  # its last projection's, which come first
            yield Phase(name, gradients + reducing + begun, activations + again[0] + layer.working, copies=copies)
            activations, casts = activations - kept[index], casts - (0 if training.checkpointing else layer.cast)
            done = own if training.is_sharded or not held else 0
            passed = 2 * kept[index] if training.checkpointing else 0  # its input, and that input's gradient
            yield Phase(name, gradients + reducing + done, activations + passed, copies=copies - again[1])
            gradients += 0 if held else layer.gradients
            reducing = layer.reduced

    def _embedding(self, held: float, head: float) -> Iterator[Phase]:
        """A tied embedding gets the head's gradient and its own. Autograd adds them in place only after a cast."""
        ends, name = self.ends, "the embedding's gradient"
        tied = (1 if self.training.stream_bytes == 4 else 2) if self.architecture.tied else 0
        if not self.training.is_sharded:
            yield Phase(name, self.gradients + head * (tied + bool(held)))
            return
        layers = held or self.gradients - ends.gradients
        whole = ends.whole_gradients + tied * head
        yield Phase(name, layers + whole + self.layers[0].reduced, copies=ends.gathered)
        yield Phase(name, layers + ends.whole_gradients + ends.reduced)
