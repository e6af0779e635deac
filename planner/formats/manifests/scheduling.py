"""A pod template's node selector, required node affinity and tolerations."""

from planner.formats.kubectl.pod_rules import REQUIRED
from planner.formats.manifests.fields import MAX_ITEMS, MAX_VALUES, Fields, child, children, items, scalar_text
from planner.formats.yaml_text import Map, line_of
from planner.sizing.errors import TooLarge
from planner.sizing.findings import error
from planner.sizing.kubernetes.admission.validation import label_fault, requirement_fault, toleration_fault
from planner.sizing.kubernetes.cluster.model import Requirement, Toleration
from planner.sizing.wording import quoted

Terms = tuple[tuple[Requirement, ...], ...]


def node_selector(spec: Map, fields: Fields) -> dict[str, str]:
    stated = child(spec, "nodeSelector")
    if len(stated) > MAX_ITEMS:
        raise TooLarge(f"Line {stated.line}: nodeSelector is limited to {MAX_ITEMS} labels.", "text")
    selector = {}
    for written in stated:
        line = line_of(stated, written)
        key, value = fields.filled(written, line), fields.text(stated, written)
        if key is not None and value is not None:
            selector[key] = value
            _refuse_selector(_unquoted(stated[written]) or label_fault(key, (value,)), fields, line)
    return selector


def node_affinity(spec: Map, fields: Fields) -> Terms | None:
    affinity = child(spec, "affinity", "nodeAffinity")
    if affinity.get(REQUIRED) is None:
        return None
    stated = children(child(affinity, REQUIRED), "nodeSelectorTerms")
    if not stated:
        _refuse_selector("nodeSelectorTerms needs at least one term", fields, line_of(affinity, REQUIRED))
        return None
    terms = tuple(_term(term, fields) for term in stated)
    if sum(map(len, terms)) > MAX_ITEMS:
        raise TooLarge(f"Line {affinity.line}: node affinity is limited to {MAX_ITEMS} requirements.", "text")
    return terms


def _term(term: Map, fields: Fields) -> tuple[Requirement, ...]:
    stated = ((key, each) for key in ("matchExpressions", "matchFields") for each in children(term, key))
    return tuple(filter(None, (_requirement(each, key == "matchFields", fields) for key, each in stated)))


def _requirement(stated: Map, is_field: bool, fields: Fields) -> Requirement | None:
    key, operator = fields.text(stated, "key"), fields.text(stated, "operator")
    written, line = items(stated, "values", MAX_VALUES), line_of(stated, "values")
    values = [fields.filled(scalar_text(stated, "values", value), line) for value in written]
    if key is None or operator is None or None in values:
        return None
    requirement = Requirement(key, operator, tuple(value or "" for value in values), is_field)
    unquoted = next(filter(None, map(_unquoted, written)), None)
    _refuse_selector(unquoted or requirement_fault(requirement), fields, stated.line)
    return requirement


def tolerations(spec: Map, fields: Fields, overwritten: tuple[Toleration, ...] = ()) -> tuple[Toleration, ...]:
    """`overwritten` are those that admission writes afresh, without tolerationSeconds, before any is validated."""
    found = []
    for stated in children(spec, "tolerations"):
        key, operator, value, effect = (fields.text(stated, name) for name in ("key", "operator", "value", "effect"))
        if key is None or operator is None or value is None or effect is None:
            continue
        found.append(Toleration(key, operator or "Equal", value, effect))
        timed = stated.get("tolerationSeconds") is not None and found[-1] not in overwritten
        if fault := _unquoted(stated.get("value")) or toleration_fault(found[-1], timed):
            message = f"The API server refuses this toleration: {fault}."
            fields.findings.append(error("invalid_toleration", message, "Correct the toleration.", line=stated.line))
    return tuple(found)


def _unquoted(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return None
    what = "true or false" if isinstance(value, bool) else "a number"
    return f"{quoted(str(value).lower())} needs quotes, or YAML reads it as {what}"


def _refuse_selector(fault: str | None, fields: Fields, line: int | None) -> None:
    if fault:
        message = f"The API server refuses this selector: {fault}."
        fields.findings.append(error("invalid_selector", message, "Correct the selector.", line=line))
