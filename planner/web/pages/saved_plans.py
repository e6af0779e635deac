"""The pages of saved plans."""

import json
import uuid
from functools import partial
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from planner.clusters.models import SavedPlan
from planner.formats.command_secrets import without_secrets
from planner.services.access import Caller
from planner.services.clusters.lookup import cluster_choices, cluster_exists, require_owner
from planner.services.form_values import form_values
from planner.services.plans.changes import change_title
from planner.services.plans.saved import (
    NewPlan,
    PlanChange,
    as_shown,
    change_plan,
    linked_plans,
    own_plans,
    plan_detail,
    plan_entry,
    save_plan_once,
    typed_answer,
)
from planner.web.buttons import button_on
from planner.web.forms import Form
from planner.web.labels import in_page_words, labels_in
from planner.web.pages.plan import TABS
from planner.web.pages.plan_form import MAX_QUERY

PLANS_ON_A_PAGE = 50


def _linked(request: HttpRequest, key: uuid.UUID) -> SavedPlan:
    if plan := linked_plans(Caller.of(request.user)).filter(id=key).first():
        return plan
    raise Http404("There is no saved plan at this link. Its owner may have deleted it.")


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def saved_plans(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _save(request)
    caller = Caller.of(request.user)
    page = Paginator(own_plans(caller), PLANS_ON_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "saved_plans/list.html", {"page": page, "plans": [plan_entry(p, caller) for p in page]})


def _save(request: HttpRequest) -> HttpResponse:
    """The Plan page sends the plan's fields as one query string."""
    form = Form.posted(request)
    fields = form_values(QueryDict(str(form.values.get("query", "")).removeprefix("?")))
    fields |= {"command": without_secrets(fields["command"])} if isinstance(fields.get("command"), str) else {}
    platform = form.values.get("platform", fields.pop("platform", None))
    values = {"name": form.values.get("name"), "platform": platform, "request": fields}
    if plan := form.ask(request, NewPlan, save_plan_once, values):
        messages.success(request, "The plan is saved. Any signed-in user can open its link.")
        return redirect(plan)
    form.values["query"] = urlencode(fields)
    return render(request, "saved_plans/form.html", {"form": form}, status=form.status)


@login_required
@require_safe
def saved_plan(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    plan = _linked(request, key)
    return _page(request, plan, Form({"name": plan.name}))


@login_required
@button_on("saved-plan")
def edit_saved_plan(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    """Renames it, or with `refresh` takes today's answer, on another cluster if the form has that field."""
    plan, form = _linked(request, key), Form.posted(request)
    require_owner(plan, Caller.of(request.user))
    asked = plan.request
    if "cluster" in request.POST:
        asked = asked | {"cluster": form.values.get("cluster"), **_type_as_answered(plan, form.values.get("cluster"))}
    values = {"request": asked} if "refresh" in form.values else {"name": form.values.get("name", "")}
    if form.ask(request, PlanChange, partial(change_plan, plan), values):
        messages.success(request, "The plan is saved.")
        return redirect(plan)
    return _page(request, plan, form)


@login_required
@button_on("saved-plan")
def delete_saved_plan(request: HttpRequest, key: uuid.UUID) -> HttpResponse:
    plan = _linked(request, key)
    require_owner(plan, Caller.of(request.user))
    plan.delete()
    messages.success(request, f"{plan.name} is deleted.")
    return redirect("saved-plans")


def _type_as_answered(plan: SavedPlan, cluster: object) -> dict[str, object]:
    """A plan that left its type to its cluster needs one for an estimate."""
    return {} if cluster or "instance_type" in plan.request else {"instance_type": plan.answer.get("instance_type")}


def _page(request: HttpRequest, plan: SavedPlan, form: Form) -> HttpResponse:
    caller = Caller.of(request.user)
    plan = as_shown(plan, caller)
    saved = typed_answer(plan)
    fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in plan.request.items()}
    nested = any(isinstance(value, dict | list) for value in plan.request.values())  # the Plan page has no such field
    tabs = [(label, text) for label, name in TABS if (text := saved.get(name))]
    detail, labels = plan_detail(plan, caller), labels_in("plan/page.html")
    clusters = cluster_choices(caller, plan.platform) if "cluster" in fields else []
    cluster_name = dict(clusters).get(fields.get("cluster", ""))
    is_gone = "cluster" in fields and not cluster_name
    linked = {name: value for name, value in fields.items() if not (is_gone and name == "cluster")}
    linked |= {name: str(value) for name, value in _type_as_answered(plan, not is_gone).items() if value}
    context = {
        "form": form,
        "plan": detail,
        "today_problem": in_page_words(detail.today_problem or "", labels),
        "saved": saved,
        "fields": [(name, labels.get(name, name), value) for name, value in fields.items()],
        "cluster_name": cluster_name,
        "is_cluster_gone": is_gone,
        "clusters": clusters,
        "plan_fields": None if nested else {"platform": plan.platform, **linked},
        "plan_query": query if len(query := urlencode({"platform": plan.platform, **linked})) <= MAX_QUERY else None,
        "changes": [(change_title(each.field), each) for each in detail.changes],
        "is_cluster_private": is_gone and cluster_exists(fields["cluster"], plan.platform),
        "tabs": [*tabs, ("JSON", json.dumps(plan.answer, indent=2, ensure_ascii=False))],
        "link": request.build_absolute_uri(plan.get_absolute_url()),
    }
    return render(request, "saved_plans/plan.html", context, status=form.status)
