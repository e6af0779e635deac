"""Whether a GPU holds its part of a training step. It fails only what is certain to fail."""

from collections.abc import Iterator, Sequence

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.fit import Fit
from planner.sizing.llm.gpus import AMPERE, Gpu, gibibytes
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.memory import CUDA_CONTEXT, LOADING, TrainingMemory
from planner.sizing.llm.training.setup import Training
from planner.sizing.wording import listed

_MORE = "Use more or larger GPUs, or settings that need less."


def training_fit(sized: TrainingMemory, training: Training, gpu: Gpu, savers: Sequence[str] = ()) -> Fit:
    return Fit(sized.memory, (*_refusals(training, gpu), *_shortage(sized, training, gpu, savers)))


def _refusals(training: Training, gpu: Gpu) -> Iterator[Finding]:
    if gpu.capability < AMPERE and not training.is_float16:
        yield error("gpu_too_old", f"The {gpu.name} is too old for bfloat16.", "Choose a newer GPU.")
    elif gpu.capability < AMPERE:
        message = f"The {gpu.name} has no flash attention, and what PyTorch's other kernels keep is not modelled."
        yield warning("gpu_kernel_unknown", message, "Choose a newer GPU, or try a few steps first.")
    if training.strategy == "fsdp" and not training.is_fsdp1 and training.optimizer.package == "bitsandbytes":
        message = "bitsandbytes' optimizers cannot update FSDP2's shards, so it stops at its first step."
        yield error("optimizer_refused", message, "Use the strategy zero3, or the optimizer adamw.")


def _shortage(sized: TrainingMemory, training: Training, gpu: Gpu, savers: Sequence[str]) -> Iterator[Finding]:
    memory = sized.memory
    if memory.needed <= gpu.memory:
        return
    has = f"each {gpu.name} has {gibibytes(gpu.memory)}"
    message = f"Its tensors peak at {gibibytes(memory.peak)} GiB and need {gibibytes(memory.needed)}, and {has}."
    if (sized.least_with_savers if savers else sized.least) > gpu.memory:
        yield error("gpu_memory_short", message, _MORE)
    elif memory.phase == LOADING and memory.peak + CUDA_CONTEXT > gpu.memory:
        loads = f"Each GPU loads the whole model, {gibibytes(memory.peak)} GiB, before it is sharded, and {has}."
        why = " transformers 5 quantizes it there." * (training.method == "qlora")
        yield warning("gpu_memory_tight", loads + why, "Use GPUs that hold it.")
    elif memory.peak + CUDA_CONTEXT > gpu.memory:
        why = f"The savings of {listed(savers)} are not worked out." if savers else "No run on a GPU has measured that."
        yield warning("gpu_memory_tight", f"{message} {why}", _MORE)
    else:
        yield warning("gpu_memory_tight", f"{message} Runs with so little slack often run out of memory.", _MORE)


def needs_plain_copy(architecture: Architecture, training: Training) -> bool:
    """Whether TRL refuses the checkpoint as it is quantized. transformers unpacks mxfp4 where it has no kernels."""
    name = architecture.quantization.name if architecture.quantization else ""
    return {"": False, "mxfp4": training.method == "qlora", "nf4": training.trains_all}.get(name, True)


def not_modelled(job: TrainerJob) -> Finding:
    message = f"The effect of {listed(job.unmodelled)} on its memory is not worked out."
    return warning(
        "training_not_modelled",
        message,
        "Give what is missing too." if job.missing else "Try a few steps first.",
    )


def trl_needs_more(job: TrainerJob) -> Finding:
    message = f"It fits under {job.trainer}. Its plan starts TRL, which needs more and may not fit these GPUs."
    return warning("gpu_memory_tight", message, "Give the plan your own command, or take one of the options.")


def weights_finding(job: TrainerJob, architecture: Architecture, gpus: int, gpu: Gpu) -> Finding | None:
    """However a trainer splits a model, its GPUs together hold the weights."""
    weights = min(architecture.parameters * job.least_weight_bytes, checkpoint_bytes(architecture))
    if weights <= gpus * gpu.memory:
        return None
    form = "Even in 4 bits, its" if job.least_weight_bytes < 1 else "Its"
    room = f"{gpus} × {gpu.name} {'has' if gpus == 1 else 'have'} {gibibytes(gpus * gpu.memory)}"
    return error(
        "weights_too_large", f"{form} weights take {gibibytes(weights)} GiB, and {room}.", "Use more or larger GPUs."
    )


def only_weights(job: TrainerJob) -> str:
    return f"The settings of {job.trainer} are not read, so only the weights are weighed."


def text_only(architecture: Architecture, training: Training | None) -> Iterator[Finding]:
    if architecture.encoder and not (training and training.has_images):
        yield info("training_text_only", "The vision tower's weights are counted, and no images of yours.")


def job_notes(job: TrainerJob, training: Training | None) -> Iterator[Finding]:
    if training and training.holds_whole_gradients and training.trains_all:
        message = "While batches accumulate, the Trainer keeps FSDP's gradients whole on every GPU."
        fix = "To shard them, set sync_each_batch in gradient_accumulation_kwargs of its accelerator_config."
        yield info("training_gradients_whole", message, fix)
    if training and training.strategy == "zero3" and training.checkpointing and not training.trains_all:
        message = "Assumed: DeepSpeed 0.19.2 or older. Later ones gather all frozen weights to checkpoint."
        yield info("llm_settings_assumed", message, "With a later one, set use_reentrant to false.")
    if job.assumed:
        yield info("llm_settings_assumed", f"Assumed: {listed(job.assumed)}.")
    if job.savers:
        yield info("training_kernels", f"It is sized without the savings of {listed(job.savers)}, so it may need less.")
