"""Answers the question in an address with a CSV file."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from planner.services.access import Caller
from planner.services.form_values import form_values
from planner.web.forms import Form, Q
from planner.web.server.refusals import refusal


def csv_download(request: HttpRequest, question: type[Q], write: Callable[[Q, Caller], str], name: str) -> HttpResponse:
    form = Form(form_values(request.GET))
    text = form.ask(request, question, write)
    if text is None:
        return refusal(request, 400, "invalid", " ".join(problem.message for problem in form.problems))
    disposition = {"Content-Disposition": f'attachment; filename="nodefit-{name}.csv"'}
    return HttpResponse(text, content_type="text/csv; charset=utf-8", headers=disposition)
