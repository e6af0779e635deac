"""How the pods or tasks of a job start its command: one process an accelerator, each able to find the others."""

from collections.abc import Mapping
from dataclasses import dataclass

from planner.formats.submit.command import UserCommand, read_command
from planner.sizing.findings import Finding, info
from planner.sizing.wording import counted

PORT = 29500  # torchrun's default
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


def started(
    line: str | None, processes: int, flags: Mapping[str, object], launcher: str = "torchrun", always: bool = True
) -> Started:
    """Unless `always`, only a Python script with several accelerators is put under the launcher."""
    command, findings = given_or_example(line)
    is_wanted = always or (command.program == "python" and processes > 1)
    if command.program == "torchrun":
        return Started(command.under(launcher, flags), findings, True)
    if command.program not in ("python", "other") or not is_wanted:
        return Started(command.line, findings)
    return Started(command.under(launcher, flags), (*findings, launch_note(launcher, processes)), True)


def launch_note(launcher: str, processes: int) -> Finding:
    message = (
        f"{launcher} starts the command as {counted(processes, 'process', 'processes')} in each pod or on each node. "
        "Assumed: it is written for that, and starts no launcher of its own."
    )
    return info("command_launched", message, "If it is not, put its own launcher's line in the command.")
