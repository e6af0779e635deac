"""How far an answer on a cluster can be trusted: how old its snapshot is, and what was amiss in its files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from planner.sizing.findings import Finding, info, warning
from planner.sizing.wording import ago, listed, named, quoted

STALE_AFTER = timedelta(days=1)
_BEARS_ON_ANSWERS = ("pods_pending", "gpu_use_unknown", "cluster_parts_kept")  # of the findings that are no warning
_TOLD_BY_ANSWERS = ("slurm_verdicts_limited",)  # an answer names such a setting only if it bears on the job
_MOST_FINDINGS = 10

PODS_UNKNOWN = info(
    "cluster_pods_unknown",
    "No pod list was saved, so daemons are assumed and nothing is known of what runs now.",
    "Update the cluster with the output of `kubectl get pods -A -o json`.",
)
POD_DETAILS_UNKNOWN = info(
    "pod_details_unknown",
    "Only the sums of the pods' requests were saved. Their namespaces, owners, labels and anti-affinity are not known.",
    "Push or update the cluster again, with this release.",
)
SLURM_DETAILS_UNKNOWN = info(
    "slurm_details_unknown",
    "An earlier release saved this cluster, without its partitions' access lists, its reservations or its accounting.",
    "Push or update the cluster again, with this release.",
)
MEMORY_ASSUMED = warning(
    "memory_scheduling_unknown",
    "The output does not say whether Slurm schedules memory, so plans assume that it does not.",
    "Add the output of `scontrol show config`, or set memory scheduling for this cluster.",
)
NO_NODES = warning(
    "inventory_without_nodes",
    "The inventory has no nodes, so the nodes are estimated and none of its pods is on them.",
    "Give the output of `kubectl get nodes,pods -A -o json`.",
)
NODES_TWICE = info("nodes_in_file_unused", "The file's own Node objects were not used, since a cluster was given.")


def nodes_after_pods(names: Sequence[str]) -> Finding:
    message = f"The pod list is older than {named(names)}. Assumed: only the usual daemons run there."
    return warning("pods_older_than_nodes", message, "Update the pods too.")


def older_parts(ages: Mapping[str, datetime], now: datetime) -> list[Finding]:
    """`ages` are of the parts that the last update did not bring, by their titles."""
    if not ages:
        return []
    by_age: dict[str, list[str]] = {}
    for title, when in sorted(ages.items(), key=lambda pair: pair[1]):
        by_age.setdefault(ago(now - when), []).append(title)
    message = f"Kept from an earlier update: {'; '.join(f'its {listed(v)}, from {k}' for k, v in by_age.items())}."
    fix = "Give them again to refresh them, or remove them on the cluster's Update page."
    return [
        Finding("warning" if now - min(ages.values()) > STALE_AFTER else "info", "cluster_parts_kept", message, fix)
    ]


@dataclass(frozen=True, slots=True)
class Observation:
    """The cluster that an answer was worked out on. A pasted one has no name, and its time is not known."""

    name: str | None
    observed_at: datetime | None  # of its nodes or its pods, whichever are older
    findings: tuple[Finding, ...]

    def adding(self, findings: Iterable[Finding]) -> "Observation":
        return replace(self, findings=(*self.findings, *_own(findings)))


def of_pasted(findings: Iterable[Finding]) -> Observation:
    return Observation(None, None, _own(findings))


def of_saved(name: str, observed_at: datetime, now: datetime, findings: Iterable[Finding]) -> Observation:
    age = now - observed_at
    message = f"The cluster {quoted(name)} is as it was {ago(age)}, on {observed_at:%Y-%m-%d at %H:%M} UTC."
    fix = "If it has changed since, push it again."
    dated = warning("cluster_stale", message, fix) if age > STALE_AFTER else info("cluster_observed", message)
    return Observation(name, observed_at, (dated, *_own(findings)))


def _own(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """They are no fault of the job, and their lines are not those of its file."""
    kept = (
        each
        for each in findings
        if (each.severity != "info" and each.code not in _TOLD_BY_ANSWERS)
        or each.code in (*_BEARS_ON_ANSWERS, POD_DETAILS_UNKNOWN.code, SLURM_DETAILS_UNKNOWN.code)
    )
    told = [
        replace(each, severity="warning" if each.severity == "error" else each.severity, line=None) for each in kept
    ]
    return tuple(told[:_MOST_FINDINGS])


def kind_changed(name: str, before: str, after: str) -> Finding:
    message = f"The {before} cluster {quoted(name)} is now a {after} one, so plans that name it no longer work."
    return warning("cluster_kind_changed", message, "If that was a slip, save its earlier files again.")
