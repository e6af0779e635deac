"""What a manifest uses that Nodefit does not model, and what it assumes instead."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from planner.formats.kubectl.pod_status import reported_beside
from planner.formats.manifests.fields import Fields, child, children
from planner.formats.manifests.kinds.role import Role
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import Finding, info
from planner.sizing.kubernetes.cluster.doubts import TIME_SLICING
from planner.sizing.kubernetes.cluster.lifecycle import Scaling
from planner.sizing.kubernetes.cluster.model import Pod
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.planning.fabric import compute_domain_assumed
from planner.sizing.resources import NEURON_NAMES, NVIDIA_GPU
from planner.sizing.wording import quoted

_MOST_REPORTS = 200
_GANG = Doubt("gang scheduling", "no pod starts until the whole group can")
_SPEC_FIELDS = {
    "schedulingGates": Doubt("scheduling gates", "the pod stays Pending until something removes them"),
    "workloadRef": _GANG,
    "schedulingGroup": _GANG,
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
# The fields of the fewest and the most pods, each with its default. KEDA's are from its ScaledObject specification.
SCALERS = {
    "HorizontalPodAutoscaler": (("minReplicas", 1), ("maxReplicas", 1)),
    "ScaledObject": (("minReplicaCount", 0), ("maxReplicaCount", 100)),
}
_SCALED_BY_POD = ("Deployment", "StatefulSet", "ReplicaSet")


def _owners(found: Map, role: Role) -> tuple[Map, ...]:
    return child(found, "spec"), child(found, "spec", "runPolicy"), *role.owners


def doubts_of(found: Map, role: Role, pod: Pod) -> Iterator[Doubt]:
    spec = child(role.template, "spec")
    yield from role.doubts
    annotated = [child(each, "metadata", "annotations") for each in (found, role.template)]
    for table, owners in ((_SPEC_FIELDS, [spec]), (_OWNER_FIELDS, _owners(found, role)), (_ANNOTATIONS, annotated)):
        for owner in owners:
            yield from (replace(doubt, line=line_of(owner, key)) for key, doubt in table.items() if owner.get(key))
    if (scheduler := _other_scheduler(spec, role.fields)) and not _is_neuron_extension(scheduler, pod, found):
        yield Doubt(f"the scheduler {quoted(scheduler)}", "it has rules of its own", line_of(spec, "schedulerName"))


def nvlink_channels(fields: Fields) -> set[str]:
    """The claim templates that the file's ComputeDomains make."""
    domains = (found for (kind, _), found in fields.named.items() if kind == "ComputeDomain")
    return {fields.label(child(each, "spec", "channel", "resourceClaimTemplate"), "name") for each in domains} - {""}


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
    if len(children(spec, "resourceClaims")) > len(pod.claims):
        yield compute_domain_assumed(line_of(spec, "resourceClaims"))
    if _is_neuron_extension(name := _other_scheduler(spec, fields), pod, found):
        message = f"Assumed: {quoted(name)} is the Neuron scheduler extension, and is installed."
        yield info("scheduler_assumed", message, line=line_of(spec, "schedulerName"))


def suspend_line(found: Map, role: Role) -> int | None:
    return next((line_of(owner, "suspend") for owner in _owners(found, role) if owner.get("suspend")), None)


def with_outside_doubts(workloads: Sequence[Workload], objects: Sequence[Map], fields: Fields) -> list[Workload]:
    """With what other objects say of them: autoscalers, events, and a device plugin's settings."""
    scalers: dict[tuple[str, str], list[Map]] = defaultdict(list)
    for found in objects:
        if found["kind"] in (*SCALERS, "VerticalPodAutoscaler"):
            target = child(found, "spec", "scaleTargetRef") or child(found, "spec", "targetRef")
            scalers[fields.label(target, "kind") or "Deployment", fields.label(target, "name")].append(found)
    reports = [found for found in objects if found["kind"] in ("Event", "Workload")][-_MOST_REPORTS:]
    slicing = [Doubt(*TIME_SLICING, found.line, "devices") for found in objects if _slices_gpus(found)][:1]

    def doubted(each: Workload) -> Workload:
        doubts = []
        for found in scalers.get((each.kind, each.name), [])[:3]:
            if not each.is_in(fields.label(child(found, "metadata"), "namespace")) and not each.namespace_assumed:
                continue
            if scaled := _at_minimum(found, each, fields):
                each = scaled
            else:
                doubts.append(_scaler_doubt(found, each, fields))
        if reports and (status := reported_beside(each.kind, each.name, each.lifecycle.status, reports)):
            each = replace(each, lifecycle=replace(each.lifecycle, status=status))
        doubts += slicing if each.pod.requests.get(NVIDIA_GPU) else []
        return replace(each, doubts=(*each.doubts, *doubts)) if doubts else each

    return list(map(doubted, workloads))


def _at_minimum(found: Map, workload: Workload, fields: Fields) -> Workload | None:
    """None where its bounds are not plain counts of pods. An HPA leaves alone what is scaled to zero."""
    kind, spec = found["kind"], child(found, "spec")
    bounds = [fields.label(spec, key) or str(default) for key, default in SCALERS.get(kind, ())]
    if (
        workload.kind not in _SCALED_BY_POD
        or not bounds
        or not all(re.fullmatch("[0-9]{1,6}", each) for each in bounds)
    ):
        return None
    if not workload.replicas and kind == "HorizontalPodAutoscaler":
        return workload
    least, rolling = max(1, int(bounds[0])), workload.lifecycle.rolling
    scaling = Scaling(kind, max(least, int(bounds[1])), found.line or None)
    surges = bool(rolling and not rolling.may_stop(least))
    return replace(
        workload, replicas=least, updates_by_surge=surges, lifecycle=replace(workload.lifecycle, scaling=scaling)
    )


def _slices_gpus(found: Map) -> bool:
    data = found.get("data") if found["kind"] == "ConfigMap" else None
    return isinstance(data, Map) and any("timeSlicing" in str(text) for text in data.values())


def _scaler_doubt(found: Map, workload: Workload, fields: Fields) -> Doubt:
    kind, spec = found["kind"], child(found, "spec")
    if kind not in SCALERS:
        is_off = child(spec, "updatePolicy").get("updateMode") in ("Off", False)
        return Doubt(f"this {kind}", "it changes the requests", found.line, "nothing" if is_off else "room")
    least = fields.label(spec, SCALERS[kind][0][0])
    adds_pods = least.isascii() and least.isdigit() and int(least) > workload.replicas
    return Doubt(f"this {kind}", "it changes the replica count", found.line, "cluster" if adds_pods else "nothing")
