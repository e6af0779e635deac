"""A training step, phase by phase: the tensors that are alive in each, beside the weights and the optimizer's state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from planner.sizing.llm.training.activations import LayerTape, norm_kept
from planner.sizing.llm.training.state import State

LOSS_CHUNK = 256  # tokens whose logits TRL's chunked loss holds at once
_PIXEL_BYTES = 2 * 4 * 2 * 3 * 16**2  # of one of Qwen3's image tokens: four patches of two frames in three colours


@dataclass(frozen=True, slots=True)
class Phase:
    """In bytes."""

    name: str
    gradients: float
    activations: float = 0
    logits: float = 0
    copies: float = 0  # weights that are gathered, cast or dequantized

    @property
    def total(self) -> float:
        return self.gradients + self.activations + self.logits + self.copies


class Pass:
    """The forward pass and the loss, which are alike under every strategy."""

    def __init__(self, state: State) -> None:
        architecture, training = state.architecture, state.training
        self.image = architecture.image if training.adds_image else None
        training = replace(training, sequence=training.sequence + self.image.tokens) if self.image else training
        self.state, self.architecture, self.training, self.ends = state, architecture, training, state.ends
        tapes = {layer: LayerTape(architecture, layer, training) for layer in architecture.kinds}
        by_kind = {layer: (state.blocks[layer], tape.kept, tape.working) for layer, tape in tapes.items()}
        self.layers = [by_kind[layer] for layer in architecture.layers]
        self.table = architecture.vocabulary * architecture.hidden
        self.stream = training.tokens * architecture.hidden * training.stream_bytes
        checkpointed = (self.stream + tapes[layer].despite_checkpoints for layer in architecture.layers)
        self.kept = list(checkpointed) if training.checkpointing else [kept for _, kept, _ in self.layers]
        self.trains_head = training.trains_all or "lm_head" in training.trained_ends
        last_norm = norm_kept(architecture, training, architecture.hidden, training.stream_bytes)
        self.forward = sum(self.kept) + training.tokens * (last_norm + 2 * architecture.hidden * self.trains_head)
        self.beside_layers = self._inputs() + self._tower()
        self.head = self.table * training.stream_bytes * self.trains_head  # its gradient
        self.logits = self._logits(training.tokens)
        self.one_layer = max(kept for _, kept, _ in by_kind.values())

    def _logits(self, tokens: int) -> int:
        return (min(tokens, LOSS_CHUNK) if self.training.fused_loss else tokens) * self.architecture.vocabulary

    def _inputs(self) -> int:
        """A mask of booleans, or one in 16 bits that comes with each batch, as pixels do."""
        training = self.training
        batches = training.accumulation + 1  # the Trainer fetches a step's, and one more
        mask = {"": 0, "joined": 1, "given": 2 * batches}[training.mask] * training.row * (not training.attention)
        return training.tokens * (mask + batches * _PIXEL_BYTES * training.has_images)

    def _tower(self) -> int:
        """Each frozen layer keeps its norms' inputs in float32, attention's four tensors, and GELU's input."""
        image = self.image
        return image.patches * image.depth * (16 * image.hidden + 2 * image.width) if image else 0

    def loss(self, held: float, going: float, returning: float) -> Iterator[Phase]:
        """`going` and `returning` are the copies of weights that are alive before it and after it."""
        training, logits, forward = self.training, self.logits, self.forward
        capped = 2 if self.architecture.habits.capped_logits else 0
        head_cast = 2 * self.table if training.stream_bytes == 4 else 0
        going, returning = going + head_cast, returning + head_cast
        if training.is_narrow_dpo:
            logits //= 2
        if image := self.image:
            yield Phase("the vision tower's backward pass", held, image.patches * (4 * image.width + 2 * image.hidden))
        if training.objective == "dpo":
            yield Phase("the reference's pass", held, forward + self.one_layer, 4 * logits, going)
        if training.fused_loss:  # a chunk is worked out again for its gradient, which is added to the head's so far
            yield Phase("the loss", held, forward + self.stream, (16 + 2 * capped) * logits, going)
            yield Phase(
                "the loss's gradient",
                held + self.head,
                forward + 3 * self.stream,
                (12 + 2 * capped) * logits,
                returning,
            )
            yield Phase(
                "the head's gradient",
                held + 2 * self.head + head_cast * self.trains_head,
                forward + 3 * self.stream,
                2 * logits,
                returning,
            )
            return
        # The logits in 16 bits, in float32, and their log-softmax. Then that, its gradient and the logits' gradient.
        more = capped + (4 if training.objective == "dpo" else 0)  # DPO's stay alive, since it slices them
        yield Phase("the loss", held, forward, (10 + more) * logits, going)
        yield Phase("the loss's gradient", held, forward, (12 + more) * logits, returning)
        yield Phase("the head's gradient", held + self.head, forward, 2 * logits, returning)

    def evaluation(self, held: float, copies: float) -> Iterator[Phase]:
        if (times := self.training.eval_batch / self.training.micro_batch) > 1:
            logits = (16 if self.training.fused_loss else 10) * self._logits(int(times * self.training.tokens))
            yield Phase("evaluation", held, times * self.stream, logits, copies)
            yield Phase("evaluation", held, times * self.one_layer / 2, copies=copies)  # it keeps nothing for long


class TorchStep(Pass):
    """On one GPU, under DDP, or under FSDP."""

    @property
    def large_blocks(self) -> float:
        """The tensors that are too large for a gap: the logits in their two types, or an embedding's gradient."""
        table = self.table * self.training.weight_bytes * self.trains_head
        gathered = max(each.reduced + each.gathered for each in (self.ends, *self.state.blocks.values()))
        return max(6 * self.logits, table) + gathered

    @property
    def throughout(self) -> Phase:
        """DDP's buckets, and whatever FSDP leaves gathered."""
        training, state = self.training, self.state
        gathered = state.total("gathered")
        copies = gathered * self._gathers_reference + (gathered - self.ends.gathered) * training.keeps_gathered
        buckets = state.gradients if training.strategy == "ddp" and training.gpus > 1 else 0
        whole = state.total("whole_gradients") * training.holds_whole_gradients
        return Phase("", buckets + whole, self.beside_layers, copies=copies)

    @property
    def _gathers_reference(self) -> bool:
        return self.training.has_reference and not (self.training.shards_reference and self.training.is_sharded)

    def phases(self) -> Iterator[Phase]:
        training, ends = self.training, self.ends
        gradients = 0 if training.offload else self.state.gradients
        held = gradients * (training.accumulation > 1 and not training.holds_whole_gradients)  # from the passes before
        casts = sum(block.cast for block, *_ in self.layers)
        first, (last, _, working) = self.layers[0][0], self.layers[-1]

        # FSDP keeps the buffer of one gather until the next is done, and the ends gathered all through the pass.
        yield Phase("the first layer's gather", held, self.stream, copies=2 * ends.gathered + 2 * first.gathered)
        yield Phase("the last layer", held, self.forward + working, copies=ends.gathered + 3 * last.gathered + casts)
        if self._gathers_reference:
            yield Phase(
                "the reference's gather",
                held,
                self.forward,
                4 * self.logits,
                ends.gathered + self.state.total("gathered"),
            )
        returning = ends.gathered + last.gathered + (0 if training.checkpointing else casts)
        yield from self.loss(held, ends.gathered + casts, returning)
        yield from self._backward(held)
        yield from self._embedding(held, gradients)
        yield Phase("the optimizer's step", gradients * (1 + training.optimizer.copies_gradients))
        yield from self.evaluation(0, ends.gathered + 2 * first.gathered + casts)

    def _backward(self, held: float) -> Iterator[Phase]:
        """From the last layer to the first, each frees its activations and leaves its gradients."""
        training, ends, kept = self.training, self.ends, self.kept
        is_added_in = held and not training.is_sharded and not self.architecture.tied
        gradients = held + (0 if is_added_in else self.head)
        activations, casts = sum(kept), 0 if training.checkpointing else sum(each.cast for each, *_ in self.layers)
        reducing = 0.0
        for index in reversed(range(len(self.layers))):
            (layer, tape, working), coming = self.layers[index], self.layers[index - 1][0].gathered if index else 0
            name = f"the backward pass of layer {index + 1}"
            again = (tape, layer.cast) if training.checkpointing else (0, 0)
            own = layer.whole_gradients or layer.gradients
            copies = ends.gathered + layer.gathered + coming + casts + again[1] + layer.unpacked
            begun = own / 3  # its last projection's, which come first
            yield Phase(name, gradients + reducing + begun, activations + again[0] + working, copies=copies)
            activations, casts = activations - kept[index], casts - (0 if training.checkpointing else layer.cast)
            done = own if training.is_sharded or not held else 0
            passed = 2 * kept[index] if training.checkpointing else 0  # its input, and that input's gradient
            yield Phase(name, gradients + reducing + done, activations + passed, copies=copies - again[1])
            gradients += 0 if held or training.offload else layer.gradients
            reducing = layer.reduced

    def _embedding(self, held: float, gradients: float) -> Iterator[Phase]:
        """A tied embedding gets the head's gradient and its own. Autograd adds them in place only after a cast."""
        ends, name = self.ends, "the embedding's gradient"
        tied = (1 if self.training.stream_bytes == 4 else 2) if self.architecture.tied else 0
        if not self.training.is_sharded:
            yield Phase(name, gradients + self.head * (tied + bool(held)))
            return
        layers = held or max(0, gradients - ends.gradients)
        whole = ends.whole_gradients + tied * self.head
        yield Phase(name, layers + whole + self.layers[0][0].reduced, copies=ends.gathered)
        yield Phase(name, layers + ends.whole_gradients + ends.reduced)
