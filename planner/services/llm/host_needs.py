"""What a layout needs of one node beside its GPUs."""

from dataclasses import replace

from pydantic import Field

from planner.services.questions import Part
from planner.sizing.gates import Gate, together
from planner.sizing.llm import hosting
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.llm.task import Task
from planner.sizing.llm.training.host import host_use
from planner.sizing.llm.training.host_gate import memory_gate_of
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.task import TrainingTask
from planner.sizing.quantities import MIB


class HostNeeds(Part):
    """Of one node."""

    memory_mib: int = Field(description="To load the model and run, with whatever is offloaded.")
    disk_mib: int = Field(description="For the weights and any checkpoints, beside the image.")


def host_needs(task: Task, architecture: Architecture, layout: Layout) -> HostNeeds:
    memory = hosting.process_bytes(layout.per_node)
    if isinstance(task, TrainingTask):
        job = task.job or TrainerJob("")
        use = host_use(architecture, layout.setup, layout.per_node)
        disk = hosting.disk_bytes(checkpoint_bytes(architecture), use.disk(job.checkpoints))
        return HostNeeds(memory_mib=(memory + use.memory) // MIB, disk_mib=disk // MIB)
    if (asked := layout.setup.quantization) and asked != FP8 and not architecture.quantization:
        architecture = replace(architecture, quantization=asked)
    sharing = max(1, min(layout.replicas, layout.host.hardware.accelerator_count // layout.gpus))
    disk = hosting.disk_bytes(checkpoint_bytes(architecture))
    return HostNeeds(memory_mib=sharing * memory // MIB, disk_mib=sharing * disk // MIB)


def own_host_gate(task: TrainingTask, layout: Layout, of_plan: Gate) -> Gate:
    """A plan starts TRL, and the user's own trainer may load the model in another way."""
    assert task.job
    ranks, of_disk = layout.per_node, tuple(each for each in of_plan.findings if each.code != "host_memory_short")
    own = memory_gate_of(
        task.job, host_use(task.architecture, layout.setup, ranks), ranks, ranks * layout.host.memory_a_gpu
    )
    return together([own, replace(of_plan, findings=of_disk)]) if of_disk else own
