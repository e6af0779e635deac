"""A pod's labels and its rules about nodes and neighbours, from its spec as plain data, and back.

A part that is misshapen raises AttributeError, LookupError or TypeError.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from planner.formats.kubectl.nodes import is_name
from planner.formats.kubectl.pod_spec import init_kind
from planner.sizing.kubernetes.cluster.model import ANY_ADDRESS, HostPort, Pod, PodTerm, Requirement, Selector, Spread
from planner.sizing.resources import Resources

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MAX_PARTS = 2000  # in one list of terms, requirements, values or ports
Data = Mapping[str, Any]
_EMPTY: Data = {}


def text_of(value: object) -> str:
    """A YAML file that another tool rewrote may have lost the quotes around "true" or "8"."""
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if isinstance(value, dict | list) or (text and not is_name(text)):
        raise TypeError(value)
    return text


def labels_of(written: Data | None) -> dict[str, str]:
    return {text_of(key): text_of(value) for key, value in (written or _EMPTY).items()}


def _list(owner: Data, key: str) -> list[Any]:
    found = owner.get(key) or []
    if not isinstance(found, list) or len(found) > MAX_PARTS:
        raise TypeError(key)
    return found


def _number(value: object) -> int:
    if not isinstance(value, int):
        raise TypeError(value)
    return value


def pod_of(spec: Data, requests: Resources, namespace: str, labels: Mapping[str, str]) -> Pod:
    """Without tolerations, which no filter reads of a pod that is already on a node."""
    affinity = spec.get("affinity") or _EMPTY
    terms = _list((affinity.get("nodeAffinity") or _EMPTY).get(REQUIRED) or _EMPTY, "nodeSelectorTerms")
    seeks, avoids = (_list(affinity.get(key) or _EMPTY, REQUIRED) for key in ("podAffinity", "podAntiAffinity"))
    spread = [each for each in _list(spec, "topologySpreadConstraints") if each["whenUnsatisfiable"] == "DoNotSchedule"]
    return Pod(
        requests,
        labels_of(spec.get("nodeSelector")),
        tuple((*_requirements(each, "matchExpressions"), *_requirements(each, "matchFields")) for each in terms)
        or None,
        namespace=namespace,
        labels=labels,
        pod_affinity=tuple(pod_term(each, namespace, labels) for each in seeks),
        anti_affinity=tuple(pod_term(each, namespace, labels) for each in avoids),
        spread=tuple(spread_of(each, namespace, labels) for each in spread),
        host_ports=tuple(_host_ports(spec)),
    )


def _requirements(owner: Data, key: str) -> Iterator[Requirement]:
    for each in _list(owner, key):
        values = tuple(map(text_of, _list(each, "values")))
        yield Requirement(text_of(each.get("key")), text_of(each.get("operator")), values, key == "matchFields")


def selector_of(stated: Data | None) -> Selector | None:
    if stated is None:
        return None
    labels = (Requirement(key, "In", (value,)) for key, value in labels_of(stated.get("matchLabels")).items())
    return (*labels, *_requirements(stated, "matchExpressions"))


def pod_term(stated: Data, namespace: str, labels: Mapping[str, str]) -> PodTerm:
    """With the pod's own values of matchLabelKeys and mismatchLabelKeys merged in, as the API server does."""
    selector = selector_of(stated.get("labelSelector"))
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        own = (Requirement(key, operator, (labels[key],)) for key in _list(stated, field) if key in labels)
        selector = None if selector is None else tuple(dict.fromkeys((*selector, *own)))
    namespaces = tuple(map(text_of, _list(stated, "namespaces")))
    by_label = selector_of(stated.get("namespaceSelector"))
    implied = () if namespaces or by_label is not None else (namespace,)
    return PodTerm(text_of(stated.get("topologyKey")), selector, namespaces or implied, by_label)


def spread_of(stated: Data, namespace: str, labels: Mapping[str, str]) -> Spread:
    return Spread(
        pod_term(stated, namespace, labels),
        _number(stated["maxSkew"]),
        _number(stated.get("minDomains") or 1),
        honors_selectors=stated.get("nodeAffinityPolicy") != "Ignore",
        honors_taints=stated.get("nodeTaintsPolicy") == "Honor",
    )


def lasting_containers(spec: Data) -> list[Any]:
    sidecars = [each for each in _list(spec, "initContainers") if init_kind(each) == "sidecar"]
    return sidecars + _list(spec, "containers")


def _host_ports(spec: Data) -> Iterator[HostPort]:
    for container in lasting_containers(spec):
        for each in _list(container, "ports"):
            if port := each.get("hostPort") or (spec.get("hostNetwork") is True and each.get("containerPort")):
                protocol, address = text_of(each.get("protocol")), text_of(each.get("hostIP"))
                yield HostPort(_number(port), protocol or "TCP", address or ANY_ADDRESS)


def spec_data(pod: Pod, container: Data) -> dict[str, Any]:
    """What `pod_of` reads back as the same pod. `container` holds its requests."""
    affinity = {
        "nodeAffinity": pod.affinity and {"nodeSelectorTerms": list(map(_requirements_data, pod.affinity))},
        "podAffinity": list(map(_term_data, pod.pod_affinity)),
        "podAntiAffinity": list(map(_term_data, pod.anti_affinity)),
    }
    ports = [{"hostPort": each.port, "protocol": each.protocol, "hostIP": each.address} for each in pod.host_ports]
    spec = {
        "nodeSelector": pod.node_selector,
        "affinity": {key: {REQUIRED: required} for key, required in affinity.items() if required},
        "topologySpreadConstraints": list(map(_spread_data, pod.spread)),
        "containers": [{**container, "ports": ports} if ports else container],
    }
    return {key: value for key, value in spec.items() if value}


def _requirements_data(requirements: Selector | None) -> Data | None:
    if requirements is None:
        return None
    data: dict[str, list[Data]] = {}
    for each in requirements:
        entry = {"key": each.key, "operator": each.operator, "values": each.values}
        data.setdefault("matchFields" if each.is_field else "matchExpressions", []).append(entry)
    return data


def _term_data(term: PodTerm) -> Data:
    return {
        "topologyKey": term.topology_key,
        "labelSelector": _requirements_data(term.selector),
        "namespaces": term.namespaces,
        "namespaceSelector": _requirements_data(term.namespace_selector),
    }


def _spread_data(spread: Spread) -> Data:
    return {
        "topologyKey": spread.term.topology_key,
        "labelSelector": _requirements_data(spread.term.selector),
        "whenUnsatisfiable": "DoNotSchedule",
        "maxSkew": spread.max_skew,
        "minDomains": spread.min_domains,
        "nodeAffinityPolicy": "Honor" if spread.honors_selectors else "Ignore",
        "nodeTaintsPolicy": "Honor" if spread.honors_taints else "Ignore",
    }
