"""What a manifest says of quotas and queues: the objects themselves, and how each workload meets them."""

from collections.abc import Iterator, Sequence
from typing import Any

from planner.formats.kubectl.pod_rules import PREFERRED, REQUIRED
from planner.formats.manifests.fields import Fields, child, children, items_of_type
from planner.formats.manifests.kinds.role import Role
from planner.formats.placeholders import fill
from planner.formats.policies.kinds import KINDS, is_policy
from planner.formats.policies.reader import read_policies
from planner.formats.yaml_text import Map, line_of
from planner.sizing.kubernetes.cluster.model import QUEUE_LABEL
from planner.sizing.kubernetes.cluster.policies import Policies
from planner.sizing.kubernetes.cluster.workload import AdmissionFacts

_SPELLINGS = {kind.lower(): kind for kind in KINDS}
_PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
_PARTIAL = "kueue.x-k8s.io/job-min-parallelism"
_TOPOLOGIES = ("required", "preferred", "unconstrained")


def policies_in(objects: Sequence[Map], fields: Fields) -> tuple[Policies, list[str]]:
    """With the placeholders that stand in the fields that are read."""
    spelt = ((_SPELLINGS.get(found["kind"].lower(), ""), found) for found in objects)
    governing = [(kind, found) for kind, found in spelt if is_policy(kind, found)]
    names: list[str] = []

    def filled(text: str) -> tuple[str, bool]:
        result = fill(text, fields.variables)
        names.extend(result.names)
        return result.text, not result.missing

    return read_policies(governing, listed=False, fill=filled), names


def admission_of(found: Map, role: Role) -> AdmissionFacts:
    fields, spec = role.fields, child(role.template, "spec")
    owners = [child(each, "metadata") for each in (found, child(found, "spec", "jobTemplate"), role.template)]
    labels = [child(each, "labels") for each in owners]
    annotations = [key for each in owners for key in child(each, "annotations")]
    queued = next((each for each in labels if each.get(QUEUE_LABEL)), Map())
    ranked = next((each for each in labels if each.get(_PRIORITY_LABEL)), Map())
    return AdmissionFacts(
        queue=fields.label(queued, QUEUE_LABEL),
        queue_line=line_of(queued, QUEUE_LABEL) if queued else None,
        priority=fields.label(ranked, _PRIORITY_LABEL),
        priority_class=fields.label(spec, "priorityClassName"),
        has_deadline=spec.get("activeDeadlineSeconds") is not None,
        crosses_namespaces=any(
            term.get("namespaces") or term.get("namespaceSelector") is not None for term in _terms(spec)
        ),
        topology=next((how for how in _TOPOLOGIES if f"kueue.x-k8s.io/podset-{how}-topology" in annotations), ""),
        may_shrink=_PARTIAL in annotations,
    )


def _terms(spec: Map) -> Iterator[Any]:
    """A quota's scope counts the preferred ones too."""
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = child(spec, "affinity", kind)
        yield from children(rules, REQUIRED)
        preferred = items_of_type(rules, PREFERRED, Map)
        yield from (term for each in preferred if isinstance(term := each.get("podAffinityTerm"), Map))
