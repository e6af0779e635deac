"""What CUDA reports of each GPU on EC2, and how fast it is."""

from dataclasses import dataclass, replace

from planner.sizing.hardware import Hardware
from planner.sizing.quantities import GIB, MIB
from planner.sizing.resources import NVIDIA_GPU

# Where no report is known, EC2's figure is cut as far as that of any known GPU with the same kind of memory.
UNREPORTED_SHARE = 0.98  # the A100 40GB's
UNREPORTED_GDDR_SHARE = 0.91  # the T4's
AMPERE, ADA, HOPPER, BLACKWELL = 80, 89, 90, 100  # compute capabilities; they brought bfloat16, fp8 and, last, fp4
CLIENT_BLACKWELL = 120  # the RTX PRO cards


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    memory: int  # bytes
    capability: int  # NVIDIA's compute capability, times ten
    teraflops: int  # dense 16-bit tensor arithmetic; 0 when not known
    bandwidth: int  # of its memory, in GB a second
    link: int  # to another GPU of its node, in GB a second each way
    has_nvlink: bool = False  # otherwise that link is PCIe
    is_reported: bool = True  # whether `memory` is CUDA's own figure


def _gib(amount: float) -> int:
    return round(amount * 1024) * MIB


# By EC2's model name and MiB. Memory: the reports that docs/models.md links. Speed, bandwidth and links: NVIDIA's data
# sheets, without sparsity; for the A10G, AWS's. The two RTX PRO cards' speed is four times their float32 figure, and
# their bandwidth is the server edition's.
_PCIE_3, _PCIE_4, _PCIE_5 = 16, 32, 64
_REPORTED = {
    ("T4", 16384): Gpu("T4", _gib(14.56), 75, 65, 320, _PCIE_3),
    ("T4g", 16384): Gpu("T4G", _gib(14.56), 75, 65, 320, _PCIE_3),
    ("A10G", 22888): Gpu("A10G", _gib(22.06), 86, 70, 600, _PCIE_4),
    ("L4", 22888): Gpu("L4", _gib(22.03), 89, 121, 300, _PCIE_4),
    ("L40S", 45776): Gpu("L40S", _gib(44.31), 89, 362, 864, _PCIE_4),
    ("A100", 40960): Gpu("A100 40GB", _gib(39.39), 80, 312, 1555, 300, True),
    ("A100", 81920): Gpu("A100 80GB", _gib(79.25), 80, 312, 2039, 300, True),
    ("H100", 81920): Gpu("H100", _gib(79.19), 90, 989, 3350, 450, True),
    ("H200", 144384): Gpu("H200", _gib(139.8), 90, 989, 4800, 450, True),
    ("B200", 183359): Gpu("B200", _gib(178.35), 100, 2250, 7700, 900, True),
    ("RTX PRO Server 6000", 98304): Gpu("RTX PRO 6000", _gib(94.97), 120, 480, 1597, _PCIE_5),
}
_UNREPORTED = {
    "V100": Gpu("V100", 0, 70, 125, 900, 150, True),
    "RTX PRO 4500": Gpu("RTX PRO 4500", 0, 120, 200, 800, _PCIE_5),
    "B300": Gpu("B300", 0, 103, 2250, 7700, 900, True),
}


def gpu_of(hardware: Hardware) -> Gpu | None:
    """None unless the type has NVIDIA GPUs of a model that is known here."""
    device = hardware.accelerator
    if device is None or device.resource != NVIDIA_GPU or not device.memory_mib:
        return None
    if reported := _REPORTED.get((device.model, device.memory_mib)):
        return reported
    same_chip = (gpu for (model, _), gpu in _REPORTED.items() if model == device.model)
    if (gpu := _UNREPORTED.get(device.model) or next(same_chip, None)) is None:
        return None
    share = UNREPORTED_SHARE if gpu.has_nvlink else UNREPORTED_GDDR_SHARE
    gpu = replace(gpu, memory=int(device.memory_mib * share) * MIB, is_reported=False)
    if device.fraction:
        teraflops, bandwidth = (int(each * device.fraction) for each in (gpu.teraflops, gpu.bandwidth))
        return replace(gpu, name=f"{device.fraction} {gpu.name}", teraflops=teraflops, bandwidth=bandwidth)
    return gpu


def gibibytes(size: float) -> str:
    """A figure of GiB for a sentence, without its unit."""
    return f"{size / GIB:,.1f}" if abs(size) < 100 * GIB else f"{size / GIB:,.0f}"
