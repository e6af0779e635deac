"""An inventory's groups as rows for people. The pages and the command show the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass

from planner.services.clusters.inventory import InventoryAnswer, InventoryGroup
from planner.sizing.kubernetes.inventory.findings import devices_in, problem_text
from planner.sizing.quantities import amount, readable
from planner.sizing.resources import CPU, EFA, MEMORY, MIG_PREFIX, described
from planner.sizing.wording import NAMES_IN_A_MESSAGE

HEADINGS = ("Instance type", "Usable nodes", "Accelerators per node", "EFA", "CPU", "Memory", "Accelerators in all")
NOTHING = "–"


@dataclass(frozen=True)
class GroupRow:
    group: InventoryGroup
    cells: tuple[str, ...]  # under each of HEADINGS but the first


def group_row(group: InventoryGroup) -> GroupRow:
    each = _amounts(group.per_node)
    figures = [readable(name, each[name]) if name in each else NOTHING for name in (EFA, CPU, MEMORY)]
    usable = f"{group.usable_node_count} of {group.node_count}"
    return GroupRow(group, (usable, _accelerators(each), *figures, _accelerators(_amounts(group.totals))))


def long_problems(inventory: InventoryAnswer) -> list[tuple[str, list[str]]]:
    """Each problem that has more nodes than its finding names, with all of them."""
    nodes: dict[str, list[str]] = {}
    for problem in inventory.node_problems:
        nodes.setdefault(problem_text(problem), []).append(problem.node)
    return [(text, names) for text, names in nodes.items() if len(names) > NAMES_IN_A_MESSAGE]


def _amounts(written: Mapping[str, str]) -> dict[str, int]:
    return {name: amount(name, text) for name, text in written.items()}


def _accelerators(resources: Mapping[str, int]) -> str:
    parts = [
        f"{value} × {name.removeprefix(MIG_PREFIX)} MIG" if name.startswith(MIG_PREFIX) else described(name, value)
        for name, value in devices_in(resources).items()
        if name != EFA
    ]
    return ", ".join(parts) or NOTHING


def exports(env: Mapping[str, str]) -> str:
    """Lines for a shell. The names are ours and the values are numbers, so nothing needs quoting."""
    return "".join(f"export {name}={value}\n" for name, value in env.items())
