"""Finds the options with which `hyp create hyp-pytorch-job` would submit a plan, if there are any."""

from dataclasses import replace

from planner.sizing.errors import BadInput
from planner.sizing.facts import HYPERPOD_TYPES
from planner.sizing.findings import Finding, info
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.devices import resource_for
from planner.sizing.kubernetes.hyperpod.policy import hyperpod
from planner.sizing.kubernetes.planning.job import AskedJob, Sized
from planner.sizing.resources import CPU, EFA, MEMORY, NEURON, NEURON_CORE, NEURON_DEVICE


def hyp_options(job: AskedJob, resource: str, sized: Sized, hardware: Hardware) -> AskedJob | Finding:
    """The user's own options if they give the plan, else its figures spelt out, else why neither does."""
    if hardware.name not in HYPERPOD_TYPES:
        return _unavailable("it does not know this type")
    if job.mig_profile and job.replicas > 1:
        return _unavailable("it refuses MIG partitions together with a replica count")
    if resource in (NEURON, NEURON_CORE) and resource in sized.requests:
        return _unavailable(f"it asks for Neuron devices only as {NEURON_DEVICE}")
    efa = sized.requests.get(EFA)
    own = replace(job, efa=efa if job.efa else None, efa_limit=None)
    count = None if job.mig_profile else sized.requests.get(resource)
    spelt_out = replace(own, accelerators=count, cpu=sized.requests[CPU], memory=sized.requests[MEMORY], efa=efa)
    for options in (own, spelt_out):
        try:
            result = hyperpod(options, resource_for(options, hardware, NEURON_DEVICE), hardware)
        except BadInput:
            return _unavailable("it does not partition this type's GPUs")
        if (result.requests, result.limits) == (sized.requests, sized.limits):
            return options
    if result.requests.get(EFA) != efa:
        return _unavailable("it would drop the EFA request" if efa else "it cannot leave EFA out")
    return _unavailable("it would trim CPU or memory to its own caps")


def _unavailable(reason: str) -> Finding:
    return info("hyp_unavailable", f"No hyp command gives this plan: {reason}.", "Apply the manifest instead.")
