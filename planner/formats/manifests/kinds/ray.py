"""RayCluster, RayJob and RayService, after ray-project/kuberay 1.7: common/pod.go and job.go, and validation.go."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from planner.formats.launches import container_programs
from planner.formats.manifests.container_host import environment_of
from planner.formats.manifests.fields import Fields, child, children
from planner.formats.manifests.kinds.built import container, injected, made, picked
from planner.formats.manifests.kinds.role import INT32_MAX, Role, check_label, template_of
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.workload import SharedMemory
from planner.sizing.llm.programs import Program

_AUTOSCALER = container("autoscaler", ("500m", "512Mi"))
_WAITS_FOR_HEAD = container("wait-gcs-ready", ("200m", "256Mi"))
_SUBMITTER = container("ray-job-submitter", ("500m", "200Mi"), ("1", "1Gi"))
_CLUSTER_KEYS = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}


def ray_roles(found: Map, fields: Fields) -> Iterator[Role]:
    kind, spec = found["kind"], child(found, "spec")
    cluster = child(spec, _CLUSTER_KEYS[kind]) if kind in _CLUSTER_KEYS else spec
    lasting, joined = kind != "RayJob", kind != "RayService"
    mode = (fields.label(spec, "submissionMode") or "K8sJobMode") if kind == "RayJob" else ""
    check_label(found, fields, 53 if kind == "RayCluster" else 47)
    if kind == "RayJob" and spec.get("suspend") and not spec.get("shutdownAfterJobFinishes"):
        fix = "Set shutdownAfterJobFinishes to true."
        fields.refused("a job that keeps its cluster cannot be suspended", fix, line_of(spec, "suspend"))
    if cluster or not spec.get("clusterSelector"):
        group = child(cluster, "headGroupSpec")
        head = injected(template_of(group), "containers", *_beside_head(cluster, mode))
        role = Role("head", head, 1, fields.fork(), line_of(cluster, "headGroupSpec"), int(joined), lasting)
        role.programs = _entrypoint(spec, head, fields)
        yield _with_object_store(role, group)
    for group in children(cluster, "workerGroupSpecs"):
        own = fields.fork()
        least, most = own.count(group, "minReplicas", 0), own.count(group, "maxReplicas", INT32_MAX, INT32_MAX)
        if least > most:
            own.refused("minReplicas is above maxReplicas", "Swap or change them.", line_of(group, "minReplicas"))
        hosts = own.count(group, "numOfHosts")
        pods = min(most, max(least, own.count(group, "replicas", 0))) * hosts
        name = own.label(group, "groupName") or "worker"
        template = injected(template_of(group), "initContainers", _WAITS_FOR_HEAD)
        role = Role(name, template, pods, own, group.line, pods if joined else hosts, lasting, owners=[group])
        yield _with_object_store(role, group)
    if mode == "K8sJobMode" and spec.get(key := "submitterPodTemplate"):
        yield Role("submitter", template_of(spec, key), 1, fields.fork(), line_of(spec, key))
    elif mode == "K8sJobMode" and cluster:
        yield Role("submitter", made(found.line, {"spec": {"containers": [_SUBMITTER]}}), 1, fields.fork(), found.line)


def _entrypoint(spec: Map, head: Map, fields: Fields) -> tuple[Program, ...]:
    """The servers and trainers that a RayJob's entrypoint starts, which runs in the head's container."""
    first, line = next(iter(children(child(head, "spec"), "containers")), Map()), spec.get("entrypoint")
    if not isinstance(line, str):
        return ()
    known, image, at = environment_of(first, fields), fields.label(first, "image"), line_of(spec, "entrypoint")
    programs = container_programs(("sh", "-c", line), (), known, image, fields.variables, at, fields.configs)
    return tuple(replace(each, may_have_ray=True) for each in programs if each.loads_model)


def _beside_head(cluster: Map, mode: str) -> Iterator[Mapping[str, Any]]:
    if cluster.get("enableInTreeAutoscaling") is True:
        yield {**_AUTOSCALER, **picked(child(cluster, "autoscalerOptions"), ("resources",))}
    if mode == "SidecarMode":
        yield _SUBMITTER


def _with_object_store(role: Role, group: Map) -> Role:
    if "plasma-directory" not in child(group, "rayStartParams"):
        role.shared_memory = SharedMemory("memory")
    return role
