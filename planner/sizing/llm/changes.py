"""The smallest changes that make a task fit."""

from collections.abc import Iterator, Sequence

from planner.sizing.findings import Action, Finding, info
from planner.sizing.llm.layouts import Host, Layout, Search
from planner.sizing.llm.task import Task, TaskChange
from planner.sizing.wording import listed

MOST_OFFERED = 3


def change_findings(task: Task, shown: Layout, hosts: Sequence[Host], others: Sequence[Layout]) -> Iterator[Finding]:
    """`hosts` are those that the task may use, and `others` are layouts that hold it as it is."""
    ways = _singly(task, shown, hosts) or _together(task, shown)
    labels = [listed(each.label for each in way) for way in ways]
    actions = [
        Action(f"Use {label}", {name: value for each in way for name, value in each.fields.items()})
        for label, way in zip(labels, ways, strict=True)
    ]
    if instead := min(others, key=_size, default=None):
        labels.append(f"{instead.title} on {instead.host.name}")
        fields = {"instance_type": instead.host.name, "gpu_memory_mib": None, **task.pins(instead.setup)}
        is_same_gpu = instead.host.gpu == shown.host.gpu
        actions.append(Action(f"Use {labels[-1]}", {k: v for k, v in fields.items() if v or not is_same_gpu}))
    if actions:
        yield info("llm_change_fits", f"It fits with {', or with '.join(labels)}.", "", *actions)


def _size(layout: Layout) -> tuple[bool, float, int]:
    return layout.host.hourly is None, float(layout.host.hourly or 0) * layout.nodes, layout.gpus


def _fits(task: Task, hosts: Sequence[Host]) -> bool:
    return any(map(Search(task).holds_on, hosts))


def _singly(task: Task, shown: Layout, hosts: Sequence[Host]) -> list[list[TaskChange]]:
    """Of each setting, the least change that is enough."""
    found: dict[tuple[str, ...], list[TaskChange]] = {}
    for change in task.changes(shown.setup, shown.fit):
        if len(found) < MOST_OFFERED and tuple(change.fields) not in found and _fits(change.task, hosts):
            found[tuple(change.fields)] = [change]
    return list(found.values())


def _together(task: Task, shown: Layout) -> list[list[TaskChange]]:
    """Takes the cheapest change that saves memory, again and again, until one more is enough."""
    taken: dict[tuple[str, ...], TaskChange] = {}
    while True:
        trials = ((each, Search(each.task).on(shown.host)[0]) for each in task.changes(shown.setup, shown.fit))
        saving = next((pair for pair in trials if pair[1].fit.memory.needed < shown.fit.memory.needed), None)
        if saving is None:
            return []
        change, shown = saving
        task, taken[tuple(change.fields)] = change.task, change
        if last := _singly(task, shown, [shown.host])[:1]:
            return [list((taken | {tuple(last[0][0].fields): last[0][0]}).values())]
