"""What a manifest or a script adds for a trainer: the packages that its image lacks, and a place for what it saves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.formats.submit.submission import JobToWrite
from planner.formats.submit.weights import pass_through_mpirun, weights_notes, with_weights
from planner.formats.submit.yaml_out import Data
from planner.formats.trainers.trl import RELEASE
from planner.formats.trainers.writing import EXAMPLE_DATASETS, IMAGE, packages
from planner.sizing.findings import Action, Finding, info, warning
from planner.sizing.llm.hosting import WEIGHTS_FOLDER, Hosting
from planner.sizing.llm.training.job import TrainerJob
from planner.sizing.wording import listed, quoted


def with_packages(job: JobToWrite) -> JobToWrite:
    """Only on the image that Nodefit chose, whose contents it knows."""
    assert job.hosting and job.hosting.program.trainer
    training, model = job.hosting.program.trainer.training, job.hosting.model
    if not training or job.image != IMAGE or "pip " in (job.command or ""):
        return job
    steps = [f"pip install -q {' '.join(needed)}"] if (needed := packages(training)) else []
    if model and (stored := model.architecture.quantization) and stored.name == "mxfp4":
        steps.append("pip uninstall -qy kernels")  # with it, transformers keeps such weights packed, and cannot train
    return replace(job, command=" && ".join([*steps, job.command or ""]))


def equip(job: JobToWrite, objects: Sequence[Data]) -> Iterator[Finding]:
    """Gives every pod that trains the volume and the token."""
    assert job.hosting and job.hosting.program.trainer
    for template in {id(each): each for each in _training_pods(list(objects))}.values():  # roles may share one
        with_weights(job, template)
    if roles := objects[-1]["spec"].get("mpiReplicaSpecs"):
        pass_through_mpirun(job, roles)
    trainer = job.hosting.program.trainer
    yield from weights_notes(job)
    yield from _dataset_note(trainer)
    yield from _lacks(job, trainer)
    if not job.hosting.claim and "--push_to_hub" not in (job.command or ""):
        message = "What it saves is on the node's disk, and goes when its pod ends."
        claim = Action("Save to a claim", {"weights_claim": f"{job.name}-weights"})
        is_trial = trainer.dataset in EXAMPLE_DATASETS.values()
        yield (info if is_trial else warning)(
            "training_output_lost", message, "Give weights_claim, or add --push_to_hub.", claim
        )


def _lacks(job: JobToWrite, trainer: TrainerJob) -> Iterator[Finding]:
    """What Nodefit's own image does not have."""
    assert job.hosting
    if job.image != IMAGE:
        return
    if job.replicas > 1 and job.variables:
        message = f"{IMAGE} lacks EFA's libraries, so its nodes would talk over TCP, far below the speed that is given."
        yield warning("image_assumed", message, "Build an image on it with AWS's EFA installer, and give that.")
    folder = job.hosting.folder or WEIGHTS_FOLDER
    if trainer.dataset.startswith(("/", ".")) and not (job.hosting.claim and trainer.dataset.startswith(f"{folder}/")):
        fix = f"Put it on the claim that weights_claim names, which is at {folder}, or give a Hub id."
        yield warning("dataset_assumed", f"The pod has no folder {quoted(trainer.dataset)}.", fix)


def _training_pods(found: object) -> Iterator[Data]:
    """Those with a /dev/shm, which a launcher's or a submitter's pod lacks."""
    if isinstance(found, dict) and isinstance(found.get("spec"), dict) and "volumes" in found["spec"]:
        yield found
    elif isinstance(found, dict | list):
        for each in found.values() if isinstance(found, dict) else found:
            yield from _training_pods(each)


def slurm_notes(hosting: Hosting) -> Iterator[Finding]:
    trainer = hosting.program.trainer
    assert trainer and trainer.training
    needs = listed(
        [f"trl[peft]=={RELEASE}", *packages(trainer.training), *["kernels"] * bool(trainer.training.attention)]
    )
    yield info("image_assumed", f"Assumed: the nodes' Python has {needs}.", "Install them, or start it in a container.")
    yield from _dataset_note(trainer)


def _dataset_note(trainer: TrainerJob) -> Iterator[Finding]:
    if trainer.dataset in EXAMPLE_DATASETS.values():
        yield info(
            "dataset_assumed", f"It trains on TRL's example, {trainer.dataset}.", "Put yours after --dataset_name."
        )
