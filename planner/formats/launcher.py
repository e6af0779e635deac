"""The jobs that an inventory offers: a worker on each of its nodes."""

from functools import partial

from planner.formats.submit.kinds import write
from planner.formats.submit.submission import JobToWrite
from planner.sizing.kubernetes.inventory.launch import OfferedJob
from planner.sizing.kubernetes.planning.job import Sized
from planner.sizing.resources import CPU


def _manifest(kind: str, launch: OfferedJob, image: str) -> str:
    limits = {name: value for name, value in launch.resources.items() if name != CPU}  # a limit would only throttle
    tolerations = [{"key": taint.key, "operator": "Exists", "effect": taint.effect} for taint in launch.taints]
    sized = Sized(launch.resources, limits)
    job = JobToWrite(
        "train", image, launch.workers, launch.slots, sized, launch.node_selector, tolerations, fabric=launch.fabric
    )
    return write(kind, job)[0]


mpi_job = partial(_manifest, "MPIJob")
pytorch_job = partial(_manifest, "PyTorchJob")
