"""Puts a page's own labels where a message names the API's fields."""

import re
from collections.abc import Mapping
from functools import cache

from planner.services.catalogue.instance_types import InstanceTypeSearch
from planner.services.catalogue.price_imports import PriceImportQuestion
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.inventory import InventoryQuestion
from planner.services.clusters.overview import NodeFilter
from planner.services.clusters.saving import NewCluster
from planner.services.llm.question import LlmQuestion
from planner.services.parallelcluster.capacity_blocks import CapacityBlocksQuestion
from planner.services.plans.question import KubernetesQuestion
from planner.services.plans.rankings import RankingQuestion
from planner.services.plans.saved import NewPlan
from planner.services.plans.slurm import SlurmJobQuestion
from planner.services.questions import Question
from planner.services.tokens import NewToken
from planner.services.usage import UsageQuestion
from planner.sizing.errors import Problem
from planner.web.pages.slurm_nodes_form import LABELS as SLURM_NODES_LABELS

_QUESTIONS: dict[str, tuple[type[Question], ...]] = {  # that each page's form asks
    "accounts/tokens.html": (NewToken,),
    "catalogue/instance_types.html": (InstanceTypeSearch,),
    "catalogue/price_import.html": (PriceImportQuestion,),
    "check/page.html": (CheckQuestion,),
    "clusters/cluster.html": (NodeFilter,),
    "clusters/form.html": (NewCluster,),
    "clusters/inventory.html": (InventoryQuestion,),
    "compare/page.html": (RankingQuestion,),
    "model/page.html": (LlmQuestion,),
    "plan/page.html": (SlurmJobQuestion, KubernetesQuestion),
    "saved_plans/form.html": (NewPlan,),
    "saved_plans/plan.html": (NewPlan,),
    "slurm_nodes/capacity_blocks.html": (CapacityBlocksQuestion,),
    "usage/page.html": (CheckQuestion, UsageQuestion),
}
# A user's quoted value and code stay as they are. A name that is also an English word does too.
_WORDS = re.compile(
    r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|`[^`]*`"""
    r"|(?<![\w.,/=$-])([a-z]+(?:_[a-z]+)+|vcpu|efa|hugepages|llm|statuses|(?<=as )inventory)(?![\w/=-]|[.,]\w)"
)


@cache
def labels_in(page: str) -> Mapping[str, str]:
    """By field: the titles of the page's questions."""
    if page == "slurm_nodes/page.html":  # its flat form stands for a nested question
        return SLURM_NODES_LABELS
    fields = {name: field for question in _QUESTIONS.get(page, ()) for name, field in question.model_fields.items()}
    return {name: field.title for name, field in fields.items() if field.title}


def in_page_words(text: str, labels: Mapping[str, str]) -> str:
    return _WORDS.sub(lambda found: f"“{labels[found[1]]}”" if found[1] in labels else found[0], text)


def problem_words(problem: Problem, labels: Mapping[str, str]) -> str:
    """Most messages begin with their field, which reads better bare and without its unit."""
    first, _, rest = problem.message.partition(" ")
    if first != problem.field or not (label := labels.get(first.partition(".")[0])):
        return in_page_words(problem.message, labels)
    return f"{label.partition(',')[0]} {in_page_words(rest, labels)}"
