"""What a manifest uses that Nodefit does not model, and what it assumes instead."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children
from planner.formats.manifests.kinds.built import picked
from planner.formats.manifests.kinds.role import Role
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import Finding, info
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.planning.fabric import compute_domain_assumed
from planner.sizing.resources import NEURON_NAMES, NVIDIA_GPU
from planner.sizing.wording import quoted

_GANG = Doubt("gang scheduling", "no pod starts until the whole group can")
_SPEC_FIELDS = {
    "resourceClaims": Doubt("resource claims", "a pod waits until a driver has the devices that it claims"),
    "schedulingGates": Doubt("scheduling gates", "the pod stays Pending until something removes them"),
    "workloadRef": _GANG,
    "schedulingGroup": _GANG,
    "priorityClassName": Doubt("priority and preemption", "the pod may evict running pods", changes="servers"),
    "nodeName": Doubt("nodeName", "the pod skips the scheduler, and fails if that node lacks room", changes="waiting"),
}
_OWNER_FIELDS = {
    "spares": Doubt("HyperPod spares", "they hold nodes beyond the replicas", changes="cluster"),
    "elasticPolicy": Doubt("elastic scaling", "the job may run on fewer or more pods", changes="count"),
    "schedulingPolicy": _GANG,
}
_EXCLUSIVE = Doubt("exclusive topology", "each group gets a domain to itself", changes="cluster")
_PLACED_BY_KUEUE = Doubt("Kueue's topology-aware scheduling", "the pods must share a domain", changes="cluster")
_ANNOTATIONS = {
    "alpha.jobset.sigs.k8s.io/exclusive-topology": _EXCLUSIVE,
    "leaderworkerset.sigs.k8s.io/exclusive-topology": _EXCLUSIVE,
    "kueue.x-k8s.io/podset-required-topology": _PLACED_BY_KUEUE,
}
_SCALERS = {"HorizontalPodAutoscaler": "minReplicas", "ScaledObject": "minReplicaCount"}


def _owners(found: Map, role: Role) -> tuple[Map, ...]:
    return child(found, "spec"), child(found, "spec", "runPolicy"), *role.owners


def doubts_of(found: Map, role: Role, pod: Pod) -> Iterator[Doubt]:
    spec = child(role.template, "spec")
    yield from role.doubts
    if _claims_only_nvlink(spec, role.fields):
        spec = picked(spec, spec.keys() - {"resourceClaims"})
    annotated = [child(each, "metadata", "annotations") for each in (found, role.template)]
    for table, owners in ((_SPEC_FIELDS, [spec]), (_OWNER_FIELDS, _owners(found, role)), (_ANNOTATIONS, annotated)):
        for owner in owners:
            yield from (replace(doubt, line=line_of(owner, key)) for key, doubt in table.items() if owner.get(key))
    if (scheduler := _other_scheduler(spec, role.fields)) and not _is_neuron_extension(scheduler, pod, found):
        yield Doubt(f"the scheduler {quoted(scheduler)}", "it has rules of its own", line_of(spec, "schedulerName"))


def _claims_only_nvlink(spec: Map, fields: Fields) -> bool:
    """Whether each of its claims is for the channel of a ComputeDomain in the file."""
    if not (claims := children(spec, "resourceClaims")):
        return False
    domains = (found for (kind, _), found in fields.named.items() if kind == "ComputeDomain")
    channels = {fields.label(child(each, "spec", "channel", "resourceClaimTemplate"), "name") for each in domains}
    return all(fields.label(each, "resourceClaimTemplateName") in channels for each in claims)


def _other_scheduler(spec: Map, fields: Fields) -> str:
    name = fields.label(spec, "schedulerName")
    return "" if name == "default-scheduler" else name


def _is_neuron_extension(scheduler: str, pod: Pod, found: Map) -> bool:
    """Neuron's Helm chart runs a second kube-scheduler as my-scheduler. Its one rule, on device counts, is modelled."""
    if scheduler != "my-scheduler" and "neuron" not in scheduler:
        return False
    return any(map(pod.requests.get, NEURON_NAMES)) or _names_neuron(found)  # a head goes through it with its workers


def _names_neuron(value: Any) -> bool:
    if isinstance(value, dict):
        return any(name in value for name in NEURON_NAMES) or any(map(_names_neuron, value.values()))
    return isinstance(value, list) and any(map(_names_neuron, value))


def assumptions(role: Role, pod: Pod, found: Map) -> Iterator[Finding]:
    spec, fields = child(role.template, "spec"), role.fields
    volumes = children(spec, "volumes", MAX_VALUES)
    if claims := [volume for volume in volumes if "persistentVolumeClaim" in volume or "ephemeral" in volume]:
        message = "Assumed: its volume claims can be bound, and tie the pod to no zone."
        yield info("volume_claim_assumed", message, "An EBS volume is in one zone: select it.", line=claims[0].line)
    if _claims_only_nvlink(spec, fields):
        yield compute_domain_assumed(line_of(spec, "resourceClaims"))
    if name := fields.label(spec, "priorityClassName"):
        message = f"Assumed: the priority class {quoted(name)} exists, and the pod evicts no other."
        yield info("priority_assumed", message, line=line_of(spec, "priorityClassName"))
    if _is_neuron_extension(name := _other_scheduler(spec, fields), pod, found):
        message = f"Assumed: {quoted(name)} is the Neuron scheduler extension, and is installed."
        yield info("scheduler_assumed", message, line=line_of(spec, "schedulerName"))


def suspend_line(found: Map, role: Role) -> int | None:
    return next((line_of(owner, "suspend") for owner in _owners(found, role) if owner.get("suspend")), None)


def with_outside_doubts(workloads: Sequence[Workload], objects: Sequence[Map], fields: Fields) -> list[Workload]:
    """With those that other objects of the file raise: autoscalers, and a device plugin's settings."""
    scalers: dict[tuple[str, str], list[Map]] = defaultdict(list)
    for found in objects:
        if found["kind"] in (*_SCALERS, "VerticalPodAutoscaler"):
            target = child(found, "spec", "scaleTargetRef") or child(found, "spec", "targetRef")
            scalers[fields.label(target, "kind") or "Deployment", fields.label(target, "name")].append(found)
    slicing = [Doubt(*TIME_SLICING, found.line, "devices") for found in objects if _slices_gpus(found)][:1]

    def doubted(each: Workload) -> Workload:
        doubts = [_scaler_doubt(found, each, fields) for found in scalers.get((each.kind, each.name), [])[:3]]
        doubts += slicing if each.pod.requests.get(NVIDIA_GPU) else []
        return replace(each, doubts=(*each.doubts, *doubts)) if doubts else each

    return list(map(doubted, workloads))


def _slices_gpus(found: Map) -> bool:
    data = found.get("data") if found["kind"] == "ConfigMap" else None
    return isinstance(data, Map) and any("timeSlicing" in str(text) for text in data.values())


def _scaler_doubt(found: Map, workload: Workload, fields: Fields) -> Doubt:
    kind, spec = found["kind"], child(found, "spec")
    if kind not in _SCALERS:
        is_off = child(spec, "updatePolicy").get("updateMode") in ("Off", False)
        return Doubt(f"this {kind}", "it changes the requests", found.line, "nothing" if is_off else "room")
    least = fields.label(spec, _SCALERS[kind])
    adds_pods = least.isascii() and least.isdigit() and int(least) > workload.replicas
    return Doubt(f"this {kind}", "it changes the replica count", found.line, "cluster" if adds_pods else "nothing")
