"""Tags for the pages that sign people in."""

from django import template
from django.conf import settings

register = template.Library()


@register.simple_tag
def ways_to_sign_in() -> dict[str, bool]:
    return {"password": settings.LOCAL_PASSWORDS, "sign_on": bool(settings.OIDC_ISSUER)}
