"""From the claims of a verified ID token to a user, with the provider's groups as their teams."""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction

from planner.accounts.models import Identity

BACKEND = "planner.accounts.sign_on.SignedOn"
_LONGEST_TEAM, _LONGEST_NAME = 150, 140  # Django's limits, less room for a number


class SignedOn(ModelBackend):
    """Keeps the sessions of those who signed on. It takes no password."""

    def authenticate(self, *_: Any, **__: Any) -> None:
        return None


def user_for(claims: Mapping[str, Any]) -> User:
    """A name or an address never finds an account, since people can choose their own at many providers."""
    key = {"issuer": claims["iss"], "subject": claims["sub"]}
    try:
        with transaction.atomic():
            known = Identity.objects.filter(**key).first()
            user = (known or Identity.objects.create(**key, user=User.objects.create_user(_free_name(claims)))).user
    except IntegrityError:  # another tab was first
        user = Identity.objects.get(**key).user
    names = _teams(claims.get(settings.OIDC_GROUPS_CLAIM))
    with transaction.atomic():
        Group.objects.bulk_create([Group(name=name) for name in names], ignore_conflicts=True)
        user.groups.set(Group.objects.filter(name__in=names))
        if settings.OIDC_STAFF_GROUP:
            user.is_staff = user.is_superuser = settings.OIDC_STAFF_GROUP in names
            user.save(update_fields=["is_staff", "is_superuser"])
    return user


def _teams(claim: object) -> set[str]:
    given = claim if isinstance(claim, list) else [claim]
    return {name for name in given if isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_TEAM}


def _free_name(claims: Mapping[str, Any]) -> str:
    wanted = next(str(claims[name]) for name in ("preferred_username", "email", "sub") if claims.get(name))
    base = re.sub(r"[^\w.@+-]", "-", User.normalize_username(wanted))[:_LONGEST_NAME]
    names = (f"{base}-{number}" if number > 1 else base for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
