"""A script's #SBATCH lines, set to what its runs were measured to need."""

import math

from planner.formats.sbatch.correcting import counts_itself
from planner.sizing.quantities import MIB, MILLI
from planner.sizing.slurm.request.job import MEMORY_OPTIONS, Job, Options, memory_text
from planner.sizing.usage.strategy import Recommendation


def resized_options(job: Job, text: str, wanted: Recommendation, held_gpus: int, nodes: int) -> Options:
    """`held_gpus` is what it holds of each of its `nodes`. GPUs that the script counts on are left as they are."""
    amounts, options = wanted.amounts, Options()
    gpus = held_gpus
    if wanted.sizes_gpus and (fewer := amounts.accelerators or 0) < held_gpus and not counts_itself(text):
        options |= _gpu_options(job, fewer, nodes)
        gpus = fewer if options else gpus
    if wanted.sizes_cpu and amounts.cpu:
        cpus = max(amounts.cpu // MILLI, gpus if gpus > (amounts.accelerators or 0) else 0)
        if job.cpus_per_gpu and gpus:
            options["cpus-per-gpu"] = str(math.ceil(cpus / gpus))
        else:
            options["cpus-per-task"] = str(math.ceil(cpus / _tasks_per_node(job, gpus, nodes)))
        options |= {"mincpus": None} if job.min_cpus else {}
    if wanted.sizes_memory and amounts.memory:
        options |= {name: None for name in MEMORY_OPTIONS if name in job.lines}
        options["mem"] = memory_text(amounts.memory // MIB)
    return options


def _tasks_per_node(job: Job, gpus: int, nodes: int) -> int:
    """The fewest that a node has."""
    by_gpu = job.tasks_per_gpu * gpus or (gpus // job.gpus_per_task if job.gpus_per_task else 0)
    return max(1, job.tasks_per_node or job.tasks // nodes or by_gpu)


def _gpu_options(job: Job, gpus: int, nodes: int) -> Options:
    """None where each task has GPUs of its own."""
    if job.gpus_per_task or job.tasks_per_gpu or job.gpus_per_socket or _tasks_per_node(job, gpus, nodes) > gpus:
        return {}
    typed = f"{job.gpu_type}:" if job.gpu_type else ""
    options: Options = {"exclusive": None} if job.exclusive else {}  # or it would still hold them all
    options |= {"gres": f"gpu:{typed}{gpus}"} if job.gres_gpus else {}
    options |= {"gpus": f"{typed}{gpus * nodes}"} if job.gpus else {}
    if job.gpus_per_node or not (job.gres_gpus or job.gpus):
        options["gpus-per-node"] = f"{typed}{gpus}"
    return options
