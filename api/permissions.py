"""Who may call what."""

from django.conf import settings
from rest_framework.permissions import BasePermission
from rest_framework.request import Request


class MayBrowse(BasePermission):
    """Anyone, unless NODEFIT_REQUIRE_LOGIN is set."""

    def has_permission(self, request: Request, view: object) -> bool:
        return not settings.REQUIRE_LOGIN or request.user.is_authenticated
