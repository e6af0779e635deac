"""The schedulers that a job can be planned for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from planner.services.access import Caller
from planner.services.questions import Question
from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted


@dataclass(frozen=True)
class PlatformPlanner:
    name: str
    question: type[Question]
    service: Callable[[Any, Caller], Any]
    route: str  # the name of its API route
    path: str = ""  # of that route, under /api/v1/

    @property
    def answer(self) -> Any:
        """The model of its service's answer."""
        return get_type_hints(self.service)["return"]


def platform_named(name: object = None) -> PlatformPlanner:
    """Imports only the one that is asked for, which keeps the command's start short."""
    match str(name or "kubernetes").strip().lower():
        case "kubernetes":
            from planner.services.plans.kubernetes import plan_kubernetes
            from planner.services.plans.question import KubernetesQuestion

            return PlatformPlanner(
                "kubernetes", KubernetesQuestion, plan_kubernetes, "api:kubernetes-plan", "plans/kubernetes/"
            )
        case "slurm":
            from planner.services.plans.slurm import SlurmJobQuestion, plan_slurm_job

            return PlatformPlanner("slurm", SlurmJobQuestion, plan_slurm_job, "api:slurm-job", "plans/slurm-job/")
    raise BadInput(f"There is no platform {quoted(name)}. Choose kubernetes or slurm.", "platform")
