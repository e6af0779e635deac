"""A plan, or a checked workload, for the terminal."""

from collections.abc import Mapping
from typing import Any

from planner.cli.output import say, say_block, say_findings, say_table
from planner.sizing.cost import Cost
from planner.sizing.gates import STATE_WORDS, TITLES, GateName
from planner.sizing.picture import Bar

BAR_WIDTH = 32
_MARKS = {"system": ":", "daemons": ":", "running": "=", "job": "#", "stranded": "x", "free": ".", "over": "!"}


def say_plan(answer: Any, explain: bool = False, is_told: bool = False) -> None:
    """`is_told` where its file's headline has given its verdict."""
    if not is_told:
        say(answer.summary, bold=True)
    say_gates(answer.gates, explain)
    for rows in (_resources(answer), [_bar(bar) for bar in answer.picture], _cost(answer.cost)):
        if rows:
            say()
            say_table(rows)
    for text in (getattr(answer, "hyp_command", None), getattr(answer, "script", None)):
        if text:
            say_block(f"\n{text.rstrip()}")
    if answer.findings:
        say()
        say_findings(answer.findings)
    if explain and answer.explanation:
        say()
        say_table([(step.label, step.value, step.note) for step in answer.explanation])


def say_gates(gates: Mapping[GateName, Any], explain: bool = False) -> None:
    """One line, or with `explain` each gate's reason."""
    if explain:
        say_table([(TITLES[name], STATE_WORDS[gate.state], gate.reason) for name, gate in gates.items()])
    elif gates:
        say(" | ".join(f"{TITLES[name]}: {STATE_WORDS[gate.state]}" for name, gate in gates.items()))
        for name in ("gpu_memory", "host"):
            if name in gates and gates[name].state == "unchecked" and gates[name].caveat:
                say(f"{TITLES[name]}: {gates[name].reason}")


def say_total(total: Any) -> None:
    nodes = ", ".join(f"{count} x {name}" for name, count in total.nodes.items())
    known = "" if total.complete else ", as far as known"
    idle = f"Idle accelerators: {total.idle_accelerators}, of which {total.stranded_accelerators} stranded."
    say(f"New nodes for the file{known}: {nodes}. {idle}")
    say_table(_cost(total.cost, "This file"))


def _resources(answer: Any) -> list[tuple[str, ...]]:
    rows = [(name, value, answer.limits.get(name, "-")) for name, value in getattr(answer, "requests", {}).items()]
    return [("Each pod", "Request", "Limit"), *rows] if rows else []


def _bar(bar: Bar) -> tuple[str, ...]:
    total = sum(segment.amount * segment.copies for segment in bar.segments) or 1
    drawing, done = "", 0
    for segment in bar.segments:
        done += segment.amount * segment.copies
        drawing = drawing.ljust(round(BAR_WIDTH * done / total), _MARKS[segment.kind])
    parts = (f"{s.kind} {f'{s.copies} x ' if s.copies > 1 else ''}{s.text}" for s in bar.segments)
    return bar.label, f"[{drawing}]", ", ".join(parts)


def _cost(cost: Cost | None, user: str = "This job") -> list[tuple[str, ...]]:
    if cost is None:
        return []
    markets = (("On demand", cost.best), ("Spot", cost.spot))
    rows = [
        (
            hourly.stand_in or label,
            *(f"${part:.2f}" for part in (hourly.nodes, hourly.job, hourly.free, hourly.stranded)),
            str(hourly.as_of),
        )
        for label, hourly in markets
        if hourly
    ]
    return [("Per hour", "Nodes", user, "Free", "Stranded", "Price of"), *rows] if rows else []
