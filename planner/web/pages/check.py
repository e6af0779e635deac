"""The Check page. Pasted text travels only in the body of a POST, and no cache may keep it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from planner.services.access import Caller
from planner.services.checks.files import CheckAnswer, check
from planner.services.checks.question import CheckQuestion
from planner.services.clusters.lookup import cluster_choices
from planner.services.parallelcluster.fleet import LaunchFields
from planner.services.plans.node_settings import NodeSettings
from planner.web import choices
from planner.web.elsewhere import CHECK, CONFIG, pointer
from planner.web.forms import Form
from planner.web.listing import diff_lines, listing
from planner.web.pages.inventory import require_text

EXAMPLES = {
    "manifest": ("check/examples/manifest.yaml", {}),
    "sbatch": ("check/examples/job.sbatch", {"instance_type": "p5.48xlarge", "memory_scheduling": "true"}),
    "config": ("check/examples/config.yaml", {}),
}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def check_page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        form = Form.posted(request)
    else:
        template, fields = EXAMPLES.get(request.GET.get("example", ""), EXAMPLES["manifest"])
        cluster = request.GET.get("cluster")  # from a cluster's page: the user brings the file
        form = Form({"cluster": cluster} if cluster else {"text": render_to_string(template), **fields})
        form.is_example = "example" not in request.GET
    answer = _answer(request, form) if request.method == "POST" or "text" in form.values else None
    is_read = answer and answer.workloads
    lacks_records = answer and any(each.code == "reservation_unchecked" for each in answer.findings)
    given = form.values.get("variables")
    context = {
        "form": form,
        "answer": answer,
        "variables": answer.variables if answer else list(given) if isinstance(given, dict) else (),
        "node_settings_in_use": form.uses(NodeSettings.model_fields),
        "pointer": None if is_read else pointer(form.values.get("text"), CHECK, CONFIG),
        "records_pointer": pointer(form.values["text"]) if lacks_records else None,
        "clusters": cluster_choices(Caller.of(request.user)),
        "choices": choices,
    }
    if answer:
        files = (
            ("slurm.conf", answer.slurm_conf),
            ("gres.conf", answer.gres_conf),
            ("topology.conf", answer.topology_conf),
        )
        context |= {
            "workloads": _workloads(answer),
            "listing": listing(form.values["text"], answer.findings),
            "diff": diff_lines(answer.diff),
            "files": [(name, text) for name, text in files if text],
        }
    return render(request, "check/page.html", context, status=form.status)


def _answer(request: HttpRequest, form: Form) -> CheckAnswer | None:
    """The page takes zones as one line, as Slurm nodes does."""
    require_text(form, "Paste a manifest, an sbatch script or a cluster config, or choose a file.")
    zones = form.ask(
        request, LaunchFields, lambda read, _: read.subnet_zones, {"subnet_zones": form.values.get("subnet_zones")}
    )
    return form.ask(request, CheckQuestion, check, form.fields_of(CheckQuestion) | {"subnet_zones": zones})


def _workloads(answer: CheckAnswer) -> list[tuple[Any, bool]]:
    """Worst first. With each, whether its own "Fits" is moot, since what is refused is the file as a whole."""
    is_file_refused = answer.fits is False and all(each.fits is not False for each in answer.workloads)
    ordered = sorted(answer.workloads, key=lambda each: (False, None, True).index(each.fits))
    return [(each, is_file_refused and bool(each.fits)) for each in ordered]


urlpatterns = [path("check/", check_page, name="check")]
