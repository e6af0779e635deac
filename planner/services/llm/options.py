"""A layout put through the ordinary plan, and what that costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from pydantic import Field

from planner.services.access import Caller
from planner.services.llm.models import UNNAMED
from planner.services.llm.question import LlmQuestion
from planner.services.plans.platforms import PlatformPlanner
from planner.services.questions import Part
from planner.sizing.cost import PRECISION, Cost
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.model import Model
from planner.sizing.llm.report import arrangement
from planner.sizing.llm.serving.setup import Serving
from planner.sizing.llm.task import Task
from planner.sizing.quantities import MIB

MOST_OPTIONS = 8
MOST_TRIED = 40  # plans, where a cluster turns many down
_TRAINING_IMAGE = "huggingface/transformers-pytorch-gpu:latest"
_OWN_MODEL = "/models/my-model"


class LlmOption(Part):
    instance_type: str
    gpu: str = Field(description="The GPU's model.")
    gpus: int = Field(description="Over all nodes.")
    nodes: int
    gpus_per_node: int
    arrangement: str = Field(description="How the GPUs share the work, in words.")
    strategy: str | None = None
    tensor_parallel: int | None = None
    pipeline_parallel: int | None = None
    needed_mib: int = Field(description="Of one GPU, like the next two.")
    available_mib: int
    headroom_mib: int
    concurrency: float | None = Field(None, description="Requests of the whole context that the cache holds at once.")
    idle_accelerators: int
    cost: Cost | None = Field(description="Per hour, as in the plan.")
    hourly: Decimal | None = Field(description="Of its whole nodes, on demand.")
    price_stand_in: str = Field("", description="Whose price that is, where the type's own is not known.")
    cost_per_billion_tokens: Decimal | None = Field(None, description="Of training. Rough, like the next two.")
    hours: Decimal | None = Field(None, description="For `tokens`.")
    total_cost: Decimal | None = None
    summary: str = Field(description="The plan's headline.")
    platform: str
    plan: dict[str, str | int] = Field(description="The request that gives its plan.")
    plan_url: str


@dataclass(frozen=True)
class Planner:
    model: Model
    task: Task
    platform: PlatformPlanner
    question: LlmQuestion
    caller: Caller

    def plan(self, layout: Layout) -> Any:
        return self.platform.service(self.platform.question.read(self._request(layout)), self.caller)

    def options(self, layouts: Iterable[Layout]) -> list[tuple[Layout, Any]]:
        """Of the layouts on the same GPUs, the first that its plan takes."""
        found: dict[str, tuple[Layout, Any]] = {}
        for layout in islice((each for each in layouts if each.title not in found), MOST_TRIED):
            if (plan := self.plan(layout)).fits is not False:
                found[layout.title] = layout, plan
            if len(found) == MOST_OPTIONS:
                break
        return list(found.values())

    def option(self, layout: Layout, plan: Any) -> LlmOption:
        host, fit, request = layout.host, layout.fit, self._request(layout)
        market = plan.cost and plan.cost.best
        hourly = market.nodes if market else None
        hours = self._hours(layout, self.question.tokens)
        billion = self._hours(layout, 10**9)
        slurm = "platform=slurm&" if self.platform.name == "slurm" else ""
        return LlmOption(
            instance_type=host.name,
            gpu=host.gpu.name,
            nodes=layout.nodes,
            gpus_per_node=layout.per_node,
            arrangement=arrangement(layout.setup),
            **{"gpus": layout.gpus, **self.task.pins(layout.setup)},
            needed_mib=fit.memory.needed // MIB,
            available_mib=host.gpu.memory // MIB,
            headroom_mib=(host.gpu.memory - fit.memory.needed) // MIB,
            concurrency=round(fit.budget.requests, 2) if fit.budget else None,
            idle_accelerators=plan.idle_accelerators,
            cost=plan.cost,
            hourly=hourly,
            price_stand_in=market.stand_in if market else "",
            cost_per_billion_tokens=(hourly * billion).quantize(PRECISION) if hourly and billion else None,
            hours=hours and hours.quantize(PRECISION),
            total_cost=(hourly * hours).quantize(PRECISION) if hourly and hours else None,
            summary=plan.summary,
            platform=self.platform.name,
            plan=request,
            plan_url=f"/?{slurm}{urlencode(request)}",
        )

    def _hours(self, layout: Layout, tokens: int | None) -> Decimal | None:
        return Decimal(tokens / layout.speed / 3600) if tokens and layout.speed else None

    def _request(self, layout: Layout) -> dict[str, str | int]:
        name = _OWN_MODEL if self.model.name == UNNAMED else self.model.name
        fields: dict[str, str | int | None] = {
            "instance_type": layout.host.name,
            "accelerators": layout.per_node,
            "nodes" if self.platform.name == "slurm" else "replicas": layout.nodes if layout.nodes > 1 else None,
            "cluster": self.question.cluster,
            "region": self.question.region,
            "command": self.task.command(name, self.model.revision, layout.setup, layout.fit),
        }
        if self.platform.name == "kubernetes" and isinstance(layout.setup, Serving):
            release = layout.setup.release.name
            fields["kind"] = "leaderworkerset" if layout.nodes > 1 else "deployment"
            fields["image"] = f"vllm/vllm-openai:v{release}{'.0' * (release.count('.') == 1)}"
        elif self.platform.name == "kubernetes":
            fields |= {"kind": "job", "image": _TRAINING_IMAGE}
        return {field: value for field, value in fields.items() if value is not None}
