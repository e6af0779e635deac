"""What a user typed into a page, and what was wrong with it. The rules themselves live in the services."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from django.http import HttpRequest

from planner.services.access import Caller
from planner.services.form_values import form_values
from planner.services.questions import Question
from planner.sizing.errors import BadInput, Problem

Q = TypeVar("Q", bound=Question)
A = TypeVar("A")


@dataclass
class Form:
    """Templates find it as `form`. It keeps every value, so that an error loses nothing."""

    values: dict[str, Any]
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def posted(cls, request: HttpRequest) -> "Form":
        values = form_values(request.POST)
        # Browsers send a text area's line ends as CRLF, whatever was pasted. Uploads keep their own.
        form = cls({name: v.replace("\r\n", "\n") if isinstance(v, str) else v for name, v in values.items()})
        try:
            form.values.update(form_values({}, request.FILES))
        except BadInput as error:
            form.problems += error.problems
        return form

    def apply(self, change: object) -> None:
        """Sets the fields that a fix's button carries as a query string. A blank clears one."""
        changed = self.values | dict(parse_qsl(str(change), keep_blank_values=True))
        self.values = {name: value for name, value in changed.items() if value}

    @property
    def status(self) -> int:
        return 400 if self.problems else 200

    def fields_of(self, question: type[Question]) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name in question.model_fields}

    def ask(
        self,
        request: HttpRequest,
        question: type[Q],
        service: Callable[[Q, Caller], A],
        values: Mapping[str, Any] | None = None,
    ) -> A | None:
        """The service's answer to `values` (by default, the form's own), or None with `problems` filled in."""
        if self.problems:
            return None
        if values is None:
            values = self.fields_of(question)
        try:
            return service(question.read(values), Caller.of(request.user))
        except BadInput as error:
            self.problems += error.problems
            return None
