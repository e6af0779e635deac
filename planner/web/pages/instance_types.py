"""The Instance types pages."""

from dataclasses import dataclass
from functools import partial
from typing import Any, get_args
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from planner.catalogue import store
from planner.services.catalogue.instance_types import (
    InstanceTypeLookup,
    InstanceTypeSearch,
    UnknownInstanceType,
    describe_instance_type,
    search_instance_types,
)
from planner.services.form_values import form_values
from planner.sizing.hardware import AcceleratorKind
from planner.web.forms import Form

PAGE_SIZE = 100
_KIND_LABELS = {"gpu": "GPU", "neuron": "Neuron", "inference": "Other inference", "fpga": "FPGA", "media": "Media"}
_KINDS = [
    ("", "Either"),
    ("any", "Any kind"),
    *((kind, _KIND_LABELS[kind]) for kind in get_args(AcceleratorKind)),
    ("none", "None"),
]
_EFA = [("", "Either"), ("true", "With"), ("false", "Without")]
_HEADINGS = {
    "name": "Type",
    "accelerator_model": "Accelerator",
    "accelerator_count": "Count",
    "accelerator_memory_mib": "GiB each",
    "vcpus": "vCPUs",
    "memory_mib": "Memory, GiB",
    "efa_interfaces": "EFA",
    "price": "On demand",
    "spot_price": "Spot",
}
_TEXT_COLUMNS = ("name", "accelerator_model")
_FILTERS_WITHOUT_INPUTS = ("accelerator_count", "architecture")


@dataclass(frozen=True)
class Column:
    heading: str
    link: str  # sorts by it, or reverses that
    direction: str  # aria-sort's value, if it is the one sorted by
    is_number: bool


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    form = Form(form_values(request.GET))
    found = form.ask(request, InstanceTypeSearch, search_instance_types)
    query = form.fields_of(InstanceTypeSearch)
    context = {"form": form, "query": query, "kinds": _KINDS, "efa_choices": _EFA, "columns": _columns(query)}
    shown = found or Form({}).ask(request, InstanceTypeSearch, search_instance_types)
    context["models"] = [("", "Any"), *((model, model) for model in (shown.models if shown else ()))]
    context["regions"] = [("", "Any"), *((region, region) for region in store.regions())]
    context["kept"] = {name: query[name] for name in _FILTERS_WITHOUT_INPUTS if name in query}
    if found:
        page = Paginator(found.types, PAGE_SIZE).get_page(request.GET.get("page"))
        context |= {
            "page": page,
            "types": found.described(list(page)),
            "findings": found.findings,
            "catalogue_status": found.catalogue.status,
        }
    return render(request, "catalogue/instance_types.html", context, status=form.status)


@require_safe
def detail(request: HttpRequest, name: str) -> HttpResponse:
    form = Form(form_values(request.GET))
    try:
        answer = form.ask(request, InstanceTypeLookup, partial(describe_instance_type, name))
    except UnknownInstanceType as error:
        return render(request, "catalogue/unknown_type.html", {"message": str(error)}, status=404)
    context = {"form": form, "answer": answer, **region_choices()}
    if answer:
        zone_ids = sorted({*answer.zones, *answer.spot_by_zone})
        context["zones"] = [(zone, answer.zone_names.get(zone), answer.spot_by_zone.get(zone)) for zone in zone_ids]
    return render(request, "catalogue/instance_type.html", context, status=form.status)


def region_choices() -> dict[str, Any]:
    """What a form's list of regions needs."""
    return {"regions": [(name, name) for name in store.regions()], "default_region": store.region_name(None)}


def _columns(query: dict[str, str]) -> list[Column]:
    columns = []
    for key, heading in _HEADINGS.items():
        direction = {key: "ascending", f"-{key}": "descending"}.get(str(query.get("ordering")), "")
        largest_first = key not in (*_TEXT_COLUMNS, "price", "spot_price")
        descending = direction == "ascending" if direction else largest_first
        link = "?" + urlencode({**query, "ordering": f"-{key}" if descending else key})
        columns.append(Column(heading, link, direction, key not in _TEXT_COLUMNS))
    return columns
