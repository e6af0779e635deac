"""What a layout needs of one node beside its GPUs."""

from dataclasses import replace

from pydantic import Field

from planner.services.questions import Part
from planner.sizing.llm import hosting
from planner.sizing.llm.architecture import Architecture
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.llm.task import Task
from planner.sizing.llm.training.host import host_use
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
        use = host_use(architecture, layout.setup, layout.per_node, job.loads_once)
        disk = hosting.disk_bytes(checkpoint_bytes(architecture), use.disk(job.checkpoints))
        return HostNeeds(memory_mib=(memory + use.memory) // MIB, disk_mib=disk // MIB)
    if (asked := layout.setup.quantization) and asked != FP8 and not architecture.quantization:
        architecture = replace(architecture, quantization=asked)
    sharing = max(1, min(layout.replicas, layout.host.hardware.accelerator_count // layout.gpus))
    disk = hosting.disk_bytes(checkpoint_bytes(architecture))
    return HostNeeds(memory_mib=sharing * memory // MIB, disk_mib=sharing * disk // MIB)
