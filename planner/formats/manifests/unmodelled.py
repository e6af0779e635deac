"""What a manifest uses that Nodefit does not model, and that could change the verdict."""

from collections.abc import Iterator

from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children
from planner.formats.manifests.roles import Role
from planner.formats.manifests.scheduling import REQUIRED
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import Finding, warning
from planner.sizing.wording import quoted

_Use = tuple[str, str, int | None]  # what it is, what it can do, and its line
_CLAIMS = "a pod waits until a driver has the devices that it claims"
_QUEUE = "the job waits until its queue has quota"
_GANG = "no pod starts until the whole group can"
_KINDS = {
    "ResourceQuota": "pods past the namespace's quota are refused",
    "LimitRange": "it adds default requests and limits, and refuses pods outside its range",
    **dict.fromkeys(("ResourceClaim", "ResourceClaimTemplate"), _CLAIMS),
    **dict.fromkeys(("ClusterQueue", "LocalQueue", "ResourceFlavor"), f"under Kueue, {_QUEUE}"),
    "PodGroup": _GANG,
    **dict.fromkeys(("HorizontalPodAutoscaler", "ScaledObject"), "it changes the replica count"),
    "VerticalPodAutoscaler": "it changes the requests",
    **dict.fromkeys(("NodePool", "Provisioner"), "its requirements, taints and limits bound what Karpenter launches"),
}
_SPEC_FIELDS = {
    "resourceClaims": ("resource claims", _CLAIMS),
    "schedulingGates": ("scheduling gates", "the pod stays Pending until something removes them"),
    "workloadRef": ("gang scheduling", _GANG),
    "schedulingGroup": ("gang scheduling", _GANG),
    "priorityClassName": ("priority and preemption", "the pod may evict running pods instead of waiting"),
    "nodeName": ("nodeName", "the pod skips the scheduler, and fails instead of waiting if that node lacks room"),
}
_OWNER_FIELDS = {
    "suspend": ("suspension", "no pod is created until the job is resumed"),
    "spares": ("HyperPod spares", "they hold nodes beyond the replicas"),
    "elasticPolicy": ("elastic scaling", "the job may run on fewer or more pods"),
    "runtimePatches": ("runtimePatches", "they change the runtime's pod templates"),
}
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_HYPERPOD_NAMESPACE = "hyperpod-ns-"  # task governance makes one for each team


def _finding(what: str, effect: str, line: int | None) -> Finding:
    message = f"Nodefit does not model {what}: {effect}."
    return warning("not_modelled", message, "Confirm this on the cluster; it can change the verdict.", line=line)


def unmodelled_object(found: Map) -> list[Finding]:
    """For an object that starts no pods of its own."""
    kind, data = found["kind"], found.get("data")
    if kind in _KINDS:
        return [_finding(f"this {kind}", _KINDS[kind], found.line)]
    if kind == "ConfigMap" and isinstance(data, Map) and any("timeSlicing" in str(text) for text in data.values()):
        return [time_slicing(found.line)]
    return []


def time_slicing(line: int | None) -> Finding:
    return _finding("time-sliced GPUs", "a node offers each GPU several times, and pods share its memory", line)


def unmodelled_uses(found: Map, role: Role) -> list[Finding]:
    spec = child(role.template, "spec")
    owners = (child(found, "spec"), child(found, "spec", "runPolicy"), *role.owners)
    uses = [*_queue_uses(found, role), *_spec_uses(spec, role.fields), *_neighbour_uses(spec)]
    for owner in owners:
        uses += [(*use, line_of(owner, key)) for key, use in _OWNER_FIELDS.items() if owner.get(key)]
    return [_finding(*use) for use in dict.fromkeys(uses)]


def _queue_uses(found: Map, role: Role) -> Iterator[_Use]:
    metadata = child(found, "metadata")
    queued = [
        labels for owner in (found, role.template) if _QUEUE_LABEL in (labels := child(owner, "metadata", "labels"))
    ]
    if role.fields.label(metadata, "namespace").startswith(_HYPERPOD_NAMESPACE):
        yield "HyperPod task governance quotas, which Kueue enforces", _QUEUE, line_of(metadata, "namespace")
    elif queued:
        yield "Kueue quotas", _QUEUE, line_of(queued[0], _QUEUE_LABEL)


def _spec_uses(spec: Map, fields: Fields) -> Iterator[_Use]:
    for key, (what, effect) in _SPEC_FIELDS.items():
        if spec.get(key):
            yield what, effect, line_of(spec, key)
    if (scheduler := fields.label(spec, "schedulerName")) not in ("", "default-scheduler"):
        yield f"the scheduler {quoted(scheduler)}", "it has rules of its own", line_of(spec, "schedulerName")
    claims = [volume for volume in children(spec, "volumes", MAX_VALUES) if "persistentVolumeClaim" in volume]
    if claims:
        yield "volume claims", "a claim must exist, and may tie the pod to one zone", claims[0].line


def _neighbour_uses(spec: Map) -> Iterator[_Use]:
    """Rules that look at the other pods on a node."""
    for key, what in (("podAffinity", "pod affinity"), ("podAntiAffinity", "pod anti-affinity")):
        if child(spec, "affinity", key).get(REQUIRED):
            yield what, "it rules out nodes by the pods that they run", line_of(child(spec, "affinity"), key)
    if any(each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in children(spec, "topologySpreadConstraints")):
        line = line_of(spec, "topologySpreadConstraints")
        yield "topology spread constraints", "they rule out nodes to keep the pods even", line
    ports = [port for each in children(spec, "containers") for port in children(each, "ports", MAX_VALUES)]
    on_host = [port for port in ports if port.get("hostPort") or spec.get("hostNetwork") is True]
    if on_host:
        yield "host ports", "only one pod on a node can hold each", on_host[0].line
