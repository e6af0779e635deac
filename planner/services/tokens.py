"""Makes API tokens, and notes when each was last used."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal

from django.contrib.auth.models import User
from django.db import DatabaseError, transaction
from django.utils import timezone
from knox.models import AuthToken
from pydantic import Field

from planner.accounts.models import TokenDetail
from planner.services.questions import AnyCase, Name, Question, whole_number
from planner.sizing.errors import BadInput

DEFAULT_DAYS, MOST_DAYS = 90, 3650
NOTED_EVERY = timedelta(minutes=5)  # so that a script's requests are not each a write


class NewToken(Question):
    name: Name = Field("", title="Name")
    scope: Annotated[Literal["all", "read", "push"], AnyCase] = Field("all", title="May")
    cluster_name: Name = Field("", title="Cluster to push")
    days: Annotated[int, whole_number(0, MOST_DAYS)] = Field(DEFAULT_DAYS, title="Expires")  # 0 is never


def make_token(question: NewToken, user: User) -> str:
    """Only its digest is stored, so this is the one time that it can be shown."""
    if (question.scope == "push") != bool(question.cluster_name):
        message = "Name the cluster that it may push." if question.scope == "push" else "Only a push token has one."
        raise BadInput(message, "cluster_name")
    with transaction.atomic():
        token, secret = AuthToken.objects.create(user, timedelta(days=question.days) or None)
        TokenDetail.objects.create(token=token, **question.model_dump(exclude={"days"}))
    return str(secret)


def detail_of(token: AuthToken) -> TokenDetail:
    return getattr(token, "detail", None) or TokenDetail(token=token)


def note_use(detail: TokenDetail) -> None:
    now = timezone.now()
    if not detail.last_used or now - detail.last_used >= NOTED_EVERY:
        detail.last_used = now
        with suppress(DatabaseError), transaction.atomic():  # the disk is full, or it has just been revoked
            detail.save()
