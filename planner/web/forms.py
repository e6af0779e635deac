"""What a user typed into a page, and what was wrong with it. The rules themselves live in the services."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from django.http import HttpRequest

from planner.services.access import Caller
from planner.services.form_values import form_values
from planner.services.questions import Question
from planner.sizing.errors import BadInput, Problem

Q = TypeVar("Q", bound=Question)
A = TypeVar("A")
YES, NO = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")  # as pydantic reads them
LINE_ENDS = {"crlf": "\r\n", "cr": "\r"}


def line_ends_of(text: str) -> str:
    """A key of LINE_ENDS, or nothing for Unix's."""
    return next((key for key, ends in LINE_ENDS.items() if ends in text), "")


@dataclass
class Form:
    """Templates find it as `form`. It keeps every value, so that an error loses nothing."""

    values: dict[str, Any]
    problems: list[Problem] = field(default_factory=list)
    replaced: dict[str, str] = field(default_factory=dict)
    is_example: bool = False

    @classmethod
    def linked(cls, request: HttpRequest, names: Container[str], example: Mapping[str, str]) -> "Form":
        """An address with none of the page's fields, such as one with only a chat tool's tag, shows the example."""
        values = {name: value for name, value in form_values(request.GET).items() if name in names}
        return cls(values) if values else cls(dict(example), is_example=True)

    @classmethod
    def posted(cls, request: HttpRequest) -> "Form":
        """An upload takes the place of its text area's text, which is kept in `replaced`."""
        form = cls(form_values(request.POST))
        for name, value in form.values.items():
            if isinstance(value, str):  # browsers send a text area's line ends as CRLF, whatever they were
                ends = LINE_ENDS.get(str(form.values.get(f"{name}_line_ends")), "\n")
                form.values[name] = value.replace("\r\n", "\n").replace("\n", ends)
        for field_name, upload in request.FILES.items():
            form._upload(field_name, upload)
        return form

    def _upload(self, field_name: str, upload: Any) -> None:
        try:
            ((name, text),) = form_values({}, {field_name: upload}).items()
        except BadInput as error:
            self.problems += [replace(problem, field=field_name) for problem in error.problems]
            return
        if self.values.get(name, text) != text:
            self.replaced[name] = self.values[name]
        self.values[name] = text

    def refuse_replaced(self) -> None:
        """For a form that stores: which of the two is meant is not for a guess."""
        for name, pasted in self.replaced.items():
            self.values[name] = pasted
            message = (
                "This box has text, and a file was chosen too. Send the text alone, or clear it and choose the file."
            )
            self.problems.append(Problem(message, name, "conflict"))
        self.replaced = {}

    def problems_at(self, name: str) -> list[Problem]:
        return [each for each in self.problems if f"{each.field}.".startswith(f"{name}.")]

    def uses(self, names: Iterable[str]) -> bool:
        """Whether a closed section of the form should open."""
        return any(name in self.values or self.problems_at(name) for name in names)

    def apply(self, change: object) -> None:
        """Sets the fields that a fix's button carries as a query string. A blank clears one."""
        changed = self.values | dict(parse_qsl(str(change), keep_blank_values=True))
        self.values = {name: value for name, value in changed.items() if value}

    @property
    def status(self) -> int:
        return 409 if self.problems_at("version") else 400 if self.problems else 200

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
