"""A launcher's command as a program: how many processes it starts, and the trainer that they run."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any, cast

from planner.formats.program_words import FLAG, HUB_VARIABLE, option_of, variables_of
from planner.formats.shell import UNKNOWN, ShellCommand
from planner.formats.starting import devices_in
from planner.formats.trainers.accelerate import TYPE_FLAGS, launch_config, read_accelerate
from planner.formats.trainers.configs import ACCELERATE, ARGUMENTS, PATH, Configs
from planner.formats.trainers.settings import Reading, Settings, flags_of
from planner.formats.trainers.starts import trainer_in
from planner.formats.trainers.trl import OF_TORCHRUN, is_launch_setting
from planner.sizing.llm.programs import NPROC, Program, ProgramName, ProgramOption

_SWITCHES = {
    *("standalone", "m", "module", "no_python", "run_path", "use_env", "virtual_local_rank", "q", "quiet"),
    *("cpu", "multi_gpu", "use_deepspeed", "use_fsdp", "use_megatron_lm", "use_parallelism_config", "same_network"),
    *("debug", "enable_cpu_affinity", "downcast_bf16", "dynamo_use_fullgraph", "dynamo_use_dynamic"),
    *("no_local_rank", "no_ssh", "no_ssh_check", "force_multi", "save_pid", "bind_cores_to_rank", "u"),
}
_VARIABLES = {NPROC: "PET_NPROC_PER_NODE", "nnodes": "PET_NNODES"}
_OF_ENGINES, _ON = ("ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_FSDP"), ("true", "1")
Flags = dict[str, tuple[str, str]]  # by a flag's name with underscores: the flag as it was typed, and its value


def launched(
    launcher: str, words: Sequence[str], command: ShellCommand, configs: Configs, release: str
) -> Program | None:
    """`words` follow the launcher's own name, and its subcommand where that only says to launch."""
    reading = Reading(configs)
    name, flags, rest = (
        _OWN[launcher](words, command, configs)
        if launcher in _OWN
        else (cast("ProgramName", launcher), *_own_flags(words))
    )
    options = _options(name, flags, command, reading)
    is_whole = not (
        rest and UNKNOWN in rest[0] and len(rest) > 1 and not PATH.search(rest[0]) and not rest[0].endswith(".py")
    )
    if not is_whole:  # a variable may hold more of the launcher's flags
        more, rest = _own_flags(list(dropwhile(lambda word: UNKNOWN in word and not word.endswith(".py"), rest)))
        options = _options(name, flags | more, command, reading := Reading(configs))
    reading.unmodelled += [each for each in _OF_ENGINES if "".join(command.variables.get(each, ())).lower() in _ON]
    if launcher == "accelerate" and not flags.keys() & {"config_file", *TYPE_FLAGS} and not configs.given(ACCELERATE):
        reading.job["reads_home"] = True
        reading.assumed.append("accelerate finds no config in the home folder")
    if name == "DeepSpeed" and flags.keys() & {"exclude", "e"}:
        reading.unmodelled.append("deepspeed's --exclude")
    trainer = trainer_in(rest, reading, release)
    if trainer is None and name == "python":
        return None
    if trainer:
        options["model"] = ProgramOption("", trainer.model, reading.has_defaults)
    environment = variables_of(command, HUB_VARIABLE) if trainer else {}
    program = Program(name, options, command.line, command.always_runs, is_whole, environment=environment)
    return replace(program, visible=devices_in(*flags.get("gpu_ids", ("", ""))), trainer=trainer)


def _own_flags(words: Sequence[str]) -> tuple[Flags, Sequence[str]]:
    """They end at the script, whose own follow."""
    flags: Flags = {}
    rest = list(reversed(words))
    while rest and (flag := FLAG.fullmatch(rest[-1])):
        flags |= _taken(flag, rest)
    return flags, rest[::-1]


def _taken(flag: re.Match[str], waiting: list[str]) -> Flags:
    """Takes the flag and its value off the words, which are in reverse."""
    word, name, value = waiting.pop(), flag[1].replace("-", "_"), flag[2]
    if value is None and waiting and name not in _SWITCHES and not FLAG.fullmatch(waiting[-1]):
        value = waiting.pop()
    return {name: (word[: flag.end(1)], value or "")}


def _options(name: ProgramName, flags: Flags, command: ShellCommand, reading: Reading) -> dict[str, ProgramOption]:
    """By torchrun's names."""
    options = {key.replace("_", "-"): option_of(*flag) for key, flag in flags.items()}
    if name == "torchrun":
        given = ((key, each) for key, each in _VARIABLES.items() if each in command.variables)
        return {key: option_of(each, " ".join(command.variables[each])) for key, each in given} | options
    if name == "DeepSpeed":
        renamed = {"num-gpus": NPROC, "num-accelerators": NPROC, "num-nodes": "nnodes"}
        own = {renamed[key]: each for key, each in options.items() if key in renamed and each.value != "-1"}
        if (chosen := options.get("include")) and (slots := re.fullmatch(r"localhost:([\d,]+)", chosen.value or "")):
            own[NPROC] = ProgramOption("--include of", str(len(slots[1].split(","))))
        return {"nnodes": ProgramOption("--hostfile", None if options.keys() & {"hostfile", "H"} else "1")} | own
    return accelerate_options(flags, reading) if name == "accelerate" else {}


def accelerate_options(flags: Flags, reading: Reading) -> dict[str, ProgramOption]:
    """It reads the rest of its config into `reading`."""
    config = launch_config({key: value or True for key, (_, value) in flags.items()}, reading)
    if str(config.get("distributed_type")).lower() in ("no", "false"):  # one process, whatever else it says
        config |= {"num_processes": 1, "num_machines": 1}
    stated = {"num-processes": "num_processes", "nnodes": "num_machines"}
    counts = {
        key: option_of(flags.get(each, (each,))[0], str(config[each])) for key, each in stated.items() if each in config
    }
    if "config_file" in flags and "distributed_type" not in config:  # it was not given, and may count them
        counts.setdefault("nnodes", ProgramOption("num_machines", None))
    read_accelerate(Settings(config, reading))
    return counts


def _split(words: Sequence[str], is_launcher_s: Callable[[str], object]) -> tuple[Flags, list[str]]:
    """For a program that takes its launcher's flags among its own."""
    flags: Flags = {}
    rest: list[str] = []
    waiting = list(reversed(words))
    while waiting:
        if (flag := FLAG.fullmatch(waiting[-1])) and is_launcher_s(flag[1].replace("-", "_")):
            flags |= _taken(flag, waiting)
        else:
            rest.append(waiting.pop())
    return flags, rest


def _trl(words: Sequence[str], command: ShellCommand, configs: Configs) -> tuple[ProgramName, Flags, Sequence[str]]:
    flags, rest = _split(words[1:], is_launch_setting)
    path = flags_of(rest)[0].get("config")
    flags = launch_flags_in(configs.find(str(path), ARGUMENTS) if path else configs.given(ARGUMENTS)) | flags
    return (
        "torchrun" if any(map(OF_TORCHRUN.fullmatch, flags)) else "accelerate",
        flags,
        [f"trl.scripts.{words[0]}", *rest],
    )


def launch_flags_in(config: Mapping[str, Any] | None) -> Flags:
    """TRL's YAML may hold its launcher's settings among its own."""
    own = (each for each in (config or {}).items() if is_launch_setting(each[0]) and each[1] not in (None, False))
    return {name: (name, "" if value is True else str(value)) for name, value in own}


def _axolotl(words: Sequence[str], command: ShellCommand, configs: Configs) -> tuple[ProgramName, Flags, Sequence[str]]:
    """Its launcher's flags follow a bare --."""
    at = words.index("--") if "--" in words else len(words)
    flags, rest = _split(words[:at], ("launcher", "num_processes", "main_process_port").__contains__)
    names: dict[str, ProgramName] = {"torchrun": "torchrun", "python": "python"}
    name = names.get(flags.pop("launcher", ("", ""))[1], "accelerate")
    return name, flags | _own_flags(words[at + 1 :])[0], ["axolotl.cli.train", *rest]


def _llama_factory(
    words: Sequence[str], command: ShellCommand, configs: Configs
) -> tuple[ProgramName, Flags, Sequence[str]]:
    """It hands torchrun two variables."""
    given = (each for each in ("NPROC_PER_NODE", "NNODES") if each in command.variables)
    flags = {"nnodes": ("NNODES", "1")} | {each.lower(): (each, " ".join(command.variables[each])) for each in given}
    return "torchrun", flags, ["llamafactory.launcher", *words]


_OWN = {"trl": _trl, "axolotl": _axolotl, "llamafactory": _llama_factory}
