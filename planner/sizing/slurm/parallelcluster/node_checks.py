"""What is wrong with a compute resource's node. The errors are those of ParallelCluster 3.16.1's validators."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.hardware import Hardware
from planner.sizing.os_memory import best_os_memory_mib, os_memory_mib
from planner.sizing.slurm.parallelcluster.config import Queue
from planner.sizing.slurm.parallelcluster.nodes import DEFAULT_MEMORY_RATIO, DeclaredNode
from planner.sizing.wording import listed

MEMORY_SPREAD_MIB = 4096  # ParallelCluster warns when types differ by more than this...
MEMORY_SPREAD_PERCENT = 20  # ...and by more than this share of the smallest
DRAIN_PERCENT = 75  # of RealMemory: ParallelCluster's node_reg_mem_percent
ESTIMATE_SLACK_PERCENT = 1  # of EC2's figure: a smaller excess lies within the cautious estimate's own margin
_SPLIT = "Put them in separate compute resources."


def node_findings(node: DeclaredNode, queue: Queue, memory_scheduling: bool) -> list[Finding]:
    findings = [finding for check in _CHECKS for finding in check(node)]
    return [*findings, *_efa_unused(node, queue), *(_memory_spread(node) if memory_scheduling else ())]


def _differing(node: DeclaredNode, figures: Iterable[object]) -> str:
    """Every type with its figure, if they are not all the same."""
    values = dict(zip((one.name for one in node.hardware), figures, strict=True))
    return ", ".join(f"{name}: {value}" for name, value in values.items()) if len(set(values.values())) > 1 else ""


def _missing_data(node: DeclaredNode) -> Iterator[Finding]:
    for hardware, figures in zip(node.hardware, node.figures, strict=True):
        fallbacks = (
            ("vCPUs", hardware.vcpus, figures.vcpus),
            ("threads per core", hardware.threads_per_core, figures.threads_per_core),
            ("MiB of memory", hardware.memory_mib, figures.memory_mib),
        )
        if used := [f"{fallback} for {noun}" for noun, known, fallback in fallbacks if not known]:
            message = f"EC2's data on {hardware.name} is incomplete, so ParallelCluster falls back to {listed(used)}."
            fix = "Refresh the catalogue. If memory is what is missing, set SchedulableMemory."
            yield warning("hardware_data_missing", message, fix, line=node.resource.types_line)


def _cpus(node: DeclaredNode) -> Iterator[Finding]:
    by_core = node.resource.multithreading_off
    if values := _differing(node, [one.vcpus // (one.threads_per_core if by_core else 1) for one in node.figures]):
        message = f"The types must have the same number of {'cores' if by_core else 'vCPUs'} ({values})."
        yield error("instances_cpus_differ", message, _SPLIT, line=node.resource.types_line)


def _gpu_maker(hardware: Hardware) -> str:
    device = hardware.accelerator
    return device.maker if device and (device.kind == "gpu" or device.listed_as_gpu) else "none"


def _inference_devices(hardware: Hardware) -> str:
    """What EC2 lists under InferenceAcceleratorInfo, where Inferentia is and Trainium is not."""
    device = hardware.accelerator
    if device is None or not (device.kind == "inference" or device.model.lower().startswith("inferentia")):
        return "none"
    return f"{device.count} from {device.maker}"


def _accelerators(node: DeclaredNode) -> Iterator[Finding]:
    line = node.resource.types_line
    comparisons = {
        "number of GPUs": _differing(node, (one.gpu_count for one in node.figures)),
        "maker of GPUs": _differing(node, map(_gpu_maker, node.hardware)),
        "inference accelerators": _differing(node, map(_inference_devices, node.hardware)),
    }
    if differences := [f"{noun} ({values})" for noun, values in comparisons.items() if values]:
        message = f"The types must have the same {listed(differences)}."
        yield error("instances_accelerators_differ", message, _SPLIT, line=line)
    gpus = node.least_gpus
    others = [f"{one.instance_type} ({one.gpu_type})" for one in node.figures if one.gpu_type != gpus.gpu_type]
    if gpus.gpu_count and others:
        message = (
            f"Slurm is told only of gpu:{gpus.gpu_type}:{gpus.gpu_count}, but a node may be {listed(others, 'or')}. "
            f"A job that asks for {gpus.gpu_type} may get another GPU, and one that asks for another is refused."
        )
        yield warning("instances_gpu_types_differ", message, _SPLIT, line=line)


def _without_gres(node: DeclaredNode) -> Iterator[Finding]:
    line = node.resource.types_line
    for hardware, figures in zip(node.hardware, node.figures, strict=True):
        device = hardware.accelerator
        if device is None or figures.gpu_count:
            continue
        if device.fraction:
            message = (
                f"{hardware.name} has {device.fraction} of a GPU ({device.model}). EC2 counts that as 0, so "
                "ParallelCluster declares no GRES and jobs that ask for a GPU are refused."
            )
            yield warning("gres_fractional_gpu", message, "Ask for the node with --exclusive, not --gpus.", line=line)
        else:
            message = (
                f"{hardware.name} has {device.count} × {device.maker} {device.model}, but only NVIDIA GPUs get a GRES. "
                "Slurm cannot share these devices out, and refuses jobs that ask for GPUs."
            )
            fix = "Give each job whole nodes, with JobExclusiveAllocation or --exclusive."
            yield warning("gres_not_nvidia", message, fix, line=line)


def _schedulable_memory(node: DeclaredNode) -> Iterator[Finding]:
    given, least = node.resource.schedulable_memory, node.least_memory
    if given is None:
        return
    line, usual = node.resource.line("SchedulableMemory"), math.floor(least.memory_mib * DEFAULT_MEMORY_RATIO)
    known = all(hardware.memory_mib for hardware in node.hardware)
    if given < 1 or (known and given > least.memory_mib):
        message = (
            f"SchedulableMemory is {given}, but must be from 1 to the {least.memory_mib} MiB of {least.instance_type}."
        )
        yield error("schedulable_memory_invalid", message, f"Remove it, which gives {usual} MiB.", line=line)
    elif given < usual:
        message = f"SchedulableMemory is {given} MiB, below the default {usual} MiB (95% of {least.instance_type})."
        yield info("schedulable_memory_low", message, "Its unit is MiB.", line=line)


def _real_memory(node: DeclaredNode) -> Iterator[Finding]:
    if not all(hardware.memory_mib for hardware in node.hardware):
        return
    hardware = min(node.hardware, key=os_memory_mib)
    real, cautious, best = node.real_memory, os_memory_mib(hardware), best_os_memory_mib(hardware)
    if real <= cautious or not cautious:
        return
    chosen = real != math.floor(node.least_memory.memory_mib * DEFAULT_MEMORY_RATIO)
    line = node.resource.line("SchedulableMemory", "Instances", "InstanceType")
    fix = f"Set SchedulableMemory to {cautious}, or to what slurmd -C prints on a node."
    if real > best:
        drained = best * 100 < real * DRAIN_PERCENT
        outcome = "Slurm will drain the node" if drained else "Jobs that use all of it will run out of memory"
        message = (
            f"RealMemory is {real} MiB, but Linux will see at most about {best} MiB on {hardware.name}. {outcome}."
        )
        yield warning("real_memory_too_high", message, fix, line=line)
        return
    message = (
        f"RealMemory is {real} MiB, which may be more than {hardware.name} has. By a cautious estimate, not a "
        f"measurement, Linux will see {cautious} to {best} MiB."
    )
    if chosen or (real - cautious) * 100 > hardware.memory_mib * ESTIMATE_SLACK_PERCENT:
        yield warning("real_memory_doubtful", message, fix, line=line)
    else:
        yield info("real_memory_tight", message, fix, line=line)


def _memory_spread(node: DeclaredNode) -> Iterator[Finding]:
    least, most = node.least_memory, max(node.figures, key=lambda figures: figures.memory_mib)
    spread = most.memory_mib - least.memory_mib
    if spread > MEMORY_SPREAD_MIB and spread * 100 > least.memory_mib * MEMORY_SPREAD_PERCENT:
        message = (
            f"Slurm schedules by the memory of {least.instance_type}, so {spread} MiB of a {most.instance_type} "
            "can never be given to a job."
        )
        yield warning("instances_memory_differs", message, _SPLIT, line=node.resource.types_line)


def _efa(node: DeclaredNode) -> Iterator[Finding]:
    resource = node.resource
    if resource.efa and (without := [one.name for one in node.hardware if not one.efa_interfaces]):
        message = f"EFA is enabled, but there is none on {listed(without)}."
        yield error(
            "efa_unsupported", message, "Turn Efa.Enabled off, or choose other types.", line=resource.line("Efa")
        )
    if resource.gdr and not resource.efa:
        message, fix = "GdrSupport is on, but EFA is not enabled.", "Set Efa.Enabled to true."
        found = error("gdr_without_efa", message, fix, line=resource.line("GdrSupport"))
        yield replace(found, severity="warning") if resource.flexible else found  # only InstanceType is validated
    comparisons = {
        "network cards": _differing(node, (one.network_cards for one in node.hardware)),
        "EFA interfaces": _differing(node, (one.efa_interfaces for one in node.hardware)),
    }
    if differences := [f"{noun} ({values})" for noun, values in comparisons.items() if values]:
        message = f"The types differ in {listed(differences)}. Every node is launched with the fewest."
        yield warning("instances_networks_differ", message, _SPLIT, line=resource.types_line)


def _efa_unused(node: DeclaredNode, queue: Queue) -> Iterator[Finding]:
    capable = [one.name for one in node.hardware if one.efa_interfaces]
    if capable and not node.resource.efa and len(queue.subnet_ids) < 2:
        message = f"EFA is available on {listed(capable)}, but not enabled."
        fix = "Set Efa.Enabled to true if jobs span nodes."
        yield warning("efa_not_enabled", message, fix, line=node.resource.line("Efa", "Instances", "InstanceType"))


def _layout(node: DeclaredNode) -> Iterator[Finding]:
    layout = node.layout
    if layout.cpus != node.declared_cpus:
        message = (
            f"Sockets × CoresPerSocket × ThreadsPerCore is {layout.sockets} × {layout.cores_per_socket} × "
            f"{layout.threads_per_core}, not CPUs={node.declared_cpus}, so Slurm resets CPUs to {layout.cpus}."
        )
        fix = f"Set all three so that their product is {node.declared_cpus}."
        yield warning("cpu_layout_mismatch", message, fix, line=node.resource.line("CustomSlurmSettings"))


_CHECKS = (_missing_data, _cpus, _accelerators, _without_gres, _schedulable_memory, _real_memory, _efa, _layout)
