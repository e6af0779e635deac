"""The gpu_memory gate of a job that starts a trainer, on each kind of GPU that it may get."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.sizing.findings import Finding, info, warning
from planner.sizing.gates import Gate
from planner.sizing.llm.architecture import NotUnderstood
from planner.sizing.llm.changes import MOST_OFFERED
from planner.sizing.llm.gpu_kinds import MODEL_UNCHECKED, UNKNOWN_GPUS, on_each_kind
from planner.sizing.llm.gpus import Gpu, gibibytes, gpu_of
from planner.sizing.llm.model import FindModel, Model, model_of, unknown_model
from planner.sizing.llm.processes import (
    MAY_NOT_FIT,
    UNSAID_SCRIPT,
    Gpus,
    decided,
    doubted,
    process_findings,
    rank_counts,
)
from planner.sizing.llm.programs import Program
from planner.sizing.llm.training.fit import job_notes, not_modelled, only_weights, text_only, weights_finding
from planner.sizing.llm.training.host import loaded_copy
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.llm.training.task import SHORTEST_SEQUENCE, TrainingTask
from planner.sizing.wording import counted, listed


def trainer_gate(program: Program, gpus: Gpus, find: FindModel) -> Gate:
    job, name = program.trainer, program.text("model")
    assert job
    if problems := process_findings(program, gpus):
        return decided(program, problems)
    model, kinds = model_of(program, find), list(dict.fromkeys(map(gpu_of, gpus.types)))
    if (
        not job.training
        and not job.unmodelled
        and (model is None or job.stated_layers not in (None, 0, len(model.architecture.layers)))
    ):
        return UNSAID_SCRIPT
    if not name:
        return _undecided(program, job, "The file does not say which model it trains. The Model page sizes one.")
    if model is None or not any(kinds):
        return Gate("unchecked", UNKNOWN_GPUS if model else unknown_model(name), caveat=MODEL_UNCHECKED)
    return on_each_kind(kinds, lambda gpu: _on_gpu(program, job, model, gpus, gpu))


def _undecided(program: Program, job: TrainerJob, why: str) -> Gate:
    """A config that was not given is worth a note, since it is easily given."""
    if job.missing and not job.model:
        why = f"What it trains is in {listed(job.missing)}."
        note = info(
            "training_not_modelled", why, "Check it with its repository, or give it in configs.", line=program.line
        )
        return Gate("unchecked", why, (note,), caveat=MODEL_UNCHECKED)
    return Gate("unchecked", why, caveat=MODEL_UNCHECKED)


def _on_gpu(program: Program, job: TrainerJob, model: Model, gpus: Gpus, gpu: Gpu) -> Gate:
    counts = rank_counts(program, gpus)
    notes = (*model.findings, *job_notes(job, job.training), *text_only(model.architecture, job.training))
    try:
        tasks = [_task(job, model, count) for count in counts] if job.training else []
        tasks.sort(key=lambda task: -task.fit(task.base, gpu).memory.needed)
        fits = [task.fit(task.base, gpu) for task in tasks]
    except NotUnderstood as cause:
        return _by_weights(program, job, model, gpus, gpu, f"Nodefit cannot size {model.name}: {cause}.")
    if not fits:
        why = "With several GPUs and no launcher, how it uses them is not known." if job.training else only_weights(job)
        return _by_weights(program, job, model, gpus, gpu, why)
    task, fit = tasks[0], fits[0]
    figures = f"{gibibytes(fit.memory.needed)} of each {gpu.name}'s {gibibytes(gpu.memory)} GiB"
    reason = f"Training {model.name} on {counted(task.base.gpus, 'GPU')} needs {figures}."
    doubts = [not_modelled(job)] if job.unmodelled else []
    if not fit.problems and not doubts and job.is_length_assumed:
        return Gate("unchecked", f"{reason} The length of its sequences is not known.", caveat=MODEL_UNCHECKED)
    if not fit.problems and not doubts:
        return Gate("passes", reason, tuple(replace(each, severity="info", line=program.line) for each in notes))
    if fit.state != "fails":
        return decided(program, [*doubts, *fit.problems], notes, MAY_NOT_FIT if fit.problems else MODEL_UNCHECKED)
    advice = () if doubts or program.stands_in else tuple(_what_would_fit(task, gpu))
    is_open = job.is_script or (job.reads_home and gpus.holder == "node" and gpus.each > 1)
    if too_large := is_open and not doubts and _too_large(job, model, gpus, gpu):
        return _sure_if(model.origin != "likeness", program, [too_large], notes)
    if not job.is_packed and fit.problems[0].code == "gpu_memory_short" and not _fails_when_short(tasks[-1], gpu):
        doubts.append(
            warning("gpu_memory_tight", "It runs only if its samples are shorter than it allows.", "Lower its length.")
        )
    is_sure = fits[-1].state == "fails" and not doubts and not is_open and model.origin != "likeness"
    return _sure_if(is_sure, program, [*fit.problems, *doubts], (*notes, *advice))


def _task(job: TrainerJob, model: Model, count: int) -> TrainingTask:
    training = job.on(count)
    return TrainingTask(model.architecture, training, count, training.strategy, job)


def _fails_when_short(task: TrainingTask, gpu: Gpu) -> bool:
    """A trainer's length is the most that it takes, and its samples may all be shorter."""
    return task.fit(replace(task.base, sequence=min(task.base.sequence, SHORTEST_SEQUENCE)), gpu).state == "fails"


def _too_large(job: TrainerJob, model: Model, gpus: Gpus, gpu: Gpu) -> Finding | None:
    """Unless the weights may be kept on the host."""
    if job.training and (job.training.offload == "all" or job.unmodelled):
        return None
    return weights_finding(job, model.architecture, gpus.in_all, gpu)


def _by_weights(program: Program, job: TrainerJob, model: Model, gpus: Gpus, gpu: Gpu, why: str) -> Gate:
    if too_large := _too_large(job, model, gpus, gpu):
        return _sure_if(model.origin != "likeness" and job.stated_layers != 0, program, [too_large], model.findings)
    return Gate("unchecked", why, caveat=MODEL_UNCHECKED)


def _sure_if(is_sure: bool, program: Program, problems: Sequence[Finding], notes: Sequence[Finding]) -> Gate:
    """As it was sized it does not fit. Where that is not certain, there is no verdict."""
    gate = decided(program, [each if is_sure else doubted(each) for each in problems], notes)
    return (
        gate
        if gate.state == "fails"
        else replace(gate, state="unknown", caveat="", lead=f"It may not fit. {gate.reason}")
    )


def _what_would_fit(task: TrainingTask, gpu: Gpu) -> Iterator[Finding]:
    """On the GPUs that it has, and with no more of the host's memory."""
    labels: dict[tuple[str, ...], str] = {}
    loaded = loaded_copy(task.architecture, task.base)
    for change in task.changes(task.base, task.fit(task.base, gpu)):
        setup = next(change.task.setups(task.base.gpus, False))
        if change.task.fit(setup, gpu).state == "passes" and loaded_copy(task.architecture, setup) <= loaded:
            labels.setdefault(tuple(change.fields), change.label)
    if labels:
        yield info("llm_change_fits", f"It fits with {', or with '.join(list(labels.values())[:MOST_OFFERED])}.")
