"""The Catalogue status page, and what staff do from it."""

from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_safe

from planner.services.access import Caller, Unavailable
from planner.services.catalogue import refreshes
from planner.services.catalogue.price_imports import PriceImportQuestion, import_prices
from planner.services.catalogue.status import overview
from planner.sizing.errors import BadInput
from planner.web.buttons import View, button_on
from planner.web.forms import Form
from planner.web.pages import instance_types
from planner.web.pages.instance_types import region_choices

REFRESHES_SHOWN = 15


def staff_only(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        caller = Caller.of(request.user)
        caller.require_login("manage the catalogue")
        return view(request, **arguments) if caller.staff else render(request, "catalogue/staff_only.html", status=403)

    return guarded


@require_safe
def status(request: HttpRequest) -> HttpResponse:
    caller = Caller.of(request.user)
    # The refreshes first: if one is seen to have ended, the regions show what it stored.
    recent = refreshes.summaries(list(refreshes.newest_first()[:REFRESHES_SHOWN])) if caller.staff else []
    context = {
        "refreshes": recent,
        "running": any(refresh.finished_at is None for refresh in recent),
        "overview": overview(caller),
        **region_choices(),
        "has_workers": bool(settings.REDIS_URL),
        "hour": settings.REFRESH_HOUR,
    }
    return render(request, "catalogue/status.html", context)


@button_on("catalogue")
@staff_only
def start_refresh(request: HttpRequest) -> HttpResponse:
    values = {name: request.POST.getlist(name) for name in ("regions", "parts")}
    try:
        flags = {name: name in request.POST for name in ("force", "public_prices")}
        question = refreshes.RefreshQuestion.read({**values, **flags})
        refresh_id = refreshes.start_refresh(question, refreshes.Trigger.PAGE, request.user.get_username())
    except (BadInput, Unavailable, refreshes.AlreadyRunning) as error:
        messages.error(request, str(error))
        return redirect("catalogue")
    return redirect("refresh", refresh_id)


@require_safe
@staff_only
def refresh(request: HttpRequest, refresh_id: int) -> HttpResponse:
    report = refreshes.report(refresh_id)
    if report is None:
        raise Http404("There is no such refresh.")
    return render(request, "catalogue/refresh.html", {"refresh": report})


@require_http_methods(["GET", "POST"])
@staff_only
def price_import(request: HttpRequest) -> HttpResponse:
    form = Form.posted(request) if request.method == "POST" else Form({})
    form.refuse_replaced()
    if request.method == "POST" and (answer := form.ask(request, PriceImportQuestion, import_prices)):
        messages.success(request, " ".join([answer.summary, *(finding.message for finding in answer.findings)]))
        return redirect("catalogue")
    return render(request, "catalogue/price_import.html", {"form": form, **region_choices()}, status=form.status)


urlpatterns = [
    path("instance-types/", instance_types.search, name="instance-types"),
    path("instance-types/<str:name>/", instance_types.detail, name="instance-type"),
    path("catalogue/", status, name="catalogue"),
    path("catalogue/refreshes/", start_refresh, name="start-refresh"),
    path("catalogue/refreshes/<int:refresh_id>/", refresh, name="refresh"),
    path("catalogue/prices/", price_import, name="import-prices"),
]
