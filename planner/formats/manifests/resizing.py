"""A workload's `resources:` block, set to what its runs were measured to need."""

from dataclasses import replace

from planner.formats.manifests.edits import can_write, changes_between
from planner.formats.manifests.resource_blocks import ReadResources, ResourceEdit
from planner.sizing.kubernetes.checking.corrections import breaks_job
from planner.sizing.kubernetes.cluster.pod_resources import in_thousandths
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.resources import CPU, MEMORY
from planner.sizing.usage.strategy import Recommendation


def resized_edits(workload: Workload, source: ReadResources, wanted: Recommendation) -> list[ResourceEdit]:
    """Of the container with the accelerators. Those that its command counts on are left as they are."""
    pod = source.resources
    own = max(pod.containers, key=lambda block: sum(accelerators(block.defaulted).values()))
    requests, limits, amounts = dict(own.requests), dict(own.limits), wanted.amounts

    def put(name: str, value: int, limit: int = 0) -> None:
        """A limit that equalled its request still does, so that the pod keeps its QoS class."""
        follows = name in limits and limits[name] == own.defaulted[name]
        requests[name] = in_thousandths(name, max(value, limit) if follows else value)
        if name in limits and (follows or limits[name] < requests[name]):
            limits[name] = requests[name]

    if wanted.sizes_cpu and amounts.cpu:
        put(CPU, amounts.cpu, min(wanted.cpu_peak, own.limits.get(CPU, 0)))  # a limit slows it at its peak
    if wanted.sizes_memory and amounts.memory:
        put(MEMORY, amounts.memory)
    count = amounts.accelerators or 0
    for name, held in accelerators(own.defaulted).items():
        if wanted.sizes_gpus and in_thousandths(name, count) < held and not breaks_job(workload, name, count):
            for side in (requests, limits):
                side.update({name: in_thousandths(name, count)} if name in side else {})
    block = replace(own, requests=requests, limits=limits)
    better = replace(pod, containers=tuple(block if each is own else each for each in pod.containers))
    return list(filter(can_write, changes_between(source, better)))
