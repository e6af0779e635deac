"""A layout put through the ordinary plan, and what that costs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from pydantic import Field

from planner.catalogue.llms import PLAIN_COPY
from planner.formats.servers.images import image_for
from planner.formats.servers.writing import serve_command
from planner.formats.trainers.writing import IMAGE, train_command
from planner.services.access import Caller
from planner.services.llm.models import UNNAMED
from planner.services.llm.question import LlmQuestion
from planner.services.plans.kubernetes import planned_answer
from planner.services.plans.platforms import PlatformPlanner
from planner.services.plans.question import KubernetesQuestion
from planner.services.questions import MAX_COPIES, Part
from planner.sizing.cost import PRECISION, Cost
from planner.sizing.findings import Finding
from planner.sizing.llm.hosting import WEIGHTS_FOLDER
from planner.sizing.llm.layouts import Layout
from planner.sizing.llm.model import Model, is_path
from planner.sizing.llm.quantization import FP8
from planner.sizing.llm.report import arrangement
from planner.sizing.llm.serving.task import ServingTask
from planner.sizing.llm.task import Task
from planner.sizing.llm.training.fit import needs_plain_copy, trl_needs_more
from planner.sizing.llm.training.speed import speed_error
from planner.sizing.llm.training.task import TrainingTask
from planner.sizing.quantities import MIB

MOST_OPTIONS = 8
MOST_FOR_TRAFFIC = 6  # every option then does the same work, and the last ones cost several times the first
MOST_TRIED = 40  # plans, where a cluster turns many down
_OWN_MODEL = "/models/my-model"
_OWN_CLAIM = "model-weights"
_SUFFIXES = {"int4": "AWQ", "int8": "W8A8", "nf4": "bnb-4bit"}  # of a checkpoint's name, where it is not the method's
_LONGEST_NAME = 40  # of a job, which every kind takes


class Speed(Part):
    """Means for one replica, as `vllm bench serve` would measure them."""

    ttft_ms: float = Field(description="To the first token.")
    tpot_ms: float = Field(description="For each token after it.")
    output_tokens_per_second: float = Field(description="Over all of its requests.")
    error: float = Field(description="How far `tpot_ms` may be off, as a fraction.")
    concurrency: float = Field(description="The requests at once that these hold for.")
    tokens_per_second_per_user: float


class TrainingSpeed(Part):
    """With every sequence at its whole length."""

    tokens_per_second_per_gpu: float
    step_seconds: float = Field(description="Of one step of the optimizer, with all its batches.")
    error: float = Field(description="How far they may be off, as a fraction.")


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
    hourly: Decimal | None = Field(description="Of the whole nodes of all its replicas, on demand.")
    price_stand_in: str = Field("", description="Whose price that is, where the type's own is not known.")
    cost_per_billion_tokens: Decimal | None = Field(None, description="Of training. Rough, like the next two.")
    hours: Decimal | None = Field(None, description="For `tokens`.")
    total_cost: Decimal | None = None
    speed: Speed | TrainingSpeed | None = None
    meets_targets: bool | None = Field(None, description="Of serving, like the next two.")
    replicas: int | None = Field(None, description="That carry `requests_per_second`. `gpus` and `nodes` are of one.")
    cost_per_million_tokens: Decimal | None = Field(None, description="Of output: `hourly` over what is served.")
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

    def plan(self, layout: Layout, is_shown: bool = True) -> Any:
        """Only the layout that is shown needs its manifest, for what that assumes."""
        question = self.platform.question.read(self._request(layout))
        if isinstance(question, KubernetesQuestion):
            return planned_answer(question, self.caller, is_shown)
        return self.platform.service(question, self.caller)

    def options(self, layouts: Iterable[Layout]) -> list[tuple[Layout, Any]]:
        """Of the layouts on the same GPUs, the first that its plan takes."""
        found: dict[str, tuple[Layout, Any]] = {}
        for layout in islice((each for each in layouts if each.title not in found), MOST_TRIED):
            if self._is_sound(layout, plan := self.plan(layout, is_shown=not found)):
                found[layout.title] = layout, plan
            if len(found) == (MOST_FOR_TRAFFIC if self.question.requests_per_second else MOST_OPTIONS):
                break
        if not self.task.carries_traffic:
            return list(found.values())
        ranked = sorted(found.values(), key=lambda each: (each[0].lateness, self.hourly(*each) or Decimal("inf")))
        if ranked and ranked[0] is not next(iter(found.values())):  # its plan costs less than the first's
            ranked[0] = ranked[0][0], self.plan(ranked[0][0])
        return ranked

    def _is_sound(self, layout: Layout, plan: Any) -> bool:
        is_short = any(each.code == "host_memory_short" for each in plan.findings) or self.shortfall(layout, plan)
        return plan.fits is not False and not is_short and layout.replicas * layout.nodes <= MAX_COPIES

    def shortfall(self, layout: Layout, plan: Any) -> list[Finding]:
        """A plan starts TRL, which may need more than the trainer whose config fits."""
        job = self.task.job if isinstance(self.task, TrainingTask) else None
        is_short = any(each.code in ("gpu_memory_short", "gpu_memory_tight") for each in plan.findings)
        return [trl_needs_more(job)] if job and is_short and not layout.fit.problems else []

    def hourly(self, layout: Layout, plan: Any) -> Decimal | None:
        """A Slurm plan is one job, and so one replica."""
        if not (market := plan.cost and plan.cost.best):
            return None
        jobs = layout.replicas if self.platform.name == "slurm" else 1
        return Decimal(market.nodes * -(-jobs // ((plan.jobs_per_node or 1) if jobs > 1 else 1)))

    def speed(self, layout: Layout) -> Speed | TrainingSpeed | None:
        if layout.speed:
            setup, each = layout.setup, layout.speed / layout.gpus
            return TrainingSpeed(
                tokens_per_second_per_gpu=round(each, 1),
                step_seconds=round(setup.tokens * setup.accumulation / each, 3),
                error=speed_error(setup, layout.host.gpu),
            )
        if layout.load is None or not isinstance(self.task, ServingTask):
            return None
        pace = layout.load.pace
        return Speed(
            ttft_ms=round(1000 * pace.first_token, 1),
            tpot_ms=round(1000 * pace.next_token, 2),
            output_tokens_per_second=round(pace.tokens_per_second, 1),
            error=self.task.confidence(layout.setup, layout.host.gpu, layout.wiring, pace.concurrency)[0],
            concurrency=round(pace.concurrency, 1),
            tokens_per_second_per_user=round(1 / pace.next_token, 1),
        )

    def option(self, layout: Layout, plan: Any) -> LlmOption:
        host, fit, request = layout.host, layout.fit, self._request(layout)
        market = plan.cost and plan.cost.best
        hourly, load = self.hourly(layout, plan), layout.load
        million = hourly and load and hourly * Decimal(10**6 / 3600 / load.tokens_per_second)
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
            speed=self.speed(layout),
            meets_targets=load and load.meets_targets,
            replicas=load and load.replicas,
            cost_per_million_tokens=million.quantize(PRECISION) if million else None,
            summary=plan.summary,
            platform=self.platform.name,
            plan=request,
            plan_url=f"/?{slurm}{urlencode(request)}",
        )

    def _hours(self, layout: Layout, tokens: int | None) -> Decimal | None:
        return Decimal(tokens / layout.speed / 3600) if tokens and layout.speed else None

    def _request(self, layout: Layout) -> dict[str, str | int]:
        is_slurm = self.platform.name == "slurm"
        count = min(MAX_COPIES, layout.nodes * (1 if is_slurm else layout.replicas))
        fields: dict[str, str | int | None] = {
            "instance_type": layout.host.name,
            "accelerators": layout.per_node,
            "nodes" if is_slurm else "replicas": count if count > 1 else None,
            "cluster": self.question.cluster,
            "region": self.question.region,
        }
        name = _OWN_MODEL if self.model.name == UNNAMED else self.model.name
        if isinstance(self.task, TrainingTask):
            fields |= self._of_trainer(self.task, layout, name)
        elif isinstance(self.task, ServingTask):
            fields |= self._of_server(self.task, layout, name)
        return {field: value for field, value in fields.items() if value is not None}

    def _of_trainer(self, task: TrainingTask, layout: Layout, name: str) -> dict[str, str | int | None]:
        """A model that is not on the Hub is on a claim, and what is trained is saved beside it."""
        is_slurm, dataset = (
            self.platform.name == "slurm",
            self.question.dataset or (task.job.dataset if task.job else ""),
        )
        if needs_plain_copy(task.architecture, layout.setup):
            name = f"/models/{name.rstrip('/').rpartition('/')[2]}{PLAIN_COPY}"
        elif is_path(name) and not name.startswith("/"):
            name = f"/models/{name.rpartition('/')[2]}"
        output = "output" if is_slurm else f"{name.rstrip('/') if is_path(name) else WEIGHTS_FOLDER}/output"
        command = train_command(replace(self.model, name=name), layout.setup, layout.nodes, dataset, output, task.job)
        if is_slurm:
            return {"command": command}
        claim = self.question.weights_claim or (_OWN_CLAIM if is_path(name) else None)
        return {"command": command, "kind": "job", "image": IMAGE, "weights_claim": claim}

    def _of_server(self, task: ServingTask, layout: Layout, name: str) -> dict[str, str | int | None]:
        serving, short = task.spelt_out(layout.setup, layout.host.gpu, layout.fit), name.rpartition("/")[2]
        if serving.quantization and serving.quantization != FP8:  # vLLM cannot make these from the named checkpoint
            name = f"/models/{short}-{_SUFFIXES.get(serving.quantization.name, serving.quantization.name.upper())}"
        elif is_path(name) and not name.startswith("/"):  # no Hub id, so vLLM could not download it
            name = f"/models/{short}"
        command = serve_command(name, self.model.revision, task.architecture.family, serving)
        if self.platform.name == "slurm":
            return {"command": command, "vllm_version": serving.release.name}
        words = re.findall(r"[a-z0-9]+", short.lower())
        return {
            "command": command,
            "kind": "leaderworkerset" if layout.nodes > 1 else "deployment",
            "image": image_for("vLLM", serving.release.name),
            "job_name": re.sub(r"^(?![a-z])", "llm-", "-".join(words))[:_LONGEST_NAME].rstrip("-"),
            "weights_claim": self.question.weights_claim or (_OWN_CLAIM if is_path(name) else None),
        }
