"""Staff can find, rename, hand over and delete what users saved. Its content comes only from the readers."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from planner.clusters.models import SavedCluster, SavedPlan


class SavedAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    search_fields = ["name", "owner__username"]
    list_select_related = ["owner"]
    autocomplete_fields = ["owner"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        columns = [name for name in form.changed_data if name != "teams"]
        obj.save(update_fields=[*columns, "updated_at"])  # the rest may have been pushed anew meanwhile


class ClusterForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        is_open = bool(self.cleaned_data.get("shared") or self.cleaned_data.get("teams"))
        if problem := self.instance.name_problem(self.cleaned_data.get("name"), is_open):
            self.add_error("name", problem)


@admin.register(SavedCluster)
class SavedClusterAdmin(SavedAdmin):
    form = ClusterForm
    autocomplete_fields = ["owner", "teams"]
    list_display = ["name", "kind", "owner", "shared", "node_count", "observed_at"]
    list_filter = ["kind", "shared"]
    readonly_fields = ["id", "kind", "node_count", "summary", "observed_at"]
    fields = ["name", "owner", "shared", "teams", *readonly_fields]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("data")


@admin.register(SavedPlan)
class SavedPlanAdmin(SavedAdmin):
    list_display = ["name", "platform", "owner", "answered_at"]
    list_filter = ["platform"]
    readonly_fields = ["id", "platform", "request", "answered_at"]
    fields = ["name", "owner", *readonly_fields]
