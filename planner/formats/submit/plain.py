"""A plan's plain manifest, a Pod or an indexed Job, and the parts that the other kinds share with it."""

from collections.abc import Mapping, Sequence

from planner.formats.submit.yaml_out import Data, yaml_documents
from planner.sizing.kubernetes.cluster.claims import GPU_DRIVER
from planner.sizing.kubernetes.cluster.model import QUEUE_LABEL
from planner.sizing.kubernetes.planning.job import Sized, plain_kind
from planner.sizing.quantities import MIB, quantities, quantity
from planner.sizing.resources import MEMORY, NVIDIA_GPU

# Memory-backed volumes count against the memory limit, so /dev/shm gets only a part of it.
SHM_PERCENT_OF_LIMIT = 50
_GPUS = "gpus"  # the name of a pod's claim


def job_manifest(
    name: str,
    image: str,
    replicas: int,
    sized: Sized,
    node_selector: Mapping[str, str],
    tolerations: Sequence[Mapping[str, str]],
    namespace: str | None = None,
    queue: str = "",
    claims_gpus: bool = False,
) -> str:
    spec = {"restartPolicy": "Never", **pod_spec({"name": "main", "image": image}, sized, node_selector, tolerations)}
    templates = [gpu_template(name, namespace, sized)] if claims_gpus else []
    spec = with_gpu_claim(spec, name) if claims_gpus else spec
    kind = plain_kind(replicas, queue)
    api, spec = ("v1", spec) if kind == "Pod" else ("batch/v1", indexed_job(replicas, {"spec": spec}))
    head = metadata(name, namespace, queue)
    return yaml_documents([*templates, {"apiVersion": api, "kind": kind, "metadata": head, "spec": spec}])


def gpu_template(name: str, namespace: str | None, sized: Sized) -> Data:
    request = {"name": _GPUS, "exactly": {"deviceClassName": GPU_DRIVER, "count": sized.requests[NVIDIA_GPU]}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": metadata(f"{name}-{_GPUS}", namespace, ""),
        "spec": {"spec": {"devices": {"requests": [request]}}},
    }


def with_gpu_claim(spec: Data, name: str) -> Data:
    """The pod, with its GPUs from `gpu_template` in place of nvidia.com/gpu."""
    [container] = spec["containers"]
    sides = {side: container["resources"][side] or {} for side in ("requests", "limits")}
    resources = {side: {k: v for k, v in own.items() if k != NVIDIA_GPU} or None for side, own in sides.items()}
    claims = [*container["resources"].get("claims", ()), {"name": _GPUS}]
    uses = [*spec.get("resourceClaims", ()), {"name": _GPUS, "resourceClaimTemplateName": f"{name}-{_GPUS}"}]
    return {**spec, "containers": [{**container, "resources": {**resources, "claims": claims}}], "resourceClaims": uses}


def metadata(name: str, namespace: str | None, queue: str) -> Data:
    return {"name": name, "namespace": namespace or None, "labels": {QUEUE_LABEL: queue} if queue else None}


def indexed_job(pods: int, template: Data) -> Data:
    return {"completionMode": "Indexed", "completions": pods, "parallelism": pods, "template": template}


def pod_spec(
    container: Data, sized: Sized, node_selector: Mapping[str, str], tolerations: Sequence[Mapping[str, str]]
) -> Data:
    shm = max(MIB, sized.limits.get(MEMORY, 0) * SHM_PERCENT_OF_LIMIT // 100 // MIB * MIB)
    resources = {"requests": quantities(sized.requests), "limits": quantities(sized.limits) or None}
    return {
        "nodeSelector": node_selector or None,
        "tolerations": tolerations or None,
        "containers": [
            {**container, "resources": resources, "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}
        ],
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": quantity(MEMORY, shm)}}],
    }
