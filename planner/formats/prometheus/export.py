"""What `nodefit usage --prometheus URL --export` prints: one line for each pod that held an accelerator."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from planner.formats.json_text import load_json
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, warning
from planner.sizing.usage.model import Amounts, GpuUse, Measured, Run, Where

Text = Annotated[str, Field(max_length=512)]
Count = Annotated[int, Field(ge=0, lt=2**60)]
Number = Annotated[float, Field(ge=0, lt=1e11)]
_SERVERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Rollout")
_FIXES = {
    "kube-state-metrics": "Have Prometheus scrape kube-state-metrics, version 2 or later.",
    "cAdvisor": "Have Prometheus scrape the kubelets' /metrics/cadvisor.",
    "dcgm-exporter": "Run dcgm-exporter with DCGM_EXPORTER_KUBERNETES=true, so that it names each GPU's pod.",
}


class _Row(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Figures(_Row):
    """Millicores and bytes."""

    cpu: Count | None = None
    memory: Count | None = None


class Gpus(_Row):
    busy: Annotated[float, Field(ge=0, le=1)]
    working: Annotated[int, Field(ge=0, le=1024)]
    memory: Count | None = None


class ExportedPod(_Row):
    """Its figures are those of the container with the accelerators. `beside` is the sum of the others'."""

    namespace: Text
    pod: Text
    kind: Text = "Pod"  # of its topmost owner, like the next
    name: Text
    launch: Text = ""  # the job that it is a part of
    container: Text = ""
    image: Text = ""
    node: Text = ""
    instance_type: Text = ""
    node_vcpus: Count = 0
    gpu_model: Text = ""
    mig_profile: Text = ""
    start: Number
    end: Number
    hours: Number
    accelerators: Annotated[int, Field(ge=0, le=1024)]
    requests: Figures = Figures()
    limits: Figures = Figures()
    peaks: Figures = Figures()
    cpu_p95: Count | None = None
    requests_beside: Figures = Figures()
    peaks_beside: Figures = Figures()
    gpus: Gpus | None = None
    out_of_memory: bool = False


class Export(_Row):
    nodefit_usage: Literal[1]  # the format's version
    missing: dict[Text, Text] = Field({}, max_length=20)  # series that Prometheus lacks, each with its exporter
    pods: list[ExportedPod]


def export_text(export: Export) -> str:
    head = export.model_dump_json(exclude={"pods"}).removesuffix("}")
    pods = ",\n".join(pod.model_dump_json(exclude_defaults=True) for pod in export.pods)
    return f'{head},"pods":[\n{pods}\n]}}\n'


def looks_like_export(text: str) -> bool:
    return '"nodefit_usage"' in text and text.lstrip().startswith("{")


def missing_findings(missing: dict[str, str]) -> list[Finding]:
    return [
        warning("usage_series_missing", f"Prometheus has no {series} for these pods.", _FIXES.get(exporter, ""))
        for series, exporter in missing.items()
    ]


def read_export(text: str) -> Measured:
    try:
        export = Export.model_validate(load_json(text))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part)[:40] for part in first["loc"])
        fix = "Upgrade Nodefit." if place == "nodefit_usage" else "Export it again, and give it unchanged."
        raise BadInput(
            f"The export cannot be read at {place}: {first['msg']}. {fix}", "text", "invalid_usage"
        ) from None
    if not export.pods:
        raise BadInput("The export has no pods. Export more days.", "text", "no_runs")
    return Measured("kubernetes", tuple(map(_run, export.pods)), tuple(missing_findings(export.missing)))


def _run(pod: ExportedPod) -> Run:
    return Run(
        name=pod.name,
        owner=pod.namespace,
        launch=pod.launch or pod.pod,
        hours=pod.hours,
        start=pod.start,
        end=pod.end,
        requested=Amounts(pod.requests.cpu, pod.requests.memory, pod.accelerators),
        cpu=pod.cpu_p95,
        cpu_peak=pod.peaks.cpu,
        cpu_ceiling=pod.limits.cpu,
        memory=pod.peaks.memory,
        memory_ceiling=pod.limits.memory,
        out_of_memory=pod.out_of_memory,
        gpus=GpuUse(pod.gpus.busy, pod.gpus.working, pod.gpus.memory) if pod.gpus and pod.accelerators else None,
        where=Where(pod.instance_type, pod.node, "", pod.gpu_model, pod.node_vcpus, pod.mig_profile),
        is_server=pod.kind in _SERVERS,
        container=pod.container,
        image=pod.image,
        beside=Amounts(pod.requests_beside.cpu, pod.requests_beside.memory),
        used_beside=Amounts(pod.peaks_beside.cpu, pod.peaks_beside.memory),
    )
