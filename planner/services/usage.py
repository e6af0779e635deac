"""Which jobs ask for more than they use, and what did their idle accelerators cost?"""

from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from urllib.parse import urlencode

from pydantic import Field

from planner.catalogue.store import current
from planner.formats.usage_text import read_usage
from planner.services.access import ANONYMOUS, Caller
from planner.services.clusters.given import given_kubernetes, given_slurm
from planner.services.plans.pod_answer import Quantities
from planner.services.questions import Answer, Name, Part, Question, Reference
from planner.sizing.catalogue import CatalogueStatus
from planner.sizing.catalogue_notes import staleness
from planner.sizing.findings import Finding, worst_first
from planner.sizing.hardware import is_hyperpod_name
from planner.sizing.quantities import memory_field, quantities, quantity
from planner.sizing.resources import CPU
from planner.sizing.usage import notes
from planner.sizing.usage.advice import Advice, Adviser
from planner.sizing.usage.model import Amounts, Measured, Platform, Run
from planner.sizing.usage.nodes import TypeFinder
from planner.sizing.usage.savings import Waste, waste_of
from planner.sizing.usage.workloads import grouped

MOST_WORKLOADS = 200  # that an answer lists; its totals count them all


class UsageQuestion(Question):
    text: str = Field(
        title="Record of use",
        description="The output of `sacct -P` with its header, or of `nodefit usage --prometheus URL --export`.",
    )
    instance_type: Name | None = Field(None, title="Instance type", description="For runs whose record names none.")
    cluster: Reference | None = Field(
        None, title="Saved cluster", description="Its nodes' types and its region are used. Needs a login."
    )
    region: Name | None = Field(None, title="Region", description="For prices.")


class SmallerGpu(Part):
    instance_type: str
    gpu: str
    monthly_saving: Decimal = Field(description="In all, if the job runs as fast there.")
    plan_url: str


class UsageWorkload(Answer):
    """The three maps are for one pod or one Slurm node. They leave out what is not known."""

    name: str
    owner: str = Field(description="Its namespace, or its Slurm user.")
    runs: int = Field(description="Slurm jobs and array tasks, or pods.")
    requested: Quantities = Field(description="By its latest run.")
    used: Quantities = Field(description="The peaks of all its runs.")
    recommended: Quantities | None = Field(description="Null where there is too little history.")
    instance_type: str | None
    total: Waste
    monthly_saving: Decimal | None = Field(description="US dollars. Null without a recommendation or a price.")
    plan_url: str | None
    smaller_gpus: tuple[SmallerGpu, ...] = Field(description="The cheapest type, and MIG slice, that hold its peak.")


class UsageTotal(Part):
    """In hours of whole accelerators, and US dollars on demand."""

    accelerator_hours: float
    idle_accelerator_hours: float = Field(description="In which no kernel ran. From Slurm, at least so many.")
    unmeasured_accelerator_hours: float = Field(description="These are not counted as idle.")
    unpriced_accelerator_hours: float = Field(description="Of the idle ones, those that `idle_cost` leaves out.")
    idle_cost: Decimal | None
    monthly_saving: Decimal = Field(description="Of the listed workloads' recommendations.")


class UsageAnswer(Answer):
    """`findings` are about the whole record; each workload has its own."""

    platform: Platform
    summary: str
    period_hours: float | None = Field(description="From the first run's start to the last one's end.")
    workloads: tuple[UsageWorkload, ...] = Field(description=f"The dearest waste first; at most {MOST_WORKLOADS}.")
    total: UsageTotal
    catalogue: CatalogueStatus


def adviser_for(
    measured: Measured, instance_type: str | None, cluster: str | None, region: str | None, caller: Caller
) -> Adviser:
    known: dict[str, str] = {}
    schedules_memory = True
    if not cluster:
        catalogue = current(region)
    elif measured.platform == "kubernetes":
        given = given_kubernetes(cluster, None, region, caller)
        catalogue, known = given.catalogue, {node.name: node.instance_type for node in given.snapshot.nodes}
    else:
        slurm = given_slurm(cluster, None, region, caller)
        assert slurm.site
        catalogue, schedules_memory = slurm.catalogue, slurm.site.cluster.memory_scheduling
        for partition in slurm.site.cluster.partitions:
            if len(types := {name for group in partition.groups for name in group.instance_types}) == 1:
                known[partition.name] = types.pop()
        known |= {node.name: node.instance_type for node in slurm.site.snapshot.nodes}
    if instance_type:
        catalogue.hardware(instance_type)
    return Adviser(measured, TypeFinder(catalogue, known, instance_type), measured.hours, schedules_memory)


def usage(question: UsageQuestion, caller: Caller = ANONYMOUS) -> UsageAnswer:
    """Recommend requests from what jobs really used, and total what their idle accelerators cost."""
    if question.cluster:
        caller.require_login("use a saved cluster")
    measured = read_usage(question.text)
    adviser = adviser_for(measured, question.instance_type, question.cluster, question.region, caller)
    types, groups = adviser.types, grouped(measured.runs, measured.platform)
    if len(groups) > MOST_WORKLOADS:  # advice takes plans, so it is worked out only for those that are listed
        groups.sort(key=lambda group: _rough_order(waste_of(group[1], types), group[1]))
    listed = sorted((adviser.advise(*group) for group in groups[:MOST_WORKLOADS]), key=_order)
    waste = waste_of(measured.runs, types)
    saving = sum((each.monthly_saving or Decimal(0) for each in listed), Decimal(0))
    extra = {"region": question.region and types.catalogue.status.region}
    findings: list[Finding] = [*measured.findings, *notes.assumptions(adviser, listed, waste, len(groups))]
    return UsageAnswer(
        platform=measured.platform,
        summary=notes.headline(waste, saving, listed),
        period_hours=adviser.period and round(adviser.period, 2),
        workloads=tuple(_workload(each, measured.platform, extra) for each in listed),
        total=UsageTotal(**asdict(waste), monthly_saving=saving),
        catalogue=types.catalogue.status,
        findings=worst_first([*findings, *staleness(types.catalogue)]),
    )


def _rough_order(waste: Waste, runs: Sequence[Run]) -> tuple[float, ...]:
    cpu_hours = sum(run.hours * run.nodes * (run.requested.cpu or 0) for run in runs)
    return -float(waste.idle_cost or 0), -waste.idle_accelerator_hours, -waste.accelerator_hours, -cpu_hours


def _order(advice: Advice) -> tuple[float, ...]:
    dearest = max(advice.waste.idle_cost or 0, advice.monthly_saving or 0)
    return -float(dearest), *_rough_order(advice.waste, advice.runs)


def _known(amounts: Amounts) -> Quantities:
    return quantities({name: value for name, value in asdict(amounts).items() if value is not None})


def _workload(advice: Advice, platform: Platform, extra: dict[str, str | None]) -> UsageWorkload:
    latest, name = advice.runs[-1], advice.on.name if advice.on else None

    def link(instance_type: str | None, profile: str) -> str:
        return _plan_url(advice.recommended or advice.requested, latest.nodes, instance_type, profile, platform, extra)

    return UsageWorkload(
        name=advice.name,
        owner=latest.owner,
        runs=len(advice.runs),
        requested=_known(advice.requested),
        used=_known(advice.used),
        recommended=advice.recommended and _known(advice.recommended),
        instance_type=name,
        total=advice.waste,
        monthly_saving=advice.monthly_saving,
        plan_url=advice.recommended and link(name, latest.where.mig_profile),
        smaller_gpus=tuple(
            SmallerGpu(
                instance_type=each.instance_type,
                gpu=each.gpu,
                monthly_saving=saving,
                plan_url=link(each.instance_type, each.mig_profile),
            )
            for each, saving in advice.smaller
        ),
        findings=advice.findings,
    )


def _plan_url(
    amounts: Amounts, nodes: int, name: str | None, profile: str, platform: Platform, extra: dict[str, str | None]
) -> str:
    """Compare's, where the type is not known. Only a Kubernetes plan has MIG slices."""
    is_slurm, count = platform == "slurm" and not profile, amounts.accelerators
    fields = {
        "platform": "slurm" if is_slurm else None,
        "instance_type": name,
        **(
            {"accelerator_partition_type": profile, "accelerator_partition_count": count}
            if profile and name
            else {"accelerators": count}
        ),
        "nodes" if is_slurm and name else "replicas": nodes if nodes > 1 else None,
        "vcpu": amounts.cpu and quantity(CPU, amounts.cpu),
        "memory": amounts.memory and memory_field(amounts.memory),
        "memory_scheduling": "true" if is_slurm and name else None,
        "policy": "packed" if name and not is_slurm and is_hyperpod_name(name) else None,
        **extra,
    }
    query = urlencode({key: value for key, value in fields.items() if value is not None})
    return f"/?{query}" if name else f"/compare/?{query}"
