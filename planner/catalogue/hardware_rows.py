"""Hardware as a flat row, which is how the snapshot and the database both keep it."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from planner.sizing.hardware import Accelerator, Hardware

NODE_COLUMNS = (
    "name",
    "vcpus",
    "memory_mib",
    "threads_per_core",
    "architecture",
    "efa_interfaces",
    "network_cards",
    "default_card_interfaces",
    "ipv4_per_interface",
    "usage_classes",
)
_DEVICE_FIELDS = ("kind", "maker", "model", "count", "memory_mib", "cores", "fraction", "listed_as_gpu")
DEVICE_COLUMNS = tuple(f"accelerator_{name}" for name in _DEVICE_FIELDS)
COLUMNS = NODE_COLUMNS + DEVICE_COLUMNS
_DEVICE_START = len(NODE_COLUMNS)
_NO_DEVICE = ("", "", "", 0, 0, 0, "", False)


def to_row(hardware: Hardware) -> tuple[Any, ...]:
    *figures, classes = (getattr(hardware, name) for name in NODE_COLUMNS)
    device = _device_to_row(hardware.accelerator) if hardware.accelerator else _NO_DEVICE
    return (*figures, " ".join(classes), *device)


def to_fields(hardware: Hardware) -> dict[str, Any]:
    return dict(zip(COLUMNS, to_row(hardware), strict=True))


def from_row(row: Sequence[Any]) -> Hardware:
    name, vcpus, memory, threads, architecture, efa, cards, interfaces, addresses, classes = row[:_DEVICE_START]
    device = _device_from_row(row[_DEVICE_START : len(COLUMNS)]) if row[_DEVICE_START] else None
    usage = tuple(classes.split())
    return Hardware(name, vcpus, memory, threads, architecture, device, efa, cards, interfaces, addresses, usage)


def with_values(hardware: Hardware, values: Mapping[str, str]) -> Hardware:
    """With some columns replaced. Each value is text, and takes its column's type."""
    fields = to_fields(hardware)
    for name, text in values.items():
        fields[name] = text == "True" if isinstance(fields[name], bool) else type(fields[name])(text)
    return from_row(list(fields.values()))


def _device_to_row(device: Accelerator) -> tuple[Any, ...]:
    figures = (device.count, device.memory_mib, device.cores, str(device.fraction or ""))
    return (device.kind, device.maker, device.model, *figures, device.listed_as_gpu)


def _device_from_row(row: Sequence[Any]) -> Accelerator | None:
    kind, maker, model, count, memory, cores, fraction, listed_as_gpu = row
    share = Decimal(fraction) if fraction else None
    return Accelerator(kind, maker, model, count, memory, cores, share, bool(listed_as_gpu)) if count else None
