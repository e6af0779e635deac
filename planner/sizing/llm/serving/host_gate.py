"""The host gate of a model server: whether the disk, the memory and the probes let it load its weights."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, error, warning
from planner.sizing.gates import Gate, together
from planner.sizing.llm import hosting
from planner.sizing.llm.disk_gate import download_mount, download_verdict, downloaded_to_memory
from planner.sizing.llm.gpus import gibibytes
from planner.sizing.llm.model import FindModel, Model, model_of
from planner.sizing.llm.processes import decided, doubted
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, Mount, NodeRoom
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.quantities import GIB
from planner.sizing.wording import counted, listed

# Judgements. No server starts faster than the first figures, and most do within the second. Rates are bytes a second.
LEAST_SECONDS, FASTEST_READ, FASTEST_DOWNLOAD = 15, 20 * 10**9, 3 * 10**9
USUAL_SECONDS, USUAL_RATE = 90, 500 * 10**6
_DOUBT = "It may not load its model."


def host_gate(program: Program, gpus: int, room: HostRoom, nodes: Sequence[NodeRoom], find: FindModel) -> Gate:
    model = model_of(program, find)
    weights = checkpoint_bytes(model.architecture) if model else 0
    mount = download_mount(program, room)
    in_memory = downloaded_to_memory(program, weights, mount)
    workers = min(gpus, program.processes or 1)
    parts = [
        download_verdict(program, weights, room, mount, nodes),
        _memory(program, workers, weights, in_memory, room, nodes),
        *_probe(program, weights, room, mount),
    ]
    return together([each if isinstance(each, Gate) else _gate_of(each, program, model) for each in parts])


def _gate_of(problem: Finding, program: Program, model: Model | None) -> Gate:
    is_guess = model is not None and model.origin == "likeness" and problem.code != "host_memory_short"
    gate = decided(program, [doubted(problem) if is_guess else problem], caveat=_DOUBT)
    return replace(gate, state="unknown", caveat="") if is_guess and problem.severity == "error" else gate


def _memory(
    program: Program, workers: int, weights: int, in_memory: int, room: HostRoom, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    caches = hosting.host_caches(program, workers, weights) | ({"its volume in memory": in_memory} if in_memory else {})
    taken, (limit, has) = sum(caches.values()), room.memory_on(nodes)
    if not limit:
        return Gate("unchecked", has)
    needed = taken + hosting.loading_bytes(program, workers, weights)
    if needed <= limit:
        return Gate("passes", f"It needs about {gibibytes(needed)} GiB of memory, and {has}.")
    processes = counted(workers, "GPU process", "GPU processes")
    fix = f"Give it {-(-needed // GIB)}Gi" + (f", or lower {listed(caches)}." if caches else ".")
    if taken >= limit:
        message = f"With {listed(caches)}, its {processes} take {gibibytes(taken)} GiB of host memory, and {has}."
        return error("host_memory_short", message, fix)
    message = f"With {processes} it needs about {gibibytes(needed)} GiB of host memory, and {has}."
    return warning("host_memory_short", message, fix)


def _probe(program: Program, weights: int, room: HostRoom, mount: Mount | None) -> list[Finding]:
    """A download to a volume goes on after a restart. One into the container starts again."""
    probe, starts_again = room.probe, mount is None and hosting.downloads(program)
    if probe is None or probe.seconds >= USUAL_SECONDS + weights / USUAL_RATE:
        return []
    least = LEAST_SECONDS + weights / (FASTEST_DOWNLOAD if starts_again else FASTEST_READ)
    is_sure = probe.seconds < least and not program.is_wrapped
    loads = f"{gibibytes(weights)} GiB of weights" if weights else "its weights"
    when = "before it can have loaded" if is_sure else "and it may take longer to load"
    message = f"Its {probe.name} probe restarts it after {probe.seconds} seconds, {when} {loads}."
    threshold = hosting.start_seconds(weights) // hosting.PROBE_SECONDS
    fix = f"Give it a startupProbe with periodSeconds {hosting.PROBE_SECONDS} and failureThreshold {threshold}."
    return [(error if is_sure else warning)("probe_ends_loading", message, fix, line=probe.line)]
