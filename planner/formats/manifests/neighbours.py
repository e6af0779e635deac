"""A pod template's labels, pod affinity, topology spread and host ports, and what the API server refuses in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from planner.formats.kubectl.pod_rules import PREFERRED, REQUIRED, lasting_containers, pod_term, selector_of, spread_of
from planner.formats.manifests.fields import MAX_ITEMS, MAX_VALUES, Fields, child, children, items, scalar_text
from planner.formats.manifests.shape import needs_quotes, unknown_fields
from planner.formats.placeholders import fill
from planner.formats.yaml_text import Map, line_of
from planner.sizing.errors import TooLarge
from planner.sizing.findings import error
from planner.sizing.kubernetes.admission.validation import host_port_fault, spread_fault, term_fault
from planner.sizing.kubernetes.cluster.model import ANY_ADDRESS, HostPort, Pod, PodTerm, Spread
from planner.sizing.kubernetes.cluster.workload import Doubt
from planner.sizing.kubernetes.placing.revisions import REVISION_LABEL
from planner.sizing.wording import quoted

# From the OpenAPI schema that kube-apiserver 1.34 serves; a test compares them.
SELECTOR_FIELDS = frozenset(("matchLabels", "matchExpressions"))
_SHARED_FIELDS = ("labelSelector", "matchLabelKeys", "topologyKey")
TERM_FIELDS = frozenset((*_SHARED_FIELDS, "mismatchLabelKeys", "namespaces", "namespaceSelector"))
_POLICIES = ("nodeAffinityPolicy", "nodeTaintsPolicy")
SPREAD_FIELDS = frozenset((*_SHARED_FIELDS, *_POLICIES, "maxSkew", "minDomains", "whenUnsatisfiable"))
_RULE_FIELDS = frozenset((REQUIRED, PREFERRED))
_MOST_PORT = 2**31 - 1

_KUBEFLOW, _JOB, _JOB_SET = "training.kubeflow.org/", "batch.kubernetes.io/", "jobset.sigs.k8s.io/"
_LEADER_WORKER, _RAY = "leaderworkerset.sigs.k8s.io/", "ray.io/"
_OF_JOBS = (_JOB, "job-name", "controller-uid")
_OF_SETS = ("statefulset.kubernetes.io/", "apps.kubernetes.io/", "controller-revision-hash")
# Each controller's label keys start with one of these. A kind that is not here may add any label.
_PREFIXES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Pod", "Deployment", "ReplicaSet", "ReplicationController", "DaemonSet"), ()),
    **dict.fromkeys(("Job", "CronJob"), _OF_JOBS),
    **dict.fromkeys(("JobSet", "TrainJob"), (_JOB_SET, *_OF_JOBS)),
    **dict.fromkeys(("PyTorchJob", "MPIJob"), (_KUBEFLOW,)),
    **dict.fromkeys(("RayCluster", "RayJob", "RayService"), (_RAY, "app.kubernetes.io/")),
    "StatefulSet": _OF_SETS,
    "LeaderWorkerSet": (_LEADER_WORKER, *_OF_SETS),
}


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str
    role: str
    namespace: str


def with_neighbours(pod: Pod, template: Map, owner: Owner, fields: Fields) -> tuple[Pod, list[Doubt]]:
    """A rule that hangs on a label whose values only the controller knows is left out, with a doubt."""
    stated, spec = child(template, "metadata", "labels"), child(template, "spec")
    labels = {_filled(key, fields): fields.label(stated, key) for key in _keys(stated)}
    labels |= _controller_labels(owner.kind, owner.name, owner.role)
    rules = _Rules(owner, labels, fields)
    seeks, avoids = (tuple(rules.terms(child(spec, "affinity", key))) for key in ("podAffinity", "podAntiAffinity"))
    spread, ports = tuple(rules.spread(spec)), tuple(rules.ports(spec))
    if spec.get("nodeName"):  # it skips the scheduler, and the kubelet checks only its ports
        seeks, avoids, spread = (), (), ()
    pod = replace(pod, namespace=owner.namespace, labels=labels, host_ports=ports)
    return replace(pod, pod_affinity=seeks, anti_affinity=avoids, spread=spread), rules.doubts


def _keys(stated: Map) -> list[str]:
    if len(stated) > MAX_ITEMS:
        raise TooLarge(f"Line {stated.line}: labels are limited to {MAX_ITEMS}.", "text")
    return list(stated)


def _filled(text: str, fields: Fields) -> str:
    """A placeholder with no value stays, so a selector matches a label that has the same one."""
    return fill(text, fields.variables).text


class _Rules:
    def __init__(self, owner: Owner, labels: Mapping[str, str], fields: Fields) -> None:
        self._owner, self._labels, self._fields = owner, labels, fields
        self.doubts: list[Doubt] = []

    def terms(self, rules: Map) -> Iterator[PodTerm]:
        self._fields.findings += unknown_fields(rules, _RULE_FIELDS, "pod affinity")
        for stated in children(rules, REQUIRED):
            self._fields.findings += unknown_fields(stated, TERM_FIELDS, "a pod affinity term")
            if data := self._term(stated):
                yield pod_term(data, self._owner.namespace, self._labels)

    def spread(self, spec: Map) -> Iterator[Spread]:
        fields, seen = self._fields, set[tuple[str, str]]()
        for stated in children(spec, "topologySpreadConstraints"):
            fields.findings += unknown_fields(stated, SPREAD_FIELDS, "a topology spread constraint")
            key, when = (fields.text(stated, name) for name in ("topologyKey", "whenUnsatisfiable"))
            skew = fields.count(stated, "maxSkew", int(stated.get("maxSkew") is not None), _MOST_PORT)
            domains = None if stated.get("minDomains") is None else fields.count(stated, "minDomains", 1, _MOST_PORT)
            policies = {name: fields.text(stated, name) or "" for name in _POLICIES}
            if key is None or when is None:
                continue
            if self._refused(spread_fault(key, when, skew, domains, policies, seen), stated):
                continue
            seen.add((key, when))
            if when == "DoNotSchedule" and (data := self._term(stated, is_spread=True)):
                data |= {**policies, "maxSkew": skew, "minDomains": domains}
                data |= {"namespaces": [], "namespaceSelector": None}
                yield spread_of(data, self._owner.namespace, self._labels)

    def ports(self, spec: Map) -> Iterator[HostPort]:
        fields, on_host, held = self._fields, spec.get("hostNetwork") is True, set()
        children(spec, "initContainers")
        for container in lasting_containers(spec):
            for stated in children(container, "ports", MAX_VALUES):
                inner = fields.count(stated, "containerPort", 0, _MOST_PORT) if on_host else 0
                if number := fields.count(stated, "hostPort", 0, _MOST_PORT) or inner:
                    protocol, address = (fields.text(stated, name) for name in ("protocol", "hostIP"))
                    port = HostPort(number, protocol or "TCP", address or ANY_ADDRESS)
                    is_main = any(container is each for each in children(spec, "containers"))
                    again = is_main and (number, port.protocol, address) in held
                    held |= {(number, port.protocol, address)} if is_main else set()
                    if not self._refused(host_port_fault(port, inner, again), stated):
                        yield port

    def _refused(self, fault: str | None, stated: Map) -> bool:
        if fault:
            message = f"The API server refuses this: {fault}."
            finding = error("invalid_neighbour_rule", message, "Correct the rule.", line=stated.line)
            self._fields.findings.append(finding)
        return bool(fault)

    def _term(self, stated: Map, is_spread: bool = False) -> dict[str, Any] | None:
        """As plain text values. None where the rule cannot be followed, and a finding or a doubt says why."""
        data: dict[str, Any] = {
            "topologyKey": self._fields.text(stated, "topologyKey"),
            **{key: self._texts(stated, key) for key in ("namespaces", "matchLabelKeys", "mismatchLabelKeys")},
            **{key: self._selector(stated, key) for key in ("labelSelector", "namespaceSelector")},
        }
        if data["topologyKey"] is None:
            return None
        try:
            selectors = [selector_of(data[key]) for key in ("labelSelector", "namespaceSelector")]
            pod_term(data, self._owner.namespace, self._labels)
        except TypeError:
            self._refused("a label or namespace in it is not valid", stated)
            return None
        written = [each for selector in selectors for each in selector or ()]
        checkable = [each for each in written if not any(fill(text, {}).names for text in (each.key, *each.values))]
        own_keys = [*data["matchLabelKeys"], *data["mismatchLabelKeys"]]
        fault = term_fault(None if is_spread else data["topologyKey"], checkable, own_keys, selectors[0] is not None)
        if self._refused(fault, stated):
            return None
        read, kind = (*own_keys, *(each.key for each in selectors[0] or ())), self._owner.kind
        if unknown := next((key for key in read if key not in self._labels and _may_be_added(kind, key)), None):
            effect = f"the controller of a {kind} may give it to the pods, so the rule was left out"
            self.doubts.append(Doubt(f"a rule on the label {quoted(unknown)}", effect, stated.line, "cluster"))
            return None
        return data

    def _texts(self, owner: Map, key: str) -> list[str]:
        return [self._text(owner, key, value) for value in items(owner, key, MAX_VALUES)]

    def _text(self, owner: Map, key: str, value: object) -> str:
        if isinstance(value, int | float):
            self._fields.findings.append(needs_quotes(line_of(owner, key)))
        return _filled(scalar_text(owner, key, value), self._fields)

    def _selector(self, owner: Map, key: str) -> dict[str, Any] | None:
        if owner.get(key) is None:
            return None
        stated, fields = child(owner, key), self._fields
        fields.findings += unknown_fields(stated, SELECTOR_FIELDS, "a label selector")
        labels = child(stated, "matchLabels")
        return {
            "matchLabels": {_filled(name, fields): self._text(labels, name, labels[name]) for name in _keys(labels)},
            "matchExpressions": [
                {key: fields.label(each, key) for key in ("key", "operator")} | {"values": self._texts(each, "values")}
                for each in children(stated, "matchExpressions")
            ],
        }


def _controller_labels(kind: str, name: str, role: str) -> dict[str, str]:
    """Rules often select by these, which all of a role's pods share. A value made up later is no other pod's."""
    own = f"({kind} {name})"
    match kind:
        case "Deployment":
            return {REVISION_LABEL: own}
        case "StatefulSet":
            return {"controller-revision-hash": own}
        case "Job" | "CronJob":
            values = {"job-name": name if kind == "Job" else own, "controller-uid": own}
            return {prefix + key: value for key, value in values.items() for prefix in ("", _JOB)}
        case "JobSet" | "TrainJob":
            return {f"{_JOB_SET}jobset-name": name, f"{_JOB_SET}replicatedjob-name": role}
        case "PyTorchJob":
            return {f"{_KUBEFLOW}job-name": name, f"{_KUBEFLOW}replica-type": role.lower()}
        case "MPIJob":
            return {f"{_KUBEFLOW}job-name": name, f"{_KUBEFLOW}job-role": role.lower()}
        case "LeaderWorkerSet":
            return {f"{_LEADER_WORKER}name": name}
        case "RayCluster" | "RayJob" | "RayService" if role != "submitter":
            node_type, group = ("head", "headgroup") if role == "head" else ("worker", role)
            cluster = {f"{_RAY}cluster": name} if kind == "RayCluster" else {}
            return {f"{_RAY}node-type": node_type, f"{_RAY}group": group, **cluster}
    return {}


def _may_be_added(kind: str, key: str) -> bool:
    return kind not in _PREFIXES or key.startswith(_PREFIXES[kind])
