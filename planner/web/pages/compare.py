"""The Compare page, and its results as CSV."""

from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from planner.services.plans.ranking_csv import ranking_csv
from planner.services.plans.rankings import RankingAnswer, RankingQuestion, rank
from planner.web import choices
from planner.web.downloads import csv_download
from planner.web.forms import Form
from planner.web.live import live_page

EXAMPLE = {"accelerators": "2", "min_accelerator_memory": "20", "replicas": "3", "hours": "24"}
CHART_ROWS = 10


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    form = Form.linked(request, RankingQuestion.model_fields, EXAMPLE)
    answer = form.ask(request, RankingQuestion, rank)
    query = urlencode(form.fields_of(RankingQuestion))
    stand_ins = {row.total_cost.stand_in for row in answer.results if row.total_cost} - {""} if answer else ()
    context = {"form": form, "answer": answer, "query": query, "chart": _chart(answer), "stand_ins": stand_ins}
    return live_page(request, "compare", {**context, "choices": choices}, query)


@require_safe
def download(request: HttpRequest) -> HttpResponse:
    return csv_download(request, RankingQuestion, lambda *asked: ranking_csv(rank(*asked)), "ranking")


def _chart(answer: RankingAnswer | None) -> list[dict[str, object]]:
    """The cheapest rows, with their bars' widths in percent of the longest."""
    priced = [(row, row.total_cost) for row in (answer.results if answer else ())[:CHART_ROWS] if row.total_cost]
    longest = max((cost.total for _, cost in priced), default=0) or 1
    bars = []
    for row, cost in priced:
        parts = {
            "used": cost.used,
            "free": cost.free,
            "stranded": cost.stranded,
            "stranded_from": cost.used + cost.free,
        }
        bars.append({"row": row, **{name: f"{100 * part / longest:.2f}%" for name, part in parts.items()}})
    return bars


urlpatterns = [path("compare/", compare, name="compare"), path("compare/ranking.csv", download, name="compare-csv")]
