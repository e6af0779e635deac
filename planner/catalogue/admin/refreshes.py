"""Starting a refresh of some regions, and the list of past ones."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from planner.catalogue import store
from planner.catalogue.admin.base import ReadOnlyAdmin
from planner.catalogue.models import Refresh, Region
from planner.catalogue.models.refreshes import seconds_between
from planner.catalogue.refresh import runs, starting
from planner.sizing.errors import BadInput


@admin.register(Region)
class RegionAdmin(ReadOnlyAdmin):
    list_display = ["name", "enabled", "source", "as_of", "fresh"]
    list_display_links = None
    actions = ["refresh"]

    @admin.action(description="Refresh selected regions from AWS")
    def refresh(self, request: HttpRequest, regions: QuerySet[Region]) -> HttpResponse | None:
        try:
            started = starting.start(Refresh.Trigger.ADMIN, request.user.get_username(), [it.name for it in regions])
        except (BadInput, starting.AlreadyRunning, starting.BrokerDown) as error:
            self.message_user(request, str(error), messages.ERROR)
            return None
        return redirect("refresh", started.pk)

    @admin.display(boolean=True)
    def enabled(self, region: Region) -> bool:
        return region.name in store.enabled_regions()

    def source(self, region: Region) -> str:
        return store.current(region.name).status.source

    def as_of(self, region: Region) -> Any:
        return store.current(region.name).status.as_of

    @admin.display(boolean=True)
    def fresh(self, region: Region) -> bool:
        return not store.current(region.name).status.stale


@admin.register(Refresh)
class RefreshAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "outcome", "regions", "created_at", "seconds", "trigger", "started_by"]
    list_filter = ["trigger"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Refresh]:
        runs.fail_abandoned()
        return Refresh.objects.prefetch_related("runs")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """The site's own page has the progress, changes and errors."""
        refresh = self.get_object(request, object_id)
        return redirect(reverse("refresh", args=[refresh.pk]) if refresh else "admin:catalogue_refresh_changelist")

    @admin.display(description="state")
    def outcome(self, refresh: Refresh) -> str:
        return str(refresh.state.label)

    def regions(self, refresh: Refresh) -> str:
        return ", ".join(run.region for run in refresh.runs.all())

    def seconds(self, refresh: Refresh) -> float | None:
        return seconds_between(refresh.created_at, refresh.finished_at)
