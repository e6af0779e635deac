"""What will this pod get, and will it start?"""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field

from planner.formats.command_secrets import secret_variables
from planner.formats.hyp_command import hyp_command
from planner.formats.submit import hyperpod, kinds, submission
from planner.formats.submit.plain import job_manifest
from planner.services.access import ANONYMOUS, Caller
from planner.services.clusters.given import GivenKubernetes, given_kubernetes
from planner.services.llm.finder import Finder
from planner.services.plans.pod_answer import PodAnswer, judged_fields, toleration_fields
from planner.services.plans.question import KubernetesQuestion
from planner.services.questions import Part
from planner.sizing.catalogue import CatalogueStatus
from planner.sizing.catalogue_notes import catalogue_findings, priced
from planner.sizing.errors import BadInput
from planner.sizing.findings import Finding, worst_first
from planner.sizing.fixes import Attempted, Changes, with_proven_fixes
from planner.sizing.hardware import is_hyperpod_name
from planner.sizing.kubernetes.cluster.devices import count_for
from planner.sizing.kubernetes.cluster.site import Site
from planner.sizing.kubernetes.hyperpod.options import hyp_options
from planner.sizing.kubernetes.placing.placement import Eviction, Holding, Placement, RuledOut
from planner.sizing.kubernetes.planning.at_site import Planned, attempt_job, plan_job
from planner.sizing.kubernetes.planning.fabric import fabric_of, processes_for
from planner.sizing.kubernetes.planning.job import AskedJob
from planner.sizing.kubernetes.planning.on_type import Policy
from planner.sizing.observation import Observation
from planner.sizing.quantities import quantities


class PlacementAnswer(Part):
    state: Literal["starts_now", "waits", "no_node_fits"]
    now: int = Field(description="Pods that can start now, if need be by preempting or in the place of its own.")
    eventually: int = Field(description="Pods that can run at once when the running jobs have ended.")
    use_known: bool = Field(True, description="If false, there was no pod list, and `state` is for the empty nodes.")
    node: str | None = Field(None, description="A node that takes a pod, else the nearest miss.")
    ruled_out: tuple[RuledOut, ...] = Field((), description="Why nodes take no pod now.")
    holders: tuple[Holding, ...] = Field((), description="The running pods that are in the way, largest first.")
    evicts: tuple[Eviction, ...] = Field((), description="The running pods that it preempts in order to start now.")
    replaces: int = Field(0, description="The pods of this same workload that already run.")

    @classmethod
    def of(cls, placement: Placement) -> Self:
        fields = {name: getattr(placement, name) for name in cls.model_fields}
        return cls(**fields | {"node": placement.node.name if placement.node else None})


class KubernetesAnswer(PodAnswer):
    policy: Policy
    manifest: str
    hyp_command: str | None = Field(description="For ml.* types, where the HyperPod CLI can submit this plan.")
    placement: PlacementAnswer | None = Field(description="What the named cluster does with the replicas.")
    catalogue: CatalogueStatus
    cluster: Observation | None = Field(None, description="The cluster that it was planned on.")


def plan_kubernetes(question: KubernetesQuestion, caller: Caller = ANONYMOUS) -> KubernetesAnswer:
    """Size a Kubernetes job, and say whether it schedules."""
    return planned_answer(question, caller, writes=True)


def planned_answer(question: KubernetesQuestion, caller: Caller, writes: bool) -> KubernetesAnswer:
    """Unless it `writes`, the answer has the verdict and the cost, and no manifest."""
    find = Finder(caller)
    job, given = question.job(find), given_kubernetes(question.cluster, question.inventory, question.region, caller)
    catalogue = given.catalogue

    def attempt(changes: Changes) -> Attempted:
        try:
            changed = question.changed(changes)
            there = given if changed.cluster == question.cluster else GivenKubernetes(catalogue)
            site = _site(changed, there, caller, find)
            return attempt_job(changed.job(find), changed.policy, site, changed.namespace, changed.queue)
        except BadInput:
            return Attempted(False)

    site, name = _site(question, given, caller, find), (given.observation and given.observation.name) or "the inventory"
    planned = plan_job(job, question.policy, site, question.namespace, name, question.queue, attempt)
    judged, sized = planned.judged, planned.plan
    cluster = given.observed_for([planned.instance_type] * judged.lacks_room)
    is_whole = count_for(job) is None and job.cpu is None and job.memory is None
    whole_node = sized.sized.requests.get(sized.resource, 0) if is_whole else 0
    cost, of_price = priced(catalogue, planned.instance_type, judged.usage)
    manifest, launch_options, of_command = _manifest(question, job, planned) if writes else ("", {}, ())
    command, no_command = _hyp(question, job, planned, launch_options)
    findings = (
        *judged.workload.findings,
        *judged.findings,
        *of_command,
        *no_command,
        *(cluster.findings if cluster else ()),
        *catalogue_findings(catalogue, planned.hardware),
        *of_price,
    )
    return KubernetesAnswer(
        **judged_fields(judged),
        policy=planned.policy,
        limits=quantities(sized.sized.limits),
        manifest=manifest,
        hyp_command=command,
        placement=placement_of(planned),
        explanation=(*sized.verdict.target.steps, *sized.sized.steps()),
        cost=cost,
        catalogue=catalogue.status,
        cluster=cluster,
        findings=with_proven_fixes(worst_first(findings), attempt, whole_node),
    )


def _site(question: KubernetesQuestion, given: GivenKubernetes, caller: Caller, find: Finder) -> Site:
    return Site.of(
        given.catalogue, question.node_setup(), given.snapshot, question.instance_type, caller.signed_in, find
    )


def placement_of(planned: Planned) -> PlacementAnswer | None:
    placement = planned.judged.placement
    if placement and planned.judged.gates["accepted"].state == "fails":  # no pod is ever created
        return PlacementAnswer(state="no_node_fits", now=0, eventually=0, use_known=placement.use_known)
    return PlacementAnswer.of(placement) if placement else None


def _manifest(
    question: KubernetesQuestion, job: AskedJob, planned: Planned
) -> tuple[str, dict[str, str], tuple[Finding, ...]]:
    """With the hyp options that start the same command, and what both assume of it."""
    name, image, pod, sized = question.job_name, question.image_for(job.hosting), planned.pod, planned.plan.sized
    place = pod.node_selector, toleration_fields(pod.tolerations), planned.namespace, planned.queue
    if not job.kind:
        return job_manifest(name, image, job.replicas, sized, *place, bool(pod.claims)), {}, ()

    processes = processes_for(sized.requests, planned.hardware)
    fabric = fabric_of(planned.hardware, sized.requests, job.replicas if job.is_joined else 1)
    fabric = replace(fabric, claims_gpus=bool(pod.claims))
    submitted = submission.JobToWrite(
        name, image, job.replicas, processes, sized, *place, question.command, fabric, job.hosting
    )
    text, findings = kinds.write(job.kind, submitted)
    is_started = question.command or job.kind == "HyperPodPyTorchJob"
    return text, hyperpod.hyp_launch_options(submitted) if is_started else {}, findings


def _hyp(
    question: KubernetesQuestion, job: AskedJob, planned: Planned, more: dict[str, str]
) -> tuple[str | None, tuple[Finding, ...]]:
    plan = planned.plan
    has_secrets = secret_variables(question.command or "")  # hyp has no option for a Secret or a Service
    if (
        not is_hyperpod_name(planned.instance_type)
        or planned.pod.claims
        or not plan.verdict.fits
        or has_secrets
        or (job.hosting and job.hosting.program.is_server)
    ):
        return None, ()
    options = hyp_options(job, plan.resource, plan.sized, planned.hardware)
    if isinstance(options, Finding):
        return None, (options,)
    return hyp_command(
        question.job_name, question.image, planned.instance_type, options, planned.namespace, planned.queue, more
    ), ()
