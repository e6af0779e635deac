"""A training step under DeepSpeed's ZeRO, by the source of its release 0.19."""

from collections.abc import Iterator

from planner.sizing.llm.training.phases import Pass, Phase
from planner.sizing.llm.training.state import Block

_AUTO_PREFETCH = 0.9  # of the hidden size squared, as transformers fills it in


class ZeroStep(Pass):
    @property
    def large_blocks(self) -> float:
        return max(6 * self.logits, 2 * self.head, 4 * self._updated) + self._largest

    @property
    def throughout(self) -> Phase:
        """ZeRO-3 keeps its share of the gradients, and its bucket, in buffers of their own."""
        training = self.training
        own = self._bucket + (0 if training.offload else self.state.gradients)
        return Phase("", own * (training.zero_stage == 3), self.beside_layers)

    def phases(self) -> Iterator[Phase]:
        training, state, ends = self.training, self.state, self.ends
        accumulates = training.accumulation > 1
        # ZeRO-1 and 2 copy each tensor that reaches into their share, whole.
        share = 0 if training.offload else min(state.total("gradients"), state.gradients + 2 * self._largest_trained)
        whole = state.total("gradients") if training.zero_stage == 1 else 0  # reduced only after the last pass
        before = (whole or share) * accumulates if training.zero_stage < 3 else 0
        returning = before + {1: self._bucket, 2: self._bucket + share, 3: 0}[training.zero_stage]

        yield from self.loss(returning, self._gathered(ends), self._gathered(ends))
        activations, gradients = sum(self.kept), returning + (self.head if whole or self.architecture.tied else 0)
        for index in reversed(range(len(self.layers))):
            layer, tape, working = self.layers[index]
            alive = activations + tape * training.checkpointing + working
            copies = self._gathered(layer) + layer.unpacked
            yield Phase(
                f"the backward pass of layer {index + 1}", gradients + self._in_flight(layer), alive, copies=copies
            )
            activations -= self.kept[index]
            gradients += layer.gradients if whole and not accumulates else 0
        ending = gradients + self._in_flight(ends) + self.head * self.architecture.tied
        yield Phase("the embedding's gradient", ending, copies=self._gathered(ends))
        if whole:
            yield Phase("the gradients' reduction", whole + share + self._bucket)
        # The share is flattened, and made float32.
        updating = self._updated * (6 + 4 * training.optimizer.copies_gradients)
        yield Phase("the optimizer's step", updating + share * (training.zero_stage < 3))
        yield from self.evaluation(0, self._gathered(ends))

    @property
    def _bucket(self) -> int:
        buckets = self.training.buckets
        count = buckets.reduce or self.architecture.hidden**2
        return 2 * count * (1 + (buckets.overlaps and self.training.zero_stage < 3))

    @property
    def _largest(self) -> float:
        return max(each.largest for each in (self.ends, *self.state.blocks.values())) * self.training.is_sharded

    @property
    def _largest_trained(self) -> int:
        return max(each.largest_trained for each in (self.ends, *self.state.blocks.values()))

    @property
    def _updated(self) -> float:
        """The numbers that the optimizer updates at once, on the GPU. A group closes once it is past its size."""
        training, own = self.training, self.state.gradients / 2
        if training.offload:
            return 0
        return (
            min(own, training.buckets.sub_group + self._largest_trained / training.gpus) if training.is_sharded else own
        )

    def _in_flight(self, block: Block) -> float:
        """A tensor's whole gradient, and the copy from which it is reduced. Offloading takes its norm in float64."""
        training = self.training
        own = block.largest_trained / (training.gpus if training.is_sharded else 1)
        return 4 * block.largest_trained + (8 * own if training.offload else 0)

    def _gathered(self, block: Block) -> float:
        """The tensor in use, the buffer that it came in, what is fetched ahead, and what is kept to be used again."""
        if not self.training.is_sharded:
            return 0
        buckets, whole = self.training.buckets, self.state.total("gathered")
        ahead = _AUTO_PREFETCH * self.architecture.hidden**2 if buckets.prefetch is None else buckets.prefetch
        next_one = max(each.largest for each in self.state.blocks.values())
        models = 1 + self.training.has_reference
        return min(models * whole, 2 * (models * buckets.reuse + ahead) + block.largest + next_one) + block.largest
