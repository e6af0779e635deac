"""The tensors that autograd keeps of one decoder layer, as transformers 5.17 and peft 0.21 run it."""

from collections.abc import Iterable
from dataclasses import dataclass

from planner.sizing.llm.architecture import Architecture, Attention, Layer, Recurrence, Tensor
from planner.sizing.llm.training.setup import ALL_LINEAR, Training

_READ_THE_STREAM = ("q_proj", "k_proj", "v_proj", "qkv_proj", "q_a_proj", "kv_a_proj_with_mqa", "fc1", "in_proj")
_OPEN_THE_MLP = ("gate_proj", "up_proj", "gate_up_proj", "shared_expert_gate")
MLP_NAMES = ("gate_proj", "up_proj", "gate_up_proj", "down_proj")
_OLD_EXPERT_NAMES = {"gate_up_proj": ("gate_proj", "up_proj", "w1", "w3"), "down_proj": ("down_proj", "w2")}
_DELTA_CHUNK = 64  # tokens that linear attention takes at once
_ROUTE_BYTES = 40  # the indices that sort a token to one expert and back
_LONGEST_SHARED_HEAD = 256  # SDPA takes grouped keys as they are only up to this head size, and with no mask


def is_projection(tensor: Tensor) -> bool:
    return tensor.part != "other" or tensor.name.startswith("in_proj")


def spelt_out_targets(architecture: Architecture, training: Training) -> tuple[str, ...]:
    """For a mixture, a trainer's own all-linear is the Linear modules. Experts are none, and nor is their router."""
    targets = training.lora_targets
    if not (training.targeting and architecture.habits.adapts_experts and ALL_LINEAR in targets):
        return targets
    tensors = (each for layer in architecture.kinds for each in layer.tensors)
    names = (each.name for each in tensors if is_projection(each) and each.part != "experts")
    return tuple(each for each in dict.fromkeys((*names, *targets)) if each != ALL_LINEAR)


def target_names(architecture: Architecture) -> set[str]:
    """The modules that LoRA can adapt."""
    tensors = [each for layer in architecture.kinds for each in layer.tensors if is_projection(each)]
    old = [name for each in tensors if each.part == "experts" for name in _OLD_EXPERT_NAMES[each.name]]
    return {each.name for each in tensors} | set(old if architecture.habits.adapts_experts else ())


def adapted(architecture: Architecture, layer: Layer, training: Training) -> list[Tensor]:
    """In families that once had a module for each expert, peft gives the MLP's names to the experts alone."""
    targets = spelt_out_targets(architecture, training)
    adapts_experts = architecture.habits.adapts_experts and training.targeting != "modules"

    def is_adapted(tensor: Tensor) -> bool:
        if tensor.part == "experts":
            if f"experts.{tensor.name}" in targets:  # among peft's target_parameters
                return True
            names = (ALL_LINEAR, *_OLD_EXPERT_NAMES[tensor.name])
            return adapts_experts and any(name in targets for name in names)
        if adapts_experts and tensor.name in (*MLP_NAMES, "gate"):
            return tensor.name == "gate" and (ALL_LINEAR in targets or "gate" in targets)  # the router
        return is_projection(tensor) and (ALL_LINEAR in targets or tensor.name in targets)

    return [] if training.trains_all else list(filter(is_adapted, layer.tensors))


def adapters(tensors: Iterable[Tensor], rank: int) -> list[tuple[int, int]]:
    """The shapes of LoRA's two matrices for each. Experts have a pair each, and two fused projections two."""
    shapes = []
    for tensor in tensors:
        *experts, rows, columns = tensor.shape
        width = rank * experts[0] * (2 if tensor.name == "gate_up_proj" else 1) if experts else rank
        shapes += [(width, columns), (rows, width)]
    return shapes


def norm_kept(architecture: Architecture, training: Training, size: int, given_bytes: int) -> int:
    """Bytes a token: its input in float32 and, for its weight's gradient, its output before that weight."""
    if architecture.family == "phi":  # PyTorch's own layer norm keeps only its input
        return (given_bytes if training.casts_layers else 4) * size
    if not training.trains_all:
        return 4 * size
    return (4 + (4 if architecture.habits.float32_norms else given_bytes)) * size


@dataclass(frozen=True)
class LayerTape:
    """In bytes for one token, unless a name says otherwise."""

    architecture: Architecture
    layer: Layer
    training: Training

    @property
    def kept(self) -> int:
        """For all tokens, from the layer's forward pass until its backward pass."""
        hidden, layer = self.architecture.hidden, self.layer
        first = min(2, layer.norms)  # the others follow a 16-bit product
        each = first * self._norm(hidden, self.training.stream_bytes) + (layer.norms - first) * self._norm(hidden, 2)
        each += self._inputs() + self._mlp() + (self._attention(layer.attention) if layer.attention else 0)
        each += self._recurrence(layer.recurrence) if layer.recurrence else 0
        return each * self.training.tokens + self._merged_experts() + self.despite_checkpoints

    @property
    def despite_checkpoints(self) -> int:
        """For all tokens. bitsandbytes' 8-bit product holds on to its input, where autograd cannot drop it."""
        is_8bit = self.training.method == "qlora" and self.training.packing.bits == 8
        return 2 * (3 * self.architecture.hidden + self.layer.width) * self.training.tokens * is_8bit

    @property
    def working(self) -> int:
        """For all tokens: the gradients that pass through its widest step, beyond what that step frees."""
        layer, training = self.layer, self.training
        routed = self._routed * (2 * layer.experts.width + 2 * self.architecture.hidden) if layer.experts else 0
        is_cast = training.casts_inputs and any(each.part == "mlp" for each in self._adapted)
        widest = max(layer.width * (8 if is_cast else 4), 2 * routed)
        if layer.attention and self.is_eager:
            widest = max(widest, 6 * layer.attention.heads * training.row)
        return (widest + 2 * training.stream_bytes * self.architecture.hidden) * training.tokens

    def _norm(self, size: int, given_bytes: int) -> int:
        return norm_kept(self.architecture, self.training, size, given_bytes)

    @property
    def _adapted(self) -> list[Tensor]:
        return adapted(self.architecture, self.layer, self.training)

    @property
    def is_eager(self) -> bool:
        return self.architecture.habits.eager_attention and not self.training.attention

    @property
    def _routed(self) -> int:
        experts = self.layer.experts
        return 0 if experts is None else experts.count if self.architecture.habits.all_experts_run else experts.active

    def _inputs(self) -> int:
        """A projection keeps its input if it is trained. Several share one, unless each casts it or drops some out."""
        training = self.training
        trained = self.layer.tensors if training.trains_all else self._adapted
        projections = [each for each in trained if is_projection(each) and each.part != "experts"]
        drops = training.has_dropout and not training.trains_all
        sizes: dict[str, int] = {}
        for each in projections:
            reads_stream = each.name.startswith(_READ_THE_STREAM)
            source = "stream" if reads_stream else "mlp" if each.name in _OPEN_THE_MLP else each.name
            is_copied = drops or self._output_is_copied or (training.casts_inputs and not training.trains_all)
            if is_copied or each.name not in ("o_proj", "dense"):  # which read what attention keeps anyway
                sizes[each.name if training.casts_inputs or drops else source] = (2 + drops) * each.shape[1]
        return sum(sizes.values()) + (0 if training.trains_all else 2 * training.lora_rank * len(projections))

    @property
    def _output_is_copied(self) -> bool:
        """SDPA's output is laid out as its queries are. Those that were joined from parts need a copy for o_proj."""
        attention = self.layer.attention
        is_joined = bool(attention and (attention.latent or attention.is_gated))
        return is_joined or self.architecture.family in ("phi", "phi3", "glm4", "glm4_moe")

    def _attention(self, attention: Attention) -> int:
        training = self.training
        queries, outputs = attention.heads * attention.key_size, attention.heads * attention.value_size
        is_masked = training.is_masked(attention.window)
        is_repeated = is_masked or self.is_eager or attention.key_size > _LONGEST_SHARED_HEAD
        is_view = attention.kv_heads == 1 and training.stream_bytes == 2
        kv_heads = attention.heads if is_repeated and not is_view else attention.kv_heads
        size = 2 * (queries + kv_heads * (attention.key_size + attention.value_size) + outputs) + 4 * attention.heads
        size += 4 * outputs if attention.is_gated else 0
        if attention.normed:
            size += self._norm(queries + attention.kv_heads * attention.key_size, 2)
        if attention.latent:  # its values are a view of a tensor that holds the keys' plain part too
            ranks = sum(each.size for each in self.layer.tensors if each.name == "norm") - 2 * self.architecture.hidden
            size += self._norm(ranks, 2) + 2 * outputs
        elif any(each.name == "qkv_proj" for each in self.layer.tensors) and kv_heads == attention.kv_heads:
            size += 2 * (queries + kv_heads * attention.key_size)  # its values are a view of all three
        if self.is_eager:
            return size + attention.heads * training.row * (2 if training.stream_bytes == 2 else 6)
        return size + (2 * training.row if is_masked and training.mask != "given" else 0)  # each layer converts it

    def _recurrence(self, recurrence: Recurrence) -> int:
        """Qwen's gated delta rule in plain PyTorch, which works in float32, then its convolution and gated norm."""
        keys, values = (recurrence.heads * size for size in (recurrence.key_size, recurrence.value_size))
        rule = 9 * keys + 3 * values + 5 * recurrence.heads * _DELTA_CHUNK + recurrence.state // _DELTA_CHUNK
        return 4 * rule + 4 * recurrence.channels + (14 + 2 * self.training.trains_all) * values

    def _mlp(self) -> int:
        """The gate, its activation and the up projection; and of experts, also what is sent to and from them."""
        experts, hidden = self.layer.experts, self.architecture.hidden
        size = (8 if self.architecture.family == "phi" else 6) * self.layer.width  # its GELU is written out in steps
        if experts is None:
            return size
        is_trained = self.training.trains_all or any(each.part == "experts" for each in self._adapted)
        each = 6 * experts.width + 2 * hidden + (2 * experts.width + 2 * hidden if is_trained else 0)
        each += 6 * experts.width if self.architecture.family == "gpt_oss" else 0  # it clamps and scales its gate
        routers_input = (4 if self.layer.width else 2) * hidden if is_trained else 0  # beside shared experts, a cast
        return size + self._routed * (each + _ROUTE_BYTES) + 6 * experts.count + routers_input

    def _merged_experts(self) -> int:
        """peft adds the experts' adapters into a copy of their weights."""
        return 2 * sum(each.size for each in self._adapted if each.part == "experts")
