"""The kinds that govern workloads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from planner.sizing.kubernetes.cluster.policies import NodeClass, Priority, Unread
from planner.sizing.kubernetes.cluster.policy import Policy


class PolicyKind(NamedTuple):
    plural: str
    group: str
    field: str  # of Policies

    @property
    def resource(self) -> str:
        """As `kubectl get` takes it."""
        return f"{self.plural}.{self.group}".rstrip(".")


_KUEUE, _DRA = "kueue.x-k8s.io", "resource.k8s.io"
KINDS = {
    "ResourceQuota": PolicyKind("resourcequotas", "", "quotas"),
    "LimitRange": PolicyKind("limitranges", "", "limit_ranges"),
    "PriorityClass": PolicyKind("priorityclasses", "scheduling.k8s.io", "priorities"),
    "ResourceFlavor": PolicyKind("resourceflavors", _KUEUE, "flavors"),
    "Cohort": PolicyKind("cohorts", _KUEUE, "cohorts"),
    "ClusterQueue": PolicyKind("clusterqueues", _KUEUE, "cluster_queues"),
    "LocalQueue": PolicyKind("localqueues", _KUEUE, "local_queues"),
    "WorkloadPriorityClass": PolicyKind("workloadpriorityclasses", _KUEUE, "priorities"),
    "Workload": PolicyKind("workloads", _KUEUE, "queued_jobs"),
    "NodePool": PolicyKind("nodepools", "karpenter.sh", "pools"),
    "NodeOverlay": PolicyKind("nodeoverlays", "karpenter.sh", "overlays"),
    "Provisioner": PolicyKind("provisioners", "karpenter.sh", "unread"),
    "EC2NodeClass": PolicyKind("ec2nodeclasses", "karpenter.k8s.aws", "node_classes"),
    "NodeClass": PolicyKind("nodeclasses", "eks.amazonaws.com", "node_classes"),
    "PersistentVolumeClaim": PolicyKind("persistentvolumeclaims", "", "volume_claims"),
    "PersistentVolume": PolicyKind("persistentvolumes", "", "volumes"),
    "StorageClass": PolicyKind("storageclasses", "storage.k8s.io", "storage_classes"),
    "PodDisruptionBudget": PolicyKind("poddisruptionbudgets", "policy", "budgets"),
    "DeviceClass": PolicyKind("deviceclasses", _DRA, "device_classes"),
    "ResourceSlice": PolicyKind("resourceslices", _DRA, "slices"),
    "ResourceClaim": PolicyKind("resourceclaims", _DRA, "device_claims"),
    "ResourceClaimTemplate": PolicyKind("resourceclaimtemplates", _DRA, "claim_templates"),
}


# An empty list of one of these says that whatever a pod names of it does not exist.
KNOWN_WHEN_EMPTY = (
    "PriorityClass",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "StorageClass",
    "DeviceClass",
    "ResourceSlice",
    "ResourceClaim",
    "ResourceClaimTemplate",
)


def is_policy(kind: str, found: Mapping[str, Any]) -> bool:
    """Other projects have a Workload or a NodePool too. The API's own lists give no apiVersion for each item."""
    return kind in KINDS and (
        "apiVersion" not in found or str(found["apiVersion"]).rpartition("/")[0] == KINDS[kind].group
    )


def kind_of(field: str, policy: Policy) -> str:
    """Of one that is in that field of Policies. Two fields hold two kinds each."""
    match policy:
        case Unread():
            return policy.kind
        case Priority():
            return "PriorityClass" if policy.of_pods else "WorkloadPriorityClass"
        case NodeClass():
            return "NodeClass" if policy.kind == "auto_mode" else "EC2NodeClass"
    return next(name for name, kind in KINDS.items() if kind.field == field)
