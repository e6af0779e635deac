"""Resource values that the API server takes and a node holds, as near to the user's own as can be."""

from bisect import bisect_right
from dataclasses import replace

from planner.sizing.kubernetes.admission.validation import must_equal_limit, page_size
from planner.sizing.kubernetes.cluster.pod_resources import (
    PodResources,
    ResourceBlock,
    container_limits,
    container_requests,
    effective_requests,
    in_thousandths,
    is_hugepages,
    peak,
    pod_level_defaults,
)
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.quantities import MIB, is_bytes
from planner.sizing.resources import EFA, PODS, Resources, is_accelerator
from planner.sizing.wording import listed


def repaired(pod: PodResources) -> PodResources:
    """Whole devices and pages, and limits raised to meet their requests."""
    pod = replace(pod, containers=tuple(map(_repaired_block, pod.containers)))
    if pod.pod_level is None:
        return pod
    needed, pages = container_requests(pod), container_limits(pod)
    requests = {name: max(value, needed.get(name, 0)) for name, value in pod.pod_level.requests.items()}
    limits = {}
    for name, value in pod.pod_level.limits.items():
        largest = max((block.limits.get(name, 0) for block in pod.containers if block.kind == "main"), default=0)
        limits[name] = max(value, largest, needed.get(name, 0), pages.get(name, 0) if is_hugepages(name) else 0)
    return replace(pod, pod_level=_repaired_block(replace(pod.pod_level, requests=requests, limits=limits)))


def _repaired_block(block: ResourceBlock) -> ResourceBlock:
    requests = {name: _rounded_up(name, value) for name, value in block.requests.items()}
    limits = {name: _rounded_up(name, value) for name, value in block.limits.items()}
    for name, value in requests.items():
        if must_equal_limit(name) or value > limits.get(name, value):
            limits[name] = value
    return replace(block, requests=requests, limits=limits)


def _rounded_up(name: str, value: int) -> int:
    step = in_thousandths(name, _step(name)) if must_equal_limit(name) else 1
    return -(-value // step) * step


def _step(name: str) -> int:
    """The unit in which a corrected value is written: millicores, bytes or devices."""
    if is_hugepages(name):
        return page_size(name) or 1
    return MIB if is_bytes(name) else 1


def fitting_caps(verdict: Verdict) -> dict[str, int]:
    """The most of each short resource that the node holds. A pod can go without EFA or huge pages, but no more."""
    caps = {short.resource: _floor(short.resource, verdict.target.safe_room, 1) for short in verdict.shortfalls}
    return caps if all(value or name == EFA or is_hugepages(name) for name, value in caps.items()) else {}


def breaks_job(workload: Workload, name: str, most: int) -> str | None:
    """Why the job cannot do with only so much of a resource, as the end of a sentence."""
    if name == EFA and not most and workload.peers > 1:
        return "its pods are set up to talk over EFA"
    if not is_accelerator(name):
        return None
    for program in workload.programs:
        pods = workload.peers if program.counts_all_nodes else 1
        follows_devices = program.text("nproc-per-node") in ("auto", "gpu")
        if not follows_devices and (program.processes is None or program.processes > most * pods):
            flags = (f"{each.flag} {each.value or ''}".strip() for each in program.sizing)
            return f"it sets {listed(flags)}"
    counts = filter(None, (workload.processes, workload.counted_devices))
    named = next((each for each in counts if not 0 < each.count <= most), None)
    return f"it sets {named.setting} {named.count or ''}".strip() if named else None


def unstranding_caps(workload: Workload, verdict: Verdict) -> dict[str, int]:
    """The most of each resource that lets pods fill the node's accelerators."""
    if not verdict.strands_accelerators or verdict.accelerator is None or verdict.is_kept_apart:
        return {}
    room = verdict.target.safe_room
    pods = min(room[verdict.accelerator] // verdict.requests[verdict.accelerator], room[PODS])
    caps = {
        name: _floor(name, room, pods) for name, value in verdict.requests.items() if value * pods > room.get(name, 0)
    }
    harmless = all(value or (name == EFA and workload.peers == 1) for name, value in caps.items())
    return caps if harmless and pods > verdict.per_node else {}


def _floor(name: str, room: Resources, pods: int) -> int:
    return room.get(name, 0) // pods // _step(name) * _step(name)


def capped(pod: PodResources, caps: Resources) -> PodResources:
    """Lowers the largest requests first, so that small helpers keep theirs."""
    for name, most in caps.items():
        pod = _capped(pod, name, most)
    return pod


def _capped(pod: PodResources, name: str, most: int) -> PodResources:
    step = in_thousandths(name, _step(name))
    budget = in_thousandths(name, most) - pod.overhead.get(name, 0)

    asked = [(block.kind, block.defaulted.get(name, 0)) for block in pod.containers]

    def total(steps: int) -> int:
        return peak((kind, {name: min(value, steps * step)}) for kind, value in asked)[name]

    if container_requests(pod).get(name, 0) > max(0, budget):
        steps = bisect_right(range(max(0, budget) // step + 1), budget, key=total) - 1
        if steps < (1 if most else 0):
            return pod
        pod = replace(pod, containers=tuple(_lowered(block, name, steps * step) for block in pod.containers))
    if pod.pod_level and name in pod_level_defaults(pod)[0] and effective_requests(pod)[name] > most:
        floor = max(budget // step * step, container_requests(pod).get(name, 0))
        pod = replace(pod, pod_level=_lowered(pod.pod_level, name, floor))
    return pod


def _lowered(block: ResourceBlock, name: str, most: int) -> ResourceBlock:
    """A limit follows its request down where the two were equal, and stays where it gave headroom."""
    asked = block.defaulted.get(name, 0)
    if asked <= most:
        return block
    requests = {**block.requests, name: most} if name in block.requests else block.requests
    limits = {**block.limits, name: most} if block.limits.get(name) == asked else block.limits
    return replace(block, requests=requests, limits=limits)
