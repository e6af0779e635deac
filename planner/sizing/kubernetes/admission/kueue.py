"""Kueue, and with it HyperPod's task governance. The rules are in `kubernetes/kueue/`."""

from collections.abc import Sequence

from planner.sizing.findings import info
from planner.sizing.gates import Gate
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.cluster.doubts import unknown_gate
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.kueue.admit import admit
from planner.sizing.kubernetes.kueue.lookup import local_queue

_HYPERPOD_NAMESPACE = "hyperpod-ns-"  # task governance makes one for each team, and Kueue enforces its quota
_UNLABELLED = Doubt("task governance's admission policy", "it is reported to refuse a job with no queue label")


def kueue(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    job, policies = roles[0], snapshot.policies
    is_known = policies.local_queues or policies.cluster_queues or policies.unread_of("ClusterQueue", "LocalQueue")
    is_governed = job.pod.namespace.startswith(_HYPERPOD_NAMESPACE)
    if job.kind == "DaemonSet" or not all(each.complete for each in roles):
        return [Admitted(each) for each in roles]
    if not is_known:
        return [
            Admitted(each, {"quota": _unchecked(job, is_governed)} if job.admission.queue or is_governed else {})
            for each in roles
        ]

    if job.admission.queue or local_queue(job, policies):
        return admit(roles, snapshot, ledger)
    outside = Gate("passes", "It names no Kueue queue and its namespace has no default one, so Kueue leaves it alone.")
    return [Admitted(each, {"quota": unknown_gate([_UNLABELLED]) if is_governed else outside}) for each in roles]


def _unchecked(job: Workload, is_governed: bool) -> Gate:
    queue = "HyperPod team's Kueue queue" if is_governed else "Kueue queue"
    message = f"The job waits until its {queue} has quota, which is not checked."
    fix = "Give Kueue's objects as inventory, or push the cluster."
    finding = info("queue_unchecked", message, fix, line=job.admission.queue_line)
    return Gate(
        "unchecked", f"Its {queue} is not checked. {fix}", (finding,), caveat="Its Kueue queue was not checked."
    )
