"""A plan at its site. The job is sized for one node, and its pod is then scheduled as a manifest's would be."""

from dataclasses import dataclass, replace
from functools import partial

from planner.sizing.catalogue_notes import sized_hardware
from planner.sizing.errors import BadInput
from planner.sizing.findings import Action, Finding, has_error, info
from planner.sizing.fixes import Attempt, Attempted
from planner.sizing.gates import Gate, first_sentence, fits, worst_of
from planner.sizing.hardware import HYPERPOD_PREFIX, Hardware, canonical_name, is_hyperpod_name
from planner.sizing.kubernetes.cluster.model import DEFAULT_NAMESPACE, INSTANCE_TYPE_LABEL, Pod, Toleration
from planner.sizing.kubernetes.cluster.pod_resources import PodResources
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.cluster.workload import AdmissionFacts, Workload
from planner.sizing.kubernetes.karpenter.pools import pool_for_type
from planner.sizing.kubernetes.planning.fabric import (
    claiming_gpus,
    compute_domain_assumed,
    fabric_of,
    in_one_clique,
    needs_claim,
)
from planner.sizing.kubernetes.planning.job import AskedJob, plain_kind
from planner.sizing.kubernetes.planning.on_type import Plan, Policy, estimated_nodes, plan
from planner.sizing.kubernetes.planning.pool import ground, pool_of
from planner.sizing.kubernetes.planning.queue_choice import queue_and_namespace, queue_offer
from planner.sizing.kubernetes.planning.tolerations import pool_tolerations, usual_tolerations
from planner.sizing.kubernetes.verdict.gates import assess
from planner.sizing.kubernetes.verdict.model import Judged
from planner.sizing.ranking import Needs, on_kubernetes
from planner.sizing.resources import MEMORY, PODS, STORAGE, is_accelerator
from planner.sizing.suggestions import other_types
from planner.sizing.wording import listed

_OF_DISK = ("weights_beyond_disk", "karpenter_disk_small")
UNNAMED = Gate("unknown", "CPU and memory fit, but the accelerators have no known resource name.")


@dataclass(frozen=True, slots=True)
class Planned:
    instance_type: str
    hardware: Hardware
    policy: Policy
    plan: Plan
    judged: Judged  # with every finding of the plan
    namespace: str | None = None
    queue: str = ""

    @property
    def pod(self) -> Pod:
        return self.judged.workload.pod


def default_policy(instance_type: str, threads_per_core: int | None = None) -> Policy:
    """The HyperPod CLI's own figures are too large for a node that runs one thread a core."""
    return "hyperpod" if is_hyperpod_name(instance_type) and threads_per_core != 1 else "packed"


def plan_job(
    job: AskedJob,
    policy: Policy | None,
    site: Site,
    namespace: str | None = None,
    cluster_name: str = "",
    queue: str | None = None,
    attempt: Attempt | None = None,
) -> Planned:
    """`site.instance_type` may be left out on a cluster of one accelerator type. `attempt` proves other types."""
    name, snapshot = site.instance_type and canonical_name(site.instance_type), site.snapshot
    pool = pool_of(snapshot.nodes, cluster_name, name) if snapshot.nodes else None
    name = pool.instance_type if pool else name
    if not name:
        raise BadInput("Give instance_type: the inventory has no nodes.", "instance_type", "required")
    hardware = sized_hardware(site.catalogue, name)
    is_neuron = hardware.accelerator is not None and hardware.accelerator.kind == "neuron"
    # The CLI's name for Neuron devices is one that current nodes lack, so a manifest to apply does not follow it.
    policy = policy or (
        "packed" if job.is_kind_given and is_neuron else default_policy(name, site.setup.threads_per_core)
    )
    if job.kind and site.setup.kind == "al2023" and not (site.setup.karpenter or snapshot.policies.pools):
        job = replace(job, takes_hugepages=True)  # Karpenter launches no node for them, and other images have none
    queue, namespace = queue_and_namespace(queue, namespace, snapshot.policies)
    launcher = None if is_hyperpod_name(name) else pool_for_type(site, hardware)  # the NodePool that would launch it
    taints = pool.taints if pool and pool.nodes else launcher.pool.taints if launcher else None
    tolerations = usual_tolerations(hardware) if taints is None else pool_tolerations(taints)
    selector = pool.selector if pool else {INSTANCE_TYPE_LABEL: name}

    tells_disk = not (pool and pool.nodes) or any(STORAGE in each.allocatable for each in pool.nodes)
    disk = job.hosting.disk if job.hosting and tells_disk else 0

    def scheduled(sized: Plan) -> Judged:
        refusals = tuple(each for each in sized.findings if each.code == "request_above_limit")
        requests, limits = _with_disk(sized, disk).sized.requests, sized.sized.limits
        workload = Workload(
            kind=job.kind or plain_kind(job.replicas, queue),
            replicas=job.replicas,
            peers=job.replicas if job.is_joined else 1,
            resources=PodResources.of(requests, limits),
            pod=Pod(requests, selector, tolerations=tolerations, namespace=namespace or DEFAULT_NAMESPACE),
            findings=refusals,
            namespace_assumed=not namespace,
            admission=AdmissionFacts(queue),
            programs=tuple(replace(each, is_joined=job.is_joined) for each in job.programs),
        )
        if hosting := job.hosting:
            programs = tuple(hosting.as_written(each, job.is_joined) for each in job.programs)
            workload = replace(workload, programs=programs, host=hosting.room(limits.get(MEMORY), disk))
        there = site
        if pool and needs_claim(pool.nodes, requests):
            workload, with_template = claiming_gpus(workload, limits, snapshot)
            there = replace(site, snapshot=with_template)
        return _as_submitted(workload, job, hardware, there) if job.kind else assess([workload], there).judged[0]

    new_nodes = estimated_nodes(hardware, name, launcher.setup(hardware) if launcher else site.setup)
    if pool and pool.shows(hardware):
        on_node = partial(ground, hardware=hardware, pods_known=snapshot.use_known, setup=site.setup)
        sized = plan(job, policy, hardware, lambda _, resource: on_node(pool.least(resource)), pool.neuron_name)
        judged = scheduled(sized)
        if sized.verdict.shortfalls and judged.verdict and judged.verdict.fits:  # only the pool's roomier nodes take it
            roomier = on_node(judged.verdict.target.node)
            sized = plan(job, policy, hardware, lambda *_: roomier, pool.neuron_name)
            judged = scheduled(sized)
        if judged.launch and not judged.launch.pool:  # Karpenter may count on less than the current nodes have
            smaller = plan(job, policy, hardware, new_nodes, pool.neuron_name)
            if (again := scheduled(smaller)).launch and again.launch.pool:
                sized, judged = smaller, again
    else:
        sized = plan(job, policy, hardware, new_nodes)
        judged = scheduled(sized)
    judged, sized = _with_claim_offered(_as_asked(judged, sized), job), _with_disk(sized, disk)
    others = [*_tolerated(tolerations if taints else ()), *_other_types(job, sized, name, site, attempt)]
    judged = judged.with_node_findings([*others, *sized.findings])
    if not (queue or (judged.allowance and judged.allowance.queue)):
        judged = replace(judged, findings=(*judged.findings, *queue_offer(namespace, snapshot.policies)))
    return Planned(name, hardware, policy, sized, judged, namespace, queue)


def _with_disk(sized: Plan, disk: int) -> Plan:
    return (
        replace(sized, sized=replace(sized.sized, requests={**sized.sized.requests, STORAGE: disk})) if disk else sized
    )


def _with_claim_offered(judged: Judged, job: AskedJob) -> Judged:
    if not (job.hosting and job.hosting.disk and judged.fits is False):
        return judged
    claim = (Action("Put the weights on a claim", {"weights_claim": f"{job.name}-weights"}),)
    gates = {
        name: replace(
            gate, findings=tuple(replace(f, actions=claim) if f.code in _OF_DISK else f for f in gate.findings)
        )
        for name, gate in judged.gates.items()
    }
    return judged.with_gates(gates)


def attempt_job(
    job: AskedJob, policy: Policy | None, site: Site, namespace: str | None, queue: str | None
) -> Attempted:
    """A changed plan, to prove a fix. A plain pod that meets nothing but an estimated node need not be scheduled."""
    has_quotas = site.sees_account and site.catalogue.quotas
    is_governed = site.snapshot.nodes or site.snapshot.policies.count or site.setup.karpenter or has_quotas or queue
    if job.kind or is_governed or not site.instance_type:
        judged = plan_job(job, policy, site, namespace, queue=queue).judged
        return Attempted(judged.fits, (*judged.workload.findings, *judged.findings))
    name = canonical_name(site.instance_type)
    hardware, policy = sized_hardware(site.catalogue, name), policy or default_policy(name, site.setup.threads_per_core)
    sized = plan(job, policy, hardware, estimated_nodes(hardware, name, site.setup))
    return Attempted(sized.verdict.fits and (sized.decided or None), sized.findings)


def _as_submitted(workers: Workload, job: AskedJob, hardware: Hardware, site: Site) -> Judged:
    """A plan's pods as the manifest of its kind has them: with their affinity, and beside their launcher."""
    pod = workers.pod
    fabric = fabric_of(hardware, pod.requests, job.replicas if job.is_joined else 1)
    workers = replace(workers, lasting=job.kind in ("Deployment", "LeaderWorkerSet"))
    roles = [replace(workers, pod=in_one_clique(pod, job.name)) if fabric.one_clique else workers]
    if job.helper:
        small = replace(pod, requests=job.helper, node_selector={}, claims=())
        resources = PodResources.of(job.helper, {})
        roles.append(
            replace(workers, role="launcher", replicas=1, pod=small, resources=resources, findings=(), programs=())
        )
    judged, *helpers = assess(roles, site).judged
    if judged.fits and (stopped := [each.gates for each in helpers if fits(each.gates) is False]):
        judged = judged.with_gates(worst_of((judged.gates, *stopped)))
    return judged.with_node_findings([compute_domain_assumed()] * fabric.nvlink)


def _as_asked(judged: Judged, sized: Plan) -> Judged:
    """The pod may start and still not be the job that was asked for."""
    gates = dict(judged.gates)
    if has_error(dropped := sized.sized.findings):
        cause = next(each for each in dropped if each.severity == "error")
        gates["accepted"] = Gate("fails", first_sentence(cause), lead="Does not fit as asked.")
    if not sized.decided and gates["nodes"].state != "fails":
        gates["nodes"] = replace(UNNAMED, findings=gates["nodes"].findings)
    return judged.with_gates(gates) if gates != judged.gates else judged


def _tolerated(tolerations: tuple[Toleration, ...]) -> list[Finding]:
    own = [toleration.key for toleration in tolerations if not is_accelerator(toleration.key)]
    if not own:
        return []
    message = f"Every node of the type is tainted with {listed(own)}, so the manifest tolerates that."
    return [info("pool_taints_tolerated", message, "Check that the pool is yours to use.")]


def _other_types(job: AskedJob, sized: Plan, name: str, site: Site, attempt: Attempt | None) -> list[Finding]:
    too_big = any(short.resource != PODS for short in sized.verdict.shortfalls)
    has_one_family = job.mig_profile or job.neuron_cores or not sized.decided  # no other has those devices
    if not (attempt and too_big) or has_one_family:
        return []

    count = sized.sized.requests.get(sized.resource, 0) or job.accelerators or 0
    needs = Needs(count, cpu=job.cpu, memory=job.memory, efa=job.efa_given, replicas=job.replicas)
    scheduler = on_kubernetes(site.setup, HYPERPOD_PREFIX * is_hyperpod_name(name))
    return other_types(site.catalogue, name, needs, scheduler, attempt)
