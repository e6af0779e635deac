"""How a Slurm job stands at each gate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.sizing.codes import gate_of
from planner.sizing.findings import Finding, worst_first
from planner.sizing.gates import (
    NO_LAUNCH_DATA,
    NO_MODEL,
    STARTS_NOW,
    Gate,
    Gates,
    GateState,
    first_sentence,
    together,
    worst_of,
)
from planner.sizing.slurm.placing.occupancy import SlurmPlacement
from planner.sizing.slurm.request.job import Job
from planner.sizing.slurm.request.obstacles import FAILING, FATES, Fate, Obstacle, Submission
from planner.sizing.slurm.verdict.sharing import Sharing

_NO_ACCOUNTING = "The limits of accounts and QOS are not checked. Give the output of scontrol and sacctmgr, and user."
_MAY_REFUSE = Gate("unchecked", "Whether sbatch refuses it or leaves it pending is not worked out.")


def _with_codes(findings: Iterable[Finding], *codes: str) -> tuple[Finding, ...]:
    return tuple(each for each in findings if each.code in codes)


def script_gates(findings: Sequence[Finding]) -> Gates:
    """From what is known without any nodes."""
    errors = (each for each in findings if each.severity == "error")
    refusals = tuple(each for each in errors if gate_of(each.code) == "accepted")
    if refusals:
        accepted = Gate("fails", first_sentence(refusals[0]), refusals)
    elif delays := _with_codes(findings, "sbatch_start_delayed"):
        accepted = Gate("waits", first_sentence(delays[0]), delays, lead="Waits to be released.")
    else:
        accepted = Gate("passes", "sbatch takes it.")
    named = _with_codes(findings, "sbatch_accounting_unchecked")
    caveat = "Its account and QOS were not checked." if named else ""
    return {"accepted": accepted, "quota": Gate("unchecked", _NO_ACCOUNTING, named, caveat=caveat)}


def stopped_gates(fits: bool | None, findings: Iterable[Finding]) -> Gates:
    """For a job that does not start, or gets no verdict. The worst finding says why."""
    ordered = worst_first(findings)
    gates = dict(script_gates(ordered))
    refusals = gates["accepted"].findings if gates["accepted"].state == "fails" else ()
    causes = tuple(each for each in ordered if each.severity == ordered[0].severity and each not in refusals)
    if not refusals:
        gates["accepted"] = _MAY_REFUSE
    if causes:
        gates["nodes"] = Gate("unknown" if fits is None else "fails", first_sentence(causes[0]), causes)
    else:
        gates["nodes"] = Gate("unchecked", "Mend what sbatch refuses, and check again.")
    return gates


_STATES: dict[Fate, GateState] = {
    "refused": "fails",
    "never": "fails",
    "stops": "fails",
    "unknown": "unknown",
    "waits": "waits",
    "may_wait": "waits",
    "may_differ": "passes",
    "unchecked": "unchecked",
    "clear": "passes",
}


def submitted_gates(
    submitted: Submission, sharing: Sharing | None, is_observed: bool, findings: Sequence[Finding]
) -> Gates:
    """From the job's obstacles. `findings` are all of the answer's, and `sharing` is None unless the job fits.

    `is_observed` is whether the nodes are known to exist.
    """
    gates = dict(script_gates(findings))
    if sharing:
        gates["nodes"] = Gate("passes", "Idle nodes have room for it.")
        if not is_observed:
            gates["launch"] = NO_LAUNCH_DATA
        if sharing.used:
            gates["gpu_memory"] = NO_MODEL
    else:
        gates["nodes"] = Gate("unchecked", "Mend what stops the job, and check again.")
    for name in ("accepted", "quota", "nodes"):
        if own := sorted((each for each in submitted.obstacles if each.gate == name), key=_worst_first):
            gate = _gate(own, submitted)
            gates[name] = together([gates[name], gate]) if name == "accepted" and gates[name].findings else gate
    worst = min(submitted.obstacles, key=_worst_first, default=None)
    if worst and worst.gate != "accepted" and submitted.fate == "refused":
        refusal = gates[worst.gate]
        gates["accepted"] = replace(refusal, reason=f"sbatch refuses it. {refusal.reason}")
    elif submitted.fate in ("stops", "unknown") and gates["accepted"].state == "passes":
        gates["accepted"] = _MAY_REFUSE
    elif submitted.fate == "never" and gates["accepted"].state == "passes":
        gates["accepted"] = Gate("passes", "sbatch takes it, and it then stays pending.")
    return worst_of([gates])


def _worst_first(obstacle: Obstacle) -> tuple[int, bool]:
    return FATES.index(obstacle.fate), not obstacle.outlasts_jobs


def _gate(own: list[Obstacle], submitted: Submission) -> Gate:
    first = own[0]
    reason, caveat = first_sentence(first.finding), next((each.lead for each in own if each.fate == "unchecked"), "")
    lead = ""
    if first.fate == "unchecked":
        reason = f"{reason} {first.finding.fix}"
    elif first.fate in ("waits", "may_wait", "may_differ"):
        worst = min(submitted.obstacles, key=_worst_first)
        lead = first.lead if first.lead and first.fate == worst.fate == "waits" else worst.lead or first.lead
    elif first.fate == "never":
        is_word = submitted.reason not in ("", "Resources") and " " not in submitted.reason
        lead = f"Waits for ever ({submitted.reason}). {reason}" if is_word else f"Waits for ever. {reason}"
    elif first.fate == "refused" and first.gate == "quota":
        lead = reason if reason.startswith("sbatch") else f"sbatch refuses it. {reason}"
    elif first.fate == "clear" and first.gate == "nodes":
        lead = STARTS_NOW
    return Gate(_STATES[first.fate], reason, tuple(each.finding for each in own), lead, caveat)


def placement_of(submitted: Submission, job: Job, is_observed: bool) -> SlurmPlacement | None:
    """None for a job that is refused, and where nothing is known of what runs now."""
    ready, reason = submitted.nodes_ready or 0, job.delay or submitted.reason or None
    if submitted.fate == "never":
        return SlurmPlacement("never", 0, reason)
    if submitted.fate in (*FAILING, "unknown") or not (is_observed or submitted.fate == "waits"):
        return None
    if submitted.fate == "waits" or job.delay in ("JobHeldUser", "BeginTime"):
        return SlurmPlacement("waits", ready, reason)
    if submitted.starts_now and not job.delay:
        return SlurmPlacement("starts_now", ready, None, submitted.tasks_now)
    return SlurmPlacement(None, ready, job.delay or None)
