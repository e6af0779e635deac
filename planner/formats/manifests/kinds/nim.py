"""NIMService and NIMPipeline, after NVIDIA/k8s-nim-operator 3.1: nimservice_types.go and standalone/nimservice.go."""

from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children
from planner.formats.manifests.kinds.built import OPERATORS_IMAGE, made, merged, picked
from planner.formats.manifests.kinds.role import Role, as_template, in_groups, shared_memory
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.kubernetes.cluster.pod_resources import SIDES
from planner.sizing.resources import NVIDIA_GPU

_POD_KEYS = ("nodeSelector", "tolerations", "affinity", "schedulerName", "runtimeClassName", "priorityClassName")


def nim_service_roles(found: Map, fields: Fields) -> Iterator[Role]:
    return _service("", child(found, "spec"), fields)


def nim_pipeline_roles(found: Map, fields: Fields) -> Iterator[Role]:
    for service in children(child(found, "spec"), "services"):
        for role in _service(fields.label(service, "name"), child(service, "spec"), fields.fork()):
            role.replicas *= service.get("enabled") is True
            yield role


def _service(name: str, spec: Map, fields: Fields) -> Iterator[Role]:
    scale, several = child(spec, "scale"), child(spec, "multiNode")
    scales = scale.get("enabled") is True
    for key in ("replicas", "multiNode"):
        if scales and spec.get(key) is not None:
            fields.refused(f"it sets {key} while scale is enabled", "Remove one of them.", line_of(spec, key))
    if several and spec.get("inferencePlatform") == "kserve":
        fields.refused("KServe runs no multiNode service", "Remove inferencePlatform.", line_of(spec, "multiNode"))
    groups = fields.count(child(scale, "hpa"), "minReplicas") if scales else fields.count(spec, "replicas")
    size = max(1, fields.count(child(several, "parallelism"), "pipeline"))
    server = picked(spec, ("command", "args", "env"))
    server |= {"name": "nim", "image": OPERATORS_IMAGE, "resources": _resources(spec, fields)}
    pod = picked(spec, _POD_KEYS, resourceClaims="draResources")
    pod["containers"] = [server]
    for role in in_groups(name, {name: as_template(pod)}, groups, size, fields):
        role.line = role.line if name else None
        role.shared_memory = shared_memory(role.fields, child(spec, "storage"), "sharedMemorySizeLimit")
        yield role


def _resources(spec: Map, fields: Fields) -> Map:
    stated, parallelism = child(spec, "resources"), child(spec, "multiNode", "parallelism")
    if spec.get("draResources") or any(NVIDIA_GPU in child(stated, side) for side in SIDES):
        return stated
    if not parallelism:
        message = "It asks for no GPU, so the operator gives it its model profile's tensor parallelism. Assumed: 1."
        fields.findings.append(info("operator_assumed", message, f"State {NVIDIA_GPU} under limits.", line=spec.line))
    gpus = {NVIDIA_GPU: fields.count(parallelism, "tensor")}
    return merged(made(spec.line, dict.fromkeys(SIDES, gpus)), stated)
