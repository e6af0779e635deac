"""Routes of the catalogue's pages."""

from django.urls import path

from planner.web.pages import catalogue_status, instance_types

urlpatterns = [
    path("instance-types/", instance_types.search, name="instance-types"),
    path("instance-types/<str:name>/", instance_types.detail, name="instance-type"),
    path("catalogue/", catalogue_status.status, name="catalogue"),
    path("catalogue/refreshes/", catalogue_status.start_refresh, name="start-refresh"),
    path("catalogue/refreshes/<int:refresh_id>/", catalogue_status.refresh, name="refresh"),
    path("catalogue/prices/", catalogue_status.price_import, name="import-prices"),
]
