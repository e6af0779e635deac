"""Seeded small clusters, each with one workload to apply: on volumes, priorities, resource claims or its own pods."""

import copy
import random
from dataclasses import dataclass, field

GPU, ZONE, DRIVER = "nvidia.com/gpu", "topology.kubernetes.io/zone", "gpu.nvidia.com"
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
PRIORITIES = {"spare": -10, "low": 100, "normal": 500, "high": 1000, "polite": 2000}
_VERSIONS = {
    "StorageClass": "storage.k8s.io/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "Job": "batch/v1",
    **dict.fromkeys(("Deployment", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"), "resource.k8s.io/v1"),
}
_OWN = f"device.attributes['{DRIVER}']"
_MEMORY = f"device.capacity['{DRIVER}'].memory"
SELECTORS = (
    f"{_MEMORY}.compareTo(quantity('40Gi')) >= 0",
    f"{_MEMORY}.isGreaterThan(quantity('100Gi'))",
    f"{_MEMORY}.isLessThan(quantity('50G'))",
    f"{_OWN}.productName.lowerAscii().matches('^.*h100.*$')",
    f"{_OWN}.productName in ['NVIDIA L4', 'NVIDIA L40S']",
    f"{_OWN}.productName.startsWith('NVIDIA L') || {_OWN}.index < 2",
    f"{_OWN}.cudaComputeCapability.compareTo(semver('9.0.0')) >= 0",
    f"{_OWN}.cudaComputeCapability.major() == 8 && {_OWN}.index % 2 == 0",
    f"has({_OWN}.fabric) && {_OWN}.fabric",
    f"[0, 1, 2].exists(i, i == {_OWN}.index)",
    f"'fabric' in {_OWN} || 'x' in device.attributes['example.com']",
)
_PRODUCTS = (
    ("NVIDIA L4", "23034Mi", "8.9.0"),
    ("NVIDIA L40S", "46068Mi", "8.9.0"),
    ("NVIDIA H100", "81559Mi", "9.0.0"),
)


def made(kind, name, namespace=None, labels=None, annotations=None, **fields):
    extra = {"namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {"name": name, **{key: value for key, value in extra.items() if value}}
    return {"apiVersion": _VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def selected(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def on_nodes(key, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]}


def storage_class(name, provisioner="ebs.csi.aws.com", zones=(), mode="WaitForFirstConsumer", **more):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else []
    return made(
        "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, allowedTopologies=allowed, **more
    )


SHARED = [
    storage_class("gp3", annotations={"storageclass.kubernetes.io/is-default-class": "true"}),
    storage_class("gp3-a", zones=ZONES[:1]),
    storage_class("gp3-bc", zones=ZONES[1:]),
    storage_class("at-once-b", zones=ZONES[1:2], mode="Immediate"),
    storage_class("efs", "efs.csi.aws.com", mode="Immediate"),
    *(
        made(
            "PriorityClass", name, value=value, preemptionPolicy="Never" if name == "polite" else "PreemptLowerPriority"
        )
        for name, value in PRIORITIES.items()
    ),
    made("DeviceClass", DRIVER, spec={"selectors": selected(f"device.driver == '{DRIVER}' && {_OWN}.type == 'gpu'")}),
    made("DeviceClass", "nic", spec={"selectors": selected("device.driver == 'nic.example.com'")}),
]


@dataclass
class Case:
    """Its nodes, namespaces and other objects all have names that start with its own."""

    name: str
    objects: list = field(default_factory=list)  # on the cluster beforehand
    file: list = field(default_factory=list)  # the workload comes last

    def add_nodes(self, chance, gpus=(2, 4, 8), counts=(1, 2, 3, 4)):
        """Gives each one's GPUs, by its name."""
        sizes = {f"{self.name}-n{at}": chance.choice(gpus) for at in range(chance.choice(counts))}
        for name, count in sizes.items():
            has = {"cpu": "32", "memory": "128Gi", "pods": "110", **({GPU: str(count)} if count else {})}
            labels = {"case": self.name, "kubernetes.io/hostname": name, ZONE: chance.choice(ZONES)}
            status = {"capacity": has, "allocatable": has, "conditions": [{"type": "Ready", "status": "True"}]}
            self.objects.append(made("Node", name, labels=labels, status=status))
        return sizes

    def spec(self, gpus, cpu=1, **more):
        limits = {"cpu": str(cpu), "memory": "1Gi", **({GPU: str(gpus)} if gpus else {})}
        container = {"name": "main", "image": "app:1", "resources": {"limits": limits}}
        return {"nodeSelector": {"case": self.name}, "containers": [container], **more}

    def add_resident(self, chance, node, spec, namespace=None, labels=None):
        pod = made("Pod", f"r{len(self.objects)}", namespace or self.name, labels, spec={**spec, "nodeName": node})
        kind = chance.choice(("Job", "ReplicaSet"))
        pod["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": kind, "name": "other", "uid": "0"}]
        self.objects.append(pod)

    def workload(self, kind, replicas, spec, **more):
        labels = {"app": "checked"}
        template = {"metadata": {"labels": labels}, "spec": spec}
        if kind == "Job":
            template["spec"] = {**spec, "restartPolicy": "Never"}
            return made(kind, "checked", self.name, spec={"parallelism": replicas, "template": template})
        own = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, **more}
        return made(kind, "checked", self.name, spec=own)


def claim_spec(storage_class, mode="ReadWriteOnce", size="10Gi", **more):
    named = {} if storage_class is None else {"storageClassName": storage_class}
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **named, **more}


def volume(name, storage_class, mode, affinity=None, size="10Gi", labels=None):
    driver = "efs.csi.aws.com" if mode == "ReadWriteMany" else "ebs.csi.aws.com"
    spec = {"storageClassName": storage_class, "accessModes": [mode], "capacity": {"storage": size}}
    spec |= {"csi": {"driver": driver, "volumeHandle": name}}
    return made(
        "PersistentVolume",
        name,
        labels=labels,
        spec=spec | ({"nodeAffinity": {"required": affinity}} if affinity else {}),
    )


def _add_bound(case, chance, name, mode, zone=None):
    zones = [zone] if zone else chance.sample(ZONES, chance.choice((1, 1, 2)))
    how = "affinity" if zone else chance.choice(("affinity", "affinity", "affinity", "label", "anywhere"))
    affinity = on_nodes(ZONE, *zones) if how == "affinity" else None
    own = volume(f"{case.name}-{name}", "", mode, affinity, labels={ZONE: "__".join(zones)} if how == "label" else None)
    claim = made(
        "PersistentVolumeClaim", name, case.name, spec=claim_spec("", mode, volumeName=own["metadata"]["name"])
    )
    case.objects += [own, claim]


def _add_local_volumes(case, chance, nodes):
    name = f"{case.name}-local"
    case.objects.append(storage_class(name, "kubernetes.io/no-provisioner"))
    for at, node in enumerate(chance.choices(list(nodes), k=chance.randint(0, 4))):
        affinity, size = on_nodes("kubernetes.io/hostname", node), chance.choice(("5Gi", "20Gi", "20Gi"))
        case.objects.append(volume(f"{name}{at}", name, "ReadWriteOnce", affinity, size))
    return name


def _mount(name):
    return {"name": name, "persistentVolumeClaim": {"claimName": name}}


def volumes(case, chance):
    nodes = case.add_nodes(chance)
    for node in nodes:
        if chance.random() < 0.4:
            case.add_resident(chance, node, case.spec(chance.choice((1, 2))))
    classes = ("gp3", "gp3-a", "gp3-bc", "at-once-b", None, "absent")
    kind, replicas, gpus, more, mounts = (
        chance.choice(("Job", "Deployment")),
        chance.randint(1, 5),
        chance.choice((1, 2, 4)),
        {},
        [],
    )
    way = chance.choice(
        ("bound", "bound", "shared", "new", "new", "local", "ephemeral", "set", "set", "one pod", "held", "missing")
    )
    if way in ("bound", "shared", "one pod", "held"):
        mode = {"shared": "ReadWriteMany", "one pod": "ReadWriteOncePod"}.get(way, "ReadWriteOnce")
        _add_bound(case, chance, "data", mode)
        replicas = replicas if way in ("shared", "one pod") or chance.random() < 0.1 else 1
        if way == "held" or (way == "one pod" and chance.random() < 0.4):
            case.add_resident(chance, chance.choice(list(nodes)), case.spec(0, volumes=[_mount("data")]))
    elif way in ("new", "local"):
        name = chance.choice((*classes, "efs")) if way == "new" else _add_local_volumes(case, chance, nodes)
        spec = claim_spec(name, "ReadWriteMany" if name == "efs" else "ReadWriteOnce")
        chance.choice((case.objects, case.file)).append(made("PersistentVolumeClaim", "data", case.name, spec=spec))
        replicas = replicas if name == "efs" else 1
    elif way in ("ephemeral", "set"):
        spec = claim_spec(chance.choice(classes) if chance.random() < 0.75 else _add_local_volumes(case, chance, nodes))
        if way == "ephemeral":
            mounts.append({"name": "own", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
        else:
            kind = "StatefulSet"
            more = {"volumeClaimTemplates": [{"metadata": {"name": "own"}, "spec": spec}], "serviceName": "checked"}
            more["podManagementPolicy"] = chance.choice(("OrderedReady", "Parallel"))
            for ordinal in range(chance.choice((0, 0, 1, replicas))):
                _add_bound(case, chance, f"own-checked-{ordinal}", "ReadWriteOnce", chance.choice(ZONES))
    mounts += [] if way in ("ephemeral", "set") else [_mount("data")]
    if way == "missing" or chance.random() < 0.2:
        _add_bound(case, chance, "models", "ReadWriteMany")
        mounts.append(_mount("models"))
    case.file.append(case.workload(kind, replicas, case.spec(gpus, volumes=mounts), **more))


def _avoiding(app):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _ranked(name):
    return {"priorityClassName": name} if name else {}


def preemption(case, chance):
    for node, free in case.add_nodes(chance).items():
        cpus = 32
        while free and cpus >= 8 and chance.random() < 0.93:
            gpus, cpu = chance.choice([each for each in (0, 1, 1, 2, 4, 8) if each <= free]), chance.choice((1, 2, 8))
            free, cpus = free - gpus, cpus - cpu
            spec = case.spec(gpus, cpu, **_ranked(chance.choice((None, "spare", "low", "low", "normal", "high"))))
            namespace = chance.choice((case.name, f"{case.name}-b"))
            case.add_resident(chance, node, spec, namespace, {"app": chance.choice(("web", "batch"))})
    if chance.random() < 0.4:
        budget = {"selector": {"matchLabels": {"app": "web"}}, "minAvailable": chance.choice((1, 2, 9))}
        case.objects.append(
            made("PodDisruptionBudget", "web", chance.choice((case.name, f"{case.name}-b")), spec=budget)
        )
    name = chance.choice((None, "low", "normal", "normal", "high", "high", "high", "high", "polite", "absent"))
    avoids = {"affinity": _avoiding(chance.choice(("checked", "web")))} if chance.random() < 0.2 else {}
    spec = case.spec(chance.choice((1, 2, 4, 8)), chance.choice((1, 4, 20)), **_ranked(name), **avoids)
    case.file.append(case.workload(chance.choice(("Job", "Deployment")), chance.choice((1, 1, 1, 2, 3, 4)), spec))


def _slice(node, driver, devices):
    spec = {"driver": driver, "nodeName": node, "pool": {"name": node, "generation": 1, "resourceSliceCount": 1}}
    return made("ResourceSlice", f"{node}-{driver}", spec={**spec, "devices": devices})


def _root(at):
    return {"resource.kubernetes.io/pcieRoot": {"string": f"pci{at}"}}


def _add_devices(case, chance, node):
    count, product, devices = chance.choice((1, 2, 4, 8)), chance.choice(_PRODUCTS), []
    for at in range(count):
        name, memory, capability = product if chance.random() < 0.9 else chance.choice(_PRODUCTS)
        attributes = {
            "type": {"string": "gpu"},
            "productName": {"string": name},
            "index": {"int": at},
            **_root(at // 2),
        }
        attributes |= {
            "cudaComputeCapability": {"version": capability},
            **({"fabric": {"bool": True}} if "H100" in name else {}),
        }
        devices.append({"name": f"gpu-{at}", "attributes": attributes, "capacity": {"memory": {"value": memory}}})
    nics = [{"name": f"nic-{at}", "attributes": _root(at)} for at in chance.sample(range(4), chance.randint(1, 3))]
    case.objects += [_slice(node, DRIVER, devices), _slice(node, "nic.example.com", nics)]
    if chance.random() < 0.45:  # the scheduler gives this pod its devices
        name = f"{node}-held"
        request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": chance.randint(1, count)}}
        case.objects.append(
            made("ResourceClaimTemplate", name, case.name, spec={"spec": {"devices": {"requests": [request]}}})
        )
        case.add_resident(
            chance, node, case.spec(0, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": name}])
        )
        spec = case.objects[-1]["spec"]
        spec["nodeSelector"] = {"kubernetes.io/hostname": spec.pop("nodeName")}


def _wanted(chance):
    amount = {"allocationMode": "All"} if chance.random() < 0.15 else {"count": chance.choice((1, 1, 2, 2, 4))}
    selectors = {"selectors": selected(chance.choice(SELECTORS))} if chance.random() < 0.5 else {}
    return {"deviceClassName": DRIVER if chance.random() < 0.97 else "absent", **amount, **selectors}


def claims(case, chance):
    for node in case.add_nodes(chance, gpus=(0,), counts=(1, 2, 3)):
        _add_devices(case, chance, node)
    several = {"firstAvailable": [{"name": f"way{at}", **_wanted(chance)} for at in range(2)]}
    requests = [{"name": "gpu", **(several if chance.random() < 0.2 else {"exactly": _wanted(chance)})}]
    if chance.random() < 0.3:
        requests.append({"name": "more", "exactly": chance.choice(({"deviceClassName": "nic"}, _wanted(chance)))})
    matches = [
        {"matchAttribute": "resource.kubernetes.io/pcieRoot"},
        {"matchAttribute": f"{DRIVER}/productName", "requests": ["gpu"]},
    ]
    spec = {"devices": {"requests": requests, "constraints": [chance.choice(matches)] if chance.random() < 0.3 else []}}
    way, replicas = chance.choices(("template", "claim", "missing", "plugin"), (80, 12, 4, 4))[0], chance.randint(1, 5)
    kind, key = (
        ("ResourceClaim", "resourceClaimName")
        if way == "claim"
        else ("ResourceClaimTemplate", "resourceClaimTemplateName")
    )
    chance.choice((case.objects, case.file)).append(
        made(kind, "gpus", case.name, spec=spec if way == "claim" else {"spec": spec})
    )
    uses = [{"name": "gpus", key: "gpsu" if way == "missing" else "gpus"}]
    pod = case.spec(1) if way == "plugin" else case.spec(0, chance.choice((1, 1, 12)), resourceClaims=uses)
    case.file.append(case.workload(chance.choice(("Job", "Deployment")), replicas, pod))


def reapplied(case, chance):
    nodes, gpus = case.add_nodes(chance, counts=(1, 2, 3)), chance.choice((1, 1, 2))
    for node in nodes:
        if nodes[node] > gpus and chance.random() < 0.3:
            case.add_resident(chance, node, case.spec(1))
            nodes[node] -= 1
    is_apart = chance.random() < 0.15
    room = len(nodes) if is_apart else min(8, sum(free // gpus for free in nodes.values()))
    replicas, kind = (
        chance.choice((room, chance.randint(1, room))),
        chance.choice(("Deployment",) * 3 + ("StatefulSet",)),
    )
    rolling = chance.choice(
        ({}, {}, {"maxUnavailable": 1}, {"maxUnavailable": 0, "maxSurge": 1}, {"maxSurge": 0, "maxUnavailable": "50%"})
    )
    strategy = {"type": "Recreate"} if chance.random() < 0.15 else {"rollingUpdate": rolling}
    more = {"strategy": strategy} if kind == "Deployment" else {"serviceName": "checked"}
    old = case.workload(
        kind, replicas, case.spec(gpus, **({"affinity": _avoiding("checked")} if is_apart else {})), **more
    )
    if chance.random() < 0.25:
        hard = {
            f"requests.{GPU}": str((replicas + chance.choice((0, 0, 1, 4))) * gpus + len(case.objects) - len(nodes))
        }
        case.objects.append(made("ResourceQuota", "gpus", case.name, spec={"hard": hard}))
    case.objects.append(old)
    new, change = (
        copy.deepcopy(old),
        chance.choice(("nothing", "image", "image", "replicas", "replicas", "gpus", "cpu")),
    )
    container = new["spec"]["template"]["spec"]["containers"][0]
    if change == "image":
        container["image"] = "app:2"
    elif change == "replicas":
        new["spec"]["replicas"] = max(1, replicas + chance.choice((-2, -1, 1, 2, 3)))
    elif change != "nothing":
        container["resources"]["limits"] |= (
            {GPU: str(3 - gpus)} if change == "gpus" else {"cpu": chance.choice(("2", "12"))}
        )
    case.file.append(new)


KINDS = {each.__name__: each for each in (volumes, preemption, claims, reapplied)}


def make_case(kind, seed):
    case = Case(f"{kind[0]}{seed}x")
    KINDS[kind](case, random.Random(f"{kind} {seed}"))
    return case
