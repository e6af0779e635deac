"""What the forms offer. Templates call these by name."""

from planner.catalogue.store import current, regions
from planner.sizing.facts import HYPERPOD_TYPES, MIG_PROFILES
from planner.sizing.hardware import HYPERPOD_PREFIX, Hardware
from planner.sizing.quantities import MIB, readable
from planner.sizing.resources import MEMORY

Choices = list[tuple[str, str]]

platforms = [("kubernetes", "Kubernetes"), ("slurm", "Slurm")]
policies = [
    ("", "By name: hyperpod for ml.*"),
    ("packed", "packed: a fair share"),
    ("hyperpod", "hyperpod: as its CLI"),
]
provisioners = [("", "Node group"), ("karpenter", "Karpenter")]
node_kinds = [("", "Amazon Linux"), ("bottlerocket", "Bottlerocket"), ("auto_mode", "EKS Auto Mode")]
threads = [("", "As EC2 has it"), ("1", "1"), ("2", "2")]
on_or_off = [("", "Default"), ("true", "On"), ("false", "Off")]
markets = [("on-demand", "On demand"), ("spot", "Spot")]
mig_profiles = sorted({profile for profiles in MIG_PROFILES.values() for profile in profiles})


def region() -> Choices:
    default = current().status.region
    return [("", default), *((name, name) for name in regions() if name != default)]


def region_or_clusters() -> Choices:
    """A cluster that is chosen brings its own."""
    return [("", "Default"), *((name, name) for name in regions())]


def instance_types() -> Choices:
    """Accelerator types first, then HyperPod's names, then the rest."""
    types = sorted(current().types.values(), key=lambda found: (not found.accelerator, found.family, found.vcpus))
    named = [(found.name, describe(found)) for found in types]
    hyperpod = [(HYPERPOD_PREFIX + name, text) for name, text in named if name in HYPERPOD_TYPES]
    split = sum(1 for found in types if found.accelerator)
    return [*named[:split], *hyperpod, *named[split:]]


def makers() -> Choices:
    found = {t.accelerator.maker for t in current().accelerator_types if t.accelerator and t.accelerator.resource}
    return [("", "Any"), *((maker, maker) for maker in sorted(found - {"Annapurna"}))]


def models() -> Choices:
    found = {t.accelerator.model for t in current().accelerator_types if t.accelerator and t.accelerator.resource}
    return [("", "Any"), *((model, model) for model in sorted(found))]


def describe(hardware: Hardware) -> str:
    device = hardware.accelerator
    each = f" {readable(MEMORY, device.memory_mib * MIB)}" if device and device.memory_mib else ""
    devices = f"{device.fraction or device.count} × {device.model}{each}, " if device else ""
    return f"{devices}{hardware.vcpus} vCPUs, {readable(MEMORY, hardware.memory_mib * MIB)}"
