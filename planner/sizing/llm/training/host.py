"""What training needs of a node beside its GPUs: memory to load, offload and save, and disk for checkpoints."""

from dataclasses import dataclass
from functools import lru_cache

from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.training.phases import Pass
from planner.sizing.llm.training.setup import Training
from planner.sizing.llm.training.state import State

_SHARD_BYTES = 50 * 10**9  # of a file that transformers 5 saves, which passes through the host's memory


@dataclass(frozen=True, slots=True)
class HostUse:
    """In bytes, on the node of the first rank."""

    loading: int  # the copies of the model that its ranks make; a file that is only mapped takes none
    offloaded: int
    activations: int  # that are offloaded, at most
    saving: int  # while the first rank writes a checkpoint
    trained: int  # on disk: what it saves at its end
    checkpoint: int  # the weights that it trains, with the optimizer's state

    @property
    def memory(self) -> int:
        return max(self.loading, self.offloaded + self.activations + self.saving)

    def disk(self, kept: int) -> int:
        """A new checkpoint is written before the oldest goes, and the model is saved at the end."""
        return (kept + 1) * self.checkpoint * bool(kept) + self.trained


@lru_cache(1024)
def host_use(architecture: Architecture, training: Training, ranks: int) -> HostUse:
    """`ranks` are those of one node."""
    state, is_split = State(architecture, training), training.casts_layers
    trained = state.total("gradients") * (training.gpus if training.is_sharded else 1)  # as large as their weights
    if (
        architecture.tied and training.trains_all and training.strategy == "fsdp"
    ):  # which saves it under both of its names
        trained += architecture.vocabulary * architecture.hidden * training.weight_bytes
    optimizer = state.optimizer * (training.gpus if is_split else 1)
    final = trained + (state.total("whole") if training.saves_frozen and not training.is_sharded else 0)
    saving = min(final, _SHARD_BYTES)
    if training.is_sharded:  # the first rank gathers them, and under FSDP the frozen weights and the optimizer too
        saving = max(state.total("whole"), optimizer) if training.strategy == "fsdp" else trained
    # DeepSpeed holds its share of the gradients in float32 and in 16 bits, and once more where they accumulate.
    gradients = state.gradients * (3 + (training.accumulation > 1) if training.zero_stage else 1)
    offloaded = state.optimizer + gradients + state.weights * (training.offload == "all") if training.offload else 0
    copies = (1 if training.loading in ("first_rank", "sharded") else ranks) * (1 + training.has_reference)
    # FSDP, ZeRO-1 and ZeRO-2 save the weights twice. DeepSpeed leaves frozen ones out, but not their scales.
    scales = state.total("scales") * (training.gpus if training.is_sharded else 1) * bool(training.zero_stage)
    return HostUse(
        copies * loaded_copy(architecture, training),
        int(ranks * offloaded),
        ranks * _offloaded_activations(state) if training.offloads_activations else 0,
        int(saving),
        int(final),
        int(trained * (1 + (is_split and training.zero_stage < 3)) + optimizer + scales),
    )


def _offloaded_activations(state: State) -> int:
    """All that the forward pass keeps, in pinned blocks, which PyTorch rounds up to a power of two."""
    kept = Pass(state)
    return 2 * (kept.forward + 4 * kept.logits * (not state.training.fused_loss))


def loaded_copy(architecture: Architecture, training: Training) -> int:
    """transformers 5 maps a checkpoint's files. It copies a weight to change its type, or to stack the experts."""
    if training.strategy == "single" or training.loads_whole:
        return 0  # each tensor goes straight to the GPU
    is_converted = training.precision == "mixed" or architecture.dtype != (
        "float16" if training.is_float16 else "bfloat16"
    )
    if architecture.quantization or training.loading == "each_rank" or (is_converted and training.strategy != "zero3"):
        return training.loaded_bytes * architecture.parameters
    kinds = architecture.kinds.items()
    return 2 * sum(each.size * count for layer, count in kinds for each in layer.tensors if each.part == "experts")
