"""Routes of the catalogue."""

from django.urls import path

from api.instance_types import InstanceTypeDetail, InstanceTypeList
from api.refreshes import RefreshDetail, RefreshList

urlpatterns = [
    path("instance-types/", InstanceTypeList.as_view(), name="instance-types"),
    path("instance-types/<str:name>/", InstanceTypeDetail.as_view(), name="instance-type"),
    path("refreshes/", RefreshList.as_view(), name="refreshes"),
    path("refreshes/<int:id>/", RefreshDetail.as_view(), name="refresh"),
]
