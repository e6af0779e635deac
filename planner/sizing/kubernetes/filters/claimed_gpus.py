"""GPUs that only a DRA driver publishes are not there for a pod that asks for nvidia.com/gpu."""

from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod
from planner.sizing.resources import NVIDIA_GPU


def claimed_gpus_rule_out(pod: Pod, node: Node) -> Cause | None:
    is_barred = node.gpus_by == "claim" and pod.requests.get(NVIDIA_GPU) and not pod.claims
    return Cause("by_claim", NVIDIA_GPU) if is_barred else None
