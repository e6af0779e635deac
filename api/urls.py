"""Routes under /api/v1/. Each subject's module holds its own."""

from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from api import admission, catalogue, clusters, launch, plans, slurm_jobs

app_name = "api"
urlpatterns = [
    *plans.urlpatterns,
    *slurm_jobs.urlpatterns,
    *launch.urlpatterns,
    *catalogue.urlpatterns,
    *clusters.urlpatterns,
    *admission.urlpatterns,
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path(
        "docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema", template_name="api_docs.html"), name="docs"
    ),
]
