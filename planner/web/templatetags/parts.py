"""Pieces that pages share. Every template has these without {% load %}."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django import template
from django.db import Error as DatabaseError
from django.template import Context
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from planner.catalogue.store import current
from planner.services.gates import GateAnswer
from planner.sizing.catalogue import CatalogueStatus
from planner.sizing.findings import Finding
from planner.sizing.gates import GateName, tone
from planner.sizing.picture import Bar
from planner.sizing.quantities import MIB, readable
from planner.sizing.quantities import amount as amount_of
from planner.sizing.resources import MEMORY
from planner.web.bars import LEGEND, drawn
from planner.web.fields import field, label_of, problem_list, with_code, worded
from planner.web.forms import Form
from planner.web.gate_strip import anchor, strip

register = template.Library()
register.inclusion_tag("parts/field.html", takes_context=True)(field)
register.simple_tag(problem_list, takes_context=True)
register.simple_tag(worded, takes_context=True)
register.simple_tag(label_of, takes_context=True)
register.filter(with_code)


@register.inclusion_tag("parts/picture.html")
def node_picture(bars: Iterable[Bar], legend: bool = True) -> dict[str, Any]:
    bars = list(bars)
    kinds = {segment.kind for bar in bars for segment in bar.segments}
    return {
        "filled": "job" in kinds and "over" not in kinds,
        "bars": [drawn(bar) for bar in bars],
        "legend": [(kind, label) for kind, label in LEGEND.items() if legend and kind in kinds],
    }


@register.inclusion_tag("parts/gates.html", takes_context=True)
def gate_strip(
    context: Context, gates: Mapping[GateName, GateAnswer] | str, findings: Iterable[Finding], prefix: object = ""
) -> dict[str, Any]:
    """`gates` is empty text for an answer that was saved before there were any."""
    laid_out = [] if isinstance(gates, str) else strip(gates, list(findings), str(prefix))
    return {"prefix": prefix, "gates": laid_out, "form_template": context.get("form_template")}


@register.inclusion_tag("parts/verdict.html")
def verdict(answer: Any) -> dict[str, str]:
    """The headline with its mark. A saved answer is a mapping, and a ranking fits if it has results."""
    fields = answer if isinstance(answer, Mapping) else vars(answer)
    fits = fields.get("fits", bool(fields["results"]) if "results" in fields else None)
    return {"tone": tone(fits, fields.get("gates", {}).values()), "summary": fields.get("summary", "")}


@register.simple_tag
def finding_anchor(prefix: object, number: int) -> str:
    return anchor(str(prefix), number)


@register.filter
def for_people(text: str, resource: str) -> str:
    return readable(resource, amount_of(resource, text))


@register.inclusion_tag("parts/copyable.html")
def copyable(text: str, label: str = "Text") -> dict[str, Any]:
    return {"text": text, "label": label}


@register.simple_tag(takes_context=True)
def catalogue_note(context: Context) -> str:
    """Where the page's catalogue came from: that of its `catalogue_status` or `answer`, else the default's."""

    status = context.get("catalogue_status") or getattr(context.get("answer"), "catalogue", None)
    try:
        status = status if isinstance(status, CatalogueStatus) else current().status
    except DatabaseError:
        return ""
    return render_to_string("parts/catalogue_note.html", {"status": status})


@register.filter
def dollars(amount: Decimal | str) -> str:
    """Cents, or more places where cents would hide the amount."""
    exact = Decimal(amount)
    return f"${exact:,.4f}" if 0 < exact < Decimal("0.1") else f"${exact:,.2f}"


@register.filter
def with_fields(values: Mapping[str, Any], changes: Mapping[str, Any]) -> str:
    """The query string of `values` after `changes`, where None clears a field."""
    return "?" + urlencode({name: value for name, value in {**values, **changes}.items() if value is not None})


@register.filter
def as_change(changes: Mapping[str, Any]) -> str:
    """For `Form.apply`."""
    return urlencode({name: "" if value is None else value for name, value in changes.items()})


@register.filter
def billions(count: int) -> str:
    return f"{count / 1e9:,.1f} billion" if count >= 1e9 else f"{count / 1e6:,.0f} million"


@register.filter
def runs(items: Iterable[Any]) -> list[dict[str, Any]]:
    """Equal neighbours as one `item` with its `count`."""
    return [{"item": item, "count": len(list(run))} for item, run in groupby(items)]


@register.filter
def workload_title(workload: Any) -> str:
    return " ".join(filter(None, (workload.kind, workload.name))) + (f": {workload.role}" if workload.role else "")


@register.simple_tag(takes_context=True)
def aside(context: Context) -> SafeString:
    """For a link in the answer to a POST. With no script to keep a draft, Back could not bring that page again."""
    request = context.get("request")
    return mark_safe(
        ' target="_blank"' if request and request.method == "POST" and "HX-Request" not in request.headers else ""
    )


@register.filter
def uses(form: Form, names: str) -> bool:
    return form.uses(names.split())


@register.filter
def mebibytes(size: int) -> str:
    return readable(MEMORY, size * MIB)


@register.filter
def unlisted_cluster(reference: str) -> str:
    """An id means nothing to people."""
    return "One that is deleted, or not shared" if re.fullmatch(r"[0-9a-f-]{36}", reference) else reference
