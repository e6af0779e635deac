"""Input that cannot be understood. A well-formed job that will not start is a finding instead."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    message: str
    field: str | None = None
    code: str = "invalid"


class BadInput(Exception):
    """The message names the cause and the fix: a 400, or exit status 2."""

    def __init__(self, message: str, field: str | None = None, code: str = "invalid", *more: Problem) -> None:
        super().__init__(message)
        self.problems = (Problem(message, field, code), *more)

    @classmethod
    def of(cls, problems: list[Problem]) -> "BadInput":
        first, *rest = problems
        return cls(first.message, first.field, first.code, *rest)

    def within(self, what: str, field: str) -> "BadInput":
        """Its first problem, told of the field whose text was being read."""
        return type(self)(f"In {what}: {self}", field, self.problems[0].code)


class TooLarge(BadInput):
    """Input past a stated size limit: a 413."""

    def __init__(self, message: str, field: str | None = None, code: str = "too_large") -> None:
        super().__init__(message, field, code)
