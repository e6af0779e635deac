"""New nodes come where a pod's volumes are, as Karpenter has it in scheduling/volumetopology.go."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, product

from planner.sizing.kubernetes.cluster.model import FROM_POOL, HOSTNAME_LABEL, Pod, Reach, Requirement
from planner.sizing.kubernetes.supply.labels import ZONE_LABELS

_EBS_ZONE = "topology.ebs.csi.aws.com/zone"  # the driver's own name for the same label
_MOST_TERMS = 64
_MOST_PLACES = 16


def needs_current_node(pod: Pod) -> bool:
    """Whether a local volume or an allocated device keeps it off any node that does not exist yet."""
    if not (own := pod.mounting):
        return False
    is_pooled = any(FROM_POOL in each for each in own.each or ())
    return any(map(_is_local, own.reach)) or (is_pooled and all(map(_is_local, own.pool)))


def _is_local(reach: Reach) -> bool:
    return all(any(each.is_field or each.key == HOSTNAME_LABEL for each in term) for term in reach.terms)


def in_volume_zones(pod: Pod, placed: int = 0) -> list[Pod]:
    """The pod, with its volumes' places as node affinity: once for each place that its unplaced copies need."""
    if not (own := pod.mounting):
        return [pod]
    places = dict.fromkeys((own.each or ())[placed * own.in_order :]) or {(): None}
    plain = replace(pod, mounting=replace(own, each=None))
    return [_within(plain, (*own.reach, *each)) for each in islice(places, _MOST_PLACES)]


def _within(pod: Pod, reaches: Iterable[Reach]) -> Pod:
    for reach in reaches:
        terms = [tuple(map(_normal, term)) for term in reach.terms if not any(map(_is_for_no_zone, term))]
        if terms:
            pairs = product(((),) if pod.affinity is None else filter(None, pod.affinity), terms)
            pod = replace(pod, affinity=tuple((*own, *more) for own, more in islice(pairs, _MOST_TERMS)))
    return pod


def _normal(requirement: Requirement) -> Requirement:
    return replace(requirement, key=ZONE_LABELS[0]) if requirement.key == _EBS_ZONE else requirement


def _is_for_no_zone(requirement: Requirement) -> bool:
    return requirement.key in ZONE_LABELS and requirement.operator == "DoesNotExist"
