"""What an accelerator job on AWS will get, before you submit it.

    >>> import nodefit
    >>> nodefit.plan(instance_type="g5.12xlarge", accelerators=2).pods_per_node
    2

Each function takes the fields of its API route, and gives that route's answer. None needs Django to be set up.
The names in `__all__` are what later releases keep.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from planner.services.access import ANONYMOUS, Caller, LoginRequired
from planner.services.checks.files import CheckAnswer
from planner.services.checks.files import check as _check
from planner.services.checks.question import CheckQuestion
from planner.services.llm.answer import LlmAnswer, plan_llm
from planner.services.llm.finder import with_own_login
from planner.services.llm.question import LlmQuestion
from planner.services.plans.job_answer import SlurmJobAnswer
from planner.services.plans.kubernetes import KubernetesAnswer
from planner.services.plans.platforms import platform_named
from planner.services.plans.rankings import RankingAnswer, RankingQuestion, rank
from planner.services.questions import Question
from planner.services.usage import UsageAnswer, UsageQuestion
from planner.services.usage import usage as _usage
from planner.sizing.errors import BadInput

__all__ = [
    "BadInput",
    "CheckAnswer",
    "KubernetesAnswer",
    "LlmAnswer",
    "RankingAnswer",
    "SlurmJobAnswer",
    "UsageAnswer",
    "check",
    "compare",
    "llm",
    "plan",
    "usage",
]

_Q = TypeVar("_Q", bound=Question)
_A = TypeVar("_A")


def plan(instance_type: str | None = None, *, platform: str = "kubernetes", **fields: Any) -> Any:
    """Sizes a job: a KubernetesAnswer, or a SlurmJobAnswer for `platform="slurm"`."""
    chosen = platform_named(platform)
    return _ask(chosen.service, chosen.question, {"instance_type": instance_type, **fields})


def check(text: str, **fields: Any) -> CheckAnswer:
    """Checks the text of a manifest, an sbatch script or a ParallelCluster config."""
    return _ask(_check, CheckQuestion, {"text": text, **fields})


def compare(**fields: Any) -> RankingAnswer:
    """Ranks instance types by what the job's nodes cost."""
    return _ask(rank, RankingQuestion, fields)


def llm(llm: str | None = None, **fields: Any) -> LlmAnswer:
    """Sizes a language model for training or serving, and ranks the layouts that hold it."""
    return _ask(plan_llm, LlmQuestion, {"llm": llm, **fields})


def usage(text: str, **fields: Any) -> UsageAnswer:
    """Recommends requests from the output of `sacct -P`, or from an export of Prometheus."""
    return _ask(_usage, UsageQuestion, {"text": text, **fields})


def _ask(service: Callable[[_Q, Caller], _A], question: type[_Q], fields: dict[str, Any]) -> _A:
    try:
        with with_own_login():
            return service(question.read(fields), ANONYMOUS)
    except LoginRequired:
        message = "Saved clusters are on a server. Give kubectl's output as inventory, or ask the API."
        raise BadInput(message, "cluster") from None
