"""How the pods or tasks of a job start its command: one process an accelerator, each able to find the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planner.formats.submit.command import JOINABLE, UserCommand, launched_in, read_command, rewritten
from planner.formats.submit.machines import Machines, not_joined, told
from planner.sizing.findings import Finding, info
from planner.sizing.llm.programs import Program
from planner.sizing.wording import counted

EXAMPLE_SCRIPT = "train.py"
EFA_VARIABLES = {"FI_PROVIDER": "efa"}
# From the Neuron SDK's guides to training on several nodes.
NEURON_EFA_VARIABLES = {"FI_EFA_USE_DEVICE_RDMA": "1", "FI_EFA_FORK_SAFE": "1"}
_ASSUMED = info("command_assumed", f"No command was given. Assumed: the image has {EXAMPLE_SCRIPT}.", "Give command.")


@dataclass(frozen=True, slots=True)
class Started:
    line: str | None  # None leaves it to the image
    findings: tuple[Finding, ...] = ()
    is_launched: bool = False  # by a launcher that was told the counts


def given_or_example(line: str | None) -> tuple[UserCommand, tuple[Finding, ...]]:
    return read_command(line or EXAMPLE_SCRIPT), () if line else (_ASSUMED,)


def hosted(line: str, programs: Sequence[Program]) -> list[Program]:
    """Of the line's programs, those that a plan provides for: its servers if it ends in one, else its trainers."""
    loading = [each for each in programs if each.loads_model]
    serves = bool(loading) and read_command(line).program in ("vllm", "sglang")
    return [each for each in loading if each.is_server == serves]


def started(
    line: str | None, machines: Machines, flags: Mapping[str, object], launcher: str = "torchrun", always: bool = True
) -> Started:
    """`flags` are torchrun's. Unless `always`, only a Python script with several accelerators is put under it."""
    assumed, line, processes = () if line else (_ASSUMED,), line or EXAMPLE_SCRIPT, machines.processes
    commands = launched_in(line, must_know=machines.count * processes > 1)

    def is_wrapped(command: UserCommand) -> bool:
        return (command.program == "python" and processes > 1) or (command.program in ("python", "other") and always)

    def middle(command: UserCommand) -> str:
        if command.program == "torchrun" or is_wrapped(command):
            return command.under(launcher, flags)
        return told(command, machines) if command.program in JOINABLE else command.own

    wraps = any(map(is_wrapped, commands))
    findings = (*assumed, *[launch_note(launcher, processes)] * wraps, *not_joined(commands, machines))
    return Started(rewritten(line, commands, middle), findings, wraps or commands[-1].program == "torchrun")


def launch_note(launcher: str, processes: int) -> Finding:
    message = (
        f"{launcher} starts the command as {counted(processes, 'process', 'processes')} in each pod or on each node. "
        "Assumed: it is written for that, and starts no launcher of its own."
    )
    return info("command_launched", message, "If it is not, put its own launcher's line in the command.")
