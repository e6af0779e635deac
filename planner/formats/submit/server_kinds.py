"""A model server in each kind: where its pods learn their leader and rank, and which of them may be probed."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from planner.formats.servers.joining import on_ray, reachable, with_flags
from planner.formats.submit import server
from planner.formats.submit.command import read_command
from planner.formats.submit.server import equipped, line_of
from planner.formats.submit.submission import JobToWrite, Written
from planner.formats.submit.weights import pass_through_mpirun
from planner.formats.submit.yaml_out import Data

Write = Callable[[JobToWrite], Written]
_PULL_SECONDS = 1200  # for a node to join and pull the image, before the start-up probe counts; a judgement


def write_server(kind: str, job: JobToWrite, write: Write) -> Written:
    """`write` is the kind's own writer."""
    server.check_kind(kind, job)

    def objects(line: str) -> list[Data]:
        return list(write(replace(job, command=line)).objects)

    written = _KINDS[kind](job, objects)
    return Written([*written, *server.service(kind, job)], tuple(server.notes(kind, job)))


Objects = Callable[[str], list[Data]]  # of a kind, with a line as their command


def _pods(job: JobToWrite, objects: Objects) -> list[Data]:
    written = objects(line_of(job, f"{job.name}-0.{job.name}", "$NODE_RANK"))
    for rank, pod in enumerate(each for each in written if each["kind"] == "Pod"):
        equipped(job, pod, probed=not rank or job.server_pods == 1)
        pod["metadata"]["labels"] = {**job.labels, **(pod["metadata"]["labels"] or {})}
        if job.server_pods > 1:
            pod["metadata"]["labels"][server.RANK_LABEL] = str(rank)
            container = pod["spec"]["containers"][0]
            container["env"] = [*(container["env"] or ()), {"name": "NODE_RANK", "value": str(rank)}]
    return written


def _job(job: JobToWrite, objects: Objects) -> list[Data]:
    rank = "$JOB_COMPLETION_INDEX"
    written = objects(line_of(job, f"{job.name}-0.{job.name}", rank))
    equipped(job, written[-1]["spec"]["template"], rank=rank)
    return written


def _deployment(job: JobToWrite, objects: Objects) -> list[Data]:
    assert job.hosting
    written = objects(line_of(job))
    spec = written[0]["spec"]
    written[0]["spec"] = {"progressDeadlineSeconds": job.hosting.start_seconds + _PULL_SECONDS, **spec}
    equipped(job, spec["template"])
    return written


def _leader_worker_set(job: JobToWrite, objects: Objects) -> list[Data]:
    """Only the leader answers, so only it has probes."""
    written = objects(line_of(job, "$LWS_LEADER_ADDRESS", "$LWS_WORKER_INDEX"))
    spec, pods = written[0]["spec"], job.server_pods
    group = spec["leaderWorkerTemplate"]
    spec["replicas"], group["size"], workers = job.replicas // pods, pods, group.pop("workerTemplate")
    group["leaderTemplate"] = equipped(job, deepcopy(workers)) if pods > 1 else None
    group["workerTemplate"] = equipped(job, workers, probed=pods == 1)
    return written


def _pytorch_job(job: JobToWrite, objects: Objects) -> list[Data]:
    """Workers wait for the master's name, which the operator's Service gives only once that pod is ready."""
    written = objects(line_of(job, "$MASTER_ADDR", "$PET_NODE_RANK"))
    equipped(job, written[0]["spec"]["pytorchReplicaSpecs"]["Master"]["template"], probed=job.server_pods == 1)
    return written


def _train_job(job: JobToWrite, objects: Objects) -> list[Data]:
    written = objects(line_of(job, "$PET_MASTER_ADDR", "$PET_NODE_RANK"))
    step = written[0]["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]
    equipped(job, step["spec"]["template"], rank="$PET_NODE_RANK")
    return written


def _mpi_job(job: JobToWrite, objects: Objects) -> list[Data]:
    """mpirun needs its workers ready before the server starts."""
    written = objects(line_of(job, f"{job.name}-worker-0.{job.name}", "$OMPI_COMM_WORLD_RANK"))
    roles = written[0]["spec"]["mpiReplicaSpecs"]
    equipped(job, roles["Worker"]["template"], probed=False)
    pass_through_mpirun(job, roles)
    return written


def _ray_job(job: JobToWrite, objects: Objects) -> list[Data]:
    """KubeRay submits the command only once its own probes pass."""
    assert job.hosting
    flags = on_ray(job.hosting) if job.server_pods > 1 else reachable(job.hosting)
    written = objects(with_flags(read_command(job.command or ""), flags))
    cluster = written[0]["spec"]["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *(cluster["workerGroupSpecs"] or ())):
        equipped(job, group["template"], probed=False)
    return written


_KINDS: dict[str, Callable[[JobToWrite, Objects], list[Data]]] = {
    "Pod": _pods,
    "Job": _job,
    "Deployment": _deployment,
    "LeaderWorkerSet": _leader_worker_set,
    "PyTorchJob": _pytorch_job,
    "TrainJob": _train_job,
    "MPIJob": _mpi_job,
    "RayJob": _ray_job,
}
