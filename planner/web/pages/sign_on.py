"""Signing on with OpenID Connect. Authlib runs the code flow with PKCE, and verifies the ID token."""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import cache, wraps
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from planner.accounts import sign_on

log = logging.getLogger(__name__)
PROVIDER_SECONDS = 10
SESSION = timedelta(hours=12)  # after which the provider is asked again, and teams follow it
_NEXT = "after_sign_on"
View = Callable[[HttpRequest], HttpResponse]


@cache
def _provider(issuer: str, client_id: str, secret: str, scopes: str) -> Any:
    from authlib.integrations.django_client import OAuth

    options = {"scope": scopes, "code_challenge_method": "S256", "default_timeout": PROVIDER_SECONDS}
    discovery = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    own: dict[str, Any] = {"client_id": client_id, "client_secret": secret or None, "server_metadata_url": discovery}
    return OAuth().register("provider", client_kwargs=options, **own)


def _with_provider(step: Callable[[HttpRequest, Any], HttpResponse]) -> View:
    @login_not_required
    @never_cache
    @require_GET
    @wraps(step)
    def view(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404("Sign-on is not set up. An admin sets NODEFIT_OIDC_ISSUER.")
        from authlib.common.errors import AuthlibBaseError
        from joserfc.errors import JoseError

        own = settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET, settings.OIDC_SCOPES
        try:
            return step(request, _provider(*own))
        except (AuthlibBaseError, JoseError) as error:
            log.warning("A sign-on was refused: %r", str(error)[:200])
            return _failed(request, 403, "The sign-on was cancelled, has expired or was refused. Try again.")
        except (OSError, ValueError) as error:  # those of requests, and JSON's
            log.error("The provider of sign-on failed (%s). Check NODEFIT_OIDC_ISSUER.", type(error).__name__)
            return _failed(request, 503, "The provider of sign-on cannot be reached. Try again, or ask an admin.")

    return view


def _failed(request: HttpRequest, status: int, message: str) -> HttpResponse:
    context = {"failure": message, "next": request.session.get(_NEXT, "")}
    return render(request, "accounts/login.html", context, status=status)


@_with_provider
def start(request: HttpRequest, provider: Any) -> HttpResponse:
    wanted = request.GET.get("next", "")
    request.session[_NEXT] = wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else ""
    back = reverse("signed-on")
    return provider.authorize_redirect(  # type: ignore[no-any-return]
        request, settings.PUBLIC_URL + back if settings.PUBLIC_URL else request.build_absolute_uri(back)
    )


@_with_provider
def finish(request: HttpRequest, provider: Any) -> HttpResponse:
    token = provider.authorize_access_token(request)
    if not (claims := token.get("userinfo")):  # those of the ID token
        return _failed(request, 403, "The provider sent no ID token. NODEFIT_OIDC_SCOPES must include openid.")
    if settings.OIDC_GROUPS_CLAIM not in claims and provider.server_metadata.get("userinfo_endpoint"):
        more = provider.userinfo(token=token)
        claims = {**more, **claims} if more.get("sub") == claims["sub"] else claims
    user, after = sign_on.user_for(claims), request.session.get(_NEXT)
    if not user.is_active:
        return _failed(request, 403, "Your account here is turned off. Ask an admin.")
    login(request, user, sign_on.BACKEND)
    request.session.set_expiry(SESSION)
    return redirect(after or settings.LOGIN_REDIRECT_URL)


urlpatterns = [
    path("accounts/sign-on/", start, name="sign-on"),
    path("accounts/sign-on/done/", finish, name="signed-on"),
]
