"""The Usage page. Pasted text travels only in the body of a POST, and no cache may keep it."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from planner.formats.sacct.table import COMMAND
from planner.services.access import Caller
from planner.services.checks.files import CheckAnswer, check
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.lookup import cluster_choices
from planner.services.usage import UsageQuestion, UsageWorkload, usage
from planner.sizing.quantities import amount, readable
from planner.web import choices
from planner.web.elsewhere import USAGE, pointer
from planner.web.forms import Form
from planner.web.listing import diff_lines
from planner.web.pages.inventory import require_text

WORKLOADS_OPEN = 10  # the rest are folded away
_RESOURCES = {"accelerators": "GPUs", "cpu": "CPUs", "memory": "Memory"}
_KINDS = {"requested": "Requested", "used": "Used at most", "recommended": "Recommended"}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def usage_page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        form = Form.posted(request)
    elif cluster := request.GET.get("cluster"):
        form = Form({"cluster": cluster})
    else:
        form = Form({"text": render_to_string("usage/example.txt")}, is_example=True)
    answer = None
    if request.method == "POST" or form.is_example:
        require_text(form, "Paste the output of sacct or an export of Prometheus, or choose a file.")
        answer = form.ask(request, UsageQuestion, usage)
    checked = _checked(request, form) if answer and "job" in form.values else None
    workloads = [(each, _bars(each)) for each in answer.workloads] if answer else []
    context = {
        "form": form,
        "answer": answer,
        "workloads": workloads[:WORKLOADS_OPEN],
        "more_workloads": workloads[WORKLOADS_OPEN:],
        "checked": checked,
        "remarks": checked and [each for each in checked.findings if each.code.endswith("_applied")],
        "diff": checked and diff_lines(checked.diff),
        "pointer": None if answer else pointer(form.values.get("text"), USAGE),
        "sacct": COMMAND,
        "clusters": cluster_choices(Caller.of(request.user)),
        "choices": choices,
    }
    return render(request, "usage/page.html", context, status=form.status)


def _checked(request: HttpRequest, form: Form) -> CheckAnswer | None:
    fields = form.fields_of(CheckQuestion) | {"text": form.values["job"], "usage": form.values["text"]}
    checked = form.ask(request, CheckQuestion, check, fields)
    form.problems = [replace(each, field="job") if each.field == "text" else each for each in form.problems]
    return checked


def _bars(workload: UsageWorkload) -> list[dict[str, Any]]:
    """For each resource, the three amounts, in percent of the largest."""
    maps = {kind: getattr(workload, kind) or {} for kind in _KINDS}
    groups = []
    for resource, title in _RESOURCES.items():
        amounts = {kind: amount(resource, own[resource]) for kind, own in maps.items() if resource in own}
        if largest := max(amounts.values(), default=0):
            bars = [
                {
                    "kind": kind,
                    "label": label,
                    "width": f"{100 * amounts.get(kind, 0) / largest:.1f}%",
                    "text": readable(resource, amounts[kind]) if kind in amounts else "–",
                }
                for kind, label in _KINDS.items()
            ]
            groups.append({"title": title, "bars": bars})
    return groups


urlpatterns = [path("usage/", usage_page, name="usage")]
