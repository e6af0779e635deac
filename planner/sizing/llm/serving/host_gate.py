"""The host gate of a model server: whether the disk, the memory and the probes let it load its weights."""

from collections.abc import Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.gates import Gate, together
from planner.sizing.llm.gpus import gibibytes
from planner.sizing.llm.model import FindModel, Model
from planner.sizing.llm.processes import decided, doubted
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, Mount, NodeRoom
from planner.sizing.llm.serving import hosting
from planner.sizing.llm.serving.gate import model_of
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.quantities import GIB
from planner.sizing.wording import counted, listed, quoted

# Judgements. No server starts faster than the first figures, and most do within the second. Rates are bytes a second.
LEAST_SECONDS, FASTEST_READ, FASTEST_DOWNLOAD = 15, 20 * 10**9, 3 * 10**9
USUAL_SECONDS, USUAL_RATE = 90, 500 * 10**6
_DOUBT = "It may not load its model."
_UNCHECKED = "Its room for the weights was not checked."


def host_gate(program: Program, gpus: int, room: HostRoom, nodes: Sequence[NodeRoom], find: FindModel) -> Gate:
    model = model_of(program, find)
    weights = checkpoint_bytes(model.architecture) if model else 0
    mount = _mount_of(program, room)
    in_memory = weights if mount and mount.backing == "memory" and hosting.downloads(program) else 0
    workers = min(gpus, program.processes or 1)
    parts = [
        _disk(program, weights, room, mount, nodes),
        _memory(program, workers, weights, in_memory, room, nodes),
        *_probe(program, weights, room, mount),
    ]
    return together([each if isinstance(each, Gate) else _gate_of(each, program, model) for each in parts])


def _gate_of(problem: Finding, program: Program, model: Model | None) -> Gate:
    is_guess = model is not None and model.origin == "likeness" and problem.code != "host_memory_short"
    gate = decided(program, [doubted(problem) if is_guess else problem], caveat=_DOUBT)
    return replace(gate, state="unknown", caveat="") if is_guess and problem.severity == "error" else gate


def _mount_of(program: Program, room: HostRoom) -> Mount | None:
    """That the download goes to. The image's user is not known, so a mount of any user's cache is taken for it."""
    folder = hosting.download_folder(program)
    if folder == "":
        cached = (each for each in room.mounts if each.path.endswith((".cache", "/huggingface", "/huggingface/hub")))
        if found := max(cached, key=lambda each: len(each.path), default=None):
            return found
        folder = f"{program.environment.get('HOME') or '/root'}/.cache/huggingface/hub"
    inside = (each for each in room.mounts if f"{folder}/hub/".startswith(f"{each.path.rstrip('/')}/"))
    return max(inside, key=lambda each: len(each.path), default=None)


def _disk(
    program: Program, weights: int, room: HostRoom, mount: Mount | None, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    if program.text("model") and not hosting.downloads(program):
        return Gate("passes", "It downloads no weights.")
    if not weights or hosting.download_folder(program) is None:
        return Gate("unchecked", "How much it downloads, or where to, is not known.")
    takes = f"It downloads {gibibytes(weights)} GiB of weights"
    if room.has_home:
        return Gate("passes", f"{takes}. Assumed: a shared file system has room for them.")
    enough = f"{hosting.disk_bytes(weights) // GIB}Gi"
    if mount and mount.size is not None and mount.size < weights:
        ends = "the download fails" if mount.backing != "disk" else "the kubelet evicts the pod"
        message = f"{takes} to the volume {quoted(mount.name)}, which holds {gibibytes(mount.size)}, so {ends}."
        return error("weights_beyond_disk", message, f"Give the volume {enough}.", line=mount.line)
    if mount and mount.backing != "disk":
        if mount.size is not None or mount.backing == "memory":
            return Gate("passes", f"{takes} to the volume {quoted(mount.name)}.")
        message = f"{takes} to the volume {quoted(mount.name)}, whose size is not known."
        found = info("weights_volume_assumed", message, f"See that it has {enough} free.", line=mount.line)
        return Gate("unchecked", message, (found,), caveat=_UNCHECKED)
    return _on_the_node(takes, weights, enough, room, nodes)


def _on_the_node(takes: str, weights: int, enough: str, room: HostRoom, nodes: Sequence[NodeRoom]) -> Gate | Finding:
    if room.disk_limit is not None and room.disk_limit < weights:
        message = (
            f"{takes}, and the kubelet evicts it at its limit of {gibibytes(room.disk_limit)} of ephemeral-storage."
        )
        return error("weights_beyond_disk", message, f"Raise the limit to {enough}, or put the weights on a claim.")
    disks = [each.disk for each in nodes]
    small = [each for each in disks if each is not None and each < weights]
    if small and len(small) == len(disks):
        message = f"{takes}, and its nodes have {gibibytes(max(small))} GiB of disk for pods."
        return error(
            "weights_beyond_disk", message, f"Give the nodes {enough} more disk, or put the weights on a claim."
        )
    if room.disk_request >= weights:
        return Gate("passes", f"{takes}, and asks for {gibibytes(room.disk_request)} of the node's disk.")
    fix = f"Request {enough} of ephemeral-storage, so that it starts only on a node with room."
    if small:
        return warning("weights_beyond_disk", f"{takes}, and some of its nodes have {gibibytes(min(small))}.", fix)
    if disks and None not in disks:
        return Gate("passes", f"{takes}, and its nodes have {gibibytes(min(filter(None, disks)))} of disk for pods.")
    message = f"{takes} to the node's disk, whose size is not known. EKS and Karpenter give a node 20 GiB by default."
    return Gate("unchecked", message, (info("node_disk_unknown", message, fix),), caveat=_UNCHECKED)


def _memory(
    program: Program, workers: int, weights: int, in_memory: int, room: HostRoom, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    caches = hosting.host_caches(program, workers, weights) | ({"its volume in memory": in_memory} if in_memory else {})
    of_node = max((each.memory or 0 for each in nodes), default=0)
    if not (limit := min(filter(None, (room.memory, of_node)), default=0)):
        return Gate("unchecked", "How much memory it has is not known.")
    taken, has = sum(caches.values()), f"{'it' if limit == room.memory else 'its node'} has {gibibytes(limit)}"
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
