"""The gates of a job that starts torchrun, vLLM or SGLang. They fail only what is certain to fail."""

from collections.abc import Sequence

from planner.sizing.gates import NO_MODEL, Gate, GateName, together
from planner.sizing.llm.model import FindModel
from planner.sizing.llm.processes import Gpus, decided, process_findings
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, NodeRoom

_UNSAID = Gate("unchecked", "What its script trains is not known. The Model page sizes it.")


def program_gate(programs: Sequence[Program], gpus: Gpus, find: FindModel) -> Gate:
    """Whether the GPUs hold what the programs put on them."""
    if not programs or not gpus.each:
        return NO_MODEL
    return together([_gate(program, gpus, find) for program in programs])


def _gate(program: Program, gpus: Gpus, find: FindModel) -> Gate:
    if program.name == "torchrun":
        problems = process_findings(program, gpus)
        return decided(program, problems) if problems else _UNSAID
    from planner.sizing.llm.serving.gate import server_gate  # a plain plan starts without these rules

    return server_gate(program, gpus, find)


def program_gates(
    programs: Sequence[Program], gpus: Gpus, room: HostRoom, nodes: Sequence[NodeRoom], find: FindModel
) -> dict[GateName, Gate]:
    """With `host`, for a model server."""
    gates: dict[GateName, Gate] = {"gpu_memory": program_gate(programs, gpus, find)}
    if servers := [each for each in programs if each.name != "torchrun" and gpus.each]:
        from planner.sizing.llm.serving.host_gate import host_gate

        gates["host"] = together([host_gate(each, gpus.each, room, nodes, find) for each in servers])
    return gates
