"""Karpenter with no NodePool given: only what a pool with the defaults would refuse is known."""

from planner.sizing.gates import Gate
from planner.sizing.kubernetes.cluster.policies import NodePool
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.filters.selectors import holds
from planner.sizing.kubernetes.karpenter.capacity import PoolNodes
from planner.sizing.kubernetes.karpenter.labels import terms_of
from planner.sizing.kubernetes.karpenter.words import IGNORES_CLAIMS, small_disk, unknown_label, unknown_resource
from planner.sizing.kubernetes.supply.model import KarpenterChoice, NodeTemplate
from planner.sizing.resources import STORAGE

# GPU Feature Discovery and Node Feature Discovery set these once a node runs.
_DISCOVERED = (
    "nvidia.com/gpu.product",
    "nvidia.com/gpu.memory",
    "nvidia.com/gpu.count",
    "nvidia.com/gpu.family",
    "nvidia.com/gpu.compute.",
    "nvidia.com/cuda.",
    "feature.node.kubernetes.io/",
)


def with_default_pool(workload: Workload, template: NodeTemplate, site: Site) -> KarpenterChoice | None:
    """None where a pool might launch the node."""
    nodes, requests = PoolNodes(NodePool(is_auto_mode=site.setup.kind == "auto_mode"), site), workload.pod.requests
    lines, hardware = workload.resources.line_of, template.hardware
    found = [(unknown_resource(name, hardware, nodes), lines(name)) for name in nodes.unknown(hardware, requests)]
    if workload.claims_devices:
        found.append((IGNORES_CLAIMS, workload.lifecycle.claim_line))
    if nodes.disk_of(hardware) is not None and (no_disk := small_disk(requests.get(STORAGE, 0), nodes)):
        found.append((no_disk, lines(STORAGE)))
    labels = [
        [each for each in term if each.key.startswith(_DISCOVERED) and not holds(each, None)]
        for term in terms_of(workload.pod)
    ]
    if labels and all(labels):
        found.append((unknown_label(labels[0][0]), workload.selector_line))
    findings = tuple(each.finding("Karpenter", line) for each, line in found if each.code != "pool_types_too_small")
    if not findings:
        return None
    reason = f"{findings[0].message} That is with its defaults: give the NodePool, its class and overlays to use yours."
    return KarpenterChoice(Gate("fails", reason, findings, lead=findings[0].message))
