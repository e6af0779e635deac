"""Which instance type suits this job best?"""

from collections import Counter
from decimal import Decimal
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import BeforeValidator, Field

from planner.catalogue.store import current
from planner.services.access import ANONYMOUS, Caller
from planner.services.questions import (
    AMOUNT_SCHEMA,
    Answer,
    AnyCase,
    Bytes,
    Copies,
    Devices,
    Millicores,
    Name,
    Part,
    Question,
)
from planner.sizing.catalogue import Catalogue, CatalogueStatus
from planner.sizing.catalogue_notes import staleness
from planner.sizing.cost import Cost, cost, cost_of
from planner.sizing.errors import BadInput
from planner.sizing.findings import worst_first
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.quantities import memory_field, quantity
from planner.sizing.ranking import (
    Needs,
    Trial,
    candidates,
    cheapest_first,
    is_near,
    maker_key,
    on_kubernetes,
    on_slurm,
    trial,
)
from planner.sizing.resources import CPU
from planner.sizing.suggestions import pool, ranking_findings, unavailable
from planner.sizing.wording import counted, listed, quoted

NEAR_MISSES = 15
MISSES_A_REASON = 3
MAX_HOURS = 1_000_000


def _market(value: object) -> object:
    """ "ONDEMAND", "on_demand" and "On demand" are all one market."""
    letters = "".join(filter(str.isalpha, value)).lower() if isinstance(value, str) else value
    return "on-demand" if letters == "ondemand" else letters


def _yes_or_count(value: object) -> object:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


class RankingQuestion(Question):
    """What one replica needs. Types are ranked by cost and fit, not by speed."""

    accelerators: Devices | None = Field(
        None, title="Accelerators each", description="Per replica; 1 by default. 0 ranks types without any."
    )
    total_accelerator_memory: Bytes | None = Field(
        None, title="GiB a replica", description="Per replica; sets the count on each type."
    )
    min_accelerator_memory: Bytes | None = Field(
        None, title="GiB an accelerator", description="Of one accelerator. A bare number is GiB."
    )
    maker: Name | None = Field(None, title="Maker", description="Such as NVIDIA or AWS.")
    model: Name | None = Field(None, title="Model", description="Such as H100 or Trainium2.")
    vcpu: Millicores | None = Field(None, title="vCPUs each")
    memory: Bytes | None = Field(None, title="RAM each, GiB")
    efa: Annotated[Annotated[bool, Field(strict=True)] | Devices, BeforeValidator(_yes_or_count)] | None = Field(
        None, title="Needs EFA", description="True for the replica's share of the node's EFA, or a number of devices."
    )
    replicas: Copies = Field(1, title="Replicas", description="Pods; on Slurm, the nodes of one job.")
    hours: Annotated[Decimal, AMOUNT_SCHEMA] = Field(Decimal(1), title="Hours", gt=0, le=MAX_HOURS, decimal_places=20)
    region: Name | None = Field(None, title="Region")
    capacity_type: Annotated[Literal["on-demand", "spot"], BeforeValidator(_market)] = Field("on-demand", title="Price")
    platform: Annotated[Literal["kubernetes", "slurm"], AnyCase] = Field("kubernetes", title="Scheduler")

    def needs(self) -> Needs:
        if self.accelerators == 0 and (
            self.total_accelerator_memory or self.min_accelerator_memory or self.maker or self.model
        ):
            raise BadInput("0 accelerators cannot have a memory, maker or model. Clear one.", "accelerators")
        return Needs(
            self.accelerators,
            self.total_accelerator_memory,
            self.min_accelerator_memory,
            self.maker,
            self.model,
            self.vcpu,
            self.memory,
            self.efa,
            self.replicas,
        )


class TotalCost(Part):
    """US dollars for all the job's nodes over `hours`. `used`, `free` and `stranded` add up to `total`."""

    total: Decimal
    used: Decimal
    stranded: Decimal
    free: Decimal = Field(Decimal(0), description="Room for more copies of the job.")
    stand_in: str = Field("", description="Whose price this is, where the type's own in the region is not known.")


class RankedType(Part):
    instance_type: str
    accelerator_model: str | None
    accelerator_memory_mib: int | None = Field(description="Of one accelerator.")
    accelerators: int = Field(description="Per replica, on this type.")
    per_node: int = Field(description="Replicas, or Slurm jobs, that one node holds.")
    nodes: int
    idle_accelerators: int = Field(description="On all the job's nodes.")
    zones: tuple[str, ...]
    price_known: bool
    cost: Cost = Field(description="Per hour, as in the plan.")
    total_cost: TotalCost | None
    plan: dict[str, str | int] = Field(description="The request that gives this row's plan.")
    plan_url: str
    stranded_accelerators: int = Field(0, description="Of the idle ones, those that more copies could not use either.")


class NearMiss(Part):
    instance_type: str
    reason: str


class RankingAnswer(Answer):
    summary: str
    results: tuple[RankedType, ...] = Field(description="Best first. Types with no known price come last.")
    near_misses: tuple[NearMiss, ...] = Field(
        description="The cheapest types that lack one thing, and have half of it."
    )
    hours: Decimal
    capacity_type: str
    catalogue: CatalogueStatus


def rank(question: RankingQuestion, caller: Caller = ANONYMOUS) -> RankingAnswer:
    """Rank instance types by what the job's nodes cost once it is packed."""
    needs, catalogue = question.needs(), current(question.region)
    _check_names(needs, catalogue)
    scheduler = on_slurm if question.platform == "slurm" else on_kubernetes(NodeSetup())

    results: list[RankedType] = []
    misses: list[NearMiss] = []
    told: Counter[str] = Counter()
    trials = (trial(needs, each, scheduler) for each in candidates(needs, pool(catalogue, needs)))
    for found in cheapest_first(trials, catalogue, question.capacity_type):
        reasons = (*found.reasons, *unavailable(catalogue, found.hardware, question.capacity_type))
        if not reasons:
            results.append(_row(question, catalogue, found))
        elif (
            len(reasons) == 1
            and len(misses) < NEAR_MISSES
            and told[reasons[0]] < MISSES_A_REASON
            and is_near(needs, found)
        ):
            told[reasons[0]] += 1
            misses.append(NearMiss(instance_type=found.hardware.name, reason=f"It {reasons[0]}."))
    of_prices = ranking_findings(needs, question.capacity_type, catalogue, [bool(row.total_cost) for row in results])
    return RankingAnswer(
        summary=_summary(question, results),
        results=tuple(results),
        near_misses=tuple(misses),
        hours=question.hours,
        capacity_type=question.capacity_type,
        catalogue=catalogue.status,
        findings=worst_first([*of_prices, *staleness(catalogue)]),
    )


def _check_names(needs: Needs, catalogue: Catalogue) -> None:
    if not needs.maker and not needs.model:
        return
    devices = [found.accelerator for found in catalogue.types.values() if found.accelerator]
    for field, given, known in (
        ("maker", needs.maker, {device.maker for device in devices}),
        ("model", needs.model, {device.model for device in devices}),
    ):
        if given and maker_key(given) not in map(maker_key, known):
            raise BadInput(f"There is no {field} {quoted(given)}. Choose {listed(sorted(known), 'or')}.", field)


def _row(question: RankingQuestion, catalogue: Catalogue, found: Trial) -> RankedType:
    hardware, device = found.hardware, found.hardware.accelerator
    prices, total = catalogue.prices_of(hardware.name), None
    if price := prices.in_market(question.capacity_type):
        whole = cost_of(price, found.usage, question.hours)
        total = TotalCost(
            total=whole.nodes, used=whole.job, stranded=whole.stranded, free=whole.free, stand_in=price.stand_in
        )
    plan = _plan(question, catalogue, found)
    return RankedType(
        instance_type=hardware.name,
        accelerator_model=device.model if device else None,
        accelerator_memory_mib=device.memory_mib if device else None,
        accelerators=found.accelerators,
        per_node=found.per_node,
        nodes=found.usage.nodes,
        idle_accelerators=found.idle,
        stranded_accelerators=found.stranded,
        zones=catalogue.zones.get(hardware.name, ()),
        price_known=bool(price and not price.stand_in),
        cost=cost(catalogue.status.region, prices, found.usage),
        total_cost=total,
        plan=plan,
        plan_url=f"/?{'platform=slurm&' if question.platform == 'slurm' else ''}{urlencode(plan)}",
    )


def _plan(question: RankingQuestion, catalogue: Catalogue, found: Trial) -> dict[str, str | int]:
    slurm = question.platform == "slurm"
    fields: dict[str, str | int | None] = {
        "instance_type": found.hardware.name,
        "accelerators": found.accelerators,
        "nodes" if slurm else "replicas": question.replicas if question.replicas > 1 else None,
        "vcpu": None if question.vcpu is None else quantity(CPU, question.vcpu),
        "memory": None if question.memory is None else memory_field(question.memory),
        "memory_scheduling": "true" if slurm and question.memory is not None else None,  # as it was weighed
        "efa": None if slurm else found.efa,
        "region": question.region and catalogue.status.region,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _summary(question: RankingQuestion, results: list[RankedType]) -> str:
    if not results:
        return "No instance type fits this job."
    best, fit = results[0], f"{counted(len(results), 'type')} {'fits' if len(results) == 1 else 'fit'}"
    if best.total_cost is None:
        return f"{fit}, but no {question.capacity_type} price is known."
    hours = f"{question.hours.normalize():f} hour{'' if question.hours == 1 else 's'}"
    whose = f", at {best.total_cost.stand_in}" if best.total_cost.stand_in else ""
    return f"{fit}. The cheapest is {best.instance_type}: ${best.total_cost.total:,.2f} for {hours}{whose}."
