"""An inventory in words."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.hardware import UNLABELLED
from planner.sizing.kubernetes.inventory.groups import Inventory, TypeGroup, total
from planner.sizing.kubernetes.inventory.problems import NodeProblem, is_device, most_of
from planner.sizing.quantities import readable
from planner.sizing.resources import CPU, EFA, MEMORY, NEURON, NEURON_DEVICE, NEURON_NAMES, Resources, described
from planner.sizing.wording import counted, listed, named

MAX_GROUPED_FINDINGS = 100
ALIKE_PERCENT = 2  # nodes of one type differ a little in memory, by kernel and firmware
_VALUES_IN_A_MESSAGE = 6


def devices_in(resources: Resources) -> dict[str, int]:
    """Accelerators, then EFA. Neuron devices appear under one name."""
    names = sorted((name for name in resources if is_device(name)), key=lambda name: (name == EFA, name))
    return {name: resources[name] for name in names if name != NEURON_DEVICE or NEURON not in resources}


def devices_text(resources: Resources) -> str:
    return listed(described(name, value) for name, value in devices_in(resources).items())


def inventory_summary(inventory: Inventory) -> str:
    nodes, chosen = inventory.nodes, inventory.chosen
    devices = devices_text(total(node.allocatable for node in nodes)) or "no accelerators"
    summary = f"{counted(len(nodes), 'node')} with {devices}."
    if chosen is None or not devices_in(chosen.per_node):
        return summary
    kind = "" if chosen.instance_type == UNLABELLED else f" {chosen.instance_type}"
    subject = f"The usable{kind} node has" if len(chosen.usable) == 1 else f"Each usable{kind} node has"
    at_least = "at least " if any(is_device(name) for name in differing(chosen)) else ""
    return f"{summary} {subject} {at_least}{devices_text(chosen.per_node)}."


def differing(group: TypeGroup) -> list[str]:
    """The resources in which a type's usable nodes differ by enough to matter to a job."""
    most = most_of(group.usable)
    gaps = {name: value - group.per_node.get(name, 0) for name, value in most.items()}
    return [
        name
        for name, gap in gaps.items()
        if (gap and is_device(name)) or (name in (CPU, MEMORY) and gap * 100 > most[name] * ALIKE_PERCENT)
    ]


def inventory_findings(inventory: Inventory) -> list[Finding]:
    findings = [*_choice_findings(inventory), *problem_findings(inventory.problems)]
    uneven = (_difference(group, name) for group in inventory.groups if group.accelerated for name in differing(group))
    findings += islice(uneven, MAX_GROUPED_FINDINGS)
    unknown = [group.instance_type for group in inventory.groups if group.hardware is None]
    if unknown:
        names = ["nodes with no instance type label" if name == UNLABELLED else name for name in unknown]
        message = f"The catalogue has no figures for {named(names)}, so a missing device plugin may go unnoticed."
        findings.append(info("node_type_unknown", message))
    return findings


def _choice_findings(inventory: Inventory) -> Iterator[Finding]:
    chosen = inventory.chosen
    if chosen is None:
        fix = "Check kubectl's context. If the accelerator pool has scaled to zero, plan by instance type instead."
        yield error("no_accelerator_nodes", "No node has accelerators, so there are no figures per node.", fix)
    elif not chosen.usable:
        message = f"No {chosen.instance_type} node is usable, so there are no figures per node."
        yield error("no_usable_nodes", message, "Fix the nodes named below, or choose another type.")
    others = [group.instance_type for group in inventory.groups if group.accelerated and group is not chosen]
    if chosen and chosen.usable and others and not inventory.named:
        message = f"The figures per node are for {chosen.instance_type}, which has the most usable accelerators."
        yield info("instance_type_chosen", message, f"Name another instance type to see its own: {named(others)}.")


def _difference(group: TypeGroup, resource: str) -> Finding:
    holders: dict[str, list[str]] = defaultdict(list)
    for node in sorted(group.usable, key=lambda node: node.allocatable.get(resource, 0)):
        holders[readable(resource, node.allocatable.get(resource, 0))].append(node.name)
    (lowest, poorest), *rest = holders.items()
    others = [f"{value} on {counted(len(names), 'node')}" for value, names in rest[-_VALUES_IN_A_MESSAGE:]]
    message = (
        f"The usable {group.instance_type} nodes differ in {resource}: {lowest} on {named(poorest)}; "
        f"{listed(others) or 'slightly more on others'}. The figure per node is the lowest."
    )
    return warning("nodes_differ", message, "Repair or cordon the nodes that have less.")


def problem_findings(problems: list[NodeProblem]) -> list[Finding]:
    alike: dict[tuple[object, ...], list[NodeProblem]] = defaultdict(list)
    for problem in problems:
        alike[problem.kind, problem.resource and problem.instance_type, problem.resource, problem.has].append(problem)
    cases = list(alike.values())[:MAX_GROUPED_FINDINGS]
    return [_problem_finding(case[0], [problem.node for problem in case]) for case in cases]


def _problem_finding(problem: NodeProblem, names: list[str]) -> Finding:
    nodes, (are, have) = named(names), ("is", "has") if len(names) == 1 else ("are", "have")
    resource = problem.resource or ""
    should = f"{problem.instance_type or 'such a node'} should have {problem.expected}"
    match problem.kind:
        case "cordoned":
            return warning("node_cordoned", f"{nodes} {are} cordoned.", "`kubectl uncordon` lets new pods in.")
        case "not_ready":
            return warning("node_not_ready", f"{nodes} {are} not ready.", "`kubectl describe node` shows why.")
        case "unavailable":
            message = f"{nodes} {are} marked as starting, unhealthy or about to be removed."
            return warning("node_unavailable", message, "`kubectl describe node` shows the taint or health label.")
        case "missing":
            message = f"{nodes} {have} no {resource}, though {should}."
            return warning("device_plugin_missing", message, _plugin_fix(resource))
        case "short":
            cause = "how many EFA interfaces it launches with" if resource == EFA else "the node for a failed device"
            message = f"{nodes} {have} {problem.has} of {resource}, though {should}."
            return warning("devices_short", message, f"Check {cause}.")
        case "shared":
            message = f"{nodes} {have} {problem.has} of {resource}, though {should}: these are time slices or MIG."
            return warning("devices_shared", message, "Do not count on a whole GPU for each.")


def _plugin_fix(resource: str) -> str:
    if resource == EFA:
        return "For jobs of several nodes, launch with EFA interfaces and run the EFA device plugin."
    plugin = "the Neuron device plugin" if resource in NEURON_NAMES else "its device plugin"
    return f"Check that {plugin} is installed, tolerates the node's taints and is running there."


def problem_text(problem: NodeProblem) -> str:
    """For a table that already names the node."""
    if problem.resource is None:
        return problem.kind.replace("_", " ")
    return f"{problem.has} of {problem.expected} {problem.resource}" if problem.has else f"no {problem.resource}"
