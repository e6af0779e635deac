"""A user's command line, split around the program that a launcher has to start."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from planner.formats.shell import command_places, program_name

Program = Literal["python", "torchrun", "vllm", "sglang", "launcher", "remote", "other"]
_BEFORE_PROGRAM = re.compile(r"\w+=.*|exec|time|env", re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*")
_PLAIN = re.compile(r"[\w./:@%+,-]+(?: [\w./:@%+,=-]+)*", re.ASCII)
_PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(("torchrun", "hyperpodrun", "torch.distributed.run"), "torchrun"),
    "vllm": "vllm",
    "sglang": "sglang",
    # These start a node's processes themselves, and the next ones those of every node.
    **dict.fromkeys(
        ("accelerate", "deepspeed", "tune", "axolotl", "llamafactory-cli", "neuron_parallel_compile"), "launcher"
    ),
    **dict.fromkeys(("torch.distributed.launch", "dynamo", "ray", "trtllm-serve", "tritonserver"), "launcher"),
    **dict.fromkeys(("mpirun", "mpiexec", "horovodrun", "srun"), "remote"),
}
_RANK: dict[Program, int] = {"other": 0, "python": 1}  # any launcher outranks both
_PREPARING_MODULES = ("pip", "venv", "ensurepip", "compileall")
_RENDEZVOUS = ("standalone", "rdzv_endpoint", "master_addr")


@dataclass(frozen=True, slots=True)
class UserCommand:
    """`before + head + rest + after` is the line as typed."""

    program: Program
    before: str
    head: str  # the interpreter or launcher; empty before a bare script, and for any other program
    rest: str  # the script or the launcher's flags, to the end of that simple command
    after: str

    @property
    def line(self) -> str:
        """As typed, but for the interpreter that a bare script lacks."""
        return self.replaced(f"{self.head or 'python ' * (self.program == 'python')}{self.rest}")

    def replaced(self, middle: str) -> str:
        return f"{self.before}{middle}{self.after}"

    def sets(self, flag: str) -> bool:
        """Among torchrun's flags, which end at the script, or anywhere among a server's."""
        own = re.split(r"\S+\.py\b|\s-m\s", self.rest)[0] if self.program == "torchrun" else self.rest
        return bool(re.search(rf"(?<!\S)--{flag.replace('_', '[-_]')}(?![\w-])", own))

    def under(self, launcher: str, flags: Mapping[str, object]) -> str:
        """Started by torchrun, or by a launcher that takes its flags. A flag that the user set stays theirs."""
        if self.program == "torchrun":
            meets = any(map(self.sets, _RENDEZVOUS))
            flags = {
                name: value
                for name, value in flags.items()
                if not self.sets(name) and (not meets or name in ("nnodes", "nproc_per_node", "node_rank"))
            }
        words = [launcher, *(f"--{name}" if value is True else f"--{name}={value}" for name, value in flags.items())]
        if self.program != "other":
            return self.replaced(" ".join([*words, self.rest]))
        return " ".join([*words, "--no_python", as_one_program(self.line)])


def read_command(line: str) -> UserCommand:
    """Of several programs, the last launcher counts, else the last Python script."""
    whole = UserCommand("other", "", "", line, "")
    found = [each for places in command_places(line) if (each := _read(line, places))]
    return max([whole, *reversed(found)], key=lambda each: _RANK.get(each.program, len(_RANK)))


def starts_server(line: str) -> bool:
    return read_command(line).program in ("vllm", "sglang")


def _read(line: str, places: list[slice]) -> UserCommand | None:
    words = list(dropwhile(lambda each: _BEFORE_PROGRAM.fullmatch(line[each]), places))
    program, length = _program([line[each] for each in words]) if words else ("other", 0)
    if program == "other":
        return None
    start, end = words[0].start, words[-1].stop
    middle = words[length].start if length < len(words) else end
    return UserCommand(program, line[:start], line[start:middle], line[middle:end], line[end:])


def _program(words: list[str]) -> tuple[Program, int]:
    """With the count of words that a launcher replaces."""
    name = program_name(words[0].strip("'\""))
    if name.endswith(".py"):
        return "python", 0
    if not _PYTHON.fullmatch(name):
        return _PROGRAMS.get(name, "other"), 1
    skipped = 2 if words[1:2] == ["-u"] else 1  # torchrun passes -u itself
    script, module = [*words[skipped : skipped + 2], "", ""][:2]
    if script != "-m":
        return "python" if script and not script.startswith("-") else "other", skipped
    if own := _PROGRAMS.get(module) or _PROGRAMS.get(module.partition(".")[0]):
        return own, skipped + 2
    return "other" if module in _PREPARING_MODULES else "python", skipped


def argv(line: str) -> list[str]:
    """A shell only where the line needs one."""
    return line.split() if _PLAIN.fullmatch(line) and not line.startswith("exec ") else ["bash", "-c", line]


def as_one_program(line: str) -> str:
    """For a launcher that takes a program and its arguments, and must get all of the line."""
    return shlex.join(argv(line))
