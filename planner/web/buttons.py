"""Routes that only a button posts to."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

View = Callable[..., HttpResponse]


def button_on(page: str, with_arguments: bool = True) -> Callable[[View], View]:
    """Opened as an address, as after a sign-in or from the history, such a route leads to the page of its button."""

    def decorate(view: View) -> View:
        @wraps(view)
        def posted(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if request.method == "POST":
                return view(request, **arguments)
            return HttpResponseRedirect(reverse(page, kwargs=arguments if with_arguments else None))

        return require_http_methods(["GET", "HEAD", "POST"])(posted)

    return decorate
