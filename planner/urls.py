"""Every route."""

from django.contrib import admin
from django.urls import include, path

admin.site.site_header = admin.site.site_title = "Nodefit admin"

urlpatterns = [
    path("api/v1/", include("api.urls")),
    path("admin/", admin.site.urls),
    path("", include("planner.web.urls")),
]
