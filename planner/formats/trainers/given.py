"""The texts that a question gives as its trainer's own: a command, configs, or both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from planner.formats.launches import script_programs
from planner.formats.text import clean
from planner.formats.trainers.arguments import set_precision
from planner.formats.trainers.configs import ACCELERATE, ARGUMENTS, DEEPSPEED, PATH, Configs, configs_in, kind_of
from planner.formats.trainers.deepspeed import read_named
from planner.formats.trainers.launchers import accelerate_options, launch_flags_in
from planner.formats.trainers.settings import Reading, Settings
from planner.formats.trainers.starts import read_config
from planner.sizing.errors import BadInput, Problem
from planner.sizing.llm.programs import Program
from planner.sizing.llm.training.job import TrainerJob

FIELD = "train_config"
_LOOKS_LIKE_DATA = re.compile(r"\A\s*\{|^[\w-]+:( |$)", re.M)
_KINDS = "a command or YAML of TRL, Axolotl or LLaMA-Factory, accelerate's config, or DeepSpeed's JSON"


@dataclass(frozen=True, slots=True)
class Given:
    job: TrainerJob
    gpus: int | None  # in all, where they are counted


def read_given(texts: Sequence[str]) -> Given:
    """Raises BadInput."""
    try:
        parsed = [(text, _as_configs(text)) for text in map(clean, texts) if text.strip()]
    except BadInput as error:
        raise type(error)(str(error), FIELD, error.problems[0].code) from None
    commands, configs = [text for text, own in parsed if not own], [each for _, own in parsed for each in own]
    kinds = [kind_of(each) for each in configs]
    trainers = [each for each in kinds if each not in (ACCELERATE, DEEPSPEED)]
    if len(commands) > 1 or len(trainers) > 1 or len(set(kinds)) < len(kinds):
        raise BadInput(
            "These describe more than one job. Give one command, and one config of each kind.", FIELD, "conflict"
        )
    if not parsed:
        raise BadInput(f"It is empty. Give {_KINDS}.", FIELD, "blank")
    unnamed = Configs(unnamed=configs)
    program = _started(commands[0], unnamed, trainers) if commands else _of_configs(unnamed, trainers)
    job = program.trainer
    assert job
    if job.faults:
        raise BadInput.of([Problem(each, FIELD) for each in job.faults])
    if not program.sizing or not program.processes:
        seen = int(program.visible.value or 1) if program.visible and program.nodes == 1 else None
        return Given(job, 1 if program.name == "python" else seen)
    nodes = 1 if program.counts_all_nodes else program.nodes
    return Given(job, nodes and nodes * program.processes)


def _as_configs(text: str) -> list[Mapping[str, Any]]:
    """Empty for a command. Several may stand in one text, with --- between them."""
    if not _LOOKS_LIKE_DATA.search(text) or "<<" in text.partition(":")[0]:
        return []
    found = configs_in(text)
    for values in (each for each in found if not kind_of(each)):
        wrong = {
            "apiVersion": "a manifest. Check it instead",
            "model_type": "a model's config.json. Give it as llm_config",
        }
        what = next((each for key, each in wrong.items() if key in values), f"no trainer's config. Give {_KINDS}")
        raise BadInput(f"This is {what}.", FIELD)
    return found


def _started(text: str, configs: Configs, trainers: Sequence[str]) -> Program:
    """Flags alone are taken for TRL's."""
    line = f"trl sft {text.lstrip()}" if text.lstrip().startswith("--") else text
    programs = [each for each in script_programs(line, {}, configs) if not each.is_server]
    trains = [each for each in programs if each.trainer]
    if trains:
        return trains[0]
    if programs and trainers:
        return replace(programs[0], trainer=_of_configs(configs, trainers).trainer)
    if PATH.fullmatch(text.strip()):
        raise BadInput("This is a file's name. Give what is in the file.", FIELD)
    raise BadInput(f"No trainer's settings are in this text. Give {_KINDS}.", FIELD)


def _of_configs(configs: Configs, trainers: Sequence[str]) -> Program:
    reading = Reading(configs)
    counts = accelerate_options(launch_flags_in(configs.given(ARGUMENTS)), reading)
    if trainers:
        job = read_config(trainers[0], configs.given(trainers[0]) or {}, reading)
    else:  # the question's own defaults stand for the rest
        read_named(Settings({}, reading), "deepspeed")
        reading.upcasts |= reading.training["strategy"] == "fsdp" and bool(reading.half)
        set_precision(reading, False, reading.half or "bf16")
        job = reading.finished("")
    return Program("accelerate", counts, trainer=job)
