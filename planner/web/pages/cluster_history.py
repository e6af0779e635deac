"""The history on a cluster's page, and its CSV."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from planner.clusters.models import SavedCluster
from planner.services.clusters.history import DEFAULT_DAYS, HistoryQuestion, cluster_history, history_csv
from planner.services.form_values import form_values
from planner.web.downloads import csv_download
from planner.web.forms import Form
from planner.web.timeline import timeline

PERIODS = ((1, "Day"), (7, "Week"), (DEFAULT_DAYS, "30 days"), (365, "Year"))
OWNERS_LISTED = 12
POINTS_LISTED = 170  # a week's hours. A longer period has its months


def history_context(request: HttpRequest, cluster: SavedCluster) -> dict[str, Any]:
    """A period that cannot be read is told, beside the usual one."""
    form = Form(form_values(request.GET))
    history = form.ask(request, HistoryQuestion, lambda question, _: cluster_history(cluster, question))
    fields = form.fields_of(HistoryQuestion) if history else {}
    history, period = history or cluster_history(cluster, HistoryQuestion()), HistoryQuestion.read(fields)
    when = "%Y-%m-%d %H:%M" if history.step_hours == 1 else "%Y-%m-%d"
    known = [point for point in history.points if point.known_hours] if len(history.points) <= POINTS_LISTED else []
    return {
        "history": history,
        "history_problems": form.problems,
        "timeline": timeline(history),
        "period": period,
        "period_days": period.days or DEFAULT_DAYS,
        "period_query": urlencode(fields),
        "periods": PERIODS,
        "owners": list(history.by_owner.items())[:OWNERS_LISTED],
        "points": [
            (
                f"{each.at:{when}}",
                (f"{each.known_hours:.1f}", f"{each.held:,.1f}", f"{each.idle:,.1f}", f"${each.idle_cost:,}"),
            )
            for each in known
        ],
    }


def history_download(request: HttpRequest, cluster: SavedCluster) -> HttpResponse:
    return csv_download(request, HistoryQuestion, lambda question, _: history_csv(cluster, question), "history")
