"""Reads one record of DescribeInstanceTypes. What EC2 tells wrongly is corrected later, by sizing.facts."""

from dataclasses import replace
from decimal import Decimal

from planner.catalogue.aws.records import Malformed, Record, figure, identifier, section, sections, text, texts
from planner.sizing.hardware import Accelerator, AcceleratorKind, Hardware
from planner.sizing.wording import quoted

_NEURON_MAKERS = ("aws", "amazon", "annapurna")
# Where EC2 lists devices. Inferentia is in two places, so the first that has any wins.
_DEVICE_LISTS: tuple[tuple[str, str, AcceleratorKind], ...] = (
    ("NeuronInfo", "NeuronDevices", "neuron"),
    ("GpuInfo", "Gpus", "gpu"),
    ("InferenceAcceleratorInfo", "Accelerators", "inference"),
    ("FpgaInfo", "Fpgas", "fpga"),
    ("MediaAcceleratorInfo", "Accelerators", "media"),
)


def read_instance_type(record: Record) -> Hardware:
    cpu, network = section(record, "VCpuInfo"), section(record, "NetworkInfo")
    architectures = texts(section(record, "ProcessorInfo"), "SupportedArchitectures")
    return Hardware(
        name=identifier(record, "InstanceType"),
        vcpus=figure(cpu, "DefaultVCpus"),
        memory_mib=figure(section(record, "MemoryInfo"), "SizeInMiB"),
        threads_per_core=figure(cpu, "DefaultThreadsPerCore"),
        architecture=next((name for name in architectures if name != "i386"), ""),
        accelerator=_accelerator(record),
        efa_interfaces=_efa_interfaces(network),
        network_cards=figure(network, "MaximumNetworkCards"),
        default_card_interfaces=_default_card_interfaces(network),
        ipv4_per_interface=figure(network, "Ipv4AddressesPerInterface"),
        usage_classes=tuple(sorted(texts(record, "SupportedUsageClasses"))),
    )


def _efa_interfaces(network: Record) -> int:
    return figure(section(network, "EfaInfo"), "MaximumEfaInterfaces") or int(network.get("EfaSupported") is True)


def _default_card_interfaces(network: Record) -> int:
    """The VPC CNI gives pods addresses from the default card alone."""
    default = figure(network, "DefaultNetworkCardIndex")
    for card in sections(network, "NetworkCards"):
        if figure(card, "NetworkCardIndex") == default and (interfaces := figure(card, "MaximumNetworkInterfaces")):
            return interfaces
    return figure(network, "MaximumNetworkInterfaces") if figure(network, "MaximumNetworkCards") <= 1 else 0


def _accelerator(record: Record) -> Accelerator | None:
    listed_as_gpu = bool(sections(section(record, "GpuInfo"), "Gpus"))
    for group, key, kind in _DEVICE_LISTS:
        devices = [_device(entry, kind) for entry in sections(section(record, group), key)]
        if count := sum(device.count for device in devices):
            return replace(devices[0], count=count, listed_as_gpu=listed_as_gpu)
    return None


def _device(entry: Record, kind: AcceleratorKind) -> Accelerator:
    maker = text(entry, "Manufacturer") or ("AWS" if kind == "neuron" else "")
    is_neuron = kind in ("gpu", "inference") and maker.lower().startswith(_NEURON_MAKERS)
    fraction = _fraction(entry)
    return Accelerator(
        kind="neuron" if is_neuron else kind,
        maker=maker,
        model=text(entry, "Name"),
        count=figure(entry, "Count") or figure(entry, "LogicalGpuCount") or int(fraction is not None),
        memory_mib=figure(section(entry, "MemoryInfo"), "SizeInMiB"),
        cores=figure(section(entry, "CoreInfo"), "Count"),
        fraction=fraction,
    )


def _fraction(entry: Record) -> Decimal | None:
    size = entry.get("GpuPartitionSize") or 1
    if not isinstance(size, int | float) or not 0 < size <= 1:
        raise Malformed(f"GpuPartitionSize is {quoted(size)}")
    return Decimal(str(round(size, 6))) if size < 1 else None
