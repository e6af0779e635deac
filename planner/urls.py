"""Every route."""

from django.contrib import admin
from django.urls import include, path

from api import operations

admin.site.site_header = admin.site.site_title = "Nodefit admin"

urlpatterns = [
    path("api/v1/", include("api.urls")),
    path("admin/", admin.site.urls),
    *operations.urlpatterns,
    path("", include("planner.web.urls")),
]

handler400 = "planner.web.server.refusals.bad_request"
handler403 = "planner.web.server.refusals.forbidden"
handler404 = "planner.web.server.refusals.not_found"
handler500 = "planner.web.server.refusals.server_error"
