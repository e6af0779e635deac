"""A plan saved with its answer, under a link that any signed-in user may open."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, TypeAdapter, ValidationError

from planner.clusters.models import SavedPlan
from planner.clusters.upgrades import PLAN_STEPS, upgraded
from planner.formats.command_secrets import without_secrets
from planner.services.access import Caller
from planner.services.clusters.lookup import (
    Kind,
    find_cluster,
    may_change,
    other_teams_clusters,
    readable_clusters,
    require_owner,
)
from planner.services.clusters.saving import owner_id
from planner.services.plans.changes import PlanDifference, differences
from planner.services.plans.platforms import platform_named
from planner.services.plans.withheld import answer_without_accounts, request_without_accounts
from planner.services.questions import AnyCase, Name, Part, Question
from planner.sizing.errors import BadInput, TooLarge

FORMAT_VERSION = len(PLAN_STEPS) + 1
MAX_PLANS = 10_000  # of one user
MAX_REQUEST_CHARACTERS = 65_536  # as JSON
PlanName = Annotated[Name, Field(title="Name", description="For people; it need not be unique.")]
PlanPlatform = Annotated[Literal["kubernetes", "slurm"], AnyCase]
PlanRequest = Annotated[dict[str, Any], Field(description="The body for `plans/kubernetes/` or `plans/slurm-job/`.")]


class NewPlan(Question):
    name: PlanName
    platform: PlanPlatform = "kubernetes"
    request: PlanRequest


class PlanChange(Question):
    """What is left out stays. Giving `request` or `platform` replaces the saved answer with today's."""

    name: PlanName | None = None
    platform: PlanPlatform | None = None
    request: PlanRequest | None = None


class SavedPlanEntry(Part):
    id: uuid.UUID
    name: str
    platform: Kind
    page: str = Field(description="The path of its page on this server: the link to share.")
    owner: str = Field(description="A user name.")
    may_change: bool
    request: dict[str, Any] = Field(description="As given, except that a cluster is named by its id.")
    fits: bool | None = Field(description="As saved.")
    summary: str = Field(description="As saved.")
    answered_at: datetime
    created_at: datetime
    updated_at: datetime


class SavedPlanDetail(SavedPlanEntry):
    answer: dict[str, Any] = Field(description="As saved, in the shape that the plan's route had then.")
    today: dict[str, Any] | None = Field(description="The same request answered now, for the caller.")
    today_problem: str | None = Field(description="Why there is no answer today.")
    changed: bool | None = Field(description="Null when there is no answer today.")
    changes: tuple[PlanDifference, ...]


def own_plans(caller: Caller) -> QuerySet[SavedPlan]:
    return linked_plans(caller).filter(owner=owner_id(caller))


def linked_plans(caller: Caller) -> QuerySet[SavedPlan]:
    """To look one up by its id, never to list: knowing the id is the permission.

    Not so on a team's cluster. Any member can save a plan on that, and must not be able to show it to outsiders.
    """
    caller.require_login("open a saved plan")
    closed = SavedPlan.objects.filter(request__cluster__in=other_teams_clusters(caller)).exclude(owner=caller.user_id)
    return SavedPlan.objects.select_related("owner").exclude(id__in=closed.values("id"))


def save_plan(question: NewPlan, caller: Caller) -> SavedPlan:
    _require_room(caller)
    return change_plan(SavedPlan(owner_id=owner_id(caller)), question, caller)


def save_plan_once(question: NewPlan, caller: Caller) -> SavedPlan:
    """For a form, which may be sent twice: a plan that is already saved just so is not saved again."""
    plan = _changed(SavedPlan(owner_id=owner_id(caller)), question, caller)
    with one_at_a_time(caller):
        for same in own_plans(caller).filter(name=plan.name, platform=plan.platform)[:1]:
            if same.request == plan.request and not differences(same.answer, plan.answer):
                return same
        _require_room(caller)
        plan.save()
    return plan


@contextmanager
def one_at_a_time(caller: Caller) -> Iterator[None]:
    """Holds the user's row, so that two copies of one form cannot both find that they are the first."""
    with transaction.atomic():
        get_user_model().objects.select_for_update().get(pk=owner_id(caller))
        yield


def plans_naming(cluster: uuid.UUID) -> QuerySet[SavedPlan]:
    """Everyone's. Show a caller only the names of their own."""
    return SavedPlan.objects.filter(request__cluster=str(cluster)).defer("answer")


def _require_room(caller: Caller) -> None:
    if own_plans(caller).count() >= MAX_PLANS:
        raise BadInput(f"You have {MAX_PLANS:,} saved plans, the limit. Delete some.", code="too_many")


def change_plan(plan: SavedPlan, change: NewPlan | PlanChange, caller: Caller) -> SavedPlan:
    _changed(plan, change, caller).save()
    return plan


def _changed(plan: SavedPlan, change: NewPlan | PlanChange, caller: Caller) -> SavedPlan:
    require_owner(plan, caller)
    _in_todays_format(plan)
    if change.request is not None or change.platform is not None:
        platform = change.platform or plan.platform
        request = _storable(plan.request if change.request is None else change.request)
        answer = _answer(platform, request, caller)
        if "cluster" in request:  # a name could mean another cluster to whoever opens the link
            request["cluster"] = str(find_cluster(str(request["cluster"]).strip(), caller).id)
        plan.platform, plan.request, plan.answer = platform, request, answer
        plan.format_version, plan.answered_at = FORMAT_VERSION, timezone.now()
    plan.name = change.name or plan.name
    return plan


def _in_todays_format(plan: SavedPlan) -> SavedPlan:
    data = upgraded({"request": plan.request, "answer": plan.answer}, plan.format_version, PLAN_STEPS, "plan")
    plan.request, plan.answer, plan.format_version = data["request"], data["answer"], FORMAT_VERSION
    return plan


def as_shown(plan: SavedPlan, caller: Caller) -> SavedPlan:
    """The plan itself or, for one who may not read its Slurm cluster, a copy that is not to be saved."""
    plan = _in_todays_format(plan)
    key = plan.request.get("cluster") if plan.platform == "slurm" else None
    if key is None or may_change(plan, caller) or readable_clusters(caller).filter(id=key).exists():
        return plan
    shown = copy(plan)
    shown.request, shown.answer = request_without_accounts(plan.request), answer_without_accounts(plan.answer)
    return shown


def plan_entry(plan: SavedPlan, caller: Caller) -> SavedPlanEntry:
    fits, summary = plan.answer.get("fits"), plan.answer.get("summary")
    derived = {
        "page": plan.get_absolute_url(),
        "owner": plan.owner.get_username(),
        "may_change": may_change(plan, caller),
        "fits": fits if isinstance(fits, bool) else None,
        "summary": summary if isinstance(summary, str) else "",
    }
    kept = {name: getattr(plan, name) for name in SavedPlanEntry.model_fields if name not in derived}
    return SavedPlanEntry(**kept, **derived)


def plan_detail(plan: SavedPlan, caller: Caller) -> SavedPlanDetail:
    """Today's answer is worked out as the caller, so a link gives no access to the owner's cluster."""
    plan, today, problem = as_shown(plan, caller), None, None
    try:
        today = _answer(plan.platform, plan.request, caller)
    except BadInput as error:
        problem = " ".join(each.message for each in error.problems)
    changes = differences(plan.answer, today) if today else ()
    return SavedPlanDetail(
        **dict(plan_entry(plan, caller)),
        answer=plan.answer,
        today=today,
        today_problem=problem,
        changed=bool(changes) if today else None,
        changes=changes,
    )


def typed_answer(plan: SavedPlan) -> dict[str, Any]:
    """The stored answer for a template, field by field: one that this release cannot read is left out."""
    typed = {}
    for name, adapter in _adapters(plan.platform).items():
        with suppress(KeyError, ValidationError):
            typed[name] = adapter.validate_python(plan.answer[name])
    return typed


@cache
def _adapters(platform: str) -> dict[str, TypeAdapter[Any]]:
    answer = platform_named(platform).answer
    return {name: TypeAdapter(field.annotation) for name, field in answer.model_fields.items()}


def _answer(platform: str, request: dict[str, Any], caller: Caller) -> dict[str, Any]:
    planner = platform_named(platform)
    answer: Part = planner.service(planner.question.read(request), caller)
    return answer.model_dump(mode="json")


def _storable(request: dict[str, Any]) -> dict[str, Any]:
    """PostgreSQL's JSON takes no NUL, lone surrogate or NaN."""
    if request.get("inventory") is not None:
        raise BadInput("A pasted inventory is never stored. Save it as a cluster, and name that.", "request")
    try:
        text = json.dumps(request, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        text = None
    if text is None or rb"\u0000" in text:
        raise BadInput("The request holds a character or number that cannot be stored. Remove it.", "request")
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise TooLarge(f"A saved plan's request is limited to {MAX_REQUEST_CHARACTERS:,} characters.", "request")
    cleaned = {"command": without_secrets(request["command"])} if isinstance(request.get("command"), str) else {}
    return {name: value for name, value in (request | cleaned).items() if value is not None}
