"""Kubernetes' own kinds, and its JobSet and LeaderWorkerSet."""

import re
from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children
from planner.formats.manifests.kinds.role import INT32_MAX, Role, check_label, template_of
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import info

_SHARE = re.compile(r"([0-9]{1,9})(%?)")


def pod_roles(found: Map, fields: Fields) -> Iterator[Role]:
    yield Role("", found, 1, fields, lasting=child(found, "spec").get("restartPolicy") in (None, "Always"))


def replicated_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec")
    if not spec.get("selector") and found["kind"] != "ReplicationController":
        fields.malformed("it has no selector", "Add spec.selector, matching the template's labels.", found.line)
    if found["kind"] == "DaemonSet":
        message = "A DaemonSet runs on every node that it selects. One pod was checked."
        fields.findings.append(info("replicas_assumed", message, line=found.line))
    role = Role("", template_of(spec), fields.count(spec, "replicas"), fields, lasting=True)
    if found["kind"] == "Deployment":
        role.updates_by_surge = _only_surges(child(spec, "strategy"), role.replicas, fields)
    yield role


def _only_surges(strategy: Map, replicas: int, fields: Fields) -> bool:
    """Whether no old pod may stop before a new one runs. A percentage of unavailable pods is rounded down."""
    rolling = child(strategy, "rollingUpdate")
    unavailable, surge = (
        _SHARE.fullmatch(fields.label(rolling, key) or "25%") for key in ("maxUnavailable", "maxSurge")
    )
    if strategy.get("type") == "Recreate" or not replicas or not unavailable or not surge:
        return False
    return int(surge[1]) > 0 and int(unavailable[1]) * (replicas if unavailable[2] else 100) < 100


def job_role(name: str, spec: Map, fields: Fields) -> Role:
    pods = min(fields.count(spec, "parallelism"), fields.count(spec, "completions", INT32_MAX, INT32_MAX))
    group = pods if spec.get("completionMode") == "Indexed" else 0
    return Role(name, template_of(spec), pods, fields, group=group, owners=[spec])


def job_roles(found: Map, fields: Fields) -> Iterator[Role]:
    spec = child(found, "spec", "jobTemplate", "spec") if found["kind"] == "CronJob" else child(found, "spec")
    role = job_role("", spec, fields)
    pod = child(role.template, "spec")
    if pod.get("restartPolicy") in (None, "Always"):
        fields.malformed("a Job's pods cannot restart Always", "Set restartPolicy to Never or OnFailure.", pod.line)
    yield role


def job_set_roles(found: Map, fields: Fields) -> Iterator[Role]:
    jobs = children(child(found, "spec"), "replicatedJobs")
    awaited = [
        need.get("name") for job in jobs for need in children(job, "dependsOn") if need.get("status") == "Complete"
    ]
    for job in jobs:
        own = fields.fork()
        role = job_role(own.label(job, "name"), child(job, "template", "spec"), own)
        role.replicas = role.group = role.replicas * own.count(job, "replicas")
        role.line, role.runs_first = job.line, job.get("name") in awaited
        yield role


def leader_worker_set_roles(found: Map, fields: Fields) -> Iterator[Role]:
    """kubernetes-sigs/lws 0.10, leaderworkerset_webhook.go."""
    groups = fields.count(child(found, "spec"), "replicas")
    spec = child(found, "spec", "leaderWorkerTemplate")
    check_label(found, fields)
    if not (size := fields.count(spec, "size")):  # with the leader
        fields.refused("size is 0", "Set it to the pods of one group, with their leader.", line_of(spec, "size"))
    sizes = {"leader": 1, "worker": size - 1} if spec.get("leaderTemplate") else {"worker": max(1, size)}
    for name, pods in sizes.items():
        key = f"{name}Template"
        if pods > 0:
            yield Role(name, template_of(spec, key), groups * pods, fields.fork(), line_of(spec, key), pods, True)
