"""Kubernetes plans, language models, checks of users' files, measured use, and rankings."""

from api.questions import question_route
from planner.services.checks.files import CheckAnswer, check
from planner.services.checks.question import CheckQuestion
from planner.services.llm.answer import LlmAnswer, plan_llm
from planner.services.llm.question import LlmQuestion
from planner.services.plans.kubernetes import KubernetesAnswer, plan_kubernetes
from planner.services.plans.question import KubernetesQuestion
from planner.services.plans.rankings import RankingAnswer, RankingQuestion, rank
from planner.services.usage import UsageAnswer, UsageQuestion, usage

urlpatterns = [
    question_route(
        "plans/kubernetes/",
        "kubernetes-plan",
        KubernetesQuestion,
        KubernetesAnswer,
        plan_kubernetes,
        example={"instance_type": "g5.12xlarge", "accelerators": 2},
    ),
    question_route(
        "plans/llm/",
        "llm-plan",
        LlmQuestion,
        LlmAnswer,
        plan_llm,
        example={"llm": "Qwen/Qwen3-32B", "task": "serve", "context": 32768},
    ),
    question_route(
        "checks/",
        "check",
        CheckQuestion,
        CheckAnswer,
        check,
        example={"text": "#!/bin/bash\n#SBATCH --gpus=1\n", "instance_type": "p5.48xlarge", "memory_scheduling": True},
        uploads=True,
    ),
    question_route(
        "usage/",
        "usage",
        UsageQuestion,
        UsageAnswer,
        usage,
        example={"text": "JobID|JobName|Elapsed|AllocTRES|MaxRSS\n7|train|02:00:00|cpu=8,gres/gpu=1,mem=32G|9G\n"},
        uploads=True,
    ),
    question_route(
        "rankings/",
        "ranking",
        RankingQuestion,
        RankingAnswer,
        rank,
        example={"accelerators": 2, "min_accelerator_memory": 20, "replicas": 4},
    ),
]
