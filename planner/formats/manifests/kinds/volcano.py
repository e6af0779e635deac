"""Volcano's Job, after volcano-sh/volcano 1.15: admit_job.go and mutate_job.go."""

from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children
from planner.formats.manifests.kinds.built import merged, picked, with_spec
from planner.formats.manifests.kinds.role import Role, replica_role
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info
from planner.sizing.kubernetes.cluster.workload import Doubt
from planner.sizing.wording import counted, quoted

_SCHEDULER = "volcano"


def volcano_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    tasks = children(spec, "tasks")
    names = [fields.label(task, "name") or f"default{index}" for index, task in enumerate(tasks)]
    roles = [(replica_role(name, task, fields, task.line, 0), task) for name, task in zip(names, tasks, strict=True)]
    total = sum(role.replicas for role, _ in roles)
    fewest = sum(role.fields.count(task, "minAvailable", role.replicas) for role, task in roles)
    for role, task in roles:
        own, least = role.fields, role.fields.count(spec, "minAvailable", 0) or fewest
        if names.count(role.name) > 1:
            own.refused(f"two tasks are named {quoted(role.name)}", "Rename one.", task.line)
        for owner, pods in ((spec, total), (task, role.replicas)):
            if own.count(owner, "minAvailable", 0) > pods and all(each.fields.complete for each, _ in roles):
                fault = f"minAvailable is above its {counted(pods, 'replica')}"
                own.refused(fault, "Lower it, or add replicas.", line_of(owner, "minAvailable"))
        role.controller = "VolcanoJob"
        role.doubts = tuple(_doubts(spec, least < total, own))
        _on_its_scheduler(role, spec)
        yield role


def _doubts(spec: Map, may_start_in_part: bool, fields: Fields) -> Iterator[Doubt]:
    if may_start_in_part:
        yield Doubt("minAvailable", "the job starts with only some pods", line_of(spec, "minAvailable"), "count")
    if (topology := child(spec, "networkTopology")) and topology.get("mode") != "soft":
        yield Doubt("Volcano's network topology", "the pods must share a tier", topology.line, "cluster")
    queue = fields.named.get(("Queue", fields.label(spec, "queue") or "default"), Map())
    if child(queue, "spec", "capability"):
        yield Doubt("the capability of Volcano's queue", "it may keep the job waiting", line_of(spec, "queue"))


def _on_its_scheduler(role: Role, spec: Map) -> None:
    """Volcano runs kube-scheduler's filters, and a verdict is for all of a job's pods anyway."""
    fields, pod = role.fields, child(role.template, "spec")
    chosen = merged(picked(spec, ("schedulerName", "priorityClassName")), pod)
    if (fields.label(chosen, "schedulerName") or _SCHEDULER) == _SCHEDULER:
        chosen = picked(chosen, chosen.keys() - {"schedulerName"})
        queue = quoted(fields.label(spec, "queue") or "default")
        message = f"Assumed: Volcano has its default plugins, and its queue {queue} is open and has room."
        fields.findings.append(info("scheduler_assumed", message, line=line_of(spec, "queue")))
    role.template = with_spec(role.template, chosen)
