"""What starts, but hurts: one function a check, listed in `advice`.

A warning means that the job is likely to fail, crawl or waste money. The rest is info.
"""

from collections.abc import Iterator
from fractions import Fraction

from planner.sizing.facts import EFA_LAYOUTS, ULTRASERVER_SIZES
from planner.sizing.findings import Finding, info, warning
from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.checking.corrections import unstranding_caps
from planner.sizing.kubernetes.cluster.model import CLIQUE_LABEL
from planner.sizing.kubernetes.cluster.pod_resources import effective_limits
from planner.sizing.kubernetes.cluster.workload import Workload, accelerators
from planner.sizing.kubernetes.planning.packed import fair_share
from planner.sizing.kubernetes.supply.assumed_node import likely_meant
from planner.sizing.kubernetes.verdict.node_fit import Verdict
from planner.sizing.kubernetes.verdict.node_fit_findings import stranding_cause
from planner.sizing.quantities import GIB, MIB, quantity, readable
from planner.sizing.resources import (
    CPU,
    EFA,
    MEMORY,
    NEURON,
    NEURON_CORE,
    NEURON_DEVICE,
    NEURON_NAMES,
    NVIDIA_GPU,
    described,
    noun,
)
from planner.sizing.wording import counted, listed

SMALL_SHARED_MEMORY = GIB  # the size that NVIDIA's NCCL guide suggests for containers
LEAST_MEMORY_A_GPU = 2 * GIB  # Nodefit's own rule of thumb, for a process with PyTorch and the CUDA libraries
LEAST_WASTE = Fraction(1, 4)  # of an accelerator; a lone pod a little over its share wastes less
_INJECTED_AT_MOST = {CPU: 200, MEMORY: 256 * MIB}  # what an operator's own init container asks for
_SHM_FIX = "Mount an emptyDir with medium: Memory at /dev/shm."


def advice(workload: Workload, verdict: Verdict | None) -> list[Finding]:
    """`verdict` is None where there is no node to judge on."""
    checks = (
        _device_names,
        _share,
        _memory_limit,
        _shared_memory,
        _efa,
        _nvlink,
        _processes,
        _stranding,
        _unshared_neuron,
        _no_replicas,
    )
    return [finding for check in checks for finding in check(workload, verdict)]


def _device_names(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    requests = workload.pod.requests
    offered = verdict.target.node.allocatable if verdict else {}
    for name in requests:
        if "/" in name and name not in offered and (meant := likely_meant(name)):
            message = (
                f"No usual device plugin offers {name}. The API server takes the name, and the pod waits for ever."
            )
            yield warning("resource_misspelt", message, f"Write {meant}.", line=workload.resources.line_of(name))
    if requests.get(NEURON_CORE) and (requests.get(NEURON) or requests.get(NEURON_DEVICE)):
        message = "Neuron devices and Neuron cores are the same hardware, counted here once. The pod does not get both."
        yield warning("neuron_counted_once", message, "Ask for devices or for cores.", line=workload.device_line)


def _share(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    requests = workload.pod.requests
    lasting = [block for block in workload.resources.blocks if block.kind != "init"]
    small = (name for name, most in _INJECTED_AT_MOST.items() if requests.get(name, 0) <= most)
    absent = [name for name in small if not any(block.defaulted.get(name) for block in lasting)]
    if not absent or not accelerators(requests):
        return
    fix = "Ask for the share of the node that goes with its accelerators."
    if verdict and verdict.fits and verdict.accelerator and requests.get(verdict.accelerator):
        part = Fraction(requests[verdict.accelerator], verdict.target.room[verdict.accelerator])
        share = fair_share(verdict.target.safe_room, part)
        fix = f"Ask for its share: {listed(f'{name}: {quantity(name, share[name])}' for name in absent)}."
    harm = "it is among the first evicted when memory runs short" if MEMORY in absent else "busy neighbours starve it"
    message = f"The pod requests no {listed(map(noun, absent), 'or')}, so the scheduler keeps none for it, and {harm}."
    yield info("share_not_requested", message, fix, line=workload.device_line)


def _memory_limit(workload: Workload, _: Verdict | None) -> Iterator[Finding]:
    gpus, limit = workload.pod.requests.get(NVIDIA_GPU, 0), effective_limits(workload.resources).get(MEMORY)
    if gpus > 1 and limit and MIB <= limit < gpus * LEAST_MEMORY_A_GPU:  # less is a slip of the unit, and told as one
        message = (
            f"{described(NVIDIA_GPU, gpus)} share a memory limit of {readable(MEMORY, limit)}. "
            "A process for each is likely to be killed as it loads."
        )
        fix = f"Raise the limit to {quantity(MEMORY, gpus * LEAST_MEMORY_A_GPU)} at the very least, or remove it."
        yield warning("memory_limit_low", message, fix, line=workload.resources.line_of(MEMORY))


def _shared_memory(workload: Workload, _: Verdict | None) -> Iterator[Finding]:
    shm, devices = workload.shared_memory, max(accelerators(workload.pod.requests).values(), default=0)
    line = shm.line
    if shm.backing == "memory" and shm.size and shm.memory_limit and shm.size > shm.memory_limit:
        message = (
            f"/dev/shm may grow to {quantity(MEMORY, shm.size)}, but it counts against the memory limit of "
            f"{quantity(MEMORY, shm.memory_limit)}. The pod starts, and is killed if it fills it."
        )
        yield info("shm_above_limit", message, "Raise the memory limit, or lower sizeLimit.", line=line)
    if not devices or (devices == 1 and workload.peers == 1):
        return
    if any(map(workload.pod.requests.get, NEURON_NAMES)):  # it is NCCL that cannot do without
        if shm.backing == "default" and (workload.peers > 1 or workload.processes):
            message = "/dev/shm is the default 64 MiB, which a data loader with workers outgrows."
            yield info("shm_small", message, _SHM_FIX, line=workload.device_line)
    elif shm.backing == "default":
        message = "/dev/shm is the default 64 MiB. The pod starts, but collectives and data loaders are likely to fail."
        yield warning("shm_small", message, _SHM_FIX, line=workload.device_line)
    elif shm.backing == "disk":
        yield warning("shm_on_disk", "/dev/shm is on the node's disk, which is slow.", _SHM_FIX, line=line)
    elif shm.size and shm.size < SMALL_SHARED_MEMORY:
        message = f"/dev/shm is {quantity(MEMORY, shm.size)}. Collectives and data loaders are likely to fail."
        yield warning("shm_small", message, "Raise sizeLimit to several GiB.", line=line)


def _efa(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    requests = workload.pod.requests
    if not accelerators(requests) or verdict is None or not verdict.fits or workload.peers <= verdict.per_node:
        return
    available, line = verdict.target.room.get(EFA, 0), workload.device_line
    spans = f"The job's {counted(workload.peers, 'pod')} span nodes"
    layouts = EFA_LAYOUTS.get(ec2_name(verdict.target.node.instance_type), ())
    share = min((available, *layouts)) // verdict.per_node  # for the node's full bandwidth
    if asked := requests.get(EFA):
        if asked * 2 <= share:
            message = f"{spans} with {asked} of {described(EFA, share)} each, so they get that part of the bandwidth."
            yield warning("efa_partial", message, f"Ask for {share}.", line=workload.resources.line_of(EFA))
    elif available:
        fix = f"Add {EFA}: {share} under limits." if share else "Run fewer, larger pods: a node has too few for these."
        told = warning if share else info
        yield told("efa_not_requested", f"{spans} without EFA, so they talk over slower TCP.", fix, line=line)
    else:
        message = f"{spans}, and this node offers no EFA, so they talk over slower TCP."
        yield info("efa_unavailable", message, "Use nodes with EFA and its device plugin.", line=line)


def _nvlink(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    family = ec2_name(verdict.target.node.instance_type).partition(".")[0] if verdict else ""
    is_whole = verdict and verdict.per_node == 1 and workload.pod.requests.get(NVIDIA_GPU)
    if family in ULTRASERVER_SIZES and is_whole and workload.peers > 1 and not workload.claims_devices:
        message = "The pods claim no ComputeDomain, so GPUs of different nodes do not talk over NVLink."
        fix = f"Add one, claim its channel, and give the pods affinity on {CLIQUE_LABEL}. A plan with a kind shows how."
        yield warning("nvlink_unused", message, fix, line=workload.device_line)


def _processes(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    started, devices = workload.processes, accelerators(workload.pod.requests)
    if started is None or not devices:
        return
    name, count = next(iter(devices.items()))
    right = list(devices.values())
    if name in (NEURON, NEURON_DEVICE):  # Neuron runs a process for each core
        offered = verdict.target.node.allocatable if verdict else {}
        if not offered.get(name) or not offered.get(NEURON_CORE):
            return
        right.insert(0, count * offered[NEURON_CORE] // offered[name])
    if started.count not in right:
        harm = "Some stay idle" if started.count < right[0] else "Processes share a device or fail to find one"
        message = f"{started.setting} is {started.count}, but each pod has {described(name, count)}. {harm}."
        yield warning("processes_mismatch", message, f"Set it to {right[0]}.", line=started.line)


def _stranding(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    if verdict is None or not verdict.strands_accelerators:
        return
    caps = unstranding_caps(workload, verdict)
    values = listed(described(name, value) for name, value in caps.items())
    fix = f"With at most {values}, more pods share the node." if caps else "Ask for more accelerators in each pod."
    if verdict.is_kept_apart:
        fix = "Choose a type with fewer accelerators, ask for more in each pod, or make the rule preferred."
    line = workload.resources.line_of(next(iter(caps), "")) or workload.device_line
    wasted = Fraction(verdict.idle * max(verdict.replicas, 1), verdict.per_node)  # its pods' part of those stranded
    told = warning if wasted >= LEAST_WASTE else info
    yield told("accelerators_stranded", stranding_cause(verdict), fix, line=line)


def _unshared_neuron(workload: Workload, verdict: Verdict | None) -> Iterator[Finding]:
    room = verdict.target.room if verdict and verdict.fits else {}
    takes_only_device = workload.pod.requests.get(NEURON) == room.get(NEURON) == 1
    if takes_only_device and workload.replicas > 1 and (half := room.get(NEURON_CORE, 0) // 2):
        message = "The node has one Neuron device, so each pod needs a node of its own."
        fix = f"With {NEURON_CORE}: {half} instead, two pods share one."
        yield info("neuron_device_unshared", message, fix, line=workload.device_line)


def _no_replicas(workload: Workload, _: Verdict | None) -> Iterator[Finding]:
    if not workload.replicas:
        yield info("scaled_to_zero", "This starts no pods for now. Its first pod was checked.", line=workload.line)
