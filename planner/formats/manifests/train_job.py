"""Kubeflow Trainer's TrainJob, whose pod templates live in the runtime that it names. After Trainer 2.3."""

from collections.abc import Iterable

from planner.formats.manifests.fields import MAX_VALUES, Fields, child, children, items
from planner.formats.manifests.kinds.built import made, merged, with_spec
from planner.formats.manifests.kinds.core import job_set_roles
from planner.formats.manifests.kinds.role import Role, check_label, processes
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.wording import listed, quoted

_SET_BY_TRAINER = ("PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT")
RUNTIME_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
_NODE_NAMES = ("node", "trainer-node", "trainer")  # of the training job and container, newest first


def runtime_key(job: Map, fields: Fields) -> tuple[str, str]:
    reference = child(job, "spec", "runtimeRef")
    return fields.label(reference, "kind") or RUNTIME_KINDS[0], fields.label(reference, "name")


def train_job_roles(job: Map, fields: Fields) -> list[Role]:
    spec = child(job, "spec")
    check_label(job, fields)
    runtime = fields.named.get(runtime_key(job, fields))
    roles = runtime_roles(runtime, fields, child(spec, "trainer")) if runtime else [_without_runtime(job, fields)]
    for role in roles:
        role.line = None
        role.template = _overridden(role, spec)
    return roles


def runtime_roles(runtime: Map, fields: Fields, trainer: Map | None = None) -> list[Role]:
    trainer = trainer or Map()
    policy = child(runtime, "spec", "mlPolicy")
    roles = list(job_set_roles(child(runtime, "spec", "template"), fields))
    if roles and policy.get("torch") is not None:
        for variable in children(trainer, "env"):
            if variable.get("name") in _SET_BY_TRAINER:
                roles[0].fields.refused(f"it sets {variable['name']} itself", "Remove the variable.", variable.line)
    launcher_trains = child(policy, "mpi").get("runLauncherAsNode") is True
    for role in roles:
        is_node = role.name in _NODE_NAMES or len(roles) == 1
        if is_node:
            nodes = role.fields.count(trainer if trainer.get("numNodes") is not None else policy, "numNodes")
            role.replicas = role.group = max(1, nodes - 1) if launcher_trains else nodes
        if is_node or (role.name == "launcher" and launcher_trains):
            settings = (trainer, child(policy, "torch"), child(policy, "mpi"))
            stating = next((each for each in settings if "numProcPerNode" in each), trainer)
            role.processes = processes(role.fields, stating, "numProcPerNode")
            role.template = _with_trainer(role.template, trainer, role.fields)
    return roles


def _without_runtime(job: Map, fields: Fields) -> Role:
    trainer = child(job, "spec", "trainer")
    kind, name = runtime_key(job, fields)
    line = line_of(child(job, "spec"), "runtimeRef")
    fields.lacks_runtime(f"The {kind} {quoted(name)}", bool(trainer.get("resourcesPerNode")), line)
    bare = made(trainer.line, {"spec": {"containers": [{"name": _NODE_NAMES[0]}]}})
    nodes = fields.count(trainer, "numNodes")
    role = Role(_NODE_NAMES[0], _with_trainer(bare, trainer, fields), nodes, fields, group=nodes, strict=False)
    role.processes = processes(fields, trainer, "numProcPerNode")
    return role


def _with_trainer(template: Map, trainer: Map, fields: Fields) -> Map:
    spec = _copy(child(template, "spec"))
    containers = children(spec, "containers")
    node = next((each for each in containers if each.get("name") in _NODE_NAMES), containers[0] if containers else None)
    if node is None:
        return template
    changed = _copy(node, trainer, ("image", "command", "args"))
    changed["env"] = [*items(node, "env", MAX_VALUES), *items(trainer, "env", MAX_VALUES)]
    if own := child(trainer, "resourcesPerNode"):
        changed["resources"] = merged(child(node, "resources"), own)
        changed.places["resources"] = trainer.places["resourcesPerNode"]
        if kept := sorted(_resource_names(child(node, "resources")) - _resource_names(own)):
            message = (
                f"Assumed: Trainer 2.3 or later, which keeps the runtime's {listed(kept)}. "
                "Before it, resourcesPerNode replaced all of the runtime's resources."
            )
            fix = "State every resource in resourcesPerNode."
            fields.findings.append(info("runtime_resources_replaced", message, fix, line=own.line))
    spec["containers"] = [changed if each is node else each for each in containers]
    return with_spec(template, spec)


def _resource_names(resources: Map) -> set[str]:
    return {*child(resources, "requests"), *child(resources, "limits")}


def _overridden(role: Role, job_spec: Map) -> Map:
    """The role's template, with the selectors and tolerations that the TrainJob sets for it."""
    spec = child(role.template, "spec")
    for override in (*children(job_spec, "podTemplateOverrides"), *children(job_spec, "podSpecOverrides")):
        if role.name in [target.get("name") for target in children(override, "targetJobs")]:
            changes = child(override, "spec") or override
            selector = child(changes, "nodeSelector")
            both = _copy(child(spec, "nodeSelector"), selector, selector)
            spec = _copy(spec, changes, ("nodeSelector", "affinity", "tolerations", "schedulingGates"))
            spec["nodeSelector"] = both
    patches = (child(each, "trainingRuntimeSpec", "template", "spec") for each in children(job_spec, "runtimePatches"))
    jobs = (job for patch in patches for job in children(patch, "replicatedJobs") if job.get("name") == role.name)
    return merged(with_spec(role.template, spec), *(child(job, "template", "spec", "template") for job in jobs))


def _copy(base: Map, other: Map | None = None, keys: Iterable[str] = ()) -> Map:
    """`base` with some of `other`'s entries, each still knowing its line."""
    both = Map(base.line, base.flow)
    both.update(base)
    both.places.update(base.places)
    for key in keys:
        if other and other.get(key) is not None:
            both[key], both.places[key] = other[key], other.places[key]
    return both
