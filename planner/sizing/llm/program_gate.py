"""The gates of a job that starts a launcher, a trainer or a model server. They fail only what is certain to fail."""

from collections.abc import Sequence

from planner.sizing.gates import NO_MODEL, Gate, GateName, together
from planner.sizing.llm.model import FindModel
from planner.sizing.llm.processes import UNSAID_SCRIPT, Gpus, decided, process_findings
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, NodeRoom


def program_gate(programs: Sequence[Program], gpus: Gpus, find: FindModel) -> Gate:
    """Whether the GPUs hold what the programs put on them."""
    if not programs or not gpus.each:
        return NO_MODEL
    return together([_gate(program, gpus.seen_by(program), find) for program in programs])


def _gate(program: Program, gpus: Gpus, find: FindModel) -> Gate:
    if not program.loads_model:
        problems = process_findings(program, gpus)
        return decided(program, problems) if problems else UNSAID_SCRIPT
    if program.is_server:
        from planner.sizing.llm.serving.gate import server_gate  # a plain plan starts without these rules

        return server_gate(program, gpus, find)
    from planner.sizing.llm.training.gate import trainer_gate

    return trainer_gate(program, gpus, find)


def program_gates(
    programs: Sequence[Program], gpus: Gpus, room: HostRoom, nodes: Sequence[NodeRoom], find: FindModel
) -> dict[GateName, Gate]:
    """With `host`, for those that load a model."""
    gates: dict[GateName, Gate] = {"gpu_memory": program_gate(programs, gpus, find)}
    if loading := [each for each in programs if each.loads_model and gpus.each]:
        from planner.sizing.llm.serving.host_gate import host_gate
        from planner.sizing.llm.training.host_gate import trainer_host_gate

        of_each = [
            host_gate(each, gpus.each, room, nodes, find)
            if each.is_server
            else trainer_host_gate(each, gpus.seen_by(each), room, nodes, find)
            for each in loading
        ]
        gates["host"] = together(of_each)
    return gates
