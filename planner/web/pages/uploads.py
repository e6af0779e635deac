"""Hands a chosen file back as text, so that the page can put it in its box. Nothing is stored."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from planner.web.forms import Form, line_ends_of


@never_cache
@require_POST
def as_text(request: HttpRequest) -> HttpResponse:
    """It is read just as it would be if it were sent with its form."""
    form = Form.posted(request)
    text = str(form.values.get("text", ""))
    error = " ".join(each.message for each in form.problems)
    return JsonResponse({"text": text, "line_ends": line_ends_of(text), "error": error})


urlpatterns = [path("text/", as_text, name="as-text")]
