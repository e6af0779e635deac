"""The lines of an sbatch script that start a command on each of the job's nodes."""

import shlex
from typing import TYPE_CHECKING

from planner.formats.command_secrets import secret_findings
from planner.formats.submit.command import JOINABLE, UserCommand, launched_in, read_command, rewritten
from planner.formats.submit.machines import Machines, not_joined, told
from planner.formats.submit.start import EFA_VARIABLES, NEURON_EFA_VARIABLES, launch_note
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, info
from planner.sizing.hardware import Hardware
from planner.sizing.wording import counted

if TYPE_CHECKING:
    from planner.sizing.llm.hosting import Hosting

_SET_UP = (
    'export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"',  # in 22.05, srun does not inherit it
    'export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
    "export MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))",  # jobs may share a node
)


def launch_lines(
    line: str, nodes: int, accelerators: int, hardware: Hardware | None, hosting: "Hosting | None" = None
) -> tuple[str, tuple[Finding, ...]]:
    """For a header with one task a node. `accelerators` are those of each node."""
    if hosting and hosting.program.is_server:
        return _server_lines(line, nodes, accelerators, hosting)
    device = hardware.accelerator if hardware else None
    cores = device.cores if device and device.kind == "neuron" else 0  # Neuron runs a process for each core
    processes = max(1, accelerators * (cores or 1))
    flags = {
        "nnodes": nodes,
        "nproc_per_node": processes,
        "rdzv_backend": "c10d",
        "rdzv_id": '"$SLURM_JOB_ID"',
        "rdzv_endpoint": '"$MASTER_ADDR:$MASTER_PORT"',
    }
    machines = Machines(nodes, processes, "$MASTER_ADDR", "$SLURM_NODEID", "$MASTER_PORT", has_home=True)
    commands = launched_in(line, must_know=nodes * processes > 1)

    def middle(command: UserCommand) -> str:
        if command.program in ("python", "torchrun", "other"):
            return command.under("srun torchrun", flags)
        if command.program not in JOINABLE:
            return "srun " * (command.program != "remote") + command.own
        own = told(command, machines)  # each node's shell fills in its own rank
        return f"srun {own}" if nodes == 1 else f"srun --kill-on-bad-exit bash -c {shlex.quote(own)}"

    launch = rewritten(line, commands, middle)
    if nodes > 1 and any(each.program in JOINABLE and "$" in each.rest for each in commands):
        launch = f"set -a\n{launch}"  # so that those shells have the command's own variables
    # NCCL finds EFA by itself, and falls back where the queue has none. Neuron has to be told.
    has_efa = nodes > 1 and hardware is not None and hardware.efa_interfaces > 0
    efa = {**EFA_VARIABLES, **NEURON_EFA_VARIABLES} if cores and has_efa else {}
    lines = [*_SET_UP, *(f"export {name}={value}" for name, value in efa.items()), launch]
    notes = (launch_note("torchrun", processes),) * any(each.program in ("python", "other") for each in commands)
    if hosting:
        from planner.formats.submit.trainer import slurm_notes  # a plain plan starts without it

        notes += tuple(slurm_notes(hosting))
    token = " $HF_TOKEN" * bool(hosting and hosting.token == "needed")
    return "\n".join(lines), (*notes, *not_joined(commands, machines), *secret_findings(line + token))


def _server_lines(line: str, nodes: int, accelerators: int, hosting: "Hosting") -> tuple[str, tuple[Finding, ...]]:
    """Each node's task works out its own part, so the line that joins them goes to a shell there."""
    from planner.formats.servers.joining import joined  # a plain plan starts without it

    spanned, program = min(nodes, hosting.pods_of_one(accelerators)), hosting.program
    if 1 < spanned < nodes:
        raise BadInput(f"This server spans {counted(spanned, 'node')}. Ask for that many.", "nodes")
    own = joined(read_command(line), hosting, spanned, accelerators, "$MASTER_ADDR", "$SLURM_NODEID")
    command = read_command(own)
    launch = command.replaced(f"srun {command.head}{command.rest}")
    if spanned > 1:
        launch = f"srun --kill-on-bad-exit bash -c {shlex.quote(own)}"
    release = [f"# vllm_version: {program.release}"] * bool(program.release)
    where = "the job's first node" if spanned == nodes else "each of the job's nodes"
    assumed = f" Assumed: the nodes have {program.name} {program.release}".rstrip()
    told = info("server_address", f"It serves on port {hosting.port or 'that it is given'} of {where}.{assumed}.")
    token = " $HF_TOKEN" * (hosting.token == "needed")
    return "\n".join([*_SET_UP[: 2 if spanned > 1 else 1], *release, launch]), (told, *secret_findings(line + token))
