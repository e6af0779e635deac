"""The node inventory page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from planner.services.clusters.inventory import InventoryAnswer, InventoryQuestion, read_inventory
from planner.services.clusters.table import HEADINGS, exports, group_row, long_problems
from planner.sizing.errors import Problem
from planner.web.elsewhere import INVENTORY, pointer
from planner.web.forms import Form

MAX_ECHOED = 2**20  # characters of an upload put back into its text area; more would stall the browser
_TEXT_AREAS = ("text", "pods", "partitions")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def inventory_page(request: HttpRequest) -> HttpResponse:
    form = Form({})
    context: dict[str, Any] = {}
    if request.method == "POST":
        form = Form.posted(request)
        require_text(form, "Paste a node list, or choose a file.")
        answer = form.ask(request, InventoryQuestion, read_inventory)
        context = {"answer": answer, **inventory_context(answer)} if answer else {}
        context["pointer"] = None if answer else pointer(form.values.get("text"), INVENTORY)
    context |= {"form": form, "dropped": drop_long_uploads(request, form)}
    return render(request, "clusters/inventory.html", context, status=form.status)


def require_text(form: Form, message: str) -> None:
    if "text" not in form.values and not form.problems:
        form.problems.append(Problem(message, "text", "required"))


def drop_long_uploads(request: HttpRequest, form: Form) -> bool:
    """Whether any was dropped. What was pasted always stays: the user may have no other copy."""
    uploaded = [name for name in _TEXT_AREAS if ("file" if name == "text" else f"{name}_file") in request.FILES]
    long = [name for name in uploaded if len(form.values.get(name, "")) > MAX_ECHOED]
    for name in long:
        del form.values[name]
    return bool(long)


def inventory_context(inventory: InventoryAnswer) -> dict[str, Any]:
    """What clusters/groups.html, problems.html and launch.html need."""
    tabs = [("Variables", exports(inventory.env))] if inventory.env else []
    if inventory.launchers:
        tabs += [("PyTorchJob", inventory.launchers.pytorchjob), ("MPIJob", inventory.launchers.mpijob)]
    return {
        "inventory": inventory,
        "headings": HEADINGS,
        "rows": [group_row(group) for group in inventory.groups],
        "tabs": tabs,
        "long_problems": long_problems(inventory),
    }
