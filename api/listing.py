"""Paged lists of a service's answers, and questions asked in a query string."""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from pydantic import Field
from rest_framework.request import Request

from api.pagination import Pagination
from planner.services.questions import Part, Question

_PAGING = ("page", "page_size")
PAGE_PARAMETERS = [
    OpenApiParameter("page", {"type": "integer", "minimum": 1}, description="Counted from 1."),
    OpenApiParameter(
        "page_size",
        {"type": "integer", "minimum": 1},
        description=f"{Pagination.page_size} by default, and {Pagination.max_page_size} at most.",
    ),
]


class PagedList(Part):
    count: int = Field(description="On all pages together.")
    next: str | None
    previous: str | None


def one_page(request: Request, items: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    """The items of the page asked for, and the fields of its PagedList."""
    pages = Pagination()
    page: list[Any] = pages.paginate_queryset(items, request) or []
    count = pages.page.paginator.count if pages.page is not None else 0
    return page, {"count": count, "next": pages.get_next_link(), "previous": pages.get_previous_link()}


def query_values(request: Request) -> dict[str, Any]:
    """A blank parameter is an absent one."""
    values = request.query_params.dict()
    return {name: value for name, value in values.items() if value and name not in (*_PAGING, "format")}


def query_parameters(question: type[Question]) -> list[OpenApiParameter]:
    parameters = []
    for name, field in question.model_json_schema()["properties"].items():
        schema = next(choice for choice in field.get("anyOf", [field]) if choice.get("type") != "null")
        parameters.append(OpenApiParameter(name, schema, description=field.get("description", "")))
    return parameters
