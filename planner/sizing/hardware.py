"""An instance type, as the rules see it."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from planner.sizing.resources import AMD_GPU, GAUDI, NEURON, NVIDIA_GPU

AcceleratorKind = Literal["gpu", "neuron", "inference", "fpga", "media"]
HYPERPOD_PREFIX = "ml."
UNLABELLED = "unknown"  # stands for the type of nodes that have no instance type label

# From each maker's device plugin. Other makers' devices are listed but not planned.
_RESOURCE_BY_MAKER = {"nvidia": NVIDIA_GPU, "amd": AMD_GPU, "habana": GAUDI}
ACCELERATOR_SERIES = ("dl", "f", "g", "inf", "p", "trn", "vt")  # of EC2's "accelerated computing" types
_ACCELERATED = re.compile(rf"({'|'.join(ACCELERATOR_SERIES)})r?([0-9]+)")  # Gr is a G with more memory


@dataclass(frozen=True, slots=True)
class Accelerator:
    kind: AcceleratorKind
    maker: str
    model: str
    count: int  # schedulable devices: a fraction of a GPU is one
    memory_mib: int = 0  # of one device; 0 when unknown
    cores: int = 0  # Neuron cores of one device, as the device plugin advertises them
    fraction: Decimal | None = None  # of a physical GPU; EC2's Count is then 0
    listed_as_gpu: bool = False  # EC2 lists it under GpuInfo, as it does Trainium3

    @property
    def resource(self) -> str | None:
        """The Kubernetes resource name, where a device plugin documents one."""
        if self.kind == "neuron":
            return NEURON
        return _RESOURCE_BY_MAKER.get(self.maker.lower()) if self.kind == "gpu" else None


@dataclass(frozen=True, slots=True)
class Hardware:
    """A figure that EC2 left out is 0."""

    name: str  # EC2's name: lower case, without "ml."
    vcpus: int = 0
    memory_mib: int = 0
    threads_per_core: int = 0
    architecture: str = ""  # "x86_64", "arm64", ...
    accelerator: Accelerator | None = None
    efa_interfaces: int = 0
    network_cards: int = 0
    default_card_interfaces: int = 0
    ipv4_per_interface: int = 0
    usage_classes: tuple[str, ...] = ()  # "on-demand", "spot", "capacity-block"

    def __hash__(self) -> int:
        return hash(self.name)  # it is the key of several caches

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def accelerator_count(self) -> int:
        return self.accelerator.count if self.accelerator else 0


def ec2_name(name: str) -> str:
    """EC2's name for what a user typed: any case, with or without "ml."."""
    return name.strip().lower().removeprefix(HYPERPOD_PREFIX)


def is_hyperpod_name(name: str) -> bool:
    return name.strip().lower().startswith(HYPERPOD_PREFIX)


def canonical_name(name: str) -> str:
    """What a user typed, tidied: "ml." stays, since it changes the label and the price."""
    return name.strip().lower()


def accelerator_series(name: str) -> tuple[str, str] | None:
    """("p", "5") for p5en.48xlarge, whether or not the type exists. None for a series without accelerators."""
    match = _ACCELERATED.match(ec2_name(name))
    return (match[1], match[2]) if match else None


def plugin_devices(hardware: Hardware | None) -> int:
    """The accelerators that a device plugin should advertise."""
    return hardware.accelerator.count if hardware and hardware.accelerator and hardware.accelerator.resource else 0
