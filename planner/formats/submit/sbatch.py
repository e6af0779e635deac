"""The lines of an sbatch script that start a command on each of the job's nodes."""

from planner.formats.command_secrets import secret_findings
from planner.formats.submit.command import read_command
from planner.formats.submit.start import EFA_VARIABLES, NEURON_EFA_VARIABLES, launch_note
from planner.sizing.findings import Finding
from planner.sizing.hardware import Hardware

_SET_UP = (
    'export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"',  # in 22.05, srun does not inherit it
    'export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
    "export MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))",  # jobs may share a node
)


def launch_lines(
    line: str, nodes: int, accelerators: int, hardware: Hardware | None
) -> tuple[str, tuple[Finding, ...]]:
    """For a header with one task a node. `accelerators` are those of each node."""
    command, device = read_command(line), hardware.accelerator if hardware else None
    cores = device.cores if device and device.kind == "neuron" else 0  # Neuron runs a process for each core
    processes = max(1, accelerators * (cores or 1))
    flags = {
        "nnodes": nodes,
        "nproc_per_node": processes,
        "rdzv_backend": "c10d",
        "rdzv_id": '"$SLURM_JOB_ID"',
        "rdzv_endpoint": '"$MASTER_ADDR:$MASTER_PORT"',
    }
    if command.program in ("python", "torchrun", "other"):
        launch = command.under("srun torchrun", flags)
    else:
        launch = command.replaced("srun " * (command.program != "remote") + command.head + command.rest)
    # NCCL finds EFA by itself, and falls back where the queue has none. Neuron has to be told.
    has_efa = nodes > 1 and hardware is not None and hardware.efa_interfaces > 0
    efa = {**EFA_VARIABLES, **NEURON_EFA_VARIABLES} if cores and has_efa else {}
    lines = [*_SET_UP, *(f"export {name}={value}" for name, value in efa.items()), launch]
    notes = (launch_note("torchrun", processes),) * (command.program in ("python", "other"))
    return "\n".join(lines), (*notes, *secret_findings(line))
