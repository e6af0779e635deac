"""What device plugins advertise for an instance type, and the rules of each kind of device."""

from fractions import Fraction

from planner.sizing.facts import EFA_LAYOUTS, MIG_PROFILES, NEURON_DEVICE_COUNTS, NEURON_LOGICAL_CORES
from planner.sizing.findings import Action, Finding, error, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.resources import (
    EFA,
    MIG_PREFIX,
    NEURON,
    NEURON_CORE,
    NEURON_DEVICE,
    NVIDIA_GPU,
    Resources,
    described,
    is_accelerator,
)
from planner.sizing.wording import listed

SLICES_A_GPU = 7  # compute slices of an A100 and later, from NVIDIA's MIG user guide


def mig_profiles(hardware: Hardware) -> dict[str, int]:
    """Each profile's slices per GPU."""
    return MIG_PROFILES.get(hardware.family, {})


def advertised(hardware: Hardware, asked: str | None = None) -> dict[str, int]:
    """A node's devices. Asking for a MIG profile, or by Neuron's old name, implies a node set up for it."""
    devices = {}
    accelerator = hardware.accelerator
    slices = mig_profiles(hardware).get((asked or "").removeprefix("nvidia.com/"))
    if accelerator and asked and slices:
        devices[asked] = accelerator.count * slices
    elif accelerator and accelerator.resource == NEURON:
        devices[NEURON_DEVICE if asked == NEURON_DEVICE else NEURON] = accelerator.count
        if accelerator.cores:
            devices[NEURON_CORE] = accelerator.count * accelerator.cores
    elif accelerator and accelerator.resource:
        devices[accelerator.resource] = accelerator.count
    if hardware.efa_interfaces:
        devices[EFA] = hardware.efa_interfaces
    return devices


def resource_for(job: AskedJob, hardware: Hardware, neuron_name: str = NEURON) -> str:
    """The name under which a job asks for its accelerators."""
    if job.mig_profile:
        return f"nvidia.com/{job.mig_profile}"
    if job.neuron_cores:
        return NEURON_CORE
    resource = hardware.accelerator.resource if hardware.accelerator else None
    return neuron_name if resource == NEURON else resource or NVIDIA_GPU


def count_for(job: AskedJob) -> int | None:
    return job.mig_count if job.mig_profile else job.neuron_cores or job.accelerators


def main_accelerator(requests: Resources, allocatable: Resources) -> str | None:
    """The resource by which a node's accelerators are counted: the pod's own, else the node's."""
    for names in (requests, sorted(allocatable)):  # sorted, so that Neuron devices come before cores
        for name in names:
            if is_accelerator(name) and allocatable.get(name) and (names is not requests or requests[name]):
                return name
    return None


def neuron_devices(requests: Resources) -> int:
    return requests.get(NEURON) or requests.get(NEURON_DEVICE) or 0


def places_neuron_devices(instance_type: str, devices: int) -> bool:
    """More than the node has is a shortfall, which is not for this rule to tell."""
    allowed = NEURON_DEVICE_COUNTS.get(instance_type)
    return not allowed or devices in allowed or not 0 < devices <= max(allowed)


def neuron_count_allowed(hardware: Hardware, requests: Resources) -> bool:
    return places_neuron_devices(hardware.name, neuron_devices(requests))


def device_findings(hardware: Hardware, requests: Resources, observed: bool = False) -> list[Finding]:
    """With `observed`, the node's own resource names have been seen, so nothing is assumed of them."""
    accelerator = hardware.accelerator
    if accelerator is None:
        return []
    if accelerator.resource == NEURON:
        return _neuron_findings(hardware, requests, accelerator.cores, observed)
    findings = []
    if accelerator.fraction and requests.get(NVIDIA_GPU):
        share = {8: "an eighth", 4: "a quarter", 2: "half"}.get(int(1 / accelerator.fraction), accelerator.fraction)
        message = f"The GPU of {hardware.name} is {share} of an {accelerator.model}, with {accelerator.memory_mib} MiB."
        findings.append(info("fractional_gpu", message, "Check that the model fits in that memory."))
    return findings if observed else [*findings, *_mig_findings(hardware, requests), *_efa_findings(hardware, requests)]


def _mig_findings(hardware: Hardware, requests: Resources) -> list[Finding]:
    name = next((name for name, count in requests.items() if count and name.startswith(MIG_PREFIX)), "")
    if name not in (devices := advertised(hardware, name)):
        return []
    message = (
        f"Assumed: every GPU is split into {name.removeprefix('nvidia.com/')}, which gives "
        f"{described(name, devices[name])} and no whole GPU."
    )
    return [info("mig_assumed", message, "Partition the node so, with the mixed MIG strategy.")]


def _efa_findings(hardware: Hardware, requests: Resources) -> list[Finding]:
    fewest = min((hardware.efa_interfaces, *EFA_LAYOUTS.get(hardware.name, ())))  # on a node set up as AWS advises
    if hardware.name not in EFA_LAYOUTS or requests.get(EFA, 0) <= fewest:
        return []
    message = (
        f"AWS advises {listed(EFA_LAYOUTS[hardware.name], 'or')} EFA interfaces on {hardware.name}, for the same "
        f"bandwidth. Assumed: the node has {hardware.efa_interfaces}."
    )
    fix = "Ask for as many as your launch template attaches."
    action = Action(f"Use {fewest} EFA devices", {"efa": fewest, "efa_limit": None})
    return [info("efa_layout_assumed", message, fix, action)]


def _neuron_findings(hardware: Hardware, requests: Resources, cores_each: int, observed: bool) -> list[Finding]:
    findings = []
    devices, cores = neuron_devices(requests), requests.get(NEURON_CORE, 0)
    if requests.get(NEURON_DEVICE) and not observed:
        message = f"Current Neuron device plugins do not register {NEURON_DEVICE}. Assumed: this node's still does."
        findings.append(warning("neuron_old_name", message, f"If the pod stays Pending, ask for {NEURON}."))
    if cores and not observed and hardware.accelerator and hardware.accelerator.model in NEURON_LOGICAL_CORES:
        message = f"Assumed: two physical cores form one logical core, so each device advertises {cores_each}."
        findings.append(info("neuron_logical_cores", message, "Check what `kubectl describe node` shows."))
    if not neuron_count_allowed(hardware, requests):
        allowed = NEURON_DEVICE_COUNTS[hardware.name]
        larger = next(count for count in allowed if count > devices)
        message = (
            f"On {hardware.name} the Neuron scheduler extension places {listed(allowed, 'or')} devices, not {devices}."
        )
        action = Action(f"Use {larger} devices", {"accelerators": larger, "accelerators_limit": None})
        findings.append(error("neuron_count_not_allowed", message, f"Ask for {larger}.", action))
    elif 1 < devices < hardware.accelerator_count or 1 < cores < hardware.accelerator_count * cores_each:
        message = "Several Neuron devices or cores, short of all, must be adjacent. The default scheduler ignores that."
        fix = "Install the Neuron scheduler extension, and set the pod's schedulerName to it."
        findings.append(warning("neuron_scheduler_needed", message, fix))
    return findings


def _compute_slices(resource: str) -> int:
    """Of the 7 that a GPU has: 3 for nvidia.com/mig-3g.20gb."""
    count = resource.removeprefix(MIG_PREFIX)[:1]
    return int(count) if count in tuple("1234567") else 1


def _slices(allocatable: Resources) -> int:
    return sum(count * _compute_slices(name) for name, count in allocatable.items() if name.startswith(MIG_PREFIX))


def whole_accelerators(allocatable: Resources, resource: str) -> int:
    """The fewest that a node can have, going only by what it advertises."""
    slices = _slices(allocatable)
    return allocatable.get(NVIDIA_GPU, 0) - (-slices // SLICES_A_GPU) if slices else allocatable[resource]


def unit_share(resource: str, allocatable: Resources, whole: int = 0) -> Fraction:
    """The part of a node's price that one unit of an accelerator resource stands for. `whole` is the type's count.

    Each whole accelerator has an equal share. The partitioned ones' shares are split by the slices' sizes.
    """
    slices = _slices(allocatable)
    if not slices:
        return Fraction(1, max(whole, allocatable[resource]))
    unsplit = allocatable.get(NVIDIA_GPU, 0)
    total = max(whole, whole_accelerators(allocatable, resource))
    is_slice = resource.startswith(MIG_PREFIX)
    return Fraction((total - unsplit) * _compute_slices(resource), total * slices) if is_slice else Fraction(1, total)
