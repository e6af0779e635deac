"""The writer of each kind that a plan offers."""

from collections.abc import Callable, Iterator

from planner.formats.command_secrets import secret_findings
from planner.formats.submit import core, hyperpod, kubeflow, ray
from planner.formats.submit.submission import JobToWrite, Written
from planner.formats.submit.yaml_out import yaml_documents
from planner.sizing.findings import Finding, info

_WRITERS: dict[str, Callable[[JobToWrite], Written]] = {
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
_IMAGE_NEEDS = {
    "MPIJob": "Open MPI and sshd",
    "RayJob": "Ray",
    "HyperPodPyTorchJob": "hyperpodrun, from the package hyperpod-elastic-agent",
}


def write(kind: str, job: JobToWrite) -> tuple[str, tuple[Finding, ...]]:
    """The manifest, and what it assumes of the command and the image."""
    if job.serves:
        from planner.formats.submit.server_kinds import write_server  # a plain plan starts without these

        written = write_server(kind, job, _WRITERS[kind])
        findings = written.findings
    elif job.hosting:
        from planner.formats.submit.trainer import equip, with_packages

        written = _WRITERS[kind](with_packages(job))
        findings = (*_with_image_note(kind, job, written), *equip(job, written.objects))
    else:
        written = _WRITERS[kind](job)
        findings = (*_with_image_note(kind, job, written), *secret_findings(job.command, job.name, job.namespace))
    return yaml_documents([*job.compute_domain(), *job.claim_templates(), *written.objects]), findings


def _with_image_note(kind: str, job: JobToWrite, written: Written) -> Iterator[Finding]:
    yield from written.findings
    is_launched = any(each.code == "command_launched" for each in written.findings)
    if needs := _IMAGE_NEEDS.get(kind, "torchrun" if is_launched else ""):
        yield info("image_assumed", f"Assumed: the image {job.image} has {needs}.", "Give image, if it does not.")
