"""Routes of the inventory, saved cluster and saved plan pages."""

from django.urls import path

from planner.web.pages import inventory, saved_clusters, saved_plans

urlpatterns = [
    path("clusters/", saved_clusters.cluster_list, name="clusters"),
    path("clusters/inventory/", inventory.inventory_page, name="inventory"),
    path("clusters/new/", saved_clusters.new_cluster, name="new-cluster"),
    path("clusters/<uuid:key>/", saved_clusters.cluster_page, name="cluster"),
    path("clusters/<uuid:key>/edit/", saved_clusters.edit_cluster, name="edit-cluster"),
    path("clusters/<uuid:key>/delete/", saved_clusters.delete_cluster, name="delete-cluster"),
    path("clusters/<uuid:key>/history.csv", saved_clusters.history_file, name="cluster-history-csv"),
    path("saved-plans/", saved_plans.saved_plans, name="saved-plans"),
    path("saved-plans/<uuid:key>/", saved_plans.saved_plan, name="saved-plan"),
    path("saved-plans/<uuid:key>/edit/", saved_plans.edit_saved_plan, name="edit-saved-plan"),
    path("saved-plans/<uuid:key>/delete/", saved_plans.delete_saved_plan, name="delete-saved-plan"),
]
