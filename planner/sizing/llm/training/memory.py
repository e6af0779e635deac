"""One GPU's memory in a training step: the largest of its phases, and what comes on top."""

from dataclasses import dataclass
from functools import lru_cache

from planner.sizing.llm.architecture import Architecture, NotUnderstood
from planner.sizing.llm.memory import Memory
from planner.sizing.llm.training.activations import adapted
from planner.sizing.llm.training.phases import TorchStep
from planner.sizing.llm.training.setup import ADAMW, Training
from planner.sizing.llm.training.state import State
from planner.sizing.llm.training.zero import ZeroStep
from planner.sizing.quantities import MIB

CUDA_CONTEXT = 900 * MIB  # with its libraries; 767 to 873 in the measured runs
NCCL_BUFFERS = 2048 * MIB  # not in those runs; vLLM's logs show about this much once it uses several GPUs
CUBLAS_WORKSPACES = 65 * MIB  # one for the forward thread and one for autograd's, on Hopper
# The allocator cannot move a live tensor, so a large one may find no gap. See "Slack" in docs/training.md.
SLACK_SHARE = 0.08
MOST_SLACK_SHARE = 0.30
UNMEASURED_SHARE = 0.25  # of what comes and goes in a step, where no run on a GPU has measured it
FSDP1_SHARE = 0.10  # more, of the whole: its published runs peak up to 14% above ours
LOADING_SHARE = 0.03  # of the weights; they are loaded into one block, so few gaps are left
LOADING = "loading, before the model is sharded"


@dataclass(frozen=True, slots=True)
class TrainingMemory:
    """With the bytes that it is certain to take."""

    memory: Memory
    least: float  # as it was sized
    least_with_savers: float  # whatever kernels it runs, and however short its samples are


def step_of(state: State) -> TorchStep | ZeroStep:
    return ZeroStep(state) if state.training.zero_stage else TorchStep(state)


@lru_cache(1024)  # it is alike on every GPU
def training_memory(architecture: Architecture, training: Training) -> TrainingMemory:
    if any(layer.recurrence and not layer.recurrence.heads for layer in architecture.kinds):
        raise NotUnderstood("what its Mamba layers keep in training depends on which kernels are installed")
    if any(each.index_size for each in architecture.attentions):
        raise NotUnderstood("what its sparse attention keeps in training is not modelled")
    state = State(architecture, training)
    step = step_of(state)
    peak, throughout = max(step.phases(), key=lambda phase: phase.total), step.throughout
    weights, optimizer = state.weights * (training.offload != "all"), state.optimizer * (not training.offload)
    tensors = {
        "weights": weights,
        "gradients": peak.gradients + throughout.gradients,
        "optimizer": optimizer,
        "activations": peak.activations + throughout.activations + CUBLAS_WORKSPACES,
        "logits": peak.logits,
        "gathered_layers" if training.is_sharded else "cast_weights": peak.copies + throughout.copies,
    }
    total, name = sum(tensors.values()), peak.name
    measured = peak.logits * (not training.fused_loss and training.objective == "sft")
    doubt = UNMEASURED_SHARE * (total - weights - optimizer - measured) if unmeasured(architecture, training) else 0
    doubt += FSDP1_SHARE * total * (training.strategy == "fsdp" and training.is_fsdp1)
    slack = min(MOST_SLACK_SHARE * total, SLACK_SHARE * total + step.large_blocks) + doubt
    spilt = optimizer * training.optimizer.is_paged
    if (
        architecture.quantization and not training.trains_all
    ):  # a trainer may keep the frozen weights as they are stored
        spilt += weights * (1 - architecture.quantization.bytes_each / training.weight_bytes)
    lasting = weights + optimizer - spilt + state.gradients * (not training.offload)
    least = max(lasting, total - spilt - doubt)
    unpacked = max(each.unpacked for each in state.blocks.values())
    loaded = state.total("whole") * training.loaded_bytes / training.weight_bytes + unpacked
    if training.loads_whole and loaded > total:
        tensors, name, slack = (
            {"weights": loaded},
            LOADING,
            max(total + slack - loaded, unpacked + LOADING_SHARE * loaded),
        )
    beside = {"allocator_slack": slack, "cuda_context": CUDA_CONTEXT, "nccl": NCCL_BUFFERS if training.gpus > 1 else 0}
    return TrainingMemory(Memory.of(tensors, beside, name), least + CUDA_CONTEXT, lasting + CUDA_CONTEXT)


def unmeasured(architecture: Architecture, training: Training) -> list[str]:
    """What this run has that none of those on a GPU had."""
    habits, layers = architecture.habits, architecture.kinds
    on_experts = any(each.part == "experts" for layer in layers for each in adapted(architecture, layer, training))
    has_adapters = not training.trains_all
    found = {
        "a chunked loss": training.fused_loss,
        "DPO": training.objective == "dpo",
        "DeepSpeed": training.zero_stage,
        "offloading": training.offload or training.offloads_activations,
        training.optimizer.name: training.optimizer != ADAMW,
        "QLoRA": training.method == "qlora",
        "LoRA on a float32 base": training.method == "lora" and max(training.loaded_bytes, training.weight_bytes) == 4,
        "LoRA on experts": on_experts,
        "LoRA's dropout": has_adapters and training.has_dropout,
        "a trained copy of the embedding or the head": has_adapters and training.trained_ends,
        "layers that stay gathered": training.keeps_gathered,
        "gradients that stay whole": training.holds_whole_gradients,
        "FSDP1": training.strategy == "fsdp" and training.is_fsdp1,
        "evaluation": training.eval_batch > training.micro_batch,
        "latent attention": any(each.latent for each in architecture.attentions),
        "linear attention": architecture.has_recurrence,
        "attention without SDPA": habits.eager_attention or training.attention,
        "packed samples under a mask": training.mask and not training.attention,
        "images": training.has_images,
        "a blank image in every batch": training.adds_image and architecture.image,
        "float32 embeddings": training.has_float32_ends and not training.casts_layers,
        "shared experts": any(layer.experts and layer.width for layer in layers),
    }
    return [name for name, applies in found.items() if applies]
