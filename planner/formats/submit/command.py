"""A user's command line, split around the programs that a launcher has to start."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from planner.formats.program_words import PYTHON, TRL_TRAINERS, is_chore, is_training
from planner.formats.shell import command_places, program_name
from planner.sizing.errors import BadInput
from planner.sizing.wording import listed, quoted

# "accelerate" is any program that takes that launcher's flags, and "variables" one that reads torchrun's from those.
Program = Literal[
    "python", "torchrun", "accelerate", "deepspeed", "variables", "vllm", "sglang", "launcher", "remote", "other"
]
JOINABLE = ("accelerate", "deepspeed", "variables")  # they start a node's processes, and are told of the other nodes

_BEFORE_PROGRAM = re.compile(  # in words that are joined by a zero byte
    r"(?:(?:\w+=[^\0]*|exec|time|env|nohup|timeout\0\d\w*"
    r"|(?:uv|poetry|pixi|conda|mamba|micromamba)\0run"
    r"(?:\0(?:-n|--name|-p|--prefix|--with|--extra|--python|--project)\0[^\0]+|\0--[^\0]+)*)\0)*"
)
_PLAIN = re.compile(r"[\w./:@%+,-]+(?: [\w./:@%+,=-]+)*", re.ASCII)
_TRAINING: dict[tuple[str, ...], Program] = {  # by a program or module, and its subcommand
    **dict.fromkeys((("torchrun",), ("hyperpodrun",), ("torch.distributed.run",)), "torchrun"),
    **dict.fromkeys((("accelerate", "launch"), ("accelerate-launch",), ("accelerate.commands.launch",)), "accelerate"),
    **dict.fromkeys((("axolotl", "train"), *(("trl", each) for each in TRL_TRAINERS)), "accelerate"),
    ("deepspeed",): "deepspeed",
    **dict.fromkeys((("llamafactory-cli", "train"), ("lmf", "train"), ("llamafactory.cli", "train")), "variables"),
    **dict.fromkeys(
        (("tune", "run"), ("swift", "sft"), ("swift", "pt"), ("swift", "rlhf"), ("torch.distributed.launch",)),
        "variables",
    ),
}
_PROGRAMS: dict[str, Program] = {
    "vllm": "vllm",
    "sglang": "sglang",
    # These start processes themselves, and the next ones those of every node.
    **dict.fromkeys(
        ("neuron_parallel_compile", "dynamo", "ray", "trtllm-serve", "tritonserver", "verl", "composer"), "launcher"
    ),
    **dict.fromkeys(("mpirun", "mpiexec", "horovodrun", "srun"), "remote"),
}
_TOOLS = {each[0] for each in _TRAINING}  # with any other subcommand, they prepare or serve
_PREPARING_MODULES = ("pip", "venv", "ensurepip", "compileall")
_RENDEZVOUS = ("standalone", "rdzv_endpoint", "master_addr")
_WHICH = "Write torchrun in place of python before the one that trains, and Nodefit adds its flags."


@dataclass(frozen=True, slots=True)
class UserCommand:
    """`before + head + rest + after` is the line as typed."""

    program: Program
    before: str
    head: str  # the interpreter or launcher; empty before a bare script, and for any other program
    rest: str  # the script or the launcher's flags, to the end of that simple command
    after: str
    is_chore: bool = False  # by its name, it prepares for training or follows it

    @property
    def line(self) -> str:
        """As typed, but for the interpreter that a bare script lacks."""
        return self.replaced(self.own)

    @property
    def own(self) -> str:
        return f"{self.head or 'python ' * (self.program == 'python')}{self.rest}"

    @property
    def script(self) -> str:
        found = re.search(r"\S+\.py\b|(?<=-m )\S+", self.rest)
        return found[0] if found else ""

    def replaced(self, middle: str) -> str:
        return f"{self.before}{middle}{self.after}"

    def value(self, flag: str) -> str | None:
        """Among a launcher's flags, which end at the script, or anywhere among another program's. None if unset."""
        is_launcher = self.program in ("torchrun", "deepspeed") or "accelerate" in self.head
        own = re.split(r"\S+\.py\b|\s-m\s", f" {self.rest}")[0] if is_launcher else self.rest
        found = re.search(rf"(?<!\S)--{flag.replace('_', '[-_]')}(?![\w-])[= ]*(\S*)", own)
        return found and found[1]

    def sets(self, *flags: str) -> bool:
        return any(self.value(flag) is not None for flag in flags)

    def lacking(self, flags: Mapping[str, object]) -> list[str]:
        """As words. A flag that the user set stays theirs."""
        if self.program not in ("python", "other") and self.sets(*_RENDEZVOUS) and "nproc_per_node" in flags:
            flags = {name: value for name, value in flags.items() if name in ("nnodes", "nproc_per_node", "node_rank")}
        unset = (each for each in flags.items() if self.program in ("python", "other") or not self.sets(each[0]))
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in unset]

    def under(self, launcher: str, flags: Mapping[str, object]) -> str:
        """Its own part of the line, started by torchrun or by a launcher that takes its flags."""
        started = ["--no_python", as_one_program(self.line)] if self.program == "other" else [self.rest]
        return " ".join([launcher, *self.lacking(flags), *started])


def read_command(line: str) -> UserCommand:
    """Of several programs, the last that is launched."""
    return launched_in(line)[-1]


def launched_in(line: str, must_know: bool = False) -> list[UserCommand]:
    """The launchers and the scripts that train. Where that cannot be told, it asks if it `must_know`."""
    found = [each for places in command_places(line) if (each := _read(line, places))]
    scripts = [each for each in found if each.program == "python"]
    launchers = [each for each in found if each.program != "python" and not (each.is_chore and not each.script)]
    if any(not each.is_chore for each in launchers):
        serves = launchers[-1].program not in ("torchrun", *JOINABLE)
        return launchers[-1:] if serves else [each for each in launchers if each.program in ("torchrun", *JOINABLE)]
    named = [each for each in scripts if is_training(each.script)]
    if not named and not launchers:
        named = [each for each in scripts if not each.is_chore] or scripts
        if len(named) > 1 and must_know:
            names = listed((quoted(each.script or each.rest) for each in named), "or")
            raise BadInput(f"Which program trains: {names}? {_WHICH}", "command")
        named = named[-1:]
    chosen = [each for each in found if each in named or each in launchers]
    return chosen or found[-1:] or [UserCommand("other", "", "", line, "")]


def rewritten(line: str, commands: Sequence[UserCommand], middle: Callable[[UserCommand], str]) -> str:
    """The line, with something else in the place of each of its commands."""
    for each in reversed(commands):
        line = each.before + middle(each) + line[len(each.before + each.head + each.rest) :]
    return line


def _read(line: str, places: list[slice]) -> UserCommand | None:
    before = _BEFORE_PROGRAM.match("".join(f"{line[each]}\0" for each in places))
    words = places[before[0].count("\0") if before else 0 :]
    program, length, is_tool = _program([line[each] for each in words]) if words else ("other", 0, False)
    if program == "other":
        return None
    start, end = words[0].start, words[-1].stop
    middle = words[length].start if length < len(words) else end
    command = UserCommand(program, line[:start], line[start:middle], line[middle:end], line[end:])
    if program == "deepspeed" and command.sets("hostfile") and not command.sets("no_ssh"):
        return replace(command, program="remote")
    return replace(command, is_chore=is_tool or is_chore(command.script))


def _program(words: list[str]) -> tuple[Program, int, bool]:
    """With the count of words that a launcher replaces, and whether it is a trainer's tool that does not train."""
    name, at = program_name(words[0].strip("'\"")), 1
    if name.endswith(".py"):
        return "python", 0, False
    if is_python := bool(PYTHON.fullmatch(name)):
        skipped = 2 if words[1:2] == ["-u"] else 1  # torchrun passes -u itself
        script, name = [*words[skipped : skipped + 2], "", ""][:2]
        if script != "-m":
            return "python" if script and not script.startswith("-") else "other", skipped, False
        at = skipped + 2
    for key in ((name, *words[at : at + 1]), (name,)):
        if key in _TRAINING:
            return _TRAINING[key], at + len(key) - 1, False
    if own := _PROGRAMS.get(name.partition(".")[0]):
        is_per_rank = name.startswith("verl.") and "sft_trainer" in name
        return ("python", at - 2, False) if is_per_rank else (own, at, False)
    if name in _TOOLS:
        return "launcher", at, True
    return "python" if is_python and name not in _PREPARING_MODULES else "other", at - 2, False


def argv(line: str) -> list[str]:
    """A shell only where the line needs one."""
    return line.split() if _PLAIN.fullmatch(line) and not line.startswith("exec ") else ["bash", "-c", line]


def as_one_program(line: str) -> str:
    """For a launcher that takes a program and its arguments, and must get all of the line."""
    return shlex.join(argv(line))
