"""A job on an instance type: sized by a policy, judged on a node, with a way out where it goes wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from planner.sizing.errors import BadInput
from planner.sizing.findings import Action, Finding, error, has_error, warning
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.devices import (
    count_for,
    device_findings,
    mig_profiles,
    neuron_count_allowed,
    resource_for,
)
from planner.sizing.kubernetes.cluster.estimate import Target, estimate
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.kubernetes.hyperpod.policy import hyperpod, thread_findings
from planner.sizing.kubernetes.planning.job import AskedJob, Sized
from planner.sizing.kubernetes.planning.packed import devices_wanted, efa_wanted, packed, packed_requests
from planner.sizing.kubernetes.verdict.node_fit import Verdict, judge
from planner.sizing.kubernetes.verdict.node_fit_findings import (
    fields_for,
    leftover_findings,
    stranding_cause,
    verdict_findings,
)
from planner.sizing.quantities import quantity
from planner.sizing.resources import CPU, EFA, MEMORY, NEURON, NEURON_CORE, NEURON_DEVICE, PODS, described, noun
from planner.sizing.wording import counted, listed, quoted

Policy = Literal["packed", "hyperpod"]
Nodes = Callable[[bool, str], Target]  # the node for a pod, given whether it uses EFA and its accelerator resource


@dataclass(frozen=True, slots=True)
class Plan:
    resource: str  # the name under which the job asks for accelerators
    sized: Sized
    verdict: Verdict
    findings: tuple[Finding, ...]
    decided: bool = True  # False where the type's accelerators have no resource name to ask for


def estimated_nodes(hardware: Hardware, name: str, setup: NodeSetup) -> Nodes:
    return lambda efa, resource: estimate(hardware, name, setup, efa, resource)


def packed_verdict(job: AskedJob, hardware: Hardware, nodes: Nodes, neuron_name: str = NEURON) -> Verdict:
    """The packed plan without its words, for weighing many types or a suggestion."""
    resource = resource_for(job, hardware, neuron_name)
    target = _packed_target(job, resource, nodes)
    requests = packed_requests(job, resource, target)
    return judge(requests, job.replicas, target, refused=not neuron_count_allowed(hardware, requests))


def plan(job: AskedJob, policy: Policy, hardware: Hardware, nodes: Nodes, neuron_name: str | None = None) -> Plan:
    """`neuron_name` is what the cluster's device plugin calls a Neuron device, where that was observed."""
    _check_devices(job, hardware)
    resource = resource_for(job, hardware, NEURON_DEVICE if policy == "hyperpod" else neuron_name or NEURON)
    if unnamed := _unnamed_accelerators(job, hardware):
        job = replace(job, accelerators=0)
    if policy == "hyperpod":
        sized = hyperpod(job, resource, hardware)
        target = nodes(EFA in sized.requests, resource)
    else:
        target = _packed_target(job, resource, nodes)
        sized = packed(job, resource, target)
    refusals = _over_limit(job, sized)
    refused = has_error((*refusals, *sized.findings)) or not neuron_count_allowed(hardware, sized.requests)
    verdict = judge(sized.requests, job.replicas, target, refused)
    findings = (
        *unnamed,
        *refusals,
        *_stranding(job, policy, hardware, nodes, verdict, neuron_name or NEURON),
        *leftover_findings(verdict),
        *device_findings(hardware, sized.requests, target.node.source == "observed"),
        *sized.findings,
        *(thread_findings(job, hardware, target.node) if policy == "hyperpod" else ()),
        *verdict_findings(verdict),
    )
    return Plan(resource, sized, verdict, findings, decided=not unnamed)


def _packed_target(job: AskedJob, resource: str, nodes: Nodes) -> Target:
    target = nodes(False, resource)
    return nodes(True, resource) if efa_wanted(job, resource, target.safe_room) else target


def _check_devices(job: AskedJob, hardware: Hardware) -> None:
    profiles = mig_profiles(hardware)
    if job.mig_profile and job.mig_profile not in profiles:
        offer = f"Choose {listed(profiles, 'or')}." if profiles else "Its GPUs have no known MIG profiles."
        message = f"{hardware.name} has no partition {quoted(job.mig_profile)}. {offer}"
        raise BadInput(message, "accelerator_partition_type")


def _unnamed_accelerators(job: AskedJob, hardware: Hardware) -> tuple[Finding, ...]:
    device = hardware.accelerator
    if device is None or device.resource or job.neuron_cores or not devices_wanted(job, device.count):
        return ()
    message = (
        f"The resource name of {device.maker}'s {device.model} depends on its device plugin's set-up, "
        "so this plan covers CPU and memory only."
    )
    fix = "Add the resource that `kubectl describe node` shows, and check the manifest against a saved cluster."
    return (warning("accelerator_not_modelled", message, fix),)


def _over_limit(job: AskedJob, sized: Sized) -> list[Finding]:
    findings = []
    for name, field, given in ((CPU, "vcpu", job.cpu), (MEMORY, "memory", job.memory)):
        request, limit = sized.requests[name], sized.limits.get(name)
        if limit is None or request <= limit:
            continue
        message = f"The {noun(name)} request, {quantity(name, request)}, is above its limit, {quantity(name, limit)}"
        if given:
            raise BadInput(f"{message}. Raise {field}_limit or lower {field}.", f"{field}_limit")
        action = Action(f"Request {described(name, limit)}", {field: fields_for(name, limit)[field]})
        findings.append(
            error("request_above_limit", f"{message}, so the API server refuses the pod.", f"Give {field} too.", action)
        )
    return findings


def _stranding(
    job: AskedJob, policy: Policy, hardware: Hardware, nodes: Nodes, verdict: Verdict, neuron_name: str
) -> list[Finding]:
    if not verdict.strands_accelerators:
        return _neuron_cores_offer(job, hardware, verdict)
    cause = stranding_cause(verdict)
    fair = replace(job, cpu=None, memory=None, cpu_limit=None, memory_limit=None, efa=None, efa_limit=None)
    better = packed_verdict(fair, hardware, nodes, neuron_name)
    if better.per_node <= verdict.per_node:
        fix = (
            "Raise max pods, or ask for more in each pod." if PODS in verdict.limiting else "Ask for more in each pod."
        )
        return [warning("accelerators_stranded", cause, fix)]
    values = listed(described(name, better.requests[name]) for name in (CPU, MEMORY))
    without_efa = ", without EFA," if EFA in verdict.requests and EFA not in better.requests else ""
    fields = dict.fromkeys(("vcpu", "vcpu_limit", "memory", "memory_limit", "efa", "efa_limit"))
    fix = f"The packed policy's {values}{without_efa} fit {counted(better.per_node, 'pod')} on a node."
    action = Action("Use the packed values", {**fields, "policy": "packed"})
    return [warning("accelerators_stranded", cause, fix, action)]


def _neuron_cores_offer(job: AskedJob, hardware: Hardware, verdict: Verdict) -> list[Finding]:
    """Replicas that each take a node's only Neuron device could share it by cores."""
    cores = verdict.target.room.get(NEURON_CORE, 0)
    if job.replicas < 2 or job.neuron_cores or count_for(job) != 1 or hardware.accelerator_count != 1 or cores < 2:
        return []
    each = cores // 2
    message = f"{hardware.name} has one Neuron device, so each replica needs a node of its own."
    action = Action(f"Use {described(NEURON_CORE, each)} each", fields_for(NEURON_CORE, each))
    return [warning("neuron_device_unshared", message, f"With {NEURON_CORE}: {each}, two replicas share one.", action)]
