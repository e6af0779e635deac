"""knox's tokens, held to their scope. A route that no scope names here takes only a token that may do all."""

from typing import Any

from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme
from knox import auth
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from planner.accounts.models import Scope
from planner.services.tokens import detail_of
from planner.sizing.wording import quoted

# For these, the caller can find only that one cluster.
_OF_A_PUSH = {
    "cluster-list": ("GET", "POST"),
    "cluster-detail": ("GET", "PUT", "PATCH"),
    "admission": ("POST",),
}


class TokenAuthentication(auth.TokenAuthentication):
    def authenticate(self, request: Request) -> Any:
        if not (found := super().authenticate(request)):
            return None
        user, detail, view = found[0], detail_of(found[1]), request.parser_context["view"]
        request._request.used_token = detail  # type: ignore[attr-defined]
        if detail.scope == Scope.PUSH:
            route = request.resolver_match.url_name if request.resolver_match else None
            if request.method not in _OF_A_PUSH.get(route or "", ()):
                message = f"This token may only push the cluster {quoted(detail.cluster_name)}."
                raise PermissionDenied(f"{message} Use another.", "token_scope")
            user.only_pushes = detail.cluster_name
        elif detail.scope == Scope.READ and not (request.method in SAFE_METHODS or getattr(view, "only_reads", False)):
            raise PermissionDenied("This token may only read, plan and check. Use another.", "token_scope")
        return found


class TokenScheme(KnoxTokenScheme):
    target_class = "api.authentication.TokenAuthentication"
