"""The hyperpod policy: what the SageMaker HyperPod CLI 3.12.0 submits.

The CLI works in floating-point vCPUs and GiB, and its rounding shows in the pod. So this module does too,
and turns each result into millicores or bytes as the API server would.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from planner.sizing.errors import BadInput
from planner.sizing.facts import HYPERPOD_TYPES, HYPERPOD_WITHOUT_EFA, HYPERPOD_WITHOUT_MIG
from planner.sizing.findings import Action, Finding, error, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.devices import SLICES_A_GPU, advertised, count_for
from planner.sizing.kubernetes.cluster.model import Node
from planner.sizing.kubernetes.hyperpod.caps import caps, listed_memory_gib
from planner.sizing.kubernetes.planning.job import AskedJob, Sized
from planner.sizing.picture import Step
from planner.sizing.quantities import GIB, MILLI, quantity
from planner.sizing.resources import CPU, EFA, MEMORY, Resources, described

_USE_PACKED = Action("Use the packed policy", {"policy": "packed"})


def as_typed(amount: int, unit: int) -> float:
    """The shortest number of vCPUs or GiB that stands for `amount`."""
    for digits in range(11):
        if _amount(number := round(amount / unit, digits), unit) == amount:
            return number
    return amount / unit


@lru_cache(maxsize=4096)
def _amount(number: float, unit: int) -> int:
    return math.ceil(Decimal(repr(number)) * unit)


def hyperpod(job: AskedJob, resource: str, hardware: Hardware) -> Sized:
    if job.mig_profile and {hardware.name, hardware.family} & set(HYPERPOD_WITHOUT_MIG):
        message = f"The HyperPod CLI does not partition the GPUs of {hardware.name}. Use the packed policy."
        raise BadInput(message, "accelerator_partition_type")
    if job.accelerators and hardware.accelerator is None:
        sized = hyperpod(replace(job, accelerators=None), resource, hardware)
        return replace(sized, findings=(_accelerators_dropped(hardware), *sized.findings))
    total = advertised(hardware, resource).get(resource, 0)
    whole_node = not (count_for(job) or job.cpu or job.memory)  # the CLI drops a 0
    count = total if whole_node else count_for(job) or 0
    cpu, memory = _before_caps(job, hardware, count / total if total else 1.0, whole_node)
    cpu_cap, memory_cap = caps(hardware)

    requests = {CPU: _amount(min(cpu, cpu_cap), MILLI), MEMORY: _amount(min(memory, memory_cap), GIB)}
    efa = _efa(job, hardware, whole_node, count)
    devices = {name: number for name, number in ((resource, count), (EFA, efa)) if number}
    limits = {**({CPU: job.cpu_limit} if job.cpu_limit else {}), MEMORY: job.memory_limit or requests[MEMORY]}
    requests |= devices

    def steps() -> tuple[Step, ...]:
        return (
            Step(
                "The CLI's memory", f"{memory:g} GiB", "as given" if job.memory else "a share of the advertised memory"
            ),
            Step("Memory request", quantity(MEMORY, requests[MEMORY]), f"the CLI's cap is {memory_cap} GiB"),
            Step("The CLI's CPU", f"{cpu:g}", "as given" if job.cpu else "a share of the advertised vCPUs"),
            Step("CPU request", quantity(CPU, requests[CPU]), f"the CLI's cap is {cpu_cap}"),
        )

    wanted = {CPU: _amount(cpu, MILLI), MEMORY: _amount(memory, GIB)}
    return Sized(requests, limits | devices, tuple(_surprises(job, hardware, resource, wanted, requests)), steps)


def thread_findings(job: AskedJob, hardware: Hardware, node: Node) -> list[Finding]:
    cpus = node.capacity.get(CPU, 0) // MILLI
    if job.cpu or cpus * 2 != hardware.vcpus:
        return []
    message = f"The HyperPod CLI shares out {hardware.vcpus} vCPUs, and with one thread a core the node has {cpus}."
    return [warning("hyperpod_two_threads", message, "Give vcpu, or use the packed policy.", _USE_PACKED)]


def _accelerators_dropped(hardware: Hardware) -> Finding:
    return error(
        "hyperpod_accelerators_dropped",
        f"{hardware.name} has no accelerators. The HyperPod CLI drops the request without a word, "
        "so its pod would start with none.",
        "Choose a type with accelerators, or ask for none.",
        Action("Ask for none", {"accelerators": None, "accelerators_limit": None}),
    )


def _before_caps(job: AskedJob, hardware: Hardware, device_share: float, whole_node: bool) -> tuple[float, float]:
    node_cpu, node_memory = hardware.vcpus, float(listed_memory_gib(hardware))
    cpu, memory = as_typed(job.cpu or 0, MILLI), as_typed(job.memory or 0, GIB)
    if whole_node:
        return node_cpu, node_memory
    if job.accelerators or job.neuron_cores:
        return cpu or device_share * node_cpu, memory or device_share * node_memory
    if not job.mig_profile:
        return cpu or memory / node_memory * node_cpu, memory or cpu / node_cpu * node_memory
    if cpu or memory:
        return cpu or int(memory / node_memory * node_cpu), memory or int(cpu / node_cpu * node_memory)
    slices = int(job.mig_profile.removeprefix("mig-").partition("g")[0])
    share = job.mig_count * slices / (hardware.accelerator_count * SLICES_A_GPU)
    return int(share * node_cpu), int(share * node_memory)


def _efa(job: AskedJob, hardware: Hardware, whole_node: bool, devices: int) -> int:
    available = 0 if hardware.name in HYPERPOD_WITHOUT_EFA else hardware.efa_interfaces
    given = job.efa_given
    if given is not None and (given == 0 or given > hardware.efa_interfaces):  # the verdict reports too many
        return given
    if not devices or job.mig_profile or not available:
        return 0
    return available if whole_node else job.efa or available


def _surprises(
    job: AskedJob, hardware: Hardware, resource: str, wanted: Resources, got: Resources
) -> Iterator[Finding]:
    """Where the CLI silently does something other than what was asked."""
    for name, given in ((CPU, job.cpu), (MEMORY, job.memory)):
        if wanted[name] > got[name]:
            message = (
                f"The HyperPod CLI trims {described(name, wanted[name])} to its cap of {quantity(name, got[name])}."
            )
            if given:
                yield warning("hyperpod_trimmed", message, "Choose a bigger type if the job needs it all.", _USE_PACKED)
            else:
                yield info("hyperpod_trimmed", message)
    if job.accelerators == 0 and got.get(resource) and not (job.mig_profile or job.neuron_cores):
        message = "The HyperPod CLI reads 0 accelerators as nothing given, and asks for the whole node."
        yield warning("hyperpod_zero_ignored", message, "Give vcpu or memory too.", _USE_PACKED)
    efa = got.get(EFA, 0)
    if job.efa_given and job.efa_given != efa:
        message = f"The HyperPod CLI asks for {described(EFA, efa)} here, not the {job.efa_given} given."
        fix = "It heeds efa only together with accelerators."
        yield warning("hyperpod_efa_ignored", message, fix, _USE_PACKED)
    elif job.efa_given is None and efa:
        message = f"Like the HyperPod CLI, the pod asks for all of the node's EFA: {described(EFA, efa)}."
        yield info("efa_default", message, "Set efa to 0 to leave it out.", Action("No EFA", {"efa": 0}))
    if hardware.name not in HYPERPOD_TYPES:
        message = f"The HyperPod CLI 3.12 does not know ml.{hardware.name}. Its rules were applied to EC2's figures."
        yield warning("hyperpod_unknown_type", message, "Check that HyperPod offers the type.", _USE_PACKED)
