"""A workload's claims, its update strategy and the labels by which its running pods are known."""

import re
from dataclasses import replace

from planner.formats.kubectl.pod_status import status_of
from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children
from planner.formats.manifests.kinds.role import Role
from planner.formats.manifests.unmodelled import nvlink_channels
from planner.formats.placeholders import fill
from planner.formats.policies.reader import read_policies
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.claims import VolumeClaim
from planner.sizing.kubernetes.cluster.lifecycle import Lifecycle, Rolling
from planner.sizing.kubernetes.cluster.model import ClaimUse, Pod, Requirement, Selector

_SHARE = re.compile(r"([0-9]{1,9})(%?)")
_ONE_AT_A_TIME = Rolling(surge=(0, False), unavailable=(1, False))
_LWS_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_OPERATORS_LABELS = ("training.kubeflow.org/", "jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/", "ray.io/")
_ELASTIC = "kueue.x-k8s.io/elastic-job"
_UNREAD_CLAIM = VolumeClaim(volume="(of a template that cannot be read)")


def with_claims(pod: Pod, spec: Map, fields: Fields) -> Pod:
    """A ComputeDomain's channel is left out: NVIDIA's driver makes it for any node."""
    mounted = (child(each, "persistentVolumeClaim") for each in children(spec, "volumes", MAX_VALUES))
    channels = nvlink_channels(fields)
    uses = (
        ClaimUse(fields.label(each, "resourceClaimName"), fields.label(each, "resourceClaimTemplateName"))
        for each in children(spec, "resourceClaims")
    )
    volumes = tuple(dict.fromkeys(fields.label(each, "claimName") for each in mounted if each))
    return replace(pod, volumes=volumes, claims=tuple(each for each in uses if each.template not in channels))


def lifecycle_of(found: Map, role: Role, pod: Pod) -> Lifecycle:
    fields, outer, spec = role.fields, child(found, "spec"), child(role.template, "spec")
    volumes, is_set = children(spec, "volumes", MAX_VALUES), found["kind"] == "StatefulSet"
    claiming = [each for each in volumes if "persistentVolumeClaim" in each or "ephemeral" in each]
    templates = children(outer, "volumeClaimTemplates") if is_set else []
    ephemeral = (child(each, "ephemeral", "volumeClaimTemplate") for each in claiming if "ephemeral" in each)
    return Lifecycle(
        selector=_selector(found, role, pod),
        rolling=_rolling(found["kind"], outer, fields),
        status=status_of(found),
        own_claims=(
            *(_claim(each, fields) for each in templates),
            *(replace(_claim(e, fields), name="") for e in ephemeral),
        ),
        first_ordinal=fields.count(child(outer, "ordinals"), "start", 0) if is_set else 0,
        starts_in_order=is_set and outer.get("podManagementPolicy") != "Parallel",
        volume_line=next((each.line for each in (*claiming, *templates)), None),
        claim_line=line_of(spec, "resourceClaims") if spec.get("resourceClaims") else None,
        priority_line=line_of(spec, "priorityClassName") if spec.get("priorityClassName") else None,
        queue_refusal=_queue_refusal(found),
    )


def _claim(template: Map, fields: Fields) -> VolumeClaim:
    def filled(text: str) -> tuple[str, bool]:
        result = fill(text, fields.variables)
        return result.text, not result.missing

    stated = {key: template.get(key) for key in ("metadata", "spec")}
    read = read_policies([("PersistentVolumeClaim", stated)], listed=False, fill=filled)
    return read.volume_claims[0] if read.volume_claims else replace(_UNREAD_CLAIM, name=read.unread[0].name)


def _selector(found: Map, role: Role, pod: Pod) -> Selector | None:
    name = role.fields.label(child(found, "metadata"), "name")
    if stated := child(found, "spec").get("selector"):
        labels = child(stated, "matchLabels") if isinstance(stated, Map) else Map()
        return tuple(Requirement(key, "In", (role.fields.label(labels, key),)) for key in labels)
    own = {key: value for key, value in pod.labels.items() if key.startswith(_OPERATORS_LABELS)}
    if found["kind"] == "Job" and "job-name" in pod.labels:
        own = {"job-name": name}
    selector = [Requirement(key, "In", (value,)) for key, value in own.items()]
    if found["kind"] == "LeaderWorkerSet" and child(found, "spec", "leaderWorkerTemplate").get("leaderTemplate"):
        selector.append(Requirement(_LWS_INDEX, "In" if role.name == "leader" else "NotIn", ("0",)))
    return tuple(selector) if name and name in own.values() else None


def _rolling(kind: str, spec: Map, fields: Fields) -> Rolling | None:
    if kind == "StatefulSet":
        return None if child(spec, "updateStrategy").get("type") == "OnDelete" else _ONE_AT_A_TIME
    if kind != "Deployment" or child(spec, "strategy").get("type") == "Recreate":
        return None
    stated = child(spec, "strategy", "rollingUpdate")
    surge, unavailable = (
        _SHARE.fullmatch(fields.label(stated, key) or "25%") for key in ("maxSurge", "maxUnavailable")
    )
    if not (surge and unavailable):
        return None
    return Rolling((int(surge[1]), bool(surge[2])), (int(unavailable[1]), bool(unavailable[2])))


def _queue_refusal(found: Map) -> tuple[str, str] | None:
    """kubernetes-sigs/kueue 0.19: rayjob_webhook.go and raycluster/common.go, ValidateCreate."""
    kind, spec = found["kind"], child(found, "spec")
    cluster = child(spec, "rayClusterSpec") if kind == "RayJob" else spec if kind == "RayCluster" else Map()
    if kind == "RayJob" and cluster and spec.get("clusterSelector"):
        return "a job in a queue cannot use a cluster that exists", "Remove clusterSelector."
    if kind == "RayJob" and cluster and not spec.get("shutdownAfterJobFinishes"):
        return "a job in a queue must delete its cluster when it ends", "Set shutdownAfterJobFinishes to true."
    if cluster.get("enableInTreeAutoscaling") is True and _ELASTIC not in child(found, "metadata", "annotations"):
        return (
            "a cluster in a queue cannot autoscale",
            f"Remove enableInTreeAutoscaling, or add the annotation {_ELASTIC}.",
        )
    return None
