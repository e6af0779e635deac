"""Which labels a pool's nodes can have, and so which pods and instance types go together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.model import HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, Pod, Requirement
from planner.sizing.kubernetes.cluster.policies import NodePool
from planner.sizing.kubernetes.filters.selectors import holds
from planner.sizing.kubernetes.supply import type_labels
from planner.sizing.kubernetes.supply.labels import ZONE_LABELS, example_values

POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
_NORMAL = {  # core: apis/v1/labels.go, NormalizedLabels
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE_LABEL,
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_OF_ANY_TYPE = (INSTANCE_TYPE_LABEL, "kubernetes.io/arch", "kubernetes.io/os")
# Karpenter knows these and the catalogue does not. aws: apis/v1/labels.go, WellKnownLabels
_OPEN = (*ZONE_LABELS, "topology.kubernetes.io/region", CAPACITY_TYPE)
_OPEN_STEMS = ("instance-", "capacity-reservation-", "placement-group-", "nitro-")
Term = tuple[Requirement, ...]


def normal(requirements: Iterable[Requirement]) -> Term:
    return tuple(replace(each, key=_NORMAL.get(each.key, each.key)) for each in requirements)


def terms_of(pod: Pod) -> list[Term]:
    """Any one will do. core: provisioning/scheduling/preferences.go drops each term that fails."""
    return [normal(each) for each in type_labels.alternatives(pod)]


class PoolLabels:
    def __init__(self, pool: NodePool) -> None:
        self._domain = "eks.amazonaws.com/" if pool.is_auto_mode else "karpenter.k8s.aws/"
        own = (
            {"compute-type": "auto", "nodeclass": pool.node_class}
            if pool.is_auto_mode
            else {"ec2nodeclass": pool.node_class}
        )
        self.fixed = {  # core: provisioning/scheduling/nodeclaimtemplate.go
            **pool.labels,
            **{self._domain + key: value for key, value in own.items()},
            **dict.fromkeys(("karpenter.sh/registered", "karpenter.sh/initialized"), "true"),
            POOL_LABEL: pool.name,
        }
        self.required = normal((*pool.requirements, *(Requirement(k, "In", (v,)) for k, v in self.fixed.items())))
        self._defined = {each.key for each in self.required}

    def follows_from_type(self, key: str) -> bool:
        return key in _OF_ANY_TYPE or (key.startswith(self._domain) and key in type_labels.TYPE_KEYS)

    def is_open(self, key: str) -> bool:
        return key in _OPEN or key.startswith(tuple(self._domain + stem for stem in _OPEN_STEMS))

    def is_well_known(self, key: str) -> bool:
        return self.is_open(key) or self.follows_from_type(key)

    def unknown(self, term: Term) -> Requirement | None:
        """A label that the pod needs and that nothing defines. core: scheduling/requirements.go, Compatible."""
        needed = (each for each in term if not holds(each, None) and each.key not in self._defined)
        return next((each for each in needed if not self.is_well_known(each.key)), None)

    def conflict(self, term: Term) -> Requirement | None:
        """One of the pod's requirements that the pool's own rule out, whatever the type."""
        by_key = defaultdict(list)
        for each in (*term, *self.required):
            by_key[each.key].append(each)
        for each in term:
            needs = by_key[each.key]
            if each.key == HOSTNAME_LABEL or self.follows_from_type(each.key):
                continue
            values = (None, *(value for need in needs for value in example_values(need)))
            if not any(all(holds(need, value) for need in needs) for value in values):
                return each
        return None

    def of_type(self, requirements: Iterable[Requirement]) -> Term:
        return tuple(each for each in requirements if self.follows_from_type(each.key))

    def markets(self, term: Term, hardware: Hardware, has_reservations: bool) -> list[str]:
        offered = [each for each in ("on-demand", "spot") if each in (hardware.usage_classes or ("on-demand", "spot"))]
        needs = [each for each in (*term, *self.required) if each.key == CAPACITY_TYPE]
        return [
            each for each in (*offered, *["reserved"] * has_reservations) if all(holds(need, each) for need in needs)
        ]


def meets(requirements: Sequence[Requirement], hardware: Hardware) -> bool:
    labels = type_labels.known_labels(hardware, hardware.name) if requirements else {}
    return all(holds(each, labels.get(each.key)) for each in requirements)
