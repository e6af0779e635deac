"""KubeRay's RayJob. The command is Ray's driver, and Ray starts the processes that it asks for."""

from planner.formats.submit.command import JOINABLE, as_one_program
from planner.formats.submit.start import given_or_example
from planner.formats.submit.submission import JobToWrite, Written
from planner.sizing.findings import warning
from planner.sizing.kubernetes.planning.job import SUBMITTER_REQUESTS


def ray_job(job: JobToWrite) -> Written:
    command, findings = given_or_example(job.command)
    if job.replicas > 1 and command.program in ("torchrun", *JOINABLE):
        message = "Ray runs the command in its head alone, so its launcher finds no other pod."
        findings += (warning("launcher_not_joined", message, "Choose the kind job or pytorchjob."),)
    counts = dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), job.replicas - 1)  # the head works too
    gpus = {"num-gpus": str(job.processes)} if job.fabric.claims_gpus else {}  # KubeRay counts only limits
    workers = {
        "groupName": "workers",
        **counts,
        "rayStartParams": dict(gpus),
        "template": job.template("ray-worker", None),
    }
    spec = {
        "entrypoint": as_one_program(command.line),  # or the submitter's shell would run what follows a &&
        "shutdownAfterJobFinishes": True,
        "submitterPodTemplate": job.helper("submitter", SUBMITTER_REQUESTS, restartPolicy="Never"),
        "rayClusterSpec": {
            "headGroupSpec": {"rayStartParams": gpus, "template": job.template("ray-head", None)},
            "workerGroupSpecs": [workers] if job.replicas > 1 else None,
        },
    }
    return Written([job.document("ray.io/v1", "RayJob", spec)], findings)
