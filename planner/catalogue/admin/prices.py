"""Admins' own prices, and AWS's."""

from django import forms
from django.contrib import admin

from planner.catalogue import store
from planner.catalogue.admin.base import CatalogueAdmin, ReadOnlyAdmin
from planner.catalogue.models import ListPrice, OwnPrice
from planner.sizing.errors import BadInput
from planner.sizing.hardware import canonical_name


class OwnPriceForm(forms.ModelForm):  # type: ignore[type-arg]
    region = forms.ChoiceField(
        choices=lambda: [(region, region) for region in store.regions()], initial=lambda: store.region_name(None)
    )

    def clean_instance_type(self) -> str:
        name = canonical_name(self.cleaned_data["instance_type"])
        try:
            store.current().hardware(name)
        except BadInput as error:
            raise forms.ValidationError(str(error)) from None
        return name


@admin.register(OwnPrice)
class OwnPriceAdmin(CatalogueAdmin):
    form = OwnPriceForm
    list_display = ["instance_type", "region", "market", "hourly", "as_of"]
    list_filter = ["market", "region"]
    search_fields = ["instance_type"]


@admin.register(ListPrice)
class ListPriceAdmin(ReadOnlyAdmin):
    list_display = ["instance_type", "region", "market", "zone_id", "hourly"]
    list_filter = ["market", "region"]
    search_fields = ["instance_type"]
    ordering = ["region", "instance_type", "market", "zone_id"]
