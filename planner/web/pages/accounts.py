"""Signing in, and a user's own API tokens."""

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.decorators import login_required
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from knox.models import AuthToken

from planner.services.access import Caller
from planner.services.plans.saved import one_at_a_time
from planner.web.buttons import button_on


@login_required
@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """Only a token's digest is stored, so this is the one time that it is shown."""
    own, new_token = AuthToken.objects.filter(user=request.user).order_by("-created"), None
    if request.method == "POST":
        with one_at_a_time(Caller.of(request.user)):
            # The form names the newest token that it showed, so the same form sent again names an older one.
            newest = own.values_list("token_key", flat=True).first() or ""
            if request.POST.get("newest", newest) == newest:
                new_token = AuthToken.objects.create(request.user)[1]
    context = {"tokens": own, "new_token": new_token, "is_repeated": request.method == "POST" and not new_token}
    return render(request, "accounts/tokens.html", context)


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
    path("accounts/login/", views.LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("accounts/logout/", views.LogoutView.as_view(), name="logout"),
    path("accounts/password/", ChangePassword.as_view(), name="password"),
    path("accounts/tokens/", tokens, name="tokens"),
    path("accounts/tokens/<slug:key>/revoke/", revoke_token, name="revoke-token"),
]
