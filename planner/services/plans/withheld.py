"""A saved Slurm plan for someone who has its link, but may not read its cluster: no accounts, users or usage."""

import re
from typing import Any

from planner.sizing.codes import is_for_anyone

_OWN_FIELDS = ("user", "account", "qos")
_OWN_LINES = re.compile(r"(?m)^#SBATCH --(?:account|qos)=.*\n")
_WITHHELD = "The details are shown only to those who may read the cluster."
_HEADLINES = {True: "Waits.", False: "Does not fit.", None: "No verdict."}


def request_without_accounts(request: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in request.items() if name not in _OWN_FIELDS}


def answer_without_accounts(answer: dict[str, Any]) -> dict[str, Any]:
    """Each such finding and gate keeps its code and state."""
    gates, placement = answer.get("gates") or {}, answer.get("placement")
    telling = {name for name, gate in gates.items() if not all(map(is_for_anyone, gate.get("codes", ())))}
    kept = {
        "findings": [_without_words(each) for each in answer.get("findings", ())],
        "gates": {name: gate | {"reason": _WITHHELD} if name in telling else gate for name, gate in gates.items()},
        "script": _OWN_LINES.sub("", answer["script"]) if answer.get("script") else None,
        "placement": placement and placement | {"reason": None},
        "nearest": None,
    }
    if any(gates[name]["state"] not in ("passes", "unchecked") for name in telling):
        kept["summary"] = f"{_HEADLINES[answer['fits']]} {_WITHHELD}"
    return answer | {name: value for name, value in kept.items() if name in answer}


def _without_words(finding: dict[str, Any]) -> dict[str, Any]:
    return finding if is_for_anyone(finding["code"]) else finding | {"message": _WITHHELD, "fix": "", "actions": []}
