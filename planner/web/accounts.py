"""Signing in, and a user's own API tokens."""

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST
from knox.models import AuthToken


@login_required
@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """Only a token's digest is stored, so this is the one time that it is shown."""
    new_token = AuthToken.objects.create(request.user)[1] if request.method == "POST" else None
    own = AuthToken.objects.filter(user=request.user).order_by("-created")
    return render(request, "accounts/tokens.html", {"tokens": own, "new_token": new_token})


@login_required
@require_POST
def revoke_token(request: HttpRequest, key: str) -> HttpResponse:
    get_object_or_404(AuthToken, user=request.user, token_key=key).delete()
    messages.success(request, "The token is revoked.")
    return redirect("tokens")


urlpatterns = [
    path("accounts/login/", views.LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("accounts/logout/", views.LogoutView.as_view(), name="logout"),
    path(
        "accounts/password/",
        views.PasswordChangeView.as_view(template_name="accounts/password.html", success_url=reverse_lazy("tokens")),
        name="password",
    ),
    path("accounts/tokens/", tokens, name="tokens"),
    path("accounts/tokens/<slug:key>/revoke/", revoke_token, name="revoke-token"),
]
