"""A page whose answer follows as you type, and whose address follows too."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers


def live_page(request: HttpRequest, folder: str, context: dict[str, Any], query: str) -> HttpResponse:
    """`folder` holds page.html, and result.html for htmx.

    `form_updates` in the context are what the answer changes in the form: a field's name, a property and its value.
    """
    status, page = context["form"].status, f"{folder}/page.html"
    if "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers:
        parts = {"result": f"{folder}/result.html", "form_template": page}
        response = render(request, "parts/update.html", context | parts, status=status)
        response["HX-Replace-Url"] = f"{request.path}?{query}"
    else:
        response = render(request, page, context, status=status)
    patch_vary_headers(response, ["HX-Request"])
    return response
