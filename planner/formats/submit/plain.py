"""A plan's plain manifest, a Pod or an indexed Job, and the parts that the other kinds share with it."""

from collections.abc import Mapping, Sequence

from planner.formats.submit.yaml_out import Data, yaml_documents
from planner.sizing.kubernetes.cluster.model import QUEUE_LABEL
from planner.sizing.kubernetes.planning.job import Sized, plain_kind
from planner.sizing.quantities import MIB, quantities, quantity
from planner.sizing.resources import MEMORY

# Memory-backed volumes count against the memory limit, so /dev/shm gets only a part of it.
SHM_PERCENT_OF_LIMIT = 50


def job_manifest(
    name: str,
    image: str,
    replicas: int,
    sized: Sized,
    node_selector: Mapping[str, str],
    tolerations: Sequence[Mapping[str, str]],
    namespace: str | None = None,
    queue: str = "",
) -> str:
    spec = {"restartPolicy": "Never", **pod_spec({"name": "main", "image": image}, sized, node_selector, tolerations)}
    kind = plain_kind(replicas, queue)
    api, spec = ("v1", spec) if kind == "Pod" else ("batch/v1", indexed_job(replicas, {"spec": spec}))
    head = metadata(name, namespace, queue)
    return yaml_documents([{"apiVersion": api, "kind": kind, "metadata": head, "spec": spec}])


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
