"""The writer of each kind that a plan offers."""

from collections.abc import Callable

from planner.formats.job_manifest import yaml_documents
from planner.formats.submit import core, hyperpod, kubeflow, ray
from planner.formats.submit.submission import Submission, Written
from planner.sizing.findings import Finding

_WRITERS: dict[str, Callable[[Submission], Written]] = {
    "Pod": core.pods,
    "Job": core.batch_job,
    "Deployment": core.deployment,
    "LeaderWorkerSet": core.leader_worker_set,
    "PyTorchJob": kubeflow.pytorch_job,
    "TrainJob": kubeflow.train_job,
    "MPIJob": kubeflow.mpi_job,
    "RayJob": ray.ray_job,
    "HyperPodPyTorchJob": hyperpod.hyperpod_job,
}


def write(kind: str, job: Submission) -> tuple[str, tuple[Finding, ...]]:
    """The manifest, and what it assumes of the command."""
    written = _WRITERS[kind](job)
    return yaml_documents([*job.compute_domain(), *written.objects]), written.findings
