"""Turns a service into a POST route."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.http import HttpResponse, QueryDict
from django.urls import URLPattern, path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.views import APIView

from api.parsers import JSONParser
from api.renderers import JSONRenderer
from planner.services.access import Caller
from planner.services.form_values import form_values
from planner.services.questions import Answer, Question

Q = TypeVar("Q", bound=Question)


def request_values(request: Request) -> object:
    """The JSON body, or a multipart form's fields with its files as text."""
    return form_values(request.POST, request.FILES) if isinstance(request.data, QueryDict) else request.data


def question_route(
    route: str,
    name: str,
    question: type[Q],
    answer: type[Answer],
    service: Callable[[Q, Caller], Answer],
    *,
    example: Mapping[str, Any],
    uploads: bool = False,
) -> URLPattern:
    """With `uploads`, a multipart form works too, and its `file` stands for `text`."""

    class View(APIView):
        only_reads = True  # so a token that may read can ask it
        parser_classes = [JSONParser, MultiPartParser] if uploads else [JSONParser]

        @extend_schema(
            operation_id=name.replace("-", "_"),
            summary=(service.__doc__ or name).partition("\n")[0],
            description=question.__doc__ or "",
            request={"application/json": question},
            responses=answer,
            examples=[OpenApiExample("Example", dict(example), request_only=True)],
        )
        def post(self, request: Request) -> HttpResponse:
            found = service(question.read(request_values(request)), Caller.of(request.user))
            return HttpResponse(JSONRenderer().render(found), JSONRenderer.media_type)

    return path(route, View.as_view(), name=name)
