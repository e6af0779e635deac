"""The host gate of a trainer: whether memory holds what it loads and offloads, and the disk what it saves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, error, warning
from planner.sizing.gates import Gate, first_sentence, together
from planner.sizing.llm import hosting
from planner.sizing.llm.disk_gate import disk_verdict, download_mount, download_verdict, downloaded_to_memory, mount_at
from planner.sizing.llm.gpus import gibibytes
from planner.sizing.llm.model import FindModel, model_of
from planner.sizing.llm.processes import Gpus, decided, doubted, rank_counts
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, NodeRoom
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.llm.training.host import HostUse, host_use
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.quantities import GIB
from planner.sizing.wording import counted

_DOUBT = "Its host may not hold it."


def trainer_host_gate(program: Program, gpus: Gpus, room: HostRoom, nodes: Sequence[NodeRoom], find: FindModel) -> Gate:
    job, model, counts = program.trainer, model_of(program, find), rank_counts(program, gpus)
    assert job
    if not job.training:
        return Gate("unchecked", "What its trainer keeps on the host is not known.")
    weights, mount = checkpoint_bytes(model.architecture) if model else 0, download_mount(program, room)
    if not (model and counts):
        parts = [
            download_verdict(program, weights, room, mount, nodes),
            Gate("unchecked", "What it keeps on the host is not known."),
        ]
    else:
        ranks = min(counts[-1], program.per_node or gpus.each)
        use = host_use(model.architecture, job.on(counts[-1]), ranks)
        in_memory = downloaded_to_memory(program, weights, mount)
        parts = [_memory(job, use, ranks, in_memory, room, nodes), *_disks(program, job, use, weights, room, nodes)]
    is_sure = not (job.unmodelled or (model and model.origin == "likeness"))
    return together([each if isinstance(each, Gate) else _gate_of(each, program, is_sure) for each in parts])


def memory_gate_of(job: TrainerJob, use: HostUse, ranks: int, memory: int) -> Gate:
    """For a job that is in no file, with so many bytes."""
    found = _memory(job, use, ranks, 0, HostRoom(memory), ())
    return found if isinstance(found, Gate) else _gate_of(found, Program("python"), not job.unmodelled)


def _gate_of(problem: Finding, program: Program, is_sure: bool) -> Gate:
    gate = decided(program, [problem if is_sure else doubted(problem)], caveat=_DOUBT)
    return replace(gate, state="unknown", caveat="") if gate.state != "fails" and problem.severity == "error" else gate


def _memory(
    job: TrainerJob, use: HostUse, ranks: int, in_memory: int, room: HostRoom, nodes: Sequence[NodeRoom]
) -> Gate | Finding:
    limit, has = room.memory_on(nodes)
    if not limit:
        return Gate("unchecked", has)
    needed = use.memory + in_memory + hosting.process_bytes(ranks)
    if needed <= limit:
        return Gate("passes", f"It needs about {gibibytes(needed)} GiB of memory, and {has}.")
    fix, processes = f"Give it {-(-needed // GIB)}Gi", counted(ranks, "process", "processes")
    if use.offloaded + in_memory >= limit:
        message = f"What it offloads takes {gibibytes(use.offloaded + in_memory)} GiB of host memory, and {has}."
        return error("host_memory_short", message, f"{fix}, or spread it over more nodes.")
    if use.loading + in_memory >= limit:
        taken = gibibytes(use.loading + in_memory)
        message = f"To load the model, its {processes} take {taken} GiB of host memory, and {has}."
        fix += ". A model that is loaded in its checkpoint's own type is not copied, but for its experts."
        found = error("host_memory_short", message, fix)
        if use.loading // ranks + in_memory >= limit and not job.is_script:
            return found
        # Other releases of transformers load on the first rank alone, and the ranks' copies may not all overlap.
        return Gate("unknown", first_sentence(found), (doubted(found),))
    return warning(
        "host_memory_short",
        f"With {processes} it needs about {gibibytes(needed)} GiB of host memory, and {has}.",
        f"{fix}.",
    )


def _disks(
    program: Program, job: TrainerJob, use: HostUse, weights: int, room: HostRoom, nodes: Sequence[NodeRoom]
) -> Iterator[Gate | Finding]:
    """It saves the model for certain. Whether it runs long enough to keep checkpoints too is not known."""
    cache, saved = download_mount(program, room), use.disk(job.checkpoints)
    output = mount_at(job.output or "", room)
    is_together = hosting.downloads(program) and hosting.download_folder(program) is not None and cache == output
    if not is_together:
        yield download_verdict(program, weights, room, cache, nodes)
    has_volumes = any(each.backing in ("claim", "other") for each in room.mounts)
    if not room.has_home and (job.output is None or (has_volumes and not job.output.startswith("/"))):
        yield Gate("unchecked", f"It saves up to {gibibytes(saved)} GiB, and to which volume is not known.")
        return
    own = weights * is_together
    opening = f"It downloads {gibibytes(weights)} GiB of weights and saves" if is_together else "It saves"
    wanted = hosting.disk_bytes(own, saved)
    least = disk_verdict(f"{opening} {gibibytes(use.trained)} GiB", own + use.trained, wanted, room, output, nodes)
    likely = disk_verdict(
        f"{opening} up to {gibibytes(saved)} GiB of checkpoints", own + saved, wanted, room, output, nodes
    )
    if isinstance(least, Finding) and least.severity == "error":
        yield least
    else:
        yield doubted(likely) if isinstance(likely, Finding) else likely
