"""A plan's pods as the manifest of its kind has them: with their affinity, and beside their launcher."""

from dataclasses import replace

from planner.sizing.gates import fits, worst_of
from planner.sizing.hardware import Hardware
from planner.sizing.kubernetes.cluster.pod_resources import PodResources
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import Workload
from planner.sizing.kubernetes.planning.fabric import compute_domain_assumed, fabric_of, in_one_clique
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.kubernetes.verdict.gates import assess
from planner.sizing.kubernetes.verdict.model import Judged


def as_submitted(workers: Workload, job: AskedJob, hardware: Hardware, site: Site) -> Judged:
    pod = workers.pod
    fabric = fabric_of(hardware, pod.requests, job.replicas if job.is_joined else 1)
    workers = replace(workers, lasting=job.kind in ("Deployment", "LeaderWorkerSet"))
    roles = [replace(workers, pod=in_one_clique(pod, job.name)) if fabric.one_clique else workers]
    if job.helper:
        small = replace(pod, requests=job.helper, node_selector={})
        resources = PodResources.of(job.helper, {})
        roles.append(
            replace(workers, role="launcher", replicas=1, pod=small, resources=resources, findings=(), programs=())
        )
    judged, *helpers = assess(roles, site).judged
    if judged.fits and (stopped := [each.gates for each in helpers if fits(each.gates) is False]):
        judged = judged.with_gates(worst_of((judged.gates, *stopped)))
    return judged.with_node_findings([compute_domain_assumed()] * fabric.nvlink)
