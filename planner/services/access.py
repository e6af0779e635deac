"""Who is asking, and the refusals that follow from it."""

from dataclasses import dataclass
from typing import Any

from planner.sizing.errors import BadInput


@dataclass(frozen=True)
class Caller:
    user_id: int | None = None
    staff: bool = False
    only_pushes: str | None = None  # with a push token, the name of the one cluster that it is for

    @classmethod
    def of(cls, user: Any) -> "Caller":
        """From a request's user."""
        if user is None or not user.is_authenticated:
            return ANONYMOUS
        only_pushes = getattr(user, "only_pushes", None)
        return cls(user.pk, user.is_staff and not only_pushes, only_pushes)

    @property
    def signed_in(self) -> bool:
        return self.staff or self.user_id is not None

    def require_login(self, purpose: str) -> None:
        if not self.signed_in:
            raise LoginRequired(f"Sign in, or send an API token, to {purpose}.")


ANONYMOUS = Caller()
OPERATOR = Caller(staff=True)  # the command: whoever can open the database can read all of it


class LoginRequired(Exception):
    """A 401, or a trip to the sign-in page."""


class Unavailable(Exception):
    """Something that the request needs is down: a 503. The message says what, and the fix."""


class Conflict(BadInput):
    """What was to be changed has changed meanwhile: a 409."""
