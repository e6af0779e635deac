"""Routes of the pages. Each subject's module holds its own."""

from planner.web import accounts, catalogue, clusters, plan, slurm_nodes

urlpatterns = [
    *plan.urlpatterns,
    *slurm_nodes.urlpatterns,
    *catalogue.urlpatterns,
    *clusters.urlpatterns,
    *accounts.urlpatterns,
]
