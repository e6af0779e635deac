"""The jobs that an inventory offers: a worker on each of its nodes."""

from planner.formats.submit.kinds import write
from planner.formats.submit.submission import JobToWrite
from planner.sizing.kubernetes.inventory.launch import OfferedJob
from planner.sizing.kubernetes.planning.job import Sized
from planner.sizing.resources import CPU


def mpi_job(launch: OfferedJob, image: str) -> str:
    return write("MPIJob", _submission(launch, image))[0]


def pytorch_job(launch: OfferedJob, image: str) -> str:
    return write("PyTorchJob", _submission(launch, image))[0]


def _submission(launch: OfferedJob, image: str) -> JobToWrite:
    limits = {name: value for name, value in launch.resources.items() if name != CPU}  # a limit would only throttle
    tolerations = [{"key": taint.key, "operator": "Exists", "effect": taint.effect} for taint in launch.taints]
    sized = Sized(launch.resources, limits)
    return JobToWrite(
        "train", image, launch.workers, launch.slots, sized, launch.node_selector, tolerations, fabric=launch.fabric
    )
