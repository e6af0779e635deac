"""Signing in, and a user's own API tokens."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse_lazy
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from knox.models import AuthToken

from planner.accounts.models import Scope
from planner.services.access import Caller
from planner.services.plans.saved import one_at_a_time
from planner.services.tokens import DEFAULT_DAYS, NewToken, make_token
from planner.web.buttons import button_on
from planner.web.forms import Form
from planner.web.pages import sign_on

_LIFETIMES = (("7", "In a week"), ("30", "In 30 days"), ("90", "In 90 days"), ("365", "In a year"), ("0", "Never"))


@login_required
@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    own = AuthToken.objects.filter(user=request.user).select_related("detail").order_by("-created")
    form, new_token = Form.posted(request), None
    if request.method == "POST":
        with one_at_a_time(Caller.of(request.user)):
            # The form names the newest token that it showed, so the same form sent again names an older one.
            newest = own.values_list("token_key", flat=True).first() or ""
            if request.POST.get("newest", newest) == newest:
                new_token = form.ask(
                    request, NewToken, lambda question, _: make_token(question, cast(User, request.user))
                )
    context = {
        "tokens": own,
        "new_token": new_token,
        "is_repeated": request.method == "POST" and not new_token and not form.problems,
        "form": Form({}) if new_token else form,
        "scopes": Scope.choices,
        "lifetimes": _LIFETIMES,
        "default_days": DEFAULT_DAYS,
        "now": timezone.now(),
    }
    return render(request, "accounts/tokens.html", context, status=form.status)


@login_required
@button_on("tokens", with_arguments=False)
def revoke_token(request: HttpRequest, key: str) -> HttpResponse:
    if not AuthToken.objects.filter(user=request.user, token_key=key).delete()[0]:
        raise Http404("You have no such token. It may have been revoked already.")
    messages.success(request, "The token is revoked.")
    return redirect("tokens")


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):  # type: ignore[type-arg]
    template_name, success_url = "accounts/password.html", reverse_lazy("password")
    success_message = "Your password is changed."


urlpatterns = [
    *sign_on.urlpatterns,
    path("accounts/login/", views.LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("accounts/logout/", views.LogoutView.as_view(), name="logout"),
    path("accounts/password/", ChangePassword.as_view(), name="password"),
    path("accounts/tokens/", tokens, name="tokens"),
    path("accounts/tokens/<slug:key>/revoke/", revoke_token, name="revoke-token"),
]
