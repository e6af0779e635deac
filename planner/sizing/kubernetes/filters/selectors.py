"""Which nodes a pod may use: node selectors and required node affinity. Label selectors read alike."""

import re
from collections.abc import Mapping

from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod, Requirement, Selector
from planner.sizing.quantities import INT64_MAX

_INTEGER = re.compile(r"[+-]?\d{1,63}", re.ASCII)
_SHOWN_VALUES = 4


def holds(requirement: Requirement, value: str | None) -> bool:
    """Whether a label's value, or its absence, meets a requirement."""
    operator, values = requirement.operator, requirement.values
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    have, bound = _integer(value), _integer(values[0] if len(values) == 1 else None)
    if have is None or bound is None:
        return False
    return have > bound if operator == "Gt" else have < bound


def _integer(text: str | None) -> int | None:
    return int(text) if text and _INTEGER.fullmatch(text) and abs(int(text)) <= INT64_MAX else None


def unmet(pod: Pod, name: str, labels: Mapping[str, str]) -> Requirement | None:
    """The first requirement that keeps the pod off a node with this name and these labels."""
    for key, value in pod.node_selector.items():
        if labels.get(key) != value:
            return Requirement(key, "In", (value,))
    if pod.affinity is None:
        return None
    first = None
    for term in pod.affinity:
        failed = next((r for r in term if not holds(r, name if r.is_field else labels.get(r.key))), None)
        if term and failed is None:
            return None
        first = first or failed
    return first or Requirement("", "Empty")  # a term that requires nothing matches no node


def requirement_text(requirement: Requirement) -> str:
    """As kubectl's label selectors are written."""
    key, values = requirement.key, requirement.values
    shown = ", ".join(values[:_SHOWN_VALUES]) + (", …" if len(values) > _SHOWN_VALUES else "")
    forms = {
        "In": f"{key}={shown}" if len(values) == 1 else f"{key} in ({shown})",
        "NotIn": f"{key}!={shown}" if len(values) == 1 else f"{key} notin ({shown})",
        "Exists": key,
        "DoesNotExist": f"!{key}",
        "Gt": f"{key}>{shown}",
        "Lt": f"{key}<{shown}",
    }
    return forms.get(requirement.operator, "an empty node selector term")


def selectors_rule_out(pod: Pod, node: Node) -> Cause | None:
    requirement = unmet(pod, node.name, node.labels)
    return Cause("selector", requirement_text(requirement)) if requirement else None


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    return selector is not None and all(holds(each, labels.get(each.key)) for each in selector)


def selector_text(selector: Selector | None) -> str:
    return "no selector" if selector is None else ", ".join(map(requirement_text, selector)) or "any labels"
