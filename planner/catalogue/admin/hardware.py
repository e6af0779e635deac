"""Adding an instance type by hand, and correcting one of EC2's."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from planner.catalogue.admin.base import CatalogueAdmin, ReadOnlyAdmin
from planner.catalogue.hardware_rows import COLUMNS, DEVICE_COLUMNS, NODE_COLUMNS
from planner.catalogue.models import Correction, InstanceType, Offering, Subnet
from planner.sizing.hardware import ec2_name


class InstanceTypeForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_name(self) -> str:
        return ec2_name(self.cleaned_data["name"])

    def clean(self) -> dict[str, Any]:
        super().clean()  # without it, a name that exists is not refused
        values = self.cleaned_data
        for name in ("vcpus", "memory_mib"):
            if values.get(name) == 0:
                self.add_error(name, "Plans need this figure. Give one above 0.")
        if values.get("accelerator_kind") and values.get("accelerator_count") == 0:
            self.add_error("accelerator_count", "Say how many there are, or clear the kind.")
        if values.get("accelerator_count") and values.get("accelerator_kind") == "":
            self.add_error("accelerator_kind", "Choose the kind, or set the count to 0.")
        if values.get("accelerator_kind") == "gpu" and values.get("accelerator_maker") == "":
            self.add_error("accelerator_maker", "The maker decides the Kubernetes resource name. Give it.")
        return values

    def save(self, commit: bool = True) -> Any:
        if self.cleaned_data.get("accelerator_kind") == "gpu":
            self.instance.accelerator_listed_as_gpu = True  # as EC2 lists every GPU
        return super().save(commit)


class CorrectionInline(admin.TabularInline):  # type: ignore[type-arg]
    model = Correction
    extra = 1


@admin.register(InstanceType)
class InstanceTypeAdmin(CatalogueAdmin):
    form = InstanceTypeForm
    list_display = ["name", "vcpus", "memory_mib", "accelerator_model", "accelerator_count", "origin"]
    list_filter = ["origin", "accelerator_kind"]
    search_fields = ["name", "accelerator_model"]
    actions = None  # only types added by hand can be deleted, one by one

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if not _is_from_aws(obj):
            return [(None, {"fields": NODE_COLUMNS}), ("Accelerator", {"fields": DEVICE_COLUMNS[:-1]})]
        note = "Refreshes keep these figures up to date. To overrule one, add a correction below."
        fields = ["origin", *NODE_COLUMNS, *(DEVICE_COLUMNS if obj.accelerator_kind else ())]
        return [(None, {"fields": fields, "description": note})]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if _is_from_aws(obj):
            return ["origin", *COLUMNS]
        return ["name"] if obj else []

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return [CorrectionInline] if _is_from_aws(obj) else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not _is_from_aws(obj):  # else only its corrections changed, and a refresh may have just updated the row
            super().save_model(request, obj, form, change)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _is_from_aws(obj) and super().has_delete_permission(request, obj)


def _is_from_aws(row: InstanceType | None) -> bool:
    return row is not None and row.origin != InstanceType.Origin.MANUAL


@admin.register(Correction)
class CorrectionAdmin(CatalogueAdmin):
    list_display = ["instance_type", "field", "value", "reason"]
    autocomplete_fields = ["instance_type"]
    search_fields = ["instance_type__name"]


@admin.register(Offering)
class OfferingAdmin(ReadOnlyAdmin):
    list_display = ["instance_type", "region", "zone_ids", "retired"]
    list_filter = ["retired", "region"]
    search_fields = ["instance_type"]
    ordering = ["region", "instance_type"]


@admin.register(Subnet)
class SubnetAdmin(ReadOnlyAdmin):
    list_display = ["subnet_id", "region", "zone_name", "zone_id"]
    list_filter = ["region"]
    search_fields = ["subnet_id"]
