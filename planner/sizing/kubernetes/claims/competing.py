"""The claims of a file's workloads, as they meet on current nodes."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.kubernetes.cluster.claims import CLAIMED_GPUS
from planner.sizing.kubernetes.cluster.ledger import Ledger
from planner.sizing.kubernetes.cluster.workload import Doubt, Workload
from planner.sizing.kubernetes.scheduled import Scheduled
from planner.sizing.resources import NVIDIA_GPU, minus


def counting_devices(entrant: Workload) -> Workload:
    """On current nodes, its claims draw on the ledger's columns of devices and not on allocatable."""
    if not (column := entrant.claimed.column):
        return entrant
    gpus, requests = entrant.claimed.gpus, entrant.pod.requests
    drawn = {**minus(requests, {NVIDIA_GPU: gpus}), column: 1, **({CLAIMED_GPUS: gpus} if gpus else {})}
    return replace(entrant, pod=replace(entrant.pod, requests=drawn))


def doubt_competing_claims(ready: Sequence[Scheduled], ledger: Ledger) -> None:
    claiming = [each for each in ready if each.workload.claimed.column and each.workload.replicas]
    columns = {each.workload.claimed.column for each in claiming}
    if len(columns) < 2 or all(each.workload.claimed.is_plain for each in claiming):
        return
    if any(
        sum(map(bool, counts)) > 1 for counts in zip(*(ledger.columns[name]["empty"] for name in columns), strict=True)
    ):
        for each in claiming:
            doubt = Doubt(
                "different claims on one node's mixed devices", "one may take what another needs", each.workload.line
            )
            each.workload = replace(each.workload, doubts=(*each.workload.doubts, doubt))
