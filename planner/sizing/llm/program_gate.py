"""The gates of a job that starts a launcher, a trainer or a model server. They fail only what is certain to fail."""

from collections.abc import Sequence

from planner.sizing.findings import warning
from planner.sizing.gates import NO_MODEL, Gate, GateName, together
from planner.sizing.llm.model import FindModel
from planner.sizing.llm.processes import UNSAID_SCRIPT, Gpus, decided, process_findings
from planner.sizing.llm.programs import Program
from planner.sizing.llm.room import HostRoom, NodeRoom


def program_gate(programs: Sequence[Program], gpus: Gpus, find: FindModel) -> Gate:
    """Whether the GPUs hold what the programs put on them."""
    if not programs or not gpus.each:
        return NO_MODEL
    gates = [_gate(program, gpus.seen_by(program), find) for program in programs]
    if sharing := [each for each in programs if each.shares == "gpus"]:
        why = "Several models may be on one GPU at once, and each was sized alone."
        fix = "Run them in turn, or give each its own GPUs with a plain list, such as CUDA_VISIBLE_DEVICES=0."
        gates.append(Gate("unknown", why, (warning("gpus_shared_by_programs", why, fix, line=sharing[-1].line),)))
    return together(gates)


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
        if any(each.shares for each in loading):
            why = "Several programs run at once, and what they need of the host together is not known."
            of_each.append(Gate("unchecked", why, caveat="Its host was checked for one program at a time."))
        gates["host"] = together(of_each)
    return gates
