"""The `accepted` gate. A workload's findings hold what `validation` made of it as it was read."""

from collections.abc import Sequence

from planner.sizing.findings import info
from planner.sizing.gates import Gate, first_sentence
from planner.sizing.kubernetes.admission.stages import Admitted
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.snapshot import Snapshot
from planner.sizing.kubernetes.cluster.workload import Workload

_TAKEN = Gate(
    "passes", "The API server takes its pods. Of its operator's checks, only those on pods and counts are made."
)
_PLAINLY_TAKEN = Gate("passes", "The API server takes its pods.")
_BUILT_IN_KINDS = ("", "Pod", "Job", "CronJob", "Deployment", "StatefulSet", "ReplicaSet", "DaemonSet")


def api_server(roles: Sequence[Workload], snapshot: Snapshot, ledger: Ledger) -> list[Admitted]:
    return [Admitted(each, {"accepted": _gate(each)}) for each in roles]


def _gate(workload: Workload) -> Gate:
    if refusals := tuple(each for each in workload.findings if each.severity == "error"):
        who = "its operator" if refusals[0].code == "operator_refuses" else "the API server"
        return Gate("fails", first_sentence(refusals[0]), refusals, lead=f"Refused by {who}.")
    if not workload.complete:
        return Gate("unchecked", "A value is missing. Give it, and check again.")
    if workload.suspended_at and not workload.admission.queue:  # Kueue resumes its own
        message = "It is suspended, so no pod is created until it is resumed. The verdict is for then."
        finding = info("suspended", message, line=workload.suspended_at)
        return Gate("waits", "No pod is created until it is resumed.", (finding,), lead="Waits to be resumed.")
    if faults := tuple(each for each in workload.findings if each.code == "object_incomplete"):
        return Gate("passes", "The API server takes its pods, once a fault outside sizing is mended.", faults)
    return _PLAINLY_TAKEN if workload.kind in _BUILT_IN_KINDS else _TAKEN
