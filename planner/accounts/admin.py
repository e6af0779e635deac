"""Staff can see who signs on as whom, and let a local user sign on."""

from django.contrib import admin

from planner.accounts.models import Identity


@admin.register(Identity)
class IdentityAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["subject", "issuer", "user"]
    list_select_related = autocomplete_fields = ["user"]
    search_fields = ["subject", "user__username"]
