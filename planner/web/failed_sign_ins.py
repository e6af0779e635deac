"""What django-axes may know of a failed sign-in: enough to count it, and nothing that was typed."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from django.contrib.auth import get_user_model
from django.http import HttpRequest, QueryDict
from django.utils.crypto import salted_hmac


class WithoutForms(AxesDatabaseHandler):
    """The handler that it extends stores the whole form, which may hold pasted text or a new password."""

    def user_login_failed(self, sender: object, credentials: dict[str, Any], request: Any = None, **more: Any) -> None:
        bare = copy(request)
        bare.GET = bare.POST = QueryDict()
        super().user_login_failed(sender, credentials, bare, **more)
        vars(request).update({name: value for name, value in vars(bare).items() if name.startswith("axes_")})


def counted_name(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """People type their password into the name's box, so a name that is no account's is counted by a keyed digest."""
    typed = str((credentials or request.POST).get("username") or "")
    if typed.isprintable() and get_user_model().objects.filter(username=typed).exists():
        return typed
    return f"unknown-{salted_hmac(__name__, typed.encode(errors='replace'), algorithm='sha256').hexdigest()[:16]}"
