"""What the words and variables before a program say of where it runs, and of the GPUs that it sees."""

import re
from collections.abc import Sequence
from dataclasses import replace

from planner.formats.shell import DEFAULTED, UNKNOWN, ShellCommand, program_name
from planner.sizing.llm.programs import Program, ProgramOption, Starter

MASK = "CUDA_VISIBLE_DEVICES"
_DEVICES = re.compile(r"\d{1,3}(,\d{1,3}){0,99}")
_OTHER_STARTERS = re.compile(rf"mpirun|mpiexec|ray|.*{UNKNOWN}.*", re.S)
_STEP_GPUS = re.compile(r"(?<!\S)(--gpus(?:-per-node)?[= ]|-G ?|--gres[= ]gpu:)(?:[\w-]{1,40}:)?([1-9]\d{0,3})(?!\S)")
_STEP_TASKS = re.compile(rf"(?<!\S)(-n|--n?tasks)|{UNKNOWN}(?<!=.)")


def devices_in(name: str, value: str) -> ProgramOption | None:
    """How many a list such as 0,1 has. None where it is no plain list."""
    return ProgramOption(name, str(len(found)), DEFAULTED in value) if (found := _devices(value)) else None


def _devices(value: str) -> frozenset[int]:
    listed = value.replace(DEFAULTED, "").replace(" ", "")
    return frozenset(map(int, listed.split(",")) if _DEVICES.fullmatch(listed) else ())


def as_started(program: Program, command: ShellCommand, own: Sequence[str]) -> Program:
    """`own` are the command's words before the program."""
    before = (*command.behind, *own)
    names = list(map(program_name, before))
    step = " ".join(before[names.index("srun") :]) if "srun" in names else ""
    starter: Starter = "" if any(map(_OTHER_STARTERS.fullmatch, names)) or not command.always_runs else "shell"
    if step:
        starter = "" if _STEP_TASKS.search(step) else "srun"
    given = [word.partition("=")[2] for word in before if word.startswith(f"{MASK}=")]
    listed = given[-1] if given else " ".join(command.variables.get(MASK, ()))
    mask = devices_in(MASK, listed)
    if program.name == "DeepSpeed" and program.sizing:  # its own flags win
        mask = None
    of_step = (found := _STEP_GPUS.search(step)) and ProgramOption(f"srun {found[1].strip('=: ')}", found[2])
    masked = _devices(listed) if mask and not program.visible else frozenset()
    devices = None if step and "--overlap" not in before else masked
    return replace(program, starter=starter, visible=program.visible or mask or of_step, devices=devices)
