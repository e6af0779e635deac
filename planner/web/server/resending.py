"""A form that could not be taken comes back whole, in the page that says why. Nothing of it is stored."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers

SIGNED_ON = "signed_on"  # the button for one who has signed on in another tab, whatever the password box holds
SIGN_IN_FIELDS = ("sign_in_first", "username", "password", SIGNED_ON)


def is_browsers_form(request: HttpRequest) -> bool:
    is_page = "text/html" in request.headers.get("Accept", "") and "HX-Request" not in request.headers
    return request.method == "POST" and is_page and not request.path.startswith("/api/")


def is_from_signing_in(request: HttpRequest) -> bool:
    return SIGN_IN_FIELDS[0] in request.POST or SIGNED_ON in request.POST


def resend_page(
    request: HttpRequest, status: int, title: str, message: str, token: str, signs_in: bool = False
) -> HttpResponse:
    """Passwords and files are asked for again. It reads neither the session nor the database."""
    skipped = ("csrfmiddlewaretoken", *(SIGN_IN_FIELDS if signs_in or is_from_signing_in(request) else ()))
    signs_in = signs_in or (is_from_signing_in(request) and SIGNED_ON not in request.POST)
    sent = [(name, value) for name, values in request.POST.lists() for value in values if name not in skipped]
    passwords = [name for name, _ in sent if "password" in name and "." not in name]
    context = {
        "title": title,
        "message": message,
        "action": request.get_full_path(),
        "token": token,
        "hidden": [(name, value) for name, value in sent if name not in passwords],
        "passwords": [(name, name.replace("_", " ").capitalize()) for name in passwords],
        "files": [(name, request.FILES[name].name) for name in request.FILES],  # type: ignore[union-attr]
        "signs_in": signs_in,
        "username": request.POST.get("username", ""),
    }
    response = HttpResponse(render_to_string("resend.html", context), status=status)
    add_never_cache_headers(response)
    return response
