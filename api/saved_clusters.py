"""clusters/"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.questions import request_values
from api.saved import SavedViewSet, query_parameters
from planner.clusters.models import Platform, SavedCluster
from planner.services.clusters.history import HistoryAnswer, HistoryQuestion, cluster_history
from planner.services.clusters.lookup import readable_clusters
from planner.services.clusters.overview import (
    ClusterDetail,
    ClusterEntry,
    ClusterNode,
    NodeFilter,
    cluster_detail,
    cluster_entry,
    cluster_node,
    filtered,
    node_uses,
)
from planner.services.clusters.saving import ClusterChange, NewCluster, change_cluster, kind_findings, save_cluster
from planner.services.questions import Name, Part, Question

EXAMPLE_NODES = """\
kind: Node
metadata: {name: gpu-1, labels: {node.kubernetes.io/instance-type: g5.12xlarge}}
status: {allocatable: {cpu: 47810m, memory: 178Gi, pods: 110, nvidia.com/gpu: 4, vpc.amazonaws.com/efa: 1}}
"""
_EXAMPLE = OpenApiExample("Example", {"name": "research", "text": EXAMPLE_NODES}, request_only=True)


class ClusterFilter(Question):
    name: Name | None = None
    kind: Platform | None = None


class ClusterNodePage(Part):
    count: int
    next: str | None
    previous: str | None
    results: list[ClusterNode]


class ClusterViewSet(SavedViewSet):
    """A cluster is private to its owner and staff unless it is shared, with teams or with all."""

    queryset = SavedCluster.objects.none()  # tells the schema the id's type

    def get_queryset(self) -> QuerySet[SavedCluster]:
        return readable_clusters(self.caller).select_related("owner")

    def _detail(self, cluster: SavedCluster, status: int = 200) -> Response:
        return Response(cluster_detail(cluster, self.caller, node_uses(cluster)), status)

    def _changed(self, question: type[NewCluster | ClusterChange]) -> Response:
        cluster = self.own_object()
        kind, change = cluster.kind, question.read(request_values(self.request))
        detail = cluster_detail(change_cluster(cluster, change, self.caller), self.caller, node_uses(cluster))
        findings = (*kind_findings(cluster, kind, change), *detail.findings)
        return Response(detail.model_copy(update={"findings": findings}))

    @extend_schema(
        summary="List your own and shared clusters",
        parameters=[OpenApiParameter("name"), OpenApiParameter("kind", enum=Platform.values)],
        responses=ClusterEntry,
    )
    def list(self, request: Request) -> Response:
        clusters = self.get_queryset().filter(**self.query(ClusterFilter).model_dump(exclude_none=True))
        return self.paged(clusters.prefetch_related("teams"), lambda cluster: cluster_entry(cluster, self.caller))

    @extend_schema(
        summary="Save a cluster",
        request={"application/json": NewCluster},
        responses={201: ClusterDetail},
        examples=[_EXAMPLE],
    )
    def create(self, request: Request) -> Response:
        return self._detail(save_cluster(NewCluster.read(request_values(request)), self.caller), 201)

    @extend_schema(summary="Read a cluster", responses=ClusterDetail)
    def retrieve(self, request: Request, **_: Any) -> Response:
        return self._detail(self.get_object())

    @extend_schema(summary="Replace a cluster", request={"application/json": NewCluster}, responses=ClusterDetail)
    def update(self, request: Request, **_: Any) -> Response:
        return self._changed(NewCluster)

    @extend_schema(summary="Change a cluster", request={"application/json": ClusterChange}, responses=ClusterDetail)
    def partial_update(self, request: Request, **_: Any) -> Response:
        return self._changed(ClusterChange)

    @extend_schema(
        summary="List a cluster's nodes and their use",
        operation_id="clusters_nodes_list",
        parameters=[*query_parameters(NodeFilter), OpenApiParameter("page", int), OpenApiParameter("page_size", int)],
        responses=ClusterNodePage,
    )
    @action(detail=True)
    def nodes(self, request: Request, **_: Any) -> Response:
        wanted = self.query(NodeFilter)
        return self.paged(filtered(node_uses(self.get_object(), wanted), wanted), cluster_node)

    @extend_schema(
        summary="Read a cluster's history of held and idle accelerators",
        operation_id="clusters_history_retrieve",
        parameters=query_parameters(HistoryQuestion),
        responses=HistoryAnswer,
    )
    @action(detail=True)
    def history(self, request: Request, **_: Any) -> Response:
        return Response(cluster_history(self.get_object(), self.query(HistoryQuestion)))
