"""Seeded random files and clusters with pod affinity, anti-affinity, topology spread and host ports.

Each case has topology keys of its own, so that many can share one control plane. Nothing here uses Nodefit.
"""

import json
import random
from dataclasses import dataclass

import yaml

GPU = "nvidia.com/gpu"
CASE_LABEL = "example.com/case"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"team-a": {"tier": "prod"}, "team-b": {"tier": "dev"}, "team-c": {"tier": "prod"}}
APPS = ["web", "cache", "train"]
OWNERS = ["DaemonSet", "ReplicaSet", "ReplicaSet", "Job", "Job", "Job"]


@dataclass
class Case:
    name: str
    nodes: list
    residents: list  # pods that are already bound
    roles: list  # for each workload, in the file's order: a pod as its controller makes it, and how many
    text: str

    @property
    def inventory(self):
        spaces = [{"kind": "Namespace", "metadata": {"name": name, "labels": own}} for name, own in NAMESPACES.items()]
        lists = [{"kind": "List", "items": [*self.nodes, *spaces]}, {"kind": "PodList", "items": self.residents}]
        return "\n".join(map(json.dumps, lists))


def make_case(seed):
    rng, name = random.Random(f"neighbours {seed}"), f"case-{seed}"
    nodes = [_node(rng, name, index) for index in range(rng.randint(2, 7))]
    residents = [
        _resident(rng, name, node, number) for node in nodes for number in range(rng.choice([0, 0, 0, 1, 1, 2]))
    ]
    shape = rng.choice(["Deployment"] * 4 + ["Job"] * 3 + ["PyTorchJob", "Deployments", "Deployments"])
    namespace, app = rng.choice(["team-a", "team-a", "team-b"]), rng.choice([*APPS, "new", "new"])
    count = {"PyTorchJob": 2, "Deployments": rng.choice([2, 2, 3])}.get(shape, 1)
    apps = [app, *(app if shape == "PyTorchJob" else rng.choice([*APPS, "other"]) for _ in range(count - 1))]
    templates = [_template(rng, name, own, apps, needs_rule=not index) for index, own in enumerate(apps)]
    replicas = [rng.choice([1, 2, 2, 3, 4, 5, 7] if count == 1 else [1, 2, 3]) for _ in templates]
    objects, added = _objects(shape, name, namespace, templates, replicas)
    roles = [
        (
            {
                "metadata": {"namespace": namespace, "labels": template["metadata"]["labels"] | more},
                "spec": template["spec"],
            },
            pods,
        )
        for template, more, pods in zip(templates, added, replicas, strict=True)
    ]
    return Case(name, nodes, residents, roles, yaml.safe_dump_all(objects))


def _objects(shape, name, namespace, templates, replicas):
    """The file's objects, and the labels that each role's controller adds."""
    head = {"metadata": {"name": name, "namespace": namespace}}
    if shape == "Job":
        templates[0]["spec"]["restartPolicy"] = "Never"
        spec = {"parallelism": replicas[0], "template": templates[0]}
        return [{"apiVersion": "batch/v1", "kind": "Job", **head, "spec": spec}], [{"job-name": name}]
    if shape == "PyTorchJob":
        replicas[0] = 1
        roles = {
            role: {"replicas": pods, "template": json.loads(json.dumps(own).replace('"main"', '"pytorch"'))}
            for role, pods, own in zip(("Master", "Worker"), replicas, templates, strict=True)
        }
        return [
            {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", **head, "spec": {"pytorchReplicaSpecs": roles}}
        ], [{}, {}]
    objects = [
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": f"{name}-{index}", "namespace": namespace},
            "spec": {"replicas": pods, "selector": {"matchLabels": dict(own["metadata"]["labels"])}, "template": own},
        }
        for index, (own, pods) in enumerate(zip(templates, replicas, strict=True))
    ]
    return objects, [{"pod-template-hash": f"hash{index}"} for index in range(len(objects))]


def _key(name, level):
    return f"{name}.example.com/{level}"


def _node(rng, name, index):
    labels = {CASE_LABEL: name, _key(name, "host"): f"host-{index}", "pool": rng.choice(["a", "a", "a", "b"])}
    for level, values in (("zone", "abc"[: rng.choice([2, 3])]), ("rack", "wxyz")):
        if rng.random() < 0.95:
            labels[_key(name, level)] = rng.choice(values)
    taints = [{"key": "dedicated", "effect": "NoSchedule"}] if rng.random() < 0.08 else []
    cordoned = rng.random() < 0.04
    taints += [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}] * cordoned
    amounts = {"cpu": "16", "memory": "64Gi", "pods": "110", GPU: str(rng.choice([2, 2, 4, 4, 8]))}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"{name}-{index}", "labels": labels},
        "spec": {"taints": taints, "unschedulable": cordoned},
        "status": {
            "allocatable": amounts,
            "capacity": dict(amounts),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def _labels(rng, app):
    return {"app": app, **({"version": rng.choice(["v1", "v2"])} if rng.random() < 0.5 else {})}


def _container(rng, gpus):
    return {"name": "main", "image": "none", "resources": {"limits": {"cpu": rng.choice(["1", "2"]), GPU: str(gpus)}}}


def _resident(rng, name, node, number):
    owner, node_name = rng.choice(OWNERS), node["metadata"]["name"]
    spec = {
        "nodeName": node_name,
        "containers": [_container(rng, 0 if owner == "DaemonSet" else rng.choice([0, 1, 1]))],
    }
    app = rng.choice(APPS)
    if rng.random() < 0.2:
        spec["affinity"] = {
            "podAntiAffinity": {REQUIRED: [_term(rng, name, rng.choice([*APPS, "new"]), ["host", "host", "zone"])]}
        }
    if rng.random() < 0.3 and not number:  # a kubelet runs no two pods on one port
        _add_port(rng, spec)
    reference = {"apiVersion": "v1", "kind": owner, "name": "owner", "uid": node_name, "controller": True}
    metadata = {
        "name": f"{node_name}-running-{number}",
        "namespace": rng.choice(["team-a", "team-a", "team-a", "team-b", "team-c"]),
        "labels": _labels(rng, app),
        "ownerReferences": [reference],
    }
    if owner != "DaemonSet" and rng.random() < 0.08:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _template(rng, name, app, apps, needs_rule):
    spec = {"nodeSelector": {CASE_LABEL: name}, "containers": [_container(rng, rng.choice([1, 1, 1, 2]))]}
    if rng.random() < 0.2:
        spec["nodeSelector"]["pool"] = "a"
    if rng.random() < 0.1:
        spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]

    def subject():
        return rng.choice([app] * 5 + apps + APPS)

    kinds = rng.sample(["anti", "anti", "affinity", "spread", "spread", "port"], rng.choice([1, 1, 1, 1, 2, 2, 3]))
    for kind in kinds if needs_rule or rng.random() < 0.6 else ():
        if kind == "port":
            _add_port(rng, spec)
        elif kind == "spread":
            constraints = spec.setdefault("topologySpreadConstraints", [])
            levels = [each for each in ("zone", "zone", "host", "rack") if _key(name, each) not in str(constraints)]
            constraints.append(_spread(rng, name, subject(), rng.choice(levels)))
        else:
            levels = ["host", "host", "host", "zone", "rack"] if kind == "anti" else ["zone", "zone", "host", "rack"]
            rule = spec.setdefault("affinity", {}).setdefault(
                "podAntiAffinity" if kind == "anti" else "podAffinity", {}
            )
            rule.setdefault(REQUIRED, []).extend(
                _term(rng, name, subject(), levels) for _ in range(rng.choice([1] * 7 + [2]))
            )
    return {"metadata": {"labels": _labels(rng, app)}, "spec": spec}


def _selector(rng, app):
    others = [each for each in APPS if each != app]
    return rng.choice(
        [{"matchLabels": {"app": app}}] * 12
        + [{"matchExpressions": [{"key": "app", "operator": "In", "values": [app, rng.choice(others)]}]}] * 3
        + [
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": others}]},
            {"matchLabels": {"app": app}, "matchExpressions": [{"key": "version", "operator": "DoesNotExist"}]},
            {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
            {},
            None,
        ]
    )


def _selecting(rng, app, key, fields):
    selector = _selector(rng, app)
    stated = {"topologyKey": key, **({} if selector is None else {"labelSelector": selector})}
    if selector is not None and "version" not in str(selector) and rng.random() < 0.2:
        stated[rng.choice(fields)] = [rng.choice(["version", "version", "pod-template-hash"])]
    return stated


def _term(rng, name, app, levels):
    term = _selecting(rng, app, _key(name, rng.choice(levels)), ["matchLabelKeys", "mismatchLabelKeys"])
    if rng.random() < 0.12:
        term["namespaces"] = rng.sample(list(NAMESPACES), rng.randint(1, 2))
    if rng.random() < 0.15:
        by_name = {"kubernetes.io/metadata.name": "team-b"}
        term["namespaceSelector"] = rng.choice([{}, {"matchLabels": {"tier": "prod"}}, {"matchLabels": by_name}])
    return term


def _spread(rng, name, app, level):
    stated = _selecting(rng, app, _key(name, level), ["matchLabelKeys"])
    stated |= {"maxSkew": rng.choice([1, 1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
    if rng.random() < 0.06:
        return stated | {"whenUnsatisfiable": "ScheduleAnyway"}
    options = {"minDomains": rng.randint(2, 4), "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"}
    return stated | {key: value for key, value in options.items() if rng.random() < 0.15}


def _add_port(rng, spec):
    port = {"containerPort": rng.choice([8080, 8080, 9090])}
    if rng.random() < 0.3:
        spec["hostNetwork"] = True
    else:
        port["hostPort"] = port["containerPort"]
    port |= rng.choice([{}, {}, {}, {}, {"protocol": "UDP"}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
    place = rng.choice(["main"] * 6 + ["sidecar", "init"])
    if place == "main":
        spec["containers"][0]["ports"] = [port]
    else:
        lasting = {"restartPolicy": "Always"} if place == "sidecar" else {}
        spec["initContainers"] = [{"name": "helper", "image": "none", "ports": [port], **lasting}]
