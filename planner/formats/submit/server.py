"""What a manifest adds for a model server: its port, probes, token and volume, and a Service that leads to it."""

from collections.abc import Iterator, Mapping

from planner.formats.servers.joining import is_joined_already, joined
from planner.formats.submit.command import read_command
from planner.formats.submit.plain import metadata
from planner.formats.submit.submission import JobToWrite
from planner.formats.submit.weights import weights_notes, with_weights
from planner.formats.submit.yaml_out import Data
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.hosting import PROBE_SECONDS
from planner.sizing.wording import counted

RANK_LABEL = "node-rank"
_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
_LEADERS = {  # the label of the one pod that answers, as each kind's controller sets it
    "Pod": {RANK_LABEL: "0"},
    "Job": {_INDEX_LABEL: "0"},
    "TrainJob": {_INDEX_LABEL: "0"},
    "LeaderWorkerSet": {"leaderworkerset.sigs.k8s.io/worker-index": "0"},
    "PyTorchJob": {"training.kubeflow.org/replica-type": "master"},
    "MPIJob": {"training.kubeflow.org/replica-index": "0"},
    "RayJob": {"ray.io/node-type": "head"},
}
_HEALTH = "/health"
_PROBE_TIMEOUT = 5  # seconds; SGLang makes a token to answer


def check_kind(kind: str, job: JobToWrite) -> None:
    """Raises BadInput where the kind cannot hold this server."""
    assert job.hosting
    name, pods = job.hosting.program.name, job.server_pods
    fix = "Choose the kind leaderworkerset."
    if kind == "HyperPodPyTorchJob" or (kind == "RayJob" and name == "SGLang" and pods > 1):
        raise BadInput(
            f"A {kind} cannot start {name} as one server. {fix if pods > 1 else 'Choose deployment.'}", "kind"
        )
    if (
        kind != "Deployment"
        and pods > 1
        and (job.replicas % pods if kind == "LeaderWorkerSet" else job.replicas > pods)
    ):
        several = (
            "a multiple of that" if kind == "LeaderWorkerSet" else "that, or a leaderworkerset for several servers"
        )
        raise BadInput(f"This server spans {counted(pods, 'pod')}. Give replicas {several}.", "replicas")


def line_of(job: JobToWrite, leader: str = "", rank: str = "") -> str:
    """Without a leader, each pod is a server of its own."""
    assert job.hosting
    pods = job.server_pods if leader else 1
    return joined(read_command(job.command or ""), job.hosting, pods, job.processes, leader, rank)


def equipped(job: JobToWrite, template: Data, probed: bool = True, rank: str = "") -> Data:
    """A pod template, made fit to serve. With `rank`, it is for all of a server's pods, and only the first answers."""
    assert job.hosting
    hosting, spec = job.hosting, template["spec"]
    container = spec["containers"][0]
    spec["enableServiceLinks"] = False  # a Service named vllm would set VLLM_PORT, which vLLM reads as its own
    is_timed = hosting.program.name == "vLLM" and hosting.release.has_ready_timeout
    with_weights(
        job, template, [{"name": "VLLM_ENGINE_READY_TIMEOUT_S", "value": str(hosting.start_seconds)}] * is_timed
    )
    if hosting.port:
        container["ports"] = [{"name": "http", "containerPort": hosting.port}]
    if hosting.port and probed:
        asks: Data = {"httpGet": {"path": _HEALTH, "port": hosting.port}}
        if rank and job.server_pods > 1:
            line = f'[ "{rank}" != 0 ] || curl -fs http://localhost:{hosting.port}{_HEALTH}'
            asks = {"exec": {"command": ["bash", "-c", line]}}
        asks |= {"periodSeconds": PROBE_SECONDS, "timeoutSeconds": _PROBE_TIMEOUT}
        container["startupProbe"] = {**asks, "failureThreshold": hosting.start_seconds // PROBE_SECONDS}
        container["readinessProbe"] = asks
    return template


def service(kind: str, job: JobToWrite) -> list[Data]:
    """Other kinds' own Services have the job's name."""
    if not (job.hosting and job.hosting.port):
        return []
    leader: Mapping[str, str] = _LEADERS.get(kind, {}) if job.server_pods > 1 or kind == "RayJob" else {}
    port = {"name": "http", "port": job.hosting.port, "targetPort": job.hosting.port}
    head = metadata(_service_name(kind, job), job.namespace, "")
    spec = {"selector": {**job.labels, **leader}, "ports": [port]}
    return [{"apiVersion": "v1", "kind": "Service", "metadata": head, "spec": spec}]


def _service_name(kind: str, job: JobToWrite) -> str:
    return job.name if kind == "Deployment" else f"{job.name}-api"


def notes(kind: str, job: JobToWrite) -> Iterator[Finding]:
    assert job.hosting
    hosting = job.hosting
    if hosting.port:
        address = f"http://{_service_name(kind, job)}:{hosting.port}/v1"
        message = f"It serves at {address} inside the cluster, with no key unless the command gives one."
        is_probed = kind not in ("MPIJob", "RayJob") and (kind != "PyTorchJob" or job.server_pods == 1)
        loading = f"Its start-up probe allows {hosting.start_seconds // 60} minutes to load."
        yield info("server_address", f"{message} {loading if is_probed else f'A {kind} must go without probes.'}")
    yield from weights_notes(job)
    yield from _image_notes(kind, job)


def _image_notes(kind: str, job: JobToWrite) -> Iterator[Finding]:
    assert job.hosting
    hosting, is_stock = job.hosting, "vllm/vllm-openai" in job.image
    starts_ray = hosting.program.asks_for_ray and not is_joined_already(hosting, read_command(job.command or ""))
    lacks = {
        "Open MPI and sshd": kind == "MPIJob",
        "Ray": (kind == "RayJob" or starts_ray) and not hosting.release.has_ray,
    }
    for what in (name for name, is_lacking in lacks.items() if is_lacking):
        message = f"This needs {what} in the image" + (f", and {job.image} has none." if is_stock else ".")
        fix = "Give an image that has it, or choose the kind leaderworkerset, which needs nothing more."
        yield (warning if is_stock else info)("image_assumed", message, fix)
    if job.server_pods > 1 and job.variables and is_stock:
        message = (
            "Its nodes use EFA only if the image has aws-ofi-nccl. Otherwise they use TCP, which suits a pipeline."
        )
        yield info("image_assumed", message, "For tensor parallelism across nodes, give such an image.")
