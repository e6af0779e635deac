"""Who is asking, and the refusals that follow from it."""

from dataclasses import dataclass
from typing import Any

from planner.sizing.errors import BadInput


@dataclass(frozen=True)
class Caller:
    user_id: int | None = None
    staff: bool = False

    @classmethod
    def of(cls, user: Any) -> "Caller":
        """From a request's user."""
        return cls(user.pk, user.is_staff) if user is not None and user.is_authenticated else ANONYMOUS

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
