"""admission/"""

from urllib.parse import urlencode

from django.conf import settings
from django.urls import path, reverse
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from planner.services.access import Caller
from planner.services.admission import AdmissionAnswer, AdmissionQuestion, review
from planner.services.questions import Question, Reference

_EXAMPLE = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1"}}


class _Query(Question):
    cluster: Reference | None = None


class Admission(APIView):
    only_reads = True

    @extend_schema(
        operation_id="admission",
        summary="Warn of a job that will not run, as a validating webhook",
        parameters=[OpenApiParameter("cluster", description="A saved cluster's name or id. Needs a token.")],
        request={"application/json": AdmissionQuestion},
        responses=AdmissionAnswer,
        examples=[OpenApiExample("Example", _EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        cluster = _Query.read({"cluster": request.query_params.get("cluster") or None}).cluster
        page = reverse("check") + (f"?{urlencode({'cluster': cluster})}" if cluster else "")
        link = settings.PUBLIC_URL + page if settings.PUBLIC_URL else request.build_absolute_uri(page)
        return Response(review(AdmissionQuestion.read(request.data), cluster, link, Caller.of(request.user)))


urlpatterns = [path("admission/", Admission.as_view(), name="admission")]
