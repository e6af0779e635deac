"""Kubeflow's kinds. The operators of PyTorchJob and TrainJob hand torchrun its counts and peers as PET_* variables."""

from planner.formats.submit.command import JOINABLE, argv
from planner.formats.submit.machines import PORT
from planner.formats.submit.start import given_or_example, launch_note, started
from planner.formats.submit.submission import JobToWrite, Written
from planner.sizing.findings import Finding
from planner.sizing.kubernetes.planning.job import LAUNCHER_REQUESTS
from planner.sizing.resources import NEURON_NAMES

_TRAINER = "trainer.kubeflow.org"
# What torch.distributed reads, from what Open MPI sets.
_RANKS = "export RANK=$OMPI_COMM_WORLD_RANK LOCAL_RANK=$OMPI_COMM_WORLD_LOCAL_RANK WORLD_SIZE=$OMPI_COMM_WORLD_SIZE"
_NEURON_PORT = 62182  # torch-neuronx's default for its own rendezvous


def pytorch_job(job: JobToWrite) -> Written:
    start = started(job.command, job.machines("$MASTER_ADDR", "$PET_NODE_RANK"), {})
    template = job.template("pytorch", start.line)  # the webhook insists on this name
    counts = {"Master": 1, "Worker": job.replicas - 1}  # the master trains too
    roles = {role: {"replicas": count, "template": template} for role, count in counts.items() if count}
    spec = {"nprocPerNode": str(job.processes), "pytorchReplicaSpecs": roles}
    return Written([job.document("kubeflow.org/v1", "PyTorchJob", spec)], start.findings)


def train_job(job: JobToWrite) -> Written:
    """The runtime is the job's own and holds all of the pod, so releases that merge and that replace agree."""
    start = started(job.command, job.machines("$PET_MASTER_ADDR", "$PET_NODE_RANK"), {})
    template = job.template("node", start.line)
    step = {"metadata": {"labels": {f"{_TRAINER}/trainjob-ancestor-step": "trainer"}}, "spec": {"template": template}}
    runtime = {
        "mlPolicy": {"numNodes": job.replicas, "torch": {}},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": step}]}},
    }
    container = template["spec"]["containers"][0]
    trainer = {
        "image": job.image,
        "command": container.pop("command"),
        "numNodes": job.replicas,
        "numProcPerNode": job.processes,
        "resourcesPerNode": container["resources"],
    }
    spec = {"runtimeRef": {"apiGroup": _TRAINER, "kind": "TrainingRuntime", "name": job.name}, "trainer": trainer}
    api = f"{_TRAINER}/v1alpha1"
    objects = [job.document(api, "TrainingRuntime", runtime, queued=False), job.document(api, "TrainJob", spec)]
    return Written(objects, start.findings)


def mpi_job(job: JobToWrite) -> Written:
    words, slots, findings = _mpirun(job)
    roles = {
        "Launcher": {"replicas": 1, "template": job.helper("launcher", LAUNCHER_REQUESTS, words)},
        "Worker": {"replicas": job.replicas, "template": job.template("worker", None)},  # the operator starts sshd
    }
    spec = {"slotsPerWorker": slots, "runPolicy": {"cleanPodPolicy": "Running"}, "mpiReplicaSpecs": roles}
    return Written([job.document("kubeflow.org/v2beta1", "MPIJob", spec)], findings)


def _mpirun(job: JobToWrite) -> tuple[list[str], int, tuple[Finding, ...]]:
    """With its ranks in each worker. They start through sshd, so they have only the variables that are passed."""
    command, findings = given_or_example(job.command)
    leader, line, slots = f"{job.name}-worker-0.{job.name}", command.line, 1
    if command.program == "remote":
        return argv(line), job.processes, findings
    if command.program in ("torchrun", "launcher", *JOINABLE):
        machines = job.machines(leader, "$OMPI_COMM_WORLD_RANK")
        start = started(line, machines, machines.rendezvous)
        line, findings = start.line or line, (*findings, *start.findings)
    elif command.program in ("python", "other"):
        slots, findings = job.processes, (*findings, launch_note("mpirun", job.processes))
        line = f"{_RANKS}; {line}"
    variables = {**job.variables, "MASTER_ADDR": leader, "MASTER_PORT": PORT}
    if any(map(job.sized.requests.get, NEURON_NAMES)):
        variables["NEURON_RT_ROOT_COMM_ID"] = f"{leader}:{_NEURON_PORT}"
    passed = " ".join(f"-x {each}" for each in ("PATH", "LD_LIBRARY_PATH", *(f"{k}={v}" for k, v in variables.items())))
    mpirun = f"mpirun --allow-run-as-root -np {job.replicas * slots} -N {slots} --bind-to none {passed}"
    return [*mpirun.split(), *argv(line)], slots, findings
