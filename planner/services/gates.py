"""Gates as an answer gives them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from planner.sizing.findings import Finding
from planner.sizing.gates import Gate, GateName, Gates, GateState


@dataclass(frozen=True, slots=True)
class GateAnswer:
    state: GateState
    reason: str
    codes: tuple[str, ...] = ()  # of the findings that say more
    caveat: str = ""  # what the headline adds for it: something that the job relies on and that is in doubt


GateAnswers = Annotated[
    dict[GateName, GateAnswer],
    Field(description="How it stands at each gate that can apply to it. The worst decides `fits`."),
]


def gate_answers(gates: Gates) -> dict[GateName, GateAnswer]:
    return {
        name: GateAnswer(
            gate.state, gate.reason, tuple(dict.fromkeys([each.code for each in gate.findings])), gate.caveat
        )
        for name, gate in gates.items()
    }


def gates_of(answers: Mapping[GateName, GateAnswer], findings: Iterable[Finding]) -> Gates:
    """An answer's gates again, so that those of several answers can be weighed together."""
    told = tuple(findings)
    return {
        name: Gate(each.state, each.reason, tuple(f for f in told if f.code in each.codes))
        for name, each in answers.items()
    }
