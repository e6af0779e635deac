"""A page whose answer follows as you type, and whose address follows too."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers


def live_page(request: HttpRequest, folder: str, context: dict[str, Any], query: str) -> HttpResponse:
    """`folder` holds page.html, and result.html for htmx."""
    status = context["form"].status
    if "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers:
        response = render(request, "parts/update.html", {**context, "result": f"{folder}/result.html"}, status=status)
        response["HX-Replace-Url"] = f"{request.path}?{query}"
    else:
        response = render(request, f"{folder}/page.html", context, status=status)
    patch_vary_headers(response, ["HX-Request"])
    return response
