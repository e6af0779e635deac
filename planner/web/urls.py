"""Routes of the pages. Each subject's module holds its own."""

from planner.web.pages import accounts, catalogue, check, clusters, compare, model, plan, slurm_nodes, uploads, usage

urlpatterns = [
    *plan.urlpatterns,
    *model.urlpatterns,
    *check.urlpatterns,
    *compare.urlpatterns,
    *usage.urlpatterns,
    *slurm_nodes.urlpatterns,
    *catalogue.urlpatterns,
    *clusters.urlpatterns,
    *accounts.urlpatterns,
    *uploads.urlpatterns,
]
