"""How much of its advertised memory an instance's operating system sees."""

from planner.sizing.facts import LOW_MEMORY_LOSS_FAMILIES
from planner.sizing.hardware import Hardware

# The kernel image and firmware take a fixed amount. Page tables (1.6%) and the hypervisor take a
# share that depends on the platform. Each figure is the worst published case plus a margin.
FIXED_LOSS_MIB = 300
LOW_LOSS_PER_MILLE = 32
CAUTIOUS_LOSS_PER_MILLE = 55
BEST_LOSS_PER_MILLE = 23  # the least that any published node lost: bounds the estimate's error


def loss_per_mille(hardware: Hardware) -> int:
    return LOW_LOSS_PER_MILLE if hardware.family in LOW_MEMORY_LOSS_FAMILIES else CAUTIOUS_LOSS_PER_MILLE


def os_memory_mib(hardware: Hardware) -> int:
    """A cautious estimate: the real node should have at least this."""
    return max(0, hardware.memory_mib * (1000 - loss_per_mille(hardware)) // 1000 - FIXED_LOSS_MIB)


def best_os_memory_mib(hardware: Hardware) -> int:
    """The most that a real node is likely to have."""
    return hardware.memory_mib * (1000 - BEST_LOSS_PER_MILLE) // 1000
