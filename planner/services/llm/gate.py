"""The gpu_memory gate of checks and plans. It knows the bundled models only, so that a check never calls the Hub."""

from collections.abc import Sequence

from planner.catalogue.llms import bundled, by_likeness
from planner.sizing.gates import Gate
from planner.sizing.llm.program_gate import Gpus, program_gate
from planner.sizing.llm.programs import Program


def gpu_memory_gate(programs: Sequence[Program], gpus: Gpus) -> Gate:
    return program_gate(programs, gpus, lambda name: bundled(name) or by_likeness(name))
