"""How a job stands at each gate on its way to running, and the verdict and headline that follow. Both schedulers'."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from planner.sizing.findings import Finding
from planner.sizing.wording import counted

GateName = Literal["accepted", "quota", "nodes", "launch", "gpu_memory", "host"]
GateState = Literal["passes", "waits", "unchecked", "unknown", "fails"]
Tone = Literal["yes", "doubt", "unknown", "no"]
TITLES: dict[GateName, str] = {
    "accepted": "Accepted",
    "quota": "Quota",
    "nodes": "Nodes",
    "launch": "Launch",
    "gpu_memory": "GPU memory",
    "host": "Host",
}
STATE_WORDS: dict[GateState, str] = {
    "passes": "passes",
    "waits": "waits",
    "unchecked": "not checked",
    "unknown": "unknown",
    "fails": "fails",
}
STARTS_NOW = "Starts now."
_BEST_FIRST: tuple[GateState, ...] = ("passes", "unchecked", "waits", "unknown", "fails")


@dataclass(frozen=True, slots=True)
class Gate:
    """`lead` opens the headline if this gate decides it. `caveat` ends it, for something that the job relies on."""

    state: GateState
    reason: str
    findings: tuple[Finding, ...] = ()
    lead: str = ""
    caveat: str = ""


Gates = Mapping[GateName, Gate]

NO_QUOTA_DATA = Gate("unchecked", "No quota of its namespace was given. Give it as inventory, or push the cluster.")
NO_LAUNCH_DATA = Gate("unchecked", "Whether a pool and the account's quota give the new nodes is not checked.")
NO_MODEL = Gate("unchecked", "Whether your model fits the accelerators' memory is not checked.")


def _badness(gate: Gate) -> tuple[int, bool]:
    return _BEST_FIRST.index(gate.state), bool(gate.caveat)


def worst_of(several: Iterable[Gates]) -> dict[GateName, Gate]:
    """At each gate, the worst of several standings, in the order that a job meets the gates."""
    worst: dict[GateName, Gate] = {}
    for gates in several:
        for name, gate in gates.items():
            if name not in worst or _badness(gate) > _badness(worst[name]):
                worst[name] = gate
    return {name: worst[name] for name in TITLES if name in worst}


def together(several: Sequence[Gate]) -> Gate:
    """One gate that several rules guard: the worst of them, with the findings of all."""
    worst = max(several, key=_badness)
    reason = " ".join(dict.fromkeys(each.reason for each in several if each.state == worst.state))
    return replace(worst, reason=reason, findings=tuple(finding for each in several for finding in each.findings))


def fits(gates: Gates) -> bool | None:
    states = {gate.state for gate in gates.values()}
    return False if "fails" in states else None if "unknown" in states else True


def tone(fits: bool | None, gates: Iterable[Any]) -> Tone:
    """For a verdict's mark and colour. Green is only for a job that waits for nothing and leaves no doubt."""
    if not fits:
        return "unknown" if fits is None else "no"
    return "doubt" if any(gate.caveat or gate.state == "waits" for gate in gates) else "yes"


def headline(gates: Gates, detail: str = "") -> str:
    """`detail` says how the job sits on its nodes. It gives way to a gate that the job points to and nobody checked."""
    worst = max(gates.values(), key=_badness)
    if worst.state == "fails":
        return worst.lead or f"Does not fit. {worst.reason}"
    if worst.state == "unknown":
        return f"No verdict. {worst.lead or worst.reason}"
    qualified = [gate for gate in gates.values() if gate.caveat]
    is_open = any(gate.state == "unchecked" for gate in qualified)
    if worst.state == "waits":
        leads = dict.fromkeys(gate.lead for gate in (worst, *gates.values()) if gate.state == "waits" and gate.lead)
        opening = " ".join(f"It also {lead[0].lower()}{lead[1:]}" if at else lead for at, lead in enumerate(leads))
        opening = opening.replace("It also may ", "It may also ")
    else:
        opening = "Fits the node." if is_open else next((gate.lead for gate in gates.values() if gate.lead), "Fits.")
    return " ".join(filter(None, (opening, "" if is_open else detail, *(gate.caveat for gate in qualified))))


def file_headline(gates: Gates, workloads: Sequence[Gates], detail: str = "") -> str:
    """For a file with several workloads, or with a standing of its own. `gates` are the worst of them all."""
    verdict = fits(gates)
    alike = sum(fits(each) == verdict for each in workloads)
    share = f"{alike} of {counted(len(workloads), 'workload')}"
    if verdict:
        return headline(gates, f"All {counted(len(workloads), 'workload')} pass{detail}.")
    if not alike:
        return headline(gates)
    return f"No verdict for {share}." if verdict is None else f"Does not fit: {share}."


def first_sentence(finding: Finding) -> str:
    """A gate's reason, where one finding gives it."""
    return finding.message.partition(". ")[0].rstrip(".") + "."
