"""The kinds that govern workloads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from planner.sizing.kubernetes.policies import NodeClass, Policy, Priority, Unread


class Kind(NamedTuple):
    plural: str
    group: str
    field: str  # of Policies

    @property
    def resource(self) -> str:
        """As `kubectl get` takes it."""
        return f"{self.plural}.{self.group}".rstrip(".")


_KUEUE = "kueue.x-k8s.io"
KINDS = {
    "ResourceQuota": Kind("resourcequotas", "", "quotas"),
    "LimitRange": Kind("limitranges", "", "limit_ranges"),
    "PriorityClass": Kind("priorityclasses", "scheduling.k8s.io", "priorities"),
    "ResourceFlavor": Kind("resourceflavors", _KUEUE, "flavors"),
    "Cohort": Kind("cohorts", _KUEUE, "cohorts"),
    "ClusterQueue": Kind("clusterqueues", _KUEUE, "cluster_queues"),
    "LocalQueue": Kind("localqueues", _KUEUE, "local_queues"),
    "WorkloadPriorityClass": Kind("workloadpriorityclasses", _KUEUE, "priorities"),
    "Workload": Kind("workloads", _KUEUE, "queued_jobs"),
    "NodePool": Kind("nodepools", "karpenter.sh", "pools"),
    "NodeOverlay": Kind("nodeoverlays", "karpenter.sh", "overlays"),
    "Provisioner": Kind("provisioners", "karpenter.sh", "unread"),
    "EC2NodeClass": Kind("ec2nodeclasses", "karpenter.k8s.aws", "node_classes"),
    "NodeClass": Kind("nodeclasses", "eks.amazonaws.com", "node_classes"),
}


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
