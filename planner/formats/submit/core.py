"""Kinds whose pods have no operator to introduce them: Pod, Job, Deployment and LeaderWorkerSet."""

from typing import Any

from planner.formats.submit.command import JOINABLE, read_command
from planner.formats.submit.machines import Machines
from planner.formats.submit.plain import indexed_job, metadata
from planner.formats.submit.start import Started, started
from planner.formats.submit.submission import JobToWrite, Written
from planner.formats.submit.yaml_out import Data
from planner.sizing.errors import BadInput

MAX_PODS = 100  # each is a document of its own
_OF_GROUP = "$LWS_LEADER_ADDRESS", "$LWS_WORKER_INDEX"  # the operator puts these variables first
_POD_GROUP = "kueue.x-k8s.io/pod-group"


def _alone(job: JobToWrite) -> Started:
    flags = {"standalone": True, "nproc_per_node": job.processes}
    return started(job.command, Machines(1, job.processes), flags, always=False) if job.command else Started(None)


def _among_peers(job: JobToWrite, leader: str, rank: str) -> tuple[Started, dict[str, Any]]:
    """With variables for a launcher of the user's own: torchrun reads its flags from PET_*."""
    if job.serves:  # its line joins its pods already
        return Started(job.command), {}
    machines = job.machines(leader, rank)
    if (start := started(job.command, machines, machines.rendezvous)).is_launched:
        return start, {}
    texts = {name.upper(): str(value) for name, value in machines.rendezvous.items()}
    values = {name: f"$({text[1:]})" if text.startswith("$") else text for name, text in texts.items()}
    return start, {**{f"PET_{name}": value for name, value in values.items()}, **values}


def _service(job: JobToWrite) -> list[Data]:
    """Gives each pod a name in DNS, from before it is ready."""
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": job.labels}
    return [job.document("v1", "Service", spec, queued=False)]


def pods(job: JobToWrite) -> Written:
    if job.replicas == 1:
        start = _alone(job)
        spec = job.template("main", start.line, restartPolicy="Never")["spec"]
        return Written([job.document("v1", "Pod", spec)], start.findings)
    if job.replicas > MAX_PODS:
        raise BadInput(f"A manifest is limited to {MAX_PODS} bare pods. Choose the kind job.", "kind")
    objects = _service(job)
    for rank in range(job.replicas):
        start, variables = _among_peers(job, f"{job.name}-0.{job.name}", str(rank))
        name = f"{job.name}-{rank}"
        template = job.template("main", start.line, variables, restartPolicy="Never", hostname=name, subdomain=job.name)
        head = metadata(name, job.namespace, job.queue)
        head["labels"] = {**job.labels, **(head["labels"] or {})}
        if job.queue:  # or Kueue would admit them one by one
            head["labels"][f"{_POD_GROUP}-name"] = job.name
            head["annotations"] = {f"{_POD_GROUP}-total-count": str(job.replicas)}
        objects.append({"apiVersion": "v1", "kind": "Pod", "metadata": head, "spec": template["spec"]})
    return Written(objects, start.findings)


def batch_job(job: JobToWrite) -> Written:
    if job.replicas == 1:
        start, objects = _alone(job), []
        template = job.template("main", start.line, restartPolicy="Never")
    else:
        start, variables = _among_peers(job, f"{job.name}-0.{job.name}", "$JOB_COMPLETION_INDEX")
        # The controller adds its variable last, too late for others to refer to.
        index = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
        variables = variables and {"JOB_COMPLETION_INDEX": index, **variables}
        template = job.template("main", start.line, variables, restartPolicy="Never", subdomain=job.name)
        objects = _service(job)
    spec = {"backoffLimit": 0, **indexed_job(job.replicas, template)}  # one pod cannot rejoin the others
    return Written([*objects, job.document("batch/v1", "Job", spec)], start.findings)


def deployment(job: JobToWrite) -> Written:
    command = read_command(job.command or "")
    line = _alone(job).line if command.program in ("torchrun", *JOINABLE) else command.line
    spec = {
        "replicas": job.replicas,
        "selector": {"matchLabels": job.labels},
        "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},  # an update needs no spare accelerator
        "template": job.template("main", line),
    }
    return Written([job.document("apps/v1", "Deployment", spec)])


def leader_worker_set(job: JobToWrite) -> Written:
    start, variables = (_alone(job), {}) if job.replicas == 1 else _among_peers(job, *_OF_GROUP)
    group = {
        "size": job.replicas,
        "restartPolicy": "RecreateGroupOnPodRestart",
        "workerTemplate": job.template("main", start.line, variables),
    }
    spec = {"replicas": 1, "leaderWorkerTemplate": group}
    return Written([job.document("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec)], start.findings)
