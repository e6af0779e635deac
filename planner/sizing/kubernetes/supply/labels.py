"""The labels of nodes that do not exist yet: those of the type, those that a pod selects, and its domains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from planner.sizing.kubernetes.cluster.model import HOSTNAME_LABEL, Pod, Requirement
from planner.sizing.kubernetes.filters.selectors import holds
from planner.sizing.kubernetes.supply.model import NodeTemplate
from planner.sizing.kubernetes.supply.type_labels import (
    alternatives,
    known_labels,
    named_values,
    requirements,
    selects_only,
)
from planner.sizing.quantities import INT64_MAX

ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", "topology.k8s.aws/zone-id")
_REGION_LABELS = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
_VALUES_TRIED = 8  # of one key, for one node
_PLACES_TRIED = 200


def assuming(pod: Pod, labels: Mapping[str, str]) -> dict[str, str] | None:
    """`labels` with those that the pod selects; None where they contradict."""
    for needs in alternatives(pod):
        assumed = dict(labels)
        for each in needs:
            if each.key not in assumed and not holds(each, None):
                same_key = [other for other in needs if other.key == each.key]
                tried = (value for other in same_key for value in example_values(other))
                assumed[each.key] = next((v for v in tried if all(holds(other, v) for other in same_key)), "")
        if all(holds(each, assumed.get(each.key)) for each in needs):
            return assumed
    return None


def example_values(requirement: Requirement) -> Sequence[str]:
    if requirement.operator == "In":
        return requirement.values
    step = {"Gt": 1, "Lt": -1}.get(requirement.operator, 0)
    numbers = [int(value) for value in requirement.values if step and value.isascii() and value.isdigit()]
    return [str(number + step) for number in numbers] or ["any"]


class NewDomains:
    """New nodes share a zone, and any other domain, unless a rule needs another."""

    def __init__(self, pods: Sequence[Pod]) -> None:
        keys = dict.fromkeys(term.topology_key for pod in pods for term in pod.terms)
        self._used: dict[str, list[str]] = {key: [] for key in keys if key != HOSTNAME_LABEL}
        self._seen: set[tuple[str, str]] = set()

    def places(self, pod: Pod, template: NodeTemplate) -> Iterator[dict[str, str]]:
        """The labels that a node for this pod could have, but for its host name; the likeliest first."""
        name = template.target.node.instance_type
        known = known_labels(template.hardware, name)
        if selects_only(pod, name) and not (self._used or template.peers):
            yield dict(known)
            return
        absent = {each.key for each in requirements(pod) if each.operator == "DoesNotExist"}
        own = {key: value for key, value in known.items() if key not in absent}
        keys = [key for key in self._used if key not in own]
        peer = (
            {key: value for key, value in template.peers[0].items() if key != HOSTNAME_LABEL} if template.peers else {}
        )
        for values in islice(product(*(self.values(key, pod, template) for key in keys)), _PLACES_TRIED):
            if (labels := assuming(pod, own | dict(zip(keys, values, strict=True)))) is not None:
                yield peer | labels

    def values(self, key: str, pod: Pod, template: NodeTemplate) -> list[str]:
        used = self._used[key]
        given = named_values(pod, key) or list(dict.fromkeys(labels[key] for labels in template.peers if key in labels))
        if given:
            return sorted(given, key=lambda value: (key, value) not in self._seen)
        most = 1 if key in _REGION_LABELS else template.zones if key in ZONE_LABELS else 0
        fresh = [f"new {len(used) + 1}"] if len(used) < (most or INT64_MAX) else []
        return [*reversed(used[-_VALUES_TRIED:]), *fresh]

    def use(self, labels: Mapping[str, str]) -> None:
        for key, used in self._used.items():
            if (key, labels[key]) not in self._seen:
                self._seen.add((key, labels[key]))
                used.append(labels[key])

    def as_karpenter_spreads(self, pod: Pod, template: NodeTemplate) -> Pod:
        """It counts every zone that it could launch in, and an empty node that it could always add.

        kubernetes-sigs/karpenter, scheduling/topologygroup.go: domainMinCount.
        """
        spread = []
        for each in pod.spread:
            key = each.term.topology_key
            least = INT64_MAX if key == HOSTNAME_LABEL else 1
            if key in ZONE_LABELS:
                selected = any(need.key == key and need.operator == "In" for need in requirements(pod))
                least = len(self.values(key, pod, template)) if selected or template.peers else template.zones
            spread.append(replace(each, min_domains=max(each.min_domains, least)))
        return replace(pod, spread=tuple(spread))
