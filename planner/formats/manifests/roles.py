"""The kinds that start pods, each with the reader that knows where it keeps their templates and counts."""

import re
from collections.abc import Callable, Iterator

from planner.formats.manifests.fields import Fields, child, invalid
from planner.formats.manifests.kinds import core, dynamo, hyperpod, kserve, kserve_llm, kubeflow, nim, ray, volcano
from planner.formats.manifests.kinds.role import Role
from planner.formats.manifests.kinds.unknown import unknown_roles
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import error
from planner.sizing.wording import quoted

_Reader = Callable[[Map, Fields], Iterator[Role]]
_BUILT_IN: dict[str, _Reader] = {
    "Pod": core.pod_roles,
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet"), core.replicated_roles
    ),
    **dict.fromkeys(("Job", "CronJob"), core.job_roles),
}
_CUSTOM: dict[str, _Reader] = {
    "JobSet": core.job_set_roles,
    "LeaderWorkerSet": core.leader_worker_set_roles,
    "PyTorchJob": kubeflow.pytorch_job_roles,
    "MPIJob": kubeflow.mpi_job_roles,
    "HyperPodPyTorchJob": hyperpod.hyperpod_job_roles,
    "InferenceEndpointConfig": hyperpod.endpoint_roles,
    **dict.fromkeys(("RayCluster", "RayJob", "RayService"), ray.ray_roles),
    "LLMInferenceService": kserve_llm.llm_service_roles,
    "NIMService": nim.nim_service_roles,
    "NIMPipeline": nim.nim_pipeline_roles,
    "DynamoGraphDeployment": dynamo.dynamo_roles,
}
# Kinds whose name several projects use, by API group.
_OF_GROUP: dict[tuple[str, str], _Reader] = {
    ("batch.volcano.sh", "Job"): volcano.volcano_roles,
    ("serving.kserve.io", "InferenceService"): kserve.inference_service_roles,
}
_SPELLINGS = {kind.lower(): kind for kind in (*_BUILT_IN, *_CUSTOM)}
TEMPLATE_KINDS = (*kserve.RUNTIME_KINDS, kserve_llm.CONFIG_KIND)  # other objects are made from these
# These quote pod specs as patterns or schemas, and start no pods.
_NO_PODS = ("CustomResourceDefinition", "ClusterPolicy", "Policy", "Kustomization", "PodTemplate", "ControllerRevision")


def validates_template(kind: str) -> bool:
    """Whether the API server checks this kind's template itself, before any pod's admission can change it."""
    return kind in _BUILT_IN and kind != "Pod"


def roles_of(found: Map, fields: Fields) -> list[Role]:
    kind = _SPELLINGS.get(re.sub(r"\W", "", found["kind"]).lower(), found["kind"])
    group = fields.label(found, "apiVersion").partition("/")[0]
    reader = _OF_GROUP.get((group, kind)) or _CUSTOM.get(kind) or (None if "." in group else _BUILT_IN.get(kind))
    if reader is None:
        return [] if kind in (*_NO_PODS, *TEMPLATE_KINDS) else list(unknown_roles(found, fields))
    if kind != found["kind"]:
        message = f"The API server knows no kind {quoted(found['kind'])}."
        fields.findings.append(error("kind_misspelt", message, f"Write {kind}.", line=line_of(found, "kind")))
        found["kind"] = kind
    roles = list(reader(found, fields))
    if not roles and not child(found, "spec").get("clusterSelector"):
        raise invalid(found.line, f"this {kind} has no pod template. Check the names and indentation under spec.")
    return roles
