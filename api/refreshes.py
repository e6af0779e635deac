"""refreshes/: start one, list them, poll one. Staff only."""

from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import status
from rest_framework.exceptions import NotFound
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.permissions import IsAdminUser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.errors import ApiRefusal
from api.listing import PAGE_PARAMETERS, PagedList, one_page
from api.parsers import JSONParser
from api.questions import request_values
from planner.services.catalogue import refreshes
from planner.services.catalogue.refreshes import RefreshQuestion, RefreshReport, RefreshSummary


class RefreshPage(PagedList):
    results: list[RefreshSummary]


class StaffOnly(IsAdminUser):
    message = "Only staff may start or read refreshes."


def _site(request: Request) -> str:
    return request.build_absolute_uri("/").rstrip("/")


def _report(request: Request, refresh_id: int) -> RefreshReport:
    report = refreshes.report(refresh_id, _site(request))
    if report is None:
        raise NotFound("There is no such refresh.")
    return report


class RefreshList(APIView):
    permission_classes = [StaffOnly]
    parser_classes = [JSONParser, FormParser, MultiPartParser]  # clients label an empty body as a form

    @extend_schema(
        operation_id="list_refreshes",
        summary="Refreshes of the catalogue, newest first.",
        parameters=PAGE_PARAMETERS,
        responses=RefreshPage,
    )
    def get(self, request: Request) -> Response:
        page, paging = one_page(request, refreshes.newest_first())
        return Response(RefreshPage(**paging, results=refreshes.summaries(page, _site(request))))

    @extend_schema(
        operation_id="start_refresh",
        summary="Start a refresh from AWS.",
        description="409 if every region asked for is being refreshed already; 503 if Redis is down.",
        request={"application/json": RefreshQuestion},
        responses={status.HTTP_202_ACCEPTED: RefreshReport},
        examples=[
            OpenApiExample("Example", {}, request_only=True),
            OpenApiExample("Public prices", {"public_prices": True, "regions": ["eu-west-1"]}, request_only=True),
        ],
    )
    def post(self, request: Request) -> Response:
        question = RefreshQuestion.read(request_values(request))
        try:
            refresh_id = refreshes.start_refresh(question, refreshes.Trigger.API, request.user.get_username())
        except refreshes.AlreadyRunning as error:
            raise ApiRefusal(status.HTTP_409_CONFLICT, "already_running", str(error)) from None
        report = _report(request, refresh_id)
        return Response(report, status.HTTP_202_ACCEPTED, headers={"Location": report.url})


class RefreshDetail(APIView):
    permission_classes = [StaffOnly]

    @extend_schema(
        operation_id="get_refresh", summary="A refresh's progress, changes and errors.", responses=RefreshReport
    )
    def get(self, request: Request, id: int) -> Response:
        return Response(_report(request, id))
