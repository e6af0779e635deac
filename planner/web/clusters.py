"""Routes of the inventory, saved cluster and saved plan pages."""

from django.urls import path

from planner.web import inventory, saved_clusters

urlpatterns = [
    path("clusters/", saved_clusters.cluster_list, name="clusters"),
    path("clusters/inventory/", inventory.inventory_page, name="inventory"),
    path("clusters/new/", saved_clusters.new_cluster, name="new-cluster"),
    path("clusters/<uuid:key>/", saved_clusters.cluster_page, name="cluster"),
    path("clusters/<uuid:key>/edit/", saved_clusters.edit_cluster, name="edit-cluster"),
    path("clusters/<uuid:key>/delete/", saved_clusters.delete_cluster, name="delete-cluster"),
]
