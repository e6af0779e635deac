"""DynamoGraphDeployment in both its versions, after the API types and resource.go of ai-dynamo/dynamo's operator."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from planner.formats.manifests.fields import Fields, child, children, items
from planner.formats.manifests.kinds.built import OPERATORS_IMAGE, made, merged, picked
from planner.formats.manifests.kinds.role import Role, in_groups, shared_memory
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.pod_resources import SIDES
from planner.sizing.kubernetes.cluster.workload import Doubt, SharedMemory
from planner.sizing.quantities import GIB
from planner.sizing.resources import NVIDIA_GPU
from planner.sizing.wording import quoted

_PACKED = Doubt("Dynamo's topology constraint", "the pods must share a domain", changes="cluster")
_SHARED_MEMORY = 8 * GIB
_LEAST_NODES = 2  # of a multinode component, and the default


def dynamo_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    services = child(spec, "services")
    parts = [(name, child(services, name)) for name in services]
    parts += [(fields.label(each, "name"), each) for each in children(spec, "components")]
    uses = Counter(name for name, _ in parts)
    for name, part in parts:
        own, several = fields.fork(), child(part, "multinode")
        size = own.count(several, "nodeCount", _LEAST_NODES) if part.get("multinode") is not None else 1
        if several and size < _LEAST_NODES:
            own.refused("nodeCount is below 2", "Remove multinode for one node.", line_of(several, "nodeCount"))
        if uses[name] > 1:
            own.refused(f"two components are named {quoted(name)}", "Rename one.", part.line)
        main = made(part.line, {"spec": {"containers": [{"name": "main", "image": OPERATORS_IMAGE}]}})
        template = merged(main, child(part, "podTemplate") or _from_v1alpha1(part, own))
        for role in in_groups(name, {name: template}, own.count(part, "replicas"), max(1, size), own):
            role.line, role.shared_memory = part.line, _shared_memory(part, role.fields)
            if pack := child(part, "topologyConstraint") or child(spec, "topologyConstraint"):
                role.doubts = (replace(_PACKED, line=pack.line),)
            yield role


def _from_v1alpha1(service: Map, fields: Fields) -> Map:
    extra, stated = child(service, "extraPodSpec"), child(service, "resources")
    resources = picked(stated, stated)
    resources |= {side: _amounts(child(stated, side), fields) for side in SIDES if stated.get(side)}
    main = merged(
        made(service.line, {"resources": resources or None, "env": items(service, "envs") or None}),
        child(extra, "mainContainer"),
        made(service.line, {"name": "main"}),
    )
    pod = picked(extra, extra.keys() - {"mainContainer"})
    pod["containers"] = [main, *children(extra, "containers")]
    return made(service.line, {"metadata": child(service, "extraPodMetadata"), "spec": pod})


def _amounts(stated: Map, fields: Fields) -> Map:
    if unknown := [key for key in stated if key not in ("cpu", "memory", "gpu", "gpuType", "custom")]:
        fix = "Write gpu for GPUs, and put any other resource under custom."
        fields.refused(f"its resources have no field {quoted(unknown[0])}", fix, line_of(stated, unknown[0]))
    amounts = picked(stated, ("cpu", "memory", *unknown), **{fields.label(stated, "gpuType") or NVIDIA_GPU: "gpu"})
    for name in (custom := child(stated, "custom")):
        amounts.take(custom, name)
    amounts.first_key = None  # a new entry would need Dynamo's name for it
    return amounts


def _shared_memory(part: Map, fields: Fields) -> SharedMemory | None:
    if old := child(part, "sharedMemory"):
        return None if old.get("disabled") is True else shared_memory(fields, old, "size", _SHARED_MEMORY)
    return shared_memory(fields, part, "sharedMemorySize", _SHARED_MEMORY)
