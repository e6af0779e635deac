"""HyperPod's operators publish no source. These follow the schemas in aws/sagemaker-hyperpod-cli 3.9."""

from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children, items
from planner.formats.manifests.kinds.built import made, merged, picked
from planner.formats.manifests.kinds.role import Role, as_template, processes, replica_role
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.kubernetes.cluster.model import INSTANCE_TYPE_LABEL
from planner.sizing.kubernetes.cluster.workload import SharedMemory
from planner.sizing.wording import listed

_NODE_CHOICES = ("instanceType", "instanceTypes", "nodeAffinity")
_SIDECARS = "Assumed: the proxy and metrics containers that HyperPod's inference operator adds fit too."


def hyperpod_job_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    each = processes(fields, spec, "nprocPerNode")
    for replica in children(spec, "replicaSpecs"):
        role = replica_role(fields.label(replica, "name"), replica, fields, replica.line)
        role.processes = each
        yield role


def endpoint_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    if not (worker := child(spec, "worker")):
        return
    if len(chosen := [key for key in _NODE_CHOICES if spec.get(key)]) > 1:
        fields.refused(f"it sets both {chosen[0]} and {chosen[1]}", "Keep one.", line_of(spec, chosen[1]))
    if absent := [key for key in ("modelName", "modelSourceConfig") if not spec.get(key)]:
        fields.malformed(f"it has no {listed(absent, 'or')}", f"Add {listed(absent)}.", spec.line)
    fix = "AWS does not publish their requests, so leave some CPU and memory to spare."
    fields.findings.append(info("operator_assumed", _SIDECARS, fix, line=worker.line))
    split = child(spec, "pdSpec")
    parts = {"prefill": child(split, "prefillSpec"), "decode": child(split, "decodingSpec")} if split else {"": spec}
    for name, part in parts.items():
        own, changes = fields.fork(), part if split else Map()
        pods = own.count(part, "replicas")
        if not split and (scaling := child(spec, "autoScalingSpec")):
            pods = max(pods, own.count(scaling, "minReplicaCount"))
        server = picked(worker, ("image", "command", "args", "resources"), env="environmentVariables")
        server |= {"name": "worker", "args": [*items(worker, "args"), *items(changes, "args")]}
        if changes.get("resources"):
            server.take(changes, "resources")
        pod = merged(
            picked(child(spec, "kubernetes"), ("initContainers", "schedulerName")),
            _on_nodes(spec),
            picked(changes, ("nodeSelector",)),
            made(worker.line, {"containers": [server]}),
        )
        role = Role(name, as_template(pod), pods, own, part.line if split else None, lasting=True)
        role.shared_memory = SharedMemory("host")  # what it mounts is not published either
        yield role


def _on_nodes(spec: Map) -> Map:
    line = next((line_of(spec, key) for key in _NODE_CHOICES if spec.get(key)), None) or spec.line
    if spec.get("instanceType"):
        return made(line, {"nodeSelector": picked(spec, (), **{INSTANCE_TYPE_LABEL: "instanceType"})})
    if types := items(spec, "instanceTypes"):
        term = {"matchExpressions": [{"key": INSTANCE_TYPE_LABEL, "operator": "In", "values": types}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return made(line, {"affinity": {"nodeAffinity": required}})
    return made(line, {"affinity": picked(spec, ("nodeAffinity",)) or None})
