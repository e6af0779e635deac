"""What a cluster's page says of the quotas, queues and pools that were saved with it."""

from collections.abc import Iterator

from planner.sizing.findings import Finding, info
from planner.sizing.kubernetes.cluster.doubts import unread_gate
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.wording import counted, listed


def policy_findings(policies: Policies) -> Iterator[Finding]:
    kinds = {
        "ResourceQuota": policies.quotas,
        "LimitRange": policies.limit_ranges,
        "ClusterQueue": policies.cluster_queues,
        "NodePool": policies.pools,
    }
    if saved := [counted(len(found), kind) for kind, found in kinds.items() if found]:
        yield info("policies_saved", f"Plans and checks on it follow its {listed(saved)}.")
    if policies.unread:
        yield from unread_gate(policies.unread).findings
