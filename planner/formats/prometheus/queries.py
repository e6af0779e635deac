"""The PromQL for one window. Each query gives one number for a pod, a container or a GPU, never a time series.

The names, labels and units are those in the source of cAdvisor, kube-state-metrics and dcgm-exporter. Every query takes
the largest of series that differ only in other labels, since a restart or a second scraper makes a new series.
"""

from dataclasses import dataclass

WINDOW_SECONDS = 6 * 3600  # a minute's step over 30,000 pods is then a fifth of Prometheus' default limit on samples
STEP_SECONDS = 60
RATE_MINUTES = 5
_W, _STEPS = f"[{WINDOW_SECONDS}s]", f"[{WINDOW_SECONDS}s:{STEP_SECONDS}s]"
_POD, _CONTAINER = "namespace, pod", "namespace, pod, container"
_GPU = "namespace, pod, UUID, GPU_I_ID, GPU_I_PROFILE, modelName"
# As kube-state-metrics spells them.
ACCELERATORS = "nvidia_com_(gpu|mig_.+)|amd_com_gpu|habana_ai_gaudi|aws_amazon_com_neuron(device)?"
_REQUESTS = "kube_pod_container_resource_requests"
_OF_A_CONTAINER = '{container!="", container!="POD"}'  # not the pod's total, nor its sandbox
_HOLDERS = f'(max by ({_POD}) (max_over_time({_REQUESTS}{{resource=~"{ACCELERATORS}"}}{_W})) > 0)'
_CPU = f"(max by ({_CONTAINER}) (rate(container_cpu_usage_seconds_total{_OF_A_CONTAINER}[{RATE_MINUTES}m])))"
_RUNNING = f'(max by ({_POD}) (kube_pod_status_phase{{phase="Running"}}) == 1)'
TYPE_LABELS = ("label_node_kubernetes_io_instance_type", "node_kubernetes_io_instance_type")


@dataclass(frozen=True)
class Query:
    text: str
    series: str = ""  # to name where the query finds nothing in any window
    exporter: str = ""


def _of_holders(expression: str) -> str:
    return f"({expression}) and on ({_POD}) {_HOLDERS}"


def _peak(selector: str, labels: str) -> str:
    return f"max by ({labels}) (max_over_time({selector}{_W}))"


def _of_gpus(how: str, function: str, series: str) -> str:
    """Without honorLabels, `pod` is the exporter's and the GPU's is `exported_pod`. Old releases say `pod_name`."""
    inner = f"{function}({series}{_W})"
    for label, others in (("namespace", "pod_namespace exported_namespace"), ("pod", "pod_name exported_pod")):
        for other in others.split():
            inner = f'label_replace({inner}, "{label}", "$1", "{other}", "(.+)")'
    return f"{how} by ({_GPU}) ({inner})"


def _busy(function: str) -> str:
    """As a share. A MIG slice has only the profiling figure."""
    parts = []
    for series, scale in (("DCGM_FI_DEV_GPU_UTIL", 100), ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 1)):
        mean = f"{_of_gpus('sum', 'sum_over_time', series)} / {_of_gpus('sum', 'count_over_time', series)}"
        parts.append(f"({mean if function == 'mean' else _of_gpus('max', 'max_over_time', series)}) / {scale}")
    return _of_holders(" or ".join(parts))


def _owners(series: str, label: str) -> str:
    """Of the ReplicaSets or Jobs that own those pods."""
    own = _of_holders(_peak("kube_pod_owner", f"{_POD}, owner_name"))
    named = f'label_replace({own}, "{label}", "$1", "owner_name", "(.+)")'
    return f"{_peak(series, f'namespace, {label}, owner_kind, owner_name')} and on (namespace, {label}) {named}"


_KSM, _CADVISOR, _DCGM = "kube-state-metrics", "cAdvisor", "dcgm-exporter"
_SIZED = f'{{resource=~"cpu|memory|{ACCELERATORS}"}}'
_KILLED = " or ".join(
    _peak(f'kube_pod_container_status_{which}_reason{{reason="OOMKilled"}}', _CONTAINER) + " > 0"
    for which in ("terminated", "last_terminated")
)
QUERIES = {
    "requests": Query(_of_holders(_peak(_REQUESTS + _SIZED, f"{_CONTAINER}, resource, node")), _REQUESTS, _KSM),
    "limits": Query(_of_holders(_peak(f"kube_pod_container_resource_limits{_SIZED}", f"{_CONTAINER}, resource"))),
    "steps": Query(_of_holders(f"count_over_time({_RUNNING}{_STEPS})"), "kube_pod_status_phase", _KSM),
    "start": Query(_of_holders(f"min_over_time(timestamp({_RUNNING}){_STEPS})")),
    "end": Query(_of_holders(f"max_over_time(timestamp({_RUNNING}){_STEPS})")),
    "owner": Query(_of_holders(_peak("kube_pod_owner", f"{_POD}, owner_kind, owner_name")), "kube_pod_owner", _KSM),
    "replicaset": Query(_owners("kube_replicaset_owner", "replicaset")),
    "job_name": Query(_owners("kube_job_owner", "job_name")),
    "image": Query(_of_holders(_peak("kube_pod_container_info", f"{_CONTAINER}, image"))),
    "killed": Query(_of_holders(_KILLED)),
    "node_labels": Query(_peak("kube_node_labels", f"node, {TYPE_LABELS[0]}")),
    "node_cpus": Query(_peak('kube_node_status_capacity{resource="cpu"}', "node")),
    "cpu": Query(
        _of_holders(f"quantile_over_time(0.95, {_CPU}{_STEPS})"), "container_cpu_usage_seconds_total", _CADVISOR
    ),
    "cpu_peak": Query(_of_holders(f"max_over_time({_CPU}{_STEPS})")),
    "memory": Query(
        _of_holders(_peak(f"container_memory_working_set_bytes{_OF_A_CONTAINER}", f"{_CONTAINER}, {TYPE_LABELS[1]}")),
        "container_memory_working_set_bytes",
        _CADVISOR,
    ),
    "gpu_busy": Query(_busy("mean"), "DCGM_FI_DEV_GPU_UTIL", _DCGM),
    "gpu_peak": Query(_busy("peak")),
    "gpu_memory": Query(
        _of_holders(_of_gpus("max", "max_over_time", "DCGM_FI_DEV_FB_USED")), "DCGM_FI_DEV_FB_USED", _DCGM
    ),
}
